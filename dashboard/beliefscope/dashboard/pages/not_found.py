"""The page for an address that leads nowhere."""

from dash import dcc, html


def layout(title: str, reason: str) -> html.Div:
    return html.Div([html.H1(title), html.P(reason), dcc.Link("All runs", href="/")], className="card empty")
