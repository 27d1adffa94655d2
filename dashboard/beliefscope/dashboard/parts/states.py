"""Cards, and what stands in one while it loads, when it is empty, and when it fails."""

from collections.abc import Sequence
from typing import Any

import dash_mantine_components as dmc
from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.api import ApiError

Content = Component | str | None


def card(title: Content, *body: Content, aside: Content = None, class_name: str = "") -> html.Section:
    heading = [html.Div([html.H2(title), html.Div(aside, className="aside")], className="card-head")] if title else []
    return html.Section([*heading, *body], className=f"card {class_name}")


def loading(element_id: str, *heights: int, class_name: str = "") -> html.Div:
    """An element that shows bars of these heights until a view fills it."""
    bars = [dmc.Skeleton(height=height, mb=10, animate=False, className="skeleton") for height in heights]
    return html.Div(bars, id=element_id, className=class_name)


def empty(title: str, *explanation: Content, code: str | None = None) -> html.Div:
    parts: list[Component] = [html.Div(className="empty-mark"), html.H3(title), html.P(list(explanation))]
    return html.Div(parts + ([html.Pre(code)] if code else []), className="empty")


def trouble(error: ApiError) -> Component:
    is_passing = error.status is None or error.status >= 500
    title = "This can't be loaded just now, and will be tried again" if is_passing else "This can't be shown"
    said = [f"{error} ", None if is_passing else html.A("Start afresh", href="?")]
    alert: Component = dmc.Alert(said, title=title, color="orange", className="passing" * is_passing, mb="md")
    return alert


def dead_end(reason: str, status: int | None) -> html.Section:
    title = "Not found" if status == 404 else "This page can't be shown"
    back = button("Go to the overview", "/")
    return card(
        None, html.Div([html.Div(className="empty-mark"), html.H1(title), html.P(reason), back], className="empty")
    )


def button(label: str, href: str, key: str | None = None, download: bool = False) -> html.A:
    """A link that looks like a button, and that a key may press."""
    more: dict[str, Any] = {"data-key": key} if key else {}
    more |= {"download": "", "target": "_self"} if download else {}
    return html.A([label, html.Kbd(key)] if key else label, href=href, className="button", **more)


def choice_links(choices: Sequence[tuple[Content, str, bool]], class_name: str) -> html.Div:
    """Each has a label, an address, and whether it is the chosen one."""
    links = []
    for label, href, chosen in choices:
        marks: dict[str, Any] = {"aria-current": "true"} if chosen else {}
        links.append(html.A(label, href=href, **marks))
    return html.Div(links, className=class_name)


def note(*text: Content) -> html.P:
    return html.P(list(text), className="muted")


def row(*cells: Any) -> html.Tr:
    return html.Tr([html.Td(each) for each in cells])


def table(headings: Sequence[str], rows: Sequence[html.Tr], class_name: str = "") -> html.Div:
    head = html.Thead(html.Tr([html.Th(each) for each in headings]))
    return html.Div(html.Table([head, html.Tbody(list(rows))], className=class_name), className="scrolls")
