"""The agents that a run handed over to, as a tree."""

from collections import defaultdict
from collections.abc import Iterator

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.pages.run.selection import Selection
from beliefscope.dashboard.parts.badges import badge, unchecked_words
from beliefscope.dashboard.parts.judge import judge_state
from beliefscope.dashboard.parts.states import empty, note, table
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.views import Handover, Timeline

_LISTED = 100


def handovers_tab(chosen: Selection) -> list[Component]:
    return handovers_of(chosen.timeline) or [empty("No hand-over", "An agent that is called inside another is one.")]


def handovers_of(timeline: Timeline) -> list[Component]:
    run, parts = timeline.run, list[Component]()
    if run.parent_run_id:
        parent = html.A("another run", href=run_link(run.parent_run_id, run.project, tab="handovers"))
        parts.append(note("This run was handed over from ", parent, f", with: {run.request}"))
    tree = list(_tree(timeline))
    if len(tree) > _LISTED:
        parts.append(note(f"{_LISTED} of {len(tree):,}, those that drifted first. Each step links to its own."))
        tree = sorted(tree, key=lambda pair: not pair[1].drifted)[:_LISTED]
    rows = [_row(each, depth, timeline) for depth, each in tree]
    return parts + [table(["At step", "To", "Asked", "Verdict"], rows, "events handovers")] * bool(rows)


def _tree(timeline: Timeline) -> Iterator[tuple[int, Handover]]:
    of_parent = defaultdict[str | None, list[Handover]](list)
    for each in timeline.handovers:
        of_parent[each.parent_run_id].append(each)
    waiting = [(0, each) for each in reversed(of_parent.pop(timeline.run.run_id, []))]
    while waiting:
        depth, each = waiting.pop()
        yield depth, each
        waiting += [(depth + 1, child) for child in reversed(of_parent.pop(each.run_id, []))]


def _row(handover: Handover, depth: int, timeline: Timeline) -> html.Tr:
    project = timeline.run.project
    step = (
        None
        if handover.step is None
        else html.A(handover.step, href=run_link(handover.parent_run_id or "", project, step=handover.step))
    )
    to = html.Td(
        ["↳ " * bool(depth), html.A(handover.agent, href=run_link(handover.run_id, project))],
        style={"paddingLeft": 10 + 16 * min(depth, 8)},
    )
    verdicts = {
        True: badge("drifted", "drifted"),
        False: badge("no drift", "healthy"),
        None: html.Span("Open it to see", className="muted"),
    }
    reason = handover.unchecked
    verdict = badge(unchecked_words(reason), "warning") if reason else verdicts[handover.drifted]
    judged = html.Span(f" {state}", className="muted") if (state := judge_state(handover)) else None
    return html.Tr([html.Td(step), to, html.Td(handover.request), html.Td([verdict, judged, note(handover.summary)])])
