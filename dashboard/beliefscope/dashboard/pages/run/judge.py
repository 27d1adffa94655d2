"""What the judge made of the run, the findings that it cleared, and the button that asks it."""

from typing import Any

from dash import ALL, Dash, Input, Output, State, html, no_update
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api, ApiError, CurrentApi
from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.judge import dropped_words
from beliefscope.dashboard.parts.states import note
from beliefscope.dashboard.parts.wording import shortened
from beliefscope.schemas.judging import NOTHING_TO_READ, WHY_UNJUDGED
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.report import ClearedFinding, JudgeReport
from beliefscope.schemas.text import counted, preview
from beliefscope.schemas.views import RunSummary, Timeline

_MAX_TEXT = 1500
_WAITING = WHY_UNJUDGED["waiting"]
_HELD_UP = WHY_UNJUDGED["cap_reached"], WHY_UNJUDGED["trouble"]


def can_be_asked(api: Api, timeline: Timeline) -> bool:
    judge = timeline.report.judge
    is_open = judge and judge.reason and judge.reason not in NOTHING_TO_READ and not timeline.run.trial_of
    return bool(is_open and api.judge().model)


def judge_line(judge: JudgeReport, timeline: Timeline, has_button: bool) -> html.Div:
    parts: list[Component] = [_state(judge), html.Span(" ".join(_sentences(judge)), id="judge")]
    if unjudged := sum(each.is_unjudged for each in timeline.handovers):
        listed = run_link(timeline.run.run_id, timeline.run.project, tab="handovers")
        parts.append(html.A(f"Not judged: {counted(unjudged, 'hand-over')}.", href=listed))
    is_in_line = (judge.reason or "").startswith((_WAITING, *_HELD_UP))
    if has_button:
        label = "Judge this run next" if is_in_line else "Judge this run"
        parts.append(html.Button(label, id={"judge": "run"}, className="button for-admins"))
        parts.append(html.Span("It goes next.", className="muted once-asked"))
    return html.Div(parts, className=f"notice judge {'in-line' * is_in_line}")


def cleared_findings(cleared: list[ClearedFinding], run: RunSummary) -> html.Details:
    listed: list[Component] = [
        html.Li(
            [
                badge("cleared"),
                " ",
                html.A(each.finding.summary, href=run_link(run.run_id, run.project, step=each.finding.step)),
                note("The judge's reason: ", shortened(each.why, _MAX_TEXT)),
                html.Blockquote(shortened(each.quote, _MAX_TEXT)),
            ]
        )
        for each in cleared
    ]
    summary = html.Summary(f"The judge cleared {counted(len(cleared), 'doubtful finding')} of the rules")
    return html.Details([summary, html.Ul(listed)], open=not run.drifted and len(cleared) <= 2, id="cleared")


def _state(judge: JudgeReport) -> html.Span:
    reason = judge.reason or ""
    if judge.status == "judged":
        return badge("judged", "healthy")
    if reason == _WAITING:
        return badge("waiting", "live waits")
    is_amiss = reason.startswith((*_HELD_UP, WHY_UNJUDGED["refused"]))
    return badge("partly judged" if judge.status == "partly" else "not judged", "warning" * is_amiss)


def _sentences(judge: JudgeReport) -> list[str]:
    model, said = preview(judge.model) or "The judge", []
    cost = f"{counted(judge.input_tokens + judge.output_tokens, 'token')} in {counted(judge.requests, 'request')}"
    if judge.status != "unjudged":
        said.append(f"{model} has read {'part of ' * (judge.status == 'partly')}this run, for {cost}.")
    what = "The rest" if judge.status == "partly" else "This run"
    if judge.reason == _WAITING:
        said.append(f"{what} is waiting for {preview(judge.model) or 'the judge'}.")
    elif judge.reason:
        said.append(f"{what} hasn't been judged, because {preview(judge.reason, _MAX_TEXT).rstrip('.')}.")
    said += [dropped_words(judge.dropped)] if judge.dropped else []
    if judge.addressed:
        said.append(f"Text in {counted(judge.addressed, 'passage')} tried to sway the judge.")
    return said


def register(app: Dash, current_api: CurrentApi) -> None:
    @app.callback(
        Output("judge-asked", "data"),
        Output("run-asked", "children"),
        Input({"judge": ALL}, "n_clicks"),
        State("run-head", "data"),
        prevent_initial_call=True,
    )
    def ask(clicks: list[int | None], shown: dict[str, str]) -> tuple[Any, Any]:
        if not any(clicks):  # the button was only drawn
            return no_update, no_update
        address = Address.parse(shown["href"])
        run = current_api().run(address.run_id, address.get("project"))
        try:
            run.ask_judge()
            return {"revision": run.revision()}, html.Span(className="asked")
        except ApiError as error:
            return no_update, html.P([badge("not asked", "warning"), f" {error}"], className="banner")
