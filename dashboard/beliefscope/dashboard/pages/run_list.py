"""The run list, and what an empty install shows in its place."""

from typing import Any

from dash import Dash, Input, Output, State, dcc, html, no_update
from dash.development.base_component import Component

from beliefscope.dashboard import links
from beliefscope.dashboard.api import Api, ApiError, digest_of
from beliefscope.dashboard.pages.badges import started, status_label, verdict_badge
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.views import RunPage, RunSummary
from beliefscope.sdk._settings import DEFAULT_ENDPOINT

FIRST_RUN = """from beliefscope import sdk as bs
{configure}
@bs.tool
def get_policy(region):
    return {{"window_days": 30}}

@bs.agent
def refund(request):
    return get_policy("EU")["window_days"]

refund("How long do I have to return an order?")"""

_FILTERS = ("agent", "drifted", "project", "cursor")


def layout(api: Api, query: dict[str, str]) -> html.Div:
    filters = {name: query[name] for name in _FILTERS if name in query}
    page = api.runs(filters)
    return html.Div(
        [
            _toolbar(filters, api.agents()),
            html.Div(_runs(page, filters, api.endpoint), id="runs"),
            html.P(id="runs-trouble", className="notice"),
            dcc.Store(id="runs-filters", data=filters),
            dcc.Store(id="runs-shown", data=digest_of(page)),
            dcc.Interval(id="runs-tick", interval=1500),
        ]
    )


def register(app: Dash, api: Api) -> None:
    @app.callback(
        Output("runs", "children"),
        Output("runs-shown", "data"),
        Output("runs-agent", "options"),
        Output("runs-trouble", "children"),
        Input("runs-tick", "n_intervals"),
        State("runs-filters", "data"),
        State("runs-shown", "data"),
        prevent_initial_call=True,
    )
    def refresh(_: int, filters: dict[str, str], shown: str) -> tuple[Any, ...]:
        try:
            page = api.runs(filters)
            if digest_of(page) == shown:
                return no_update, no_update, no_update, None
            return _runs(page, filters, api.endpoint), digest_of(page), _options(filters, api.agents()), None
        except ApiError as error:
            return no_update, no_update, no_update, str(error)

    @app.callback(
        Output("address", "search"),
        Input("runs-agent", "value"),
        State("runs-filters", "data"),
        prevent_initial_call=True,
    )
    def choose_agent(agent: str | None, filters: dict[str, str]) -> Any:
        if agent == filters.get("agent"):
            return no_update
        return links.run_list(**{**filters, "agent": agent, "cursor": None}).removeprefix("/")


def _toolbar(filters: dict[str, str], agents: list[str]) -> html.Div:
    tabs = [
        dcc.Link(
            label,
            href=links.run_list(**{**filters, "drifted": value, "cursor": None}),
            className="chosen" if filters.get("drifted") == value else "",
        )
        for label, value in (("All", None), ("Drifted", "true"))
    ]
    choice = dcc.Dropdown(_options(filters, agents), filters.get("agent"), id="runs-agent", placeholder="All agents")
    return html.Div(
        [html.H1("Runs"), html.Div(tabs, className="tabs"), html.Div(choice, className="agents")], className="toolbar"
    )


def _options(filters: dict[str, str], agents: list[str]) -> list[str]:
    return sorted({*agents, *([filters["agent"]] if "agent" in filters else [])})


def _runs(page: RunPage, filters: dict[str, str], endpoint: str) -> Component:
    if not page.runs and not page.next:
        return html.Div(html.P("No run matches."), className="card empty") if filters else _getting_started(endpoint)
    heading = html.Tr([html.Th(name) for name in ("Verdict", "Agent", "Run", "Steps", "Status", "Started (UTC)")])
    table = html.Table([html.Thead(heading), html.Tbody([_row(run) for run in page.runs])], className="runs")
    pages = [dcc.Link("← Newest", href=links.run_list(**{**filters, "cursor": None}))] if "cursor" in filters else []
    if page.next:
        pages.append(dcc.Link("Older →", href=links.run_list(**{**filters, "cursor": page.next})))
    return html.Div([html.Div(table, className="card flush"), html.Div(pages, className="pages")])


def _row(run: RunSummary) -> html.Tr:
    about = [each for each in (run.version, None if run.project == DEFAULT_PROJECT else run.project) if each]
    link = links.to_run(run.request or run.run_id, run.run_id, run.project, class_name="request")
    return html.Tr(
        [
            html.Td(verdict_badge(run)),
            html.Td([run.agent, html.Div(" · ".join(about), className="muted")], className="agent"),
            html.Td([link, html.Div(run.summary, className="summary")], className="wide"),
            html.Td(run.steps, className="number"),
            html.Td(status_label(run)),
            html.Td(started(run), className="muted time"),
        ]
    )


def _getting_started(endpoint: str) -> html.Div:
    elsewhere = endpoint != DEFAULT_ENDPOINT
    program = FIRST_RUN.format(configure=f'\nbs.configure(endpoint="{endpoint}")\n' if elsewhere else "")
    return html.Div(
        [
            html.H2("No runs yet"),
            html.P("Run this where Beliefscope is installed. The run appears here as it goes."),
            html.Pre(program, id="first-run"),
            html.P("Or bring chat transcripts that you have saved:"),
            html.Pre(f"beliefscope import runs.jsonl{f' --endpoint {endpoint}' if elsewhere else ''}"),
        ],
        className="card empty",
    )
