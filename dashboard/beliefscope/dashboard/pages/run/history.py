"""One belief's changes, each with its evidence."""

from bisect import bisect_right

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.api import unless_missing
from beliefscope.dashboard.pages.run.selection import Selection
from beliefscope.dashboard.parts.badges import kind_badge
from beliefscope.dashboard.parts.evidence import change_notes, diff
from beliefscope.dashboard.parts.finding import place
from beliefscope.dashboard.parts.standings import grounds_of, standing_marks, who_spoke, words_of
from beliefscope.dashboard.parts.states import empty, note
from beliefscope.schemas.text import counted, preview
from beliefscope.schemas.views import HistoryEntry

_PAGE_SIZE = 15


def history_tab(chosen: Selection) -> list[Component]:
    key, origin = chosen.address.get("key"), chosen.address.get("origin")
    lane = next((each for each in chosen.lanes if key in (None, each.key) and origin in (None, each.origin)), None)
    if lane is None:
        return [empty("No such belief", "Click a belief's name in the timeline, or in the Beliefs tab.")]
    # The page that holds the selected step, so that stepping through the run turns the pages.
    steps = [mark.step for mark in lane.marks]
    offset = max(bisect_right(steps, chosen.step) - 1, 0) // _PAGE_SIZE * _PAGE_SIZE
    if (history := unless_missing(lambda: chosen.api.history(lane.key, lane.origin, offset, _PAGE_SIZE))) is None:
        return [empty("No history", "This lane is there for a finding about what the agent did, and holds no value.")]
    origin, unit = ("read from words", "point") if lane.marks[0].standing else (lane.origin, "change")
    about = f" · {lane.kind} · {origin} · {counted(history.total, unit)}. Click a name for another."
    in_force = max((step for step in steps if step <= chosen.step), default=None)
    entries = html.Ol([_entry(each, chosen, each.step == in_force) for each in history.entries], className="history")
    end = offset + _PAGE_SIZE
    earlier = [note(html.A(f"{offset:,} earlier", href=f"#?step={steps[offset - 1]}"))] if offset else []
    later = [note(html.A(f"{len(steps) - end:,} later", href=f"#?step={steps[end]}"))] if steps[end:] else []
    return [note(html.Code(lane.key, id="history-key"), about), *earlier, entries, *later]


def _entry(entry: HistoryEntry, chosen: Selection, in_force: bool) -> html.Li:
    change, run = entry.change, chosen.timeline.run
    here = change.origin, change.key, entry.step
    found = (each for each in chosen.timeline.report.findings if (each.origin, each.belief, each.step) == here)
    finding = next(found, None)
    heading: list[Component] = [
        html.A(f"Step {entry.step}", href=f"#?step={entry.step}"),
        html.Span(change_notes(change), className="muted"),
    ]
    said, evidence = diff(change), list[Component]()
    if change.standing:
        heading[1:] = [html.Strong(preview(change.after, 120)), *standing_marks(change)]
        said, evidence = [note(who_spoke(change), ":"), words_of(change)], grounds_of(change, run)
    # A finding's cause is the evidence for the value, unless it is a result that the agent passed over.
    elif cause := (
        finding.cause if finding and finding.kind in ("overturned", "hijacked", "wrong") else entry.evidence
    ):
        evidence = [html.Blockquote(cause.quote), note(place(cause, run), f". {cause.why}")]
    elif change.op not in ("remove", "retract", "inherit") and not change.quote:
        heard = f" This step heard from {preview(', '.join(entry.heard), 100)}." if entry.heard else ""
        evidence = [note(f"No result gives this value.{heard}")]
    heading += [kind_badge(finding)] if finding else []
    parts = [
        html.Div(heading, className="heading"),
        html.Div([html.Div(said), html.Div(evidence)], className="columns"),
    ]
    is_bad = bool(finding) or change.standing == "contradicted"
    return html.Li(parts, className=f"{'bad' * is_bad} {'in-force' * in_force}")
