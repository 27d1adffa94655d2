"""What is around every page."""

import dash_mantine_components as dmc
from dash import dcc, html
from dash.development.base_component import Component

from beliefscope.schemas.access import Key, Visitor
from beliefscope.schemas.text import preview

_SECTIONS = {
    "Overview": "/",
    "Runs": "/runs",
    "Subjects": "/subjects",
    "Compare": "/compare",
    "Tools": "/tools",
    "Review": "/review",
    "Alerts": "/alerts",
}
# A callback that has changed something sets one of these, to go on to its `href` or to have the page drawn again,
# at its `revision` if it has one.
AFTERWARDS = ("acted", "saved", "reviewed", "settled", "judge-asked")
_FONT = 'Inter, system-ui, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", sans-serif'
_THEME = {
    "primaryColor": "blue",
    "primaryShade": 8,
    "fontFamily": _FONT,
    "defaultRadius": "md",
    "components": {
        name: {"defaultProps": {"size": "xs"}} for name in ("Select", "TextInput", "Button", "DatePickerInput")
    },
}


def shell(visitor: Visitor | None) -> Component:
    toggle = dmc.ColorSchemeToggle(
        lightIcon=html.Span(className="icon sun"),
        darkIcon=html.Span(className="icon moon"),
        variant="default",
        id="theme",
        **{"aria-label": "Switch between the light and dark themes"},
    )
    header = html.Header(
        [
            html.A([html.Span(className="logo"), "Beliefscope"], href="/", className="brand"),
            html.Nav([html.A(name, href=path) for name, path in _SECTIONS.items()]),
            html.Span("The server doesn't answer. Trying again…", className="offline", role="status"),
            html.A("API", href="/docs", target="_blank", className="muted"),
            _signed_in(visitor.key) if visitor else None,
            toggle,
        ]
    )
    page = html.Main(id="page", className="read-only" if visitor and visitor.key.role != "admin" else None)
    content = [header, html.Div(className="lag"), page, *(dcc.Store(id=name) for name in ("visit", *AFTERWARDS))]
    provider: Component = dmc.MantineProvider(content, theme=_THEME, defaultColorScheme="auto")
    return provider


def _signed_in(key: Key) -> html.Form:
    who = html.Span(f"{preview(key.project or 'All projects', 40)} · {key.role}", title=key.name, className="badge")
    return html.Form([who, html.Button("Sign out", className="button")], action="/logout", method="POST", id="session")
