"""The Dash application, and which page each address shows."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from a2wsgi import WSGIMiddleware
from dash import ALL, ClientsideFunction, Input, Output, html
from dash.development.base_component import Component
from starlette.types import ASGIApp

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api, ApiError
from beliefscope.dashboard.document import Document
from beliefscope.dashboard.exports.routes import export_routes
from beliefscope.dashboard.pages import PAGES
from beliefscope.dashboard.parts.states import dead_end
from beliefscope.dashboard.shell import AFTERWARDS, shell
from beliefscope.dashboard.timelines import Timelines
from beliefscope.dashboard.visitor import current_visitor


class Dashboard(NamedTuple):
    """`forget` drops the runs that it has in memory."""

    app: ASGIApp
    forget: Callable[[], None]


def create_dashboard(endpoint: str) -> Dashboard:
    """Callbacks run on threads of their own, so a slow one never holds up the server's event loop."""
    timelines, app = Timelines(), Document()
    app.layout = lambda: shell(current_visitor())

    def current_api() -> Api:
        return Api(endpoint, current_visitor(), timelines)

    @app.callback(Output("page", "children"), Input("visit", "data"))
    def show(visit: dict[str, str]) -> Component:
        address = Address.parse(visit["href"])
        page = next((page for page in PAGES if page.is_at(address)), None)
        try:
            shown = (
                page.build(current_api(), address, visit["href"])
                if page
                else dead_end("There is no page at this address.", 404)
            )
        except ApiError as error:
            shown = dead_end(str(error), error.status)
        marks: dict[str, Any] = {"data-visit": str(visit["asked"])}
        return html.Div(shown, key=str(visit["asked"]), **marks)

    def in_browser(name: str, *dependencies: Input | Output, **options: Any) -> None:
        app.clientside_callback(ClientsideFunction("address", name), *dependencies, **options)  # type: ignore[no-untyped-call]

    in_browser("first", Output("visit", "data"), Input("page", "id"))
    in_browser("control", Input({"parameter": ALL, "default": ALL, "page": ALL}, "value"), prevent_initial_call=True)
    in_browser("sort", Input({"sortedGrid": ALL, "by": ALL}, "columnState"), prevent_initial_call=True)
    for store in AFTERWARDS:
        in_browser("onward", Input(store, "data"), prevent_initial_call=True)
    for page in PAGES:
        page.register(app, current_api)
    app.server.register_blueprint(export_routes(current_api))
    return Dashboard(cast(ASGIApp, WSGIMiddleware(app.server, workers=8)), timelines.forget)
