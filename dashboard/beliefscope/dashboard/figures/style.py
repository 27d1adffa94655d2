"""What the figures share. Text and grid take their colours from the style sheet, so one figure suits both themes."""

from html import escape
from typing import Any, TypeAlias

from dash import dcc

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
CONFIG: Any = {"displayModeBar": False, "doubleClick": False, "showTips": False}
LEGEND = {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom", "font": {"size": 11}}

_CLEAR = "rgba(0,0,0,0)"
_GRID = "rgba(128,136,150,0.18)"


def plain(text: str, length: int) -> str:
    """Plotly reads labels as a kind of HTML, with links and %{…} fields."""
    return escape(preview(text, length), quote=False).replace("%{", "%&#123;")


def axis(**options: Any) -> dict[str, Any]:
    return {"gridcolor": _GRID, "zeroline": False, "fixedrange": True, "showline": False, **options}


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


def cursor(step: int) -> dict[str, Any]:
    """As a figure's first shape, it follows the selected step with no help from the server."""
    return band(step, step, "rgba(31,126,194,0.16)") | {"line": {"width": 1, "color": "rgba(31,126,194,0.55)"}}


def graph(graph_id: str | dict[str, str], height: int, drawn: Figure | None = None, class_name: str = "") -> dcc.Graph:
    blank = figure([], height, xaxis={"visible": False}, yaxis={"visible": False})
    style = {"height": f"{height}px"}
    return dcc.Graph(
        id=graph_id, figure=drawn or blank, style=style, responsive=True, config=CONFIG, className=class_name
    )
