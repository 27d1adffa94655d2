"""What a page is. assets/address.js is the other half: it tells each view when its part of the address changes."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from dash import Dash, Input, Output, State, dcc, html, no_update
from dash.development.base_component import Component
from plotly.io.json import to_json_plotly

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api, ApiError, CurrentApi
from beliefscope.dashboard.parts.states import trouble

Drawn = dict[str, Any]


@dataclass(frozen=True, slots=True)
class View:
    """A part of a page that is drawn on its own. `draw` gives some of the `outputs`, by name.

    It is drawn again when the data changes, or a parameter that it `reads`. None stands for all of them.
    One that is `sparing` sends only the outputs that differ from what the browser has, which spares a large page.
    """

    name: str
    outputs: Mapping[str, Output]
    draw: Callable[[Api, Address], Drawn]
    reads: tuple[str, ...] | None = None
    sparing: bool = False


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
    callbacks: Callable[[Dash, CurrentApi], None] | None = None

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
        stores += [dcc.Store(id=f"{view.name}-digests") for view in self.views if view.sparing]
        marks: dict[str, Any] = {"data-page": json.dumps(about)}
        return html.Div([troubles, *self.layout(api, address), *stores], className="page", **marks)

    def register(self, app: Dash, current_api: CurrentApi) -> None:
        for view in self.views:
            _register(app, current_api, view)
        if self.callbacks:
            self.callbacks(app, current_api)


def children(*ids: str) -> dict[str, Output]:
    """Outputs that are named after the elements which they fill, less the page's prefix."""
    return {each.partition("-")[2]: Output(each, "children") for each in ids}


def _register(app: Dash, current_api: CurrentApi, view: View) -> None:
    outputs = {**view.outputs, "trouble": Output(f"{view.name}-trouble", "children")}
    kept = [State(f"{view.name}-digests", "data")] * view.sparing
    outputs |= {"digests": Output(f"{view.name}-digests", "data")} if view.sparing else {}

    @app.callback(output=outputs, inputs=[Input(view.name, "data")], state=kept)
    def draw(asked: dict[str, str], digests: dict[str, str] | None = None) -> Drawn:
        try:
            drawn = {"trouble": None} | view.draw(current_api(), Address.parse(asked["href"], asked["revision"]))
        except ApiError as error:
            drawn = {"trouble": trouble(error)}
        return dict.fromkeys(outputs, no_update) | (_changed(drawn, digests or {}) if view.sparing else drawn)


def _changed(drawn: Drawn, before: dict[str, str]) -> Drawn:
    now = {name: hashlib.sha256(to_json_plotly(part).encode()).hexdigest() for name, part in drawn.items()}
    return {name: part for name, part in drawn.items() if now[name] != before.get(name)} | {"digests": before | now}
