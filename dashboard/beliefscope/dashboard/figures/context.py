"""What the context was made of at each step."""

from beliefscope.dashboard.figures.style import (
    BLUE,
    GREEN,
    GREY,
    LEGEND,
    ORANGE,
    PURPLE,
    VERMILION,
    Figure,
    Trace,
    axis,
    figure,
)
from beliefscope.schemas.context import CONTEXT_PARTS
from beliefscope.schemas.views import ContextView

HEIGHT = 230

_LOOKS = zip(CONTEXT_PARTS, (GREY, BLUE, ORANGE, GREEN, PURPLE), ("", "", "/", ".", "\\"), strict=True)
_LOOK_OF = {part: (colour, pattern) for part, colour, pattern in _LOOKS}


def context_figure(context: ContextView, steps: int) -> Figure:
    # Each size holds from its step's left edge to the next one's.
    edges = [*(each.step - 0.5 for each in context.sizes), steps - 0.5]
    traces: list[Trace] = []
    for part, (colour, pattern) in _LOOK_OF.items():
        sizes = [getattr(each.size, part) for each in context.sizes]
        if any(size is not None for size in sizes):
            look = {"line": {"width": 0, "shape": "hv", "color": colour}, "fillcolor": f"{colour}B0"}
            look["fillpattern"] = {"shape": pattern, "fgcolor": colour, "bgcolor": f"{colour}90", "size": 6}
            place = {"x": edges, "y": [size or 0 for size in [*sizes, sizes[-1]]], "stackgroup": "context"}
            traces.append({"name": part.replace("_", " "), "mode": "lines", **place, **look, "hoverinfo": "skip"})
    at = sorted({each.step for each in context.compactions})
    marks = {"x": at, "y": [0] * len(at), "marker": {"color": VERMILION, "symbol": "triangle-up", "size": 11}}
    traces += [{"name": "compaction", "mode": "markers", **marks, "cliponaxis": False, "hoverinfo": "x+name"}] * bool(
        at
    )
    return figure(
        traces,
        HEIGHT,
        margin={"l": 56, "r": 8, "t": 8, "b": 56},
        xaxis=axis(range=[-0.5, steps - 0.5], showgrid=False, tickformat=",d", **({"dtick": 1} if steps < 16 else {})),
        yaxis=axis(rangemode="tozero", title={"text": "tokens", "font": {"size": 11}}),
        showlegend=True,
        legend=LEGEND | {"traceorder": "normal", "itemclick": False, "itemdoubleclick": False},
    )
