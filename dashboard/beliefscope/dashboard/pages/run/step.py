"""One step: its diff, beside what came in, with the quotes that findings rest on highlighted."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.pages.run.point import chosen_points, point_box
from beliefscope.dashboard.pages.run.selection import Selection, arguments_fold
from beliefscope.dashboard.parts.evidence import MAX_TEXT, change_box, gone, observation_box, text_link
from beliefscope.dashboard.parts.finding import place
from beliefscope.dashboard.parts.standings import point_row, words_of
from beliefscope.dashboard.parts.states import note
from beliefscope.dashboard.parts.wording import shortened
from beliefscope.schemas.report import Cause
from beliefscope.schemas.text import counted
from beliefscope.schemas.views import ChangeView, StepDetail, Timeline

# A step is drawn at each press of a key, so only this many of its changes and observations are, until asked.
_AT_FIRST, _AT_MOST = 12, 300
_MAX_CAUSES = 3


def step_tab(chosen: Selection) -> list[Component]:
    detail, run = chosen.api.step(chosen.step), chosen.timeline.run
    limit = _AT_MOST if chosen.address.get("quiet") else _AT_FIRST
    points = chosen_points(chosen, detail)
    others = [each for each in detail.changes if each not in points]
    kept = [each for each in others if (each.origin, each.key) not in chosen.folded_arguments]
    changes = changes_of(chosen.timeline, replace(detail, changes=kept), limit, chosen.history_link)
    heard = _earlier_causes(chosen, detail, {each.key for each in points if each.evidence})
    heard += [note("In this step")] * bool(heard and detail.observations)
    heard += observations_of(
        chosen.timeline, detail, limit, lambda at: text_link(run.run_id, run.project, detail.step, at), chosen.quote
    )
    for column, count in ((changes, len(kept)), (heard, len(detail.observations))):
        if count > limit:
            more = html.A("Show them", href="#?quiet=shown") if limit < _AT_MOST else "The API has them all."
            column.append(note(f"And {count - limit:,} more. ", more))
    if points and not kept:
        changes = [note("No other belief changed.")]
    if folded := len(others) - len(kept):
        changes.append(note(*arguments_fold(folded)))
    sections = [
        html.Section([html.H3("What came in" + (f" ({detail.name})" if detail.name else "")), *heard], id="heard"),
        html.Section([html.H3("Other beliefs" if points else "Beliefs that changed"), *changes], id="diff"),
    ]
    return [*(point_box(chosen, each) for each in points), html.Div(sections, className="columns")]


def changes_of(
    timeline: Timeline, detail: StepDetail, limit: int, history: Callable[[str, str], str | None]
) -> list[Component]:
    kinds = {(each.origin, each.belief): each.kind for each in timeline.report.findings if each.step == detail.step}

    def rank(change: ChangeView) -> tuple[bool, bool, bool]:
        is_found = (change.origin, change.key) in kinds
        return not is_found, change.standing != "contradicted", change.op in ("inherit", "repeat")

    # What was read from the same words stands under them, once.
    groups = defaultdict[object, list[ChangeView]](list)
    for at, change in enumerate(sorted(detail.changes, key=rank)[:limit]):
        groups[change.quote if change.standing else at].append(change)
    boxes: list[Component] = []
    for group in groups.values():
        about = [(each, kinds.get((each.origin, each.key)), history(each.key, each.origin)) for each in group]
        if group[0].standing is None:
            boxes.append(change_box(*about[0]))
        else:
            rows = [point_row(*each, timeline.run) for each in about]
            boxes.append(html.Div([words_of(group[0]), *rows], className="change"))
    return boxes or [note("No belief changed.")]


def observations_of(
    timeline: Timeline, detail: StepDetail, limit: int, whole: Callable[[int], str | None], linked: Cause | None = None
) -> list[Component]:
    """And what the agent said. `whole` gives the address of an observation's whole text.

    `linked` is the quote that a link to the step asks to have highlighted.
    """
    run = timeline.run
    causes = [each.cause for each in timeline.report.findings if each.cause]
    quoted = [cause for cause in causes if (cause.run_id, cause.step) == (run.run_id, detail.step)]
    blamed = {cause.observation for cause in quoted}
    quoted += [linked] if linked else []
    marked = {cause.observation for cause in quoted}
    # A framework's input is the request, and also the user's message in its history.
    request = detail.observations[0] if detail.step == 0 and detail.observations else None
    shown = [(at, each) for at, each in enumerate(detail.observations) if at == 0 or at in marked or each != request]
    ordered = sorted(shown, key=lambda pair: pair[0] not in marked)[:limit]
    parts: list[Component] = [
        observation_box(seen, [each for each in quoted if each.observation == at], run.project, whole(at), at in blamed)
        for at, seen in ordered
    ]
    parts = parts or [note("This step didn't arrive." if detail.step in timeline.report.gaps else "Nothing came in.")]
    if detail.reasoning:
        thought = html.Pre(shortened("\n\n".join(detail.reasoning), MAX_TEXT))
        parts += [html.H3("The agent's reasoning"), html.Div(thought, className="observation reasoning")]
    if detail.replies:
        said = html.Pre(shortened("\n\n".join(detail.replies), MAX_TEXT))
        parts += [
            html.H3(
                f"What the agent said ({counted(len(detail.replies), 'turn')})"
                if detail.replies[1:]
                else "What the agent said"
            ),
            html.Div(said, className="observation"),
        ]
    return parts


def _earlier_causes(chosen: Selection, detail: StepDetail, shown: set[str]) -> list[Component]:
    """`shown` are the beliefs whose evidence is on the page already."""
    run, parts = chosen.timeline.run, list[Component]()
    here = [each for each in chosen.timeline.report.findings if each.step == detail.step and each.belief not in shown]
    for finding in here[:_MAX_CAUSES]:
        if (cause := finding.cause) and (cause.run_id, cause.step) != (run.run_id, detail.step):
            heard = chosen.api.blamed(cause)
            whole = text_link(cause.run_id, run.project, cause.step, cause.observation)
            parts.append(note("The cause, from ", place(cause, run, finding.id)))
            parts += [observation_box(each, [cause], run.project, whole) for each in heard] or [gone(cause)]
    return parts
