"""What a page is. assets/address.js is the other half: it tells each view when its part of the address changes."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from dash import Dash, Input, Output, dcc, html, no_update
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api, ApiError
from beliefscope.dashboard.parts.states import trouble

Drawn = dict[str, Any]


@dataclass(frozen=True, slots=True)
class View:
    """A part of a page that is drawn on its own. `draw` gives some of the `outputs`, by name.

    It is drawn again when the data changes, or a parameter that it `reads`. None stands for all of them.
    """

    name: str
    outputs: Mapping[str, Output]
    draw: Callable[[Api, Address], Drawn]
    reads: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class Feed:
    """Where the browser asks whether there is anything new, and what it was told last."""

    url: str
    revision: str
    seconds: float = 3
    only_if_empty: bool = False


def all_data(api: Api, _: Address) -> Feed | None:
    return Feed("/api/v1/revision", api.revision())


@dataclass(frozen=True, slots=True)
class Page:
    """`path` is a regular expression. A link that changes only `linked` parameters keeps the layout in place."""

    title: str
    path: str
    layout: Callable[[Api, Address], list[Component]]
    views: tuple[View, ...]
    linked: tuple[str, ...] = ()
    feed: Callable[[Api, Address], Feed | None] = all_data
    callbacks: Callable[[Dash, Api], None] | None = None

    def is_at(self, address: Address) -> bool:
        return re.fullmatch(self.path, address.path) is not None

    def build(self, api: Api, address: Address, href: str) -> html.Div:
        feed = self.feed(api, address)
        about = {
            "title": self.title,
            "href": href,
            "views": {view.name: view.reads for view in self.views},
            "linked": self.linked,
            "feed": asdict(feed) if feed else None,
        }
        asked = {"href": href, "revision": feed.revision if feed else ""}
        troubles = html.Div([html.Div(id=f"{view.name}-trouble") for view in self.views], className="troubles")
        stores = [dcc.Store(id=view.name, data=asked) for view in self.views]
        marks: dict[str, Any] = {"data-page": json.dumps(about)}
        return html.Div([troubles, *self.layout(api, address), *stores], className="page", **marks)

    def register(self, app: Dash, api: Api) -> None:
        for view in self.views:
            _register(app, api, view)
        if self.callbacks:
            self.callbacks(app, api)


def children(*ids: str) -> dict[str, Output]:
    """Outputs that are named after the elements which they fill, less the page's prefix."""
    return {each.partition("-")[2]: Output(each, "children") for each in ids}


def _register(app: Dash, api: Api, view: View) -> None:
    outputs = {**view.outputs, "trouble": Output(f"{view.name}-trouble", "children")}

    @app.callback(output=outputs, inputs=[Input(view.name, "data")])
    def draw(asked: dict[str, str]) -> Drawn:
        try:
            drawn = {"trouble": None} | view.draw(api, Address.parse(asked["href"], asked["revision"]))
        except ApiError as error:
            drawn = {"trouble": trouble(error)}
        return dict.fromkeys(outputs, no_update) | drawn
