"""What the figures share. Text and grid take their colours from the style sheet, so one figure suits both themes."""

import json
from html import escape
from typing import Any, TypeAlias

from dash import Output, html

from beliefscope.schemas.belief import Json
from beliefscope.schemas.text import preview

Figure: TypeAlias = dict[str, Any]
Trace: TypeAlias = dict[str, Any]

# After Okabe and Ito, whose colours stay apart in colour blindness. Shapes differ too, wherever colour has a meaning.
BLUE, VERMILION, GREEN, PURPLE, SKY, ORANGE, GREY = (
    "#1F7EC2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#E69F00",
    "#8A93A3",
)
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, GREY)
SYMBOLS = ("circle", "diamond", "square", "triangle-up", "x", "triangle-down", "cross")
LEGEND = {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom", "font": {"size": 11}}

_CLEAR = "rgba(0,0,0,0)"
_GRID = "rgba(128,136,150,0.18)"


def plain(text: Json, length: int) -> str:
    """Plotly reads labels as a kind of HTML, with links and %{…} fields."""
    return escape(preview(text, length), quote=False).replace("%{", "%&#123;")


def axis(**options: Any) -> dict[str, Any]:
    return {"gridcolor": _GRID, "zeroline": False, "fixedrange": True, "ticklabelstandoff": 4, **options}


def figure(traces: list[Trace], height: int, **layout: Any) -> Figure:
    base = {
        "height": height,
        "paper_bgcolor": _CLEAR,
        "plot_bgcolor": _CLEAR,
        "font": {"family": "Inter, system-ui, sans-serif", "size": 11, "color": GREY},
        "hoverlabel": {"bgcolor": "#22262e", "bordercolor": "#596070", "font": {"color": "white"}, "align": "left"},
        "hovermode": "closest",
        "dragmode": False,
        "showlegend": False,
    }
    return {"data": traces, "layout": base | layout}


def band(first: float, last: float, colour: str) -> dict[str, Any]:
    """A shade over some steps."""
    edges = {"x0": first - 0.5, "x1": last + 0.5, "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "rect", **edges, "fillcolor": colour, "line": {"width": 0}, "layer": "below"}


def encoded(drawn: Figure) -> str:
    return json.dumps(drawn, separators=(",", ":"))


def chart(chart_id: str, height: int, drawn: Figure | None = None, by_step: bool = False) -> html.Div:
    """assets/charts.js draws it. In one that is `by_step`, a cursor follows the selected step."""
    given: dict[str, Any] = {"data-figure": encoded(drawn)} if drawn else {}
    plot = html.Div(id=chart_id, className="chart", style={"height": f"{height}px"}, **given)
    return html.Div([plot, html.Div(className="cursor")] if by_step else plot, className="by-step" * by_step)


def chart_output(chart_id: str) -> Output:
    """It takes an `encoded` figure."""
    return Output(chart_id, "data-figure")
