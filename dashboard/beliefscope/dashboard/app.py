"""The Dash application, and which page each address shows."""

from typing import cast
from urllib.parse import parse_qsl, unquote

from a2wsgi import WSGIMiddleware
from dash import Dash, Input, Output, dcc, html
from dash.development.base_component import Component
from starlette.types import ASGIApp

from beliefscope.dashboard.api import Api, ApiError
from beliefscope.dashboard.pages import not_found, run, run_list


def create_dashboard(endpoint: str) -> ASGIApp:
    """Callbacks run on threads of their own, so a slow one never holds up the server's event loop."""
    api = Api(endpoint)
    app = Dash(__name__, title="Beliefscope", update_title="", suppress_callback_exceptions=True)
    brand = dcc.Link([html.Span(className="logo"), "Beliefscope"], href="/", className="brand")
    navigation = html.Nav([dcc.Link("Runs", href="/"), html.A("API", href="/docs")])
    app.layout = html.Div([dcc.Location(id="address"), html.Header([brand, navigation]), html.Main(id="page")])

    @app.callback(Output("page", "children"), Input("address", "pathname"), Input("address", "search"))
    def show(path: str | None, search: str | None) -> Component:
        query = dict(parse_qsl((search or "").removeprefix("?")))
        try:
            if path in (None, "/", "/runs", "/runs/"):
                return run_list.layout(api, query)
            if path and path.startswith("/runs/"):
                return run.layout(api, unquote(path.removeprefix("/runs/")), query)
        except ApiError as error:
            return not_found.layout("Not found" if error.status == 404 else "This page can't be shown", str(error))
        return not_found.layout("Not found", "There is no page at this address.")

    run_list.register(app, api)
    run.register(app, api)
    return cast(ASGIApp, WSGIMiddleware(app.server, workers=8))
