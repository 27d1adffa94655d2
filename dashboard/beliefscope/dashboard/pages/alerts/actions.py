"""The buttons that change an alert, a rule or a silence."""

from typing import Any

from dash import ALL, Dash, Input, Output, State, ctx, html, no_update

from beliefscope.dashboard.api import Api, ApiError, CurrentApi
from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.states import Content
from beliefscope.schemas.alerts import Alert, TestResult


def action(label: str, name: str, of: str = "", confirm: str | None = None) -> html.Button:
    """`confirm` is a question to ask first."""
    asks: dict[str, Any] = {"data-confirm": confirm} if confirm else {}
    return html.Button(label, id={"action": name, "of": of}, className="button for-admins", **asks)


def state_badges(alert: Alert, undelivered: bool = False) -> list[html.Span]:
    is_firing = alert.state == "firing"
    marks = [badge(alert.state, "drifted" if is_firing else "healthy")]
    marks += [badge("acknowledged")] * bool(is_firing and alert.acknowledged_at) + [badge("silenced")] * alert.silenced
    return marks + [badge("not delivered", "warning")] * undelivered


def test_results(results: list[TestResult]) -> list[html.P]:
    return [
        html.P(
            [
                badge(*(("sent", "healthy") if each.delivered else ("not sent", "warning"))),
                f" {each.channel}: {each.outcome}",
            ]
        )
        for each in results
    ]


def register(app: Dash, current_api: CurrentApi) -> None:
    @app.callback(
        Output("acted", "data"),
        Output("alerts-said", "children"),
        Input({"action": ALL, "of": ALL}, "n_clicks"),
        State({"silence": ALL}, "value"),
        prevent_initial_call=True,
    )
    def act(clicks: list[int | None], _: list[str | None]) -> tuple[Any, Any]:
        if not (ctx.triggered_id and ctx.triggered[0]["value"]):  # the buttons were only drawn
            return no_update, no_update
        silence = {each["id"]["silence"]: each["value"] for each in ctx.states_list[0] if each.get("value")}
        try:
            return {"clicks": clicks}, _done(current_api(), ctx.triggered_id["action"], ctx.triggered_id["of"], silence)
        except ApiError as error:
            return no_update, html.P([badge("not done", "warning"), f" {error}"])


def _done(api: Api, name: str, of: str, silence: dict[str, str]) -> Content | list[html.P]:
    match name.split():
        case ["acknowledge" | "resolve"]:
            api.alerts.change(of, name)
        case ["silence", duration]:
            api.alerts.silence({"duration": duration, **_matchers(api.alerts.history(of).alert)})
        case ["silence"]:
            if not silence.keys() - {"duration", "comment"}:
                raise ApiError("Say what to silence, by one field at least.")
            api.alerts.silence(silence)
        case ["unsilence"]:
            api.alerts.end_silence(of)
        case ["delete"]:
            api.alerts.delete_rule(of)
        case ["test"]:
            return test_results(api.alerts.test_saved(of))
    return None


def _matchers(alert: Alert) -> dict[str, str | None]:
    """Those that fit this alert and no other."""
    return {"rule": alert.rule_id, "project": alert.project, **(alert.cause or {"agent": alert.agents[0]})}
