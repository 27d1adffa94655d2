"""The run page: verdict, timeline and the selected step. It follows a run that is still going."""

from typing import Any

from dash import Dash, Input, Output, State, ctx, dcc, html, no_update

from beliefscope.dashboard.api import Api, ApiError, digest_of
from beliefscope.dashboard.figures.timeline import FOLDED_LANES, timeline_figure
from beliefscope.dashboard.pages.step_panel import step_panel
from beliefscope.dashboard.pages.verdict import verdict
from beliefscope.schemas.views import Timeline

_LIVE_INTERVAL, _ENDED_INTERVAL = 1500, 15_000
# Not None, which makes a Store fire its callbacks when the page loads.
_UNCHOSEN = -1
_KEEP_STEP_IN_ADDRESS = """(step) => {
    const address = new URL(window.location);
    address.searchParams.set("step", step);
    window.history.replaceState(window.history.state, "", address);
}"""


def layout(api: Api, run_id: str, query: dict[str, str]) -> html.Div:
    timeline = api.timeline(run_id, query.get("project"))
    step = query.get("step", "")
    chosen = int(step) if step.isdecimal() and len(step) < 9 else _UNCHOSEN
    drawn = _drawn(api, timeline, chosen, unfolded=False)
    graph = dcc.Graph(
        id="timeline", figure=drawn["figure"], style=drawn["size"], responsive=True, config={"displayModeBar": False}
    )
    stepper = [
        html.H2(drawn["title"], id="step-title"),
        html.Button("← Previous", id="step-back"),
        html.Button("Next →", id="step-on"),
    ]
    return html.Div(
        [
            html.Div(drawn["verdict"], id="run-verdict"),
            html.P(id="run-trouble", className="notice"),
            html.Section([graph, html.Button(drawn["fold"], id="fold")], className="card timeline"),
            html.Section(
                [html.Div(stepper, className="toolbar"), html.Div(drawn["panel"], id="step", className="columns")],
                className="card",
            ),
            dcc.Store(id="run-key", data=[run_id, timeline.run.project]),
            dcc.Store(id="run-step", data=chosen),
            dcc.Store(id="run-shown", data=digest_of(timeline)),
            dcc.Interval(id="run-tick", interval=drawn["interval"]),
        ]
    )


def register(app: Dash, api: Api) -> None:
    outputs = {
        "verdict": Output("run-verdict", "children"),
        "figure": Output("timeline", "figure"),
        "size": Output("timeline", "style"),
        "fold": Output("fold", "children"),
        "title": Output("step-title", "children"),
        "panel": Output("step", "children"),
        "interval": Output("run-tick", "interval"),
    }

    @app.callback(
        Output("run-shown", "data"),
        Input("run-tick", "n_intervals"),
        State("run-key", "data"),
        State("run-shown", "data"),
        prevent_initial_call=True,
    )
    def poll(_: int, key: list[str], shown: str | None) -> Any:
        try:
            digest = digest_of(api.timeline(key[0], key[1]))
        except ApiError:
            digest = None
        return no_update if digest == shown else digest

    @app.callback(
        Output("run-step", "data"),
        Output("timeline", "clickData"),
        Input("timeline", "clickData"),
        Input("step-back", "n_clicks"),
        Input("step-on", "n_clicks"),
        State("run-key", "data"),
        State("run-step", "data"),
        prevent_initial_call=True,
    )
    def select(click: dict[str, Any] | None, _back: int, _on: int, key: list[str], chosen: int) -> tuple[Any, None]:
        # The click is cleared, or a second one on the same point would be no change.
        if ctx.triggered_id == "timeline":
            return round(click["points"][0]["x"]) if click else no_update, None
        try:
            timeline = api.timeline(key[0], key[1])
        except ApiError:
            return no_update, None
        return _selected(timeline, _selected(timeline, chosen) + (1 if ctx.triggered_id == "step-on" else -1)), None

    @app.callback(
        output={**outputs, "trouble": Output("run-trouble", "children")},
        inputs=[Input("run-step", "data"), Input("fold", "n_clicks"), Input("run-shown", "data")],
        state=[State("run-key", "data")],
        prevent_initial_call=True,
    )
    def draw(chosen: int, folds: int | None, _: str, key: list[str]) -> dict[str, Any]:
        try:
            return _drawn(api, api.timeline(key[0], key[1]), chosen, (folds or 0) % 2 == 1) | {"trouble": None}
        except ApiError as error:
            return {**dict.fromkeys(outputs, no_update), "trouble": str(error)}

    app.clientside_callback(_KEEP_STEP_IN_ADDRESS, Input("run-step", "data"), prevent_initial_call=True)  # type: ignore[no-untyped-call]


def _drawn(api: Api, timeline: Timeline, chosen: int, unfolded: bool) -> dict[str, Any]:
    run, step = timeline.run, _selected(timeline, chosen)
    detail = api.step(run.run_id, step, run.project)
    figure = timeline_figure(timeline, step, unfolded)
    hidden = len(timeline.lanes) - FOLDED_LANES
    return {
        "verdict": verdict(timeline),
        "figure": figure,
        "size": {"height": f"{figure.layout.height}px", "minWidth": f"{min(450 + 18 * timeline.report.steps, 1150)}px"},
        "fold": None if hidden <= 0 else "Show fewer beliefs" if unfolded else f"Show more beliefs ({hidden:,})",
        "title": f"Step {step}" + (f": {detail.name}" if detail.name else ""),
        "panel": step_panel(timeline, detail, lambda run_id, number: api.step(run_id, number, run.project)),
        "interval": _LIVE_INTERVAL if run.status == "running" or run.drifted is None else _ENDED_INTERVAL,
    }


def _selected(timeline: Timeline, chosen: int) -> int:
    """Until the user chooses: the top finding's step, else where a live or failed run has got to, else the first."""
    report = timeline.report
    if chosen == _UNCHOSEN:
        chosen = report.findings[0].step if report.findings else report.steps if report.status != "ok" else 0
    return max(0, min(chosen, report.steps - 1))
