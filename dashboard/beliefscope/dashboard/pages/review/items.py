"""What a person needs to see to judge a finding or an action."""

from dataclasses import replace

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.api import RunApi
from beliefscope.dashboard.parts.badges import badge, finding_badges
from beliefscope.dashboard.parts.beliefs import belief_table
from beliefscope.dashboard.parts.evidence import gone, observation_box
from beliefscope.dashboard.parts.finding import story
from beliefscope.dashboard.parts.states import empty, note
from beliefscope.dashboard.parts.wording import moment, shortened
from beliefscope.schemas.review import Review
from beliefscope.schemas.views import RunSummary

_OBSERVATIONS = 4


def finding_item(run: RunApi, finding_id: str) -> tuple[list[Component], dict[str, object]]:
    """With the parameters that open the run at it."""
    timeline = run.timeline()
    finding = next((each for each in timeline.report.findings if each.id == finding_id), None)
    if finding is None:
        return [empty("This finding is gone", "The run was analysed again, and no longer has it.")], {}
    title = html.H2([*finding_badges(finding), html.Span(finding.summary)], className="sentence")
    parts: list[Component] = [title, _request(timeline.run), story(finding, timeline)]
    if cause := finding.cause:
        heard = [observation_box(each, [cause], timeline.run.project, None) for each in run.blamed(cause)]
        parts += [html.H3("The whole result"), *(heard or [gone(cause)])]
    return parts, {"finding": finding.id}


def action_item(run: RunApi, call_id: str) -> tuple[list[Component], dict[str, object]]:
    """It shows nothing that came later and no finding, since the question is what was reasonable at that moment."""
    chosen, summary = run.decision(call_id), run.timeline().run
    step = chosen.beliefs_at
    # The call's own arguments are the action, and not a ground for it.
    held = [
        replace(each, standing=None, tier=None)  # which would give the engine's opinion away
        for each in run.beliefs(step)
        if not (
            each.origin == "derived"
            and each.since == step
            and (each.key.startswith(f"{chosen.tool}.") or each.key == "answer")
        )
    ]
    held.sort(key=lambda each: (each.origin == "derived", -each.since))
    heard = [each for each in run.step(chosen.chosen_at).observations if each.call_id in (None, *chosen.seen_call_ids)][
        -_OBSERVATIONS:
    ]
    title = html.H2([f"At step {chosen.step}, the agent called ", html.Code(chosen.tool)], className="sentence")
    action = [html.H3("With"), html.Pre(shortened(chosen.arguments, 4000), id="action"), html.H3("It had just seen")]
    action += [observation_box(each, [], summary.project, None) for each in heard] or [note("Nothing new.")]
    columns = [html.Div(action), html.Div([html.H3("It believed"), belief_table(held, step, {}, lambda _: None)])]
    return [title, _request(summary), html.Div(columns, className="columns")], {"step": chosen.step}


def review_history(given: list[Review]) -> list[Component]:
    """One item's reviews, the latest first."""
    lines = [
        html.Li(
            [
                badge(each.verdict or "undo", "live" if each.in_force else ""),
                html.Span(
                    f"{each.reviewer} {moment(each.reviewed_at)}" + " · in force" * each.in_force, className="muted"
                ),
                html.Span(each.note),
            ]
        )
        for each in reversed(given)
    ]
    is_answered = any(each.in_force for each in given)
    title = "This has a verdict already, which your answer would replace" if is_answered else "Earlier verdicts"
    return [html.Div([html.H3(title), html.Ul(lines)], id="review-history")] if given else []


def _request(run: RunSummary) -> html.P:
    return note(
        html.Strong(f"{run.agent} {run.version or ''}".strip()), f" was asked: {run.request or '(not recorded)'}"
    )
