"""The bar of filters over the pages that are about many runs."""

from datetime import date
from typing import Any

import dash_mantine_components as dmc
from dash import Output, html
from dash.development.base_component import Component

from beliefscope.dashboard.address import LAST, Address
from beliefscope.dashboard.api import Api
from beliefscope.dashboard.page import Drawn
from beliefscope.dashboard.parts.judge import REASONS
from beliefscope.schemas.paths import link
from beliefscope.schemas.statistics import NO_CAUSE
from beliefscope.schemas.text import preview

_LISTS = {"project": "projects", "agent": "agents", "version": "versions", "kind": "kinds", "tool": "tools"}
_VERDICTS = [
    {"value": "", "label": "All"},
    {"value": "true", "label": "Drifted"},
    {"value": "false", "label": "No drift"},
]
_JUDGED: list[Any] = [
    {"value": "judged", "label": "Judged"},
    {"value": "unjudged", "label": "Unjudged"},
    {"group": "Why unjudged", "items": [{"value": key, "label": label.capitalize()} for key, label in REASONS.items()]},
]


def control_id(page: str, parameter: str, default: str = "") -> dict[str, str]:
    """The value of a control with such an id is kept in the address."""
    return {"parameter": parameter, "default": default, "page": page}


class FilterBar:
    """A filter in the address that has no control here shows as a chip, which takes it away."""

    def __init__(self, page: str, *controls: str) -> None:
        self._page, self._controls = page, ("project", *controls, "judge", "last", "since", "until")
        lists = [name for name in self._controls if name in _LISTS]
        self.outputs = {f"{name} choices": Output(control_id(page, name), "data") for name in lists}
        self.outputs["projects shown"] = Output(control_id(page, "project"), "className")
        self.outputs["judge shown"] = Output(control_id(page, "judge"), "className")
        self.outputs["period"] = Output(control_id(page, "last"), "placeholder")
        self.outputs["chips"] = Output(f"{page}-chips", "children")

    def layout(self, address: Address) -> html.Div:
        controls = [self._control(name, address.get(name)) for name in self._controls]
        return html.Div([*controls, html.Div(id=f"{self._page}-chips", className="chips")], className="filters")

    def draw(self, api: Api, address: Address) -> Drawn:
        choices, drawn = api.choices(address.filters), Drawn()
        for name in self._controls:
            if name in _LISTS:
                offered = [*getattr(choices, _LISTS[name]), *filter(None, [address.get(name)])]
                drawn[f"{name} choices"] = sorted(set(offered), key=str.casefold)
        chips = [
            html.A(
                [_chip(name, value), html.Span("\N{MULTIPLICATION SIGN}")],
                href=address.changed(**{name: None, "page": None}),
                className="chip",
                title="Remove this filter",
            )
            for name, value in address.filters.items()
            # A picker shows only the day of a time that came from dragging across a chart.
            if name not in self._controls or (name in ("since", "until") and value != _day(value))
        ]
        clear = [html.A("Clear filters", href=link(address.path, type=address.get("type")))] if address.filters else []
        several = len(choices.projects) > 1 or address.get("project")
        drawn["judge shown"] = "" if address.get("judge") or api.judge().in_use else "hidden"
        drawn["period"] = "These dates" if address.get("since") or address.get("until") else "All time"
        return drawn | {"projects shown": "" if several else "hidden", "chips": chips + clear}

    def _control(self, name: str, value: str | None) -> Component:
        common = {"id": control_id(self._page, name), "aria-label": name}
        control: Component
        if name in _LISTS:
            hidden = "hidden" if name == "project" and not value else ""
            options = {"searchable": True, "clearable": True, "limit": 100, "nothingFoundMessage": "None", "w": 138}
            options |= {"comboboxProps": {"width": 260, "position": "bottom-start"}}
            data, label = [value] if value else [], f"All {_LISTS[name]}"
            control = dmc.Select(value=value, data=data, placeholder=label, className=hidden, **options, **common)
        elif name == "last":
            ranges = [{"value": key, "label": label} for key, label in LAST.items()]
            control = dmc.Select(value=value, data=ranges, placeholder="All time", clearable=True, w=128, **common)
        elif name in ("since", "until"):
            label = "From (UTC)" if name == "since" else "To (UTC)"
            day = {"valueFormat": "D MMM YYYY", "clearable": True, "miw": 96}
            control = dmc.DatePickerInput(value=_day(value), placeholder=label, **day, **common)
        elif name == "failed":
            outcomes = [{"value": "true", "label": "Failed"}, {"value": "false", "label": "Not failed"}]
            control = dmc.Select(value=value, data=outcomes, placeholder="Any outcome", clearable=True, w=128, **common)
        elif name == "judge":
            look = {"className": "" if value else "hidden", "w": 138}
            control = dmc.Select(
                value=value, data=_JUDGED, placeholder="Judged or not", clearable=True, **look, **common
            )
        elif name == "drifted":
            control = dmc.SegmentedControl(value=value or "", data=_VERDICTS, size="xs", **common)
        else:
            label, width = ("Search belief keys and values", 240) if name == "search" else ("Exact subject", 120)
            control = dmc.TextInput(value=value or "", placeholder=label, debounce=400, w=width, **common)
        return control


def _chip(name: str, value: str) -> str:
    if name in ("drifted", "unchecked", "failed"):
        return name if value == "true" else f"not {name}"
    if name == "cause":
        return "with no cause" if value == NO_CAUSE else f"caused by {preview(value, 40)}"
    return f"{name}: {preview(value, 40)}"


def _day(time: str | None) -> str | None:
    try:
        return date.fromisoformat((time or "")[:10]).isoformat()
    except ValueError:
        return None
