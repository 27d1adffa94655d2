"""What the context was made of, and the memory, skills and compactions that shaped it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import TypeVar

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.figures.context import HEIGHT, context_figure
from beliefscope.dashboard.figures.style import chart
from beliefscope.dashboard.pages.run.selection import Selection
from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.states import Content, empty, note, table
from beliefscope.dashboard.parts.wording import MISSING
from beliefscope.schemas.context import CONTEXT_PARTS
from beliefscope.schemas.text import counted, preview
from beliefscope.schemas.views import CompactionView, ContextView, LostBelief

E = TypeVar("E")

_NEAREST = 10
_LOST = 12
_HOW_LOST = {"dropped": "dropped from the state", "unmentioned": "no longer in the context"}
_CALLS = """bs.context(instructions=prompt, history=turns, memory=notes)
bs.memory_read("home_city", city, tier="semantic")
bs.memory_write("home_city", city, tier="semantic")
bs.skill("refunds", reason="the user asked for one")
bs.compaction(before=turns, after=summary)"""


def context_tab(chosen: Selection) -> list[Component]:
    context = chosen.api.context()
    if context == ContextView():
        return [
            empty(
                "No context was recorded",
                "bs.messages(history) records its size. These calls record the rest:",
                code=_CALLS,
            )
        ]
    parts: list[Component] = [html.H3("Size")]
    if context.sizes:
        drawn = context_figure(context, chosen.timeline.report.steps)
        parts += [_size_at(context, chosen.step), chart("context", HEIGHT, drawn, by_step=True)]
    else:
        parts.append(note("Not recorded. Call bs.context(...) or bs.messages(history)."))
    compactions, *others = context_events(context, chosen.step, _NEAREST)
    is_compacted = any(each.step == chosen.step for each in context.compactions)
    return (
        [compactions, html.Div(parts, className="events-of"), *others]
        if is_compacted
        else [html.Div(parts, className="events-of"), compactions, *others]
    )


def context_events(context: ContextView, step: int, limit: int) -> list[Component]:
    """Of each sort, the `limit` that are nearest to the step."""

    def section(
        title: str,
        events: Sequence[E],
        steps: list[int],
        call: str,
        headings: list[str],
        cells: Callable[[E], list[Content]],
    ) -> html.Div:
        first = max(min(bisect_left(steps, step) - limit // 2, len(events) - limit), 0)
        rows = [
            html.Tr(
                [html.Td(html.A(at, href=f"#?step={at}")), *(html.Td(cell) for cell in cells(event))],
                className="here" * (at == step),
            )
            for at, event in list(zip(steps, events, strict=True))[first : first + limit]
        ]
        if not rows:
            return html.Div([html.H3(title), note(f"None recorded. Call {call}.")], className="events-of")
        which = f" (the {len(rows)} of {len(events):,} nearest to step {step})" if len(rows) < len(events) else ""
        return html.Div(
            [html.H3(title + which), table(["Step", *headings], rows, f"events {title.lower()}")], className="events-of"
        )

    memory, skills, compactions = context.memory, context.skills, context.compactions
    return [
        section(
            "Compactions",
            compactions,
            [each.step for each in compactions],
            "bs.compaction(before, after)",
            ["Tokens", "Beliefs lost"],
            _compaction,
        ),
        section(
            "Memory",
            memory,
            [each.step for each in memory],
            "bs.memory_read or bs.memory_write",
            ["Access", "Tier", "Key", "Value"],
            lambda each: [each.op, badge(each.tier), html.Code(each.key), each.preview or MISSING],
        ),
        section(
            "Skills",
            skills,
            [each.step for each in skills],
            "bs.skill(name, reason)",
            ["Skill", "Why"],
            lambda each: [html.Code(each.name), each.reason or MISSING],
        ),
    ]


def _size_at(context: ContextView, step: int) -> html.P:
    at = bisect_right([each.step for each in context.sizes], step)
    if not at:
        return note(f"The size is known from step {context.sizes[0].step} on.")
    size = context.sizes[at - 1].size
    known = {part.replace("_", " "): tokens for part in CONTEXT_PARTS if (tokens := getattr(size, part)) is not None}
    total = f"{'About ' * size.estimated}{counted(sum(known.values()), 'token')} at step {step}"
    return html.P(
        [html.Strong(total), ": " + ", ".join(f"{part} {tokens:,}" for part, tokens in known.items())],
        id="context-size",
    )


def _compaction(compaction: CompactionView) -> list[Content]:
    before, after = ("?" if size is None else f"{size:,}" for size in (compaction.before, compaction.after))
    lost: list[Component] = [_lost(each) for each in compaction.lost[:_LOST]]
    if more := compaction.lost[_LOST:]:
        lost.append(note(f"And {len(more):,} more: {preview(', '.join(each.key for each in more), 2000)}"))
    unknown = "None left the state. Give bs.compaction the text that is left, to see which left the context."
    sizes = html.Div([f"{before} → {after}", note(compaction.reason)])
    return [sizes, html.Div(lost or note("None." if compaction.text_known else unknown))]


def _lost(belief: LostBelief) -> html.Div:
    return html.Div(
        [
            html.Code(belief.key),
            f" = {belief.preview} ",
            badge(_HOW_LOST[belief.how], "drifted" if belief.how == "dropped" else "warning"),
        ]
    )
