"""An observation with the quotes that findings rest on, and a change of belief as a diff."""

from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.states import note
from beliefscope.dashboard.parts.wording import shortened
from beliefscope.schemas.paths import link, run_link
from beliefscope.schemas.report import Cause
from beliefscope.schemas.text import preview
from beliefscope.schemas.views import ChangeView, ObservationView

MAX_TEXT = 12_000

_MAX_VALUE = 1500
_MAX_ITEMS = 10
_VERBS = {
    "inherit": "inherited",
    "add": "new",
    "update": "changed",
    "edit": "edited",
    "remove": "gone",
    "retract": "retracted",
    "repeat": "said again",
}


def observation_box(
    seen: ObservationView, causes: Sequence[Cause], project: str, whole: str | None, is_blamed: bool | None = None
) -> html.Div:
    """`whole` is where all of a long text can be read. `is_blamed` defaults to whether it has quotes."""
    is_blamed = bool(causes) if is_blamed is None else is_blamed
    heading: list[Component] = [html.Code(seen.source)]
    if seen.arguments:
        heading.append(html.Span(preview(seen.arguments, 300), className="muted"))
    flags = ["failed" if seen.failed else None, None if seen.answered else "no result", seen.incomplete]
    heading += [badge(flag, "warning") for flag in flags if flag]
    if seen.changes:
        gain = f"gain {seen.changes:.3g}" + (f" · {seen.bits:.2f} bits" if seen.bits else "")
        heading.append(html.Span(gain, className="muted", title="The changes of belief that this call brought"))
    if seen.child_run_id:
        heading.append(html.A("open this run", href=run_link(seen.child_run_id, project)))
    if whole and len(seen.text) > MAX_TEXT:
        heading.append(html.A(f"all {len(seen.text):,} characters", href=whole, target="_blank"))
    body = (
        html.Pre(_highlighted(seen.text, causes))
        if seen.text
        else note("Not recorded." if seen.incomplete else "Empty.")
    )
    return html.Div([html.Div(heading, className="heading"), body], className=f"observation {'bad' * is_blamed}")


def text_link(run_id: str, project: str, step: int, observation: int) -> str:
    return link("/export/observation.txt", id=run_id, project=project, step=step, observation=observation)


def gone(cause: Cause) -> html.Div:
    """In place of a blamed result that can't be read."""
    said = note("The run that held this result is no longer stored, so only the quote is left.")
    return html.Div([html.Blockquote(cause.quote), said], className="observation")


def change_box(change: ChangeView, drift: str | None, history: str | None) -> html.Div:
    """`history` is the address of the belief's history."""
    key = html.A(change.key, href=history, className="key") if history else html.Code(change.key)
    heading = [key, html.Span(change_notes(change), className="muted"), *([badge(drift, "drifted")] if drift else [])]
    return html.Div([html.Div(heading, className="heading"), *diff(change)], className=f"change {'bad' * bool(drift)}")


def change_notes(change: ChangeView) -> str:
    notes = [_VERBS[change.op], change.kind, change.origin] + ["pinned"] * change.pinned
    return " · ".join(notes + ([] if change.confidence is None else [f"confidence {change.confidence:.2f}"]))


def diff(change: ChangeView) -> list[Component]:
    if change.op == "edit":
        before, after = change.before, change.after
    else:
        before = [] if change.op in ("add", "inherit") or change.before == change.after else [change.before]
        after = [] if change.op in ("remove", "retract") else [change.after]
    lines: list[Component] = [html.Del(shortened(each, _MAX_VALUE)) for each in before[:_MAX_ITEMS]]
    lines += [html.Ins(shortened(each, _MAX_VALUE)) for each in after[:_MAX_ITEMS]]
    if more := len(before[_MAX_ITEMS:]) + len(after[_MAX_ITEMS:]):
        lines.append(note(f"And {more:,} more items."))
    if (quote := change.quote) and not change.standing:
        source = f"the {quote.source}" if quote.source in ("agent", "user", "system") else quote.source
        lines.append(note(f"From {source}: ", html.Q(quote.text)))
    return lines + ([note(f"Reason: {shortened(change.reason, _MAX_VALUE)}")] if change.reason else [])


def _highlighted(text: str, causes: Sequence[Cause]) -> list[Component | str]:
    """The start of the text or, if it has quotes, the part around each."""
    parts: list[Component | str] = []
    room, at = MAX_TEXT // max(len(causes), 1) // 2, 0
    for start, end in sorted((cause.start, cause.end) for cause in causes):
        if end > at:
            parts += [_between(text, at, start, room if at else 0, room), html.Mark(text[max(at, start) : end])]
            at = end
    return [*parts, _between(text, at, len(text), room if causes else MAX_TEXT, 0)]


def _between(text: str, start: int, end: int, head: int, tail: int) -> str:
    if (hidden := end - start - head - tail) <= 0 or len(text) <= MAX_TEXT:
        return text[start:end]
    return f"{text[start : start + head]} … [{hidden:,} characters not shown] … {text[end - tail : end]}"
