"""One point of a lane: the agent's words beside the result that bears them out, or says otherwise."""

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.pages.run.selection import Selection
from beliefscope.dashboard.parts.badges import kind_badge
from beliefscope.dashboard.parts.evidence import gone, observation_box, text_link
from beliefscope.dashboard.parts.standings import (
    evidence_link,
    grounds_of,
    standing_marks,
    who_spoke,
    words_of,
    working_of,
)
from beliefscope.dashboard.parts.states import note
from beliefscope.schemas.text import preview
from beliefscope.schemas.views import ChangeView, StepDetail

_MAX_POINTS = 3


def chosen_points(chosen: Selection, detail: StepDetail) -> list[ChangeView]:
    """Return what the agent said of the selected belief in this step, the contradicted first."""
    points = [each for each in detail.changes if each.standing and each.key == chosen.key]
    return sorted(points, key=lambda each: each.standing != "contradicted")[:_MAX_POINTS]


def point_box(chosen: Selection, change: ChangeView) -> html.Section:
    assert change.standing
    here = change.origin, change.key, chosen.step
    finding = next(
        (each for each in chosen.timeline.report.findings if (each.origin, each.belief, each.step) == here), None
    )
    if finding and change.standing not in ("assumed", "contradicted") and change.after != finding.after:
        finding = None
    heading = [
        html.A(change.key, href=chosen.history_link(change.key, change.origin), className="key"),
        html.Strong(preview(change.after, 120)),
        *standing_marks(change),
        *([kind_badge(finding)] if finding else []),
    ]
    words = html.Div([html.H3(who_spoke(change)), words_of(change), *working_of(change)])
    is_bad = finding is not None or change.standing == "contradicted"
    parts = [html.Div(heading, className="heading"), html.Div([words, _evidence(chosen, change)], className="columns")]
    return html.Section(parts, className=f"said-point {'bad' * is_bad}")


def _evidence(chosen: Selection, change: ChangeView) -> html.Div:
    run, is_against = chosen.timeline.run, change.standing == "contradicted"
    if (cause := change.evidence) is None:
        return html.Div([html.H3("Evidence"), *([note("See the sum.")] if change.working else grounds_of(change, run))])
    whole = text_link(cause.run_id, run.project, cause.step, cause.observation)
    boxes: list[Component] = [
        observation_box(each, [cause], run.project, whole, is_blamed=is_against) for each in chosen.api.blamed(cause)
    ]
    title = html.H3(["Contradicted by " if is_against else "Evidence: ", evidence_link(cause, run)])
    return html.Div([title, *(boxes or [gone(cause)])])
