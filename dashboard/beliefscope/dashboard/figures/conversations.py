"""A subject's outcome scores and context loss, by conversation number."""

from collections.abc import Sequence
from statistics import fmean

from beliefscope.dashboard.figures.style import BLUE, GREY, LEGEND, SKY, VERMILION, Figure, Trace, axis, figure, plain
from beliefscope.dashboard.figures.trajectories import conversation_axis
from beliefscope.dashboard.parts.wording import moment
from beliefscope.schemas.subjects import Conversation, Progress

HEIGHT = 190

_BARS = 50
_FRAME = {"margin": {"l": 36, "r": 8, "t": 8, "b": 50}, "showlegend": True, "legend": LEGEND}


def scores_figure(conversations: Sequence[Conversation], progress: Progress) -> Figure:
    scores = {each.number: each.score for each in conversations if each.score is not None}
    hovers = [f"<b>{each.score:.3g}</b><br>{_named(each)}" for each in conversations if each.score is not None]
    is_crowded = len(scores) > _BARS
    look = {
        "mode": "markers" if is_crowded else "lines+markers",
        "line": {"color": BLUE, "width": 2},
        "marker": {"color": BLUE, "size": 4 if is_crowded else 6},
        "cliponaxis": False,
    }
    place = {"x": list(scores), "y": list(scores.values())}
    traces: list[Trace] = [{"name": "score", **place, **look, "hovertext": hovers, "hoverinfo": "text"}]
    fitted = {number: score for number, score in scores.items() if number >= (progress.since or 1)}
    if progress.slope is not None and len(fitted) > 1:
        ends, middle, mean = [min(fitted), max(fitted)], fmean(list(fitted)), fmean(fitted.values())
        trend = {"x": ends, "y": [mean + progress.slope * (end - middle) for end in ends], "mode": "lines"}
        line = {"color": GREY, "width": 2, "dash": "dash"}
        traces.append({"name": f"trend since conversation {ends[0]}", **trend, "line": line, "hoverinfo": "skip"})
    across = conversation_axis(0.5, conversations[-1].number + 0.5)
    return figure(traces, HEIGHT, **_FRAME, xaxis=across, yaxis=axis(nticks=5, rangemode="tozero", automargin=True))


def repeats_figure(conversations: Sequence[Conversation]) -> Figure:
    """Where there are many conversations, a bar adds up several."""
    width = -(-len(conversations) // _BARS)
    groups = [conversations[at : at + width] for at in range(0, len(conversations), width)]
    told, repeated = ([sum(getattr(each, name) for each in group) for group in groups] for name in ("told", "repeated"))
    names = [
        _named(each[0]) if width == 1 else f"Conversations {each[0].number} to {each[-1].number}" for each in groups
    ]
    hovers = [
        f"<b>{again} of {count} repeated</b><br>{name}"
        for again, count, name in zip(repeated, told, names, strict=True)
    ]

    def bars(name: str, counts: list[int], colour: str) -> Trace:
        place = {"x": [each[0].number + (width - 1) / 2 for each in groups], "y": counts, "width": 0.7 * width}
        look = {"type": "bar", "marker": {"color": colour}}
        return {"name": name, **place, **look, "hovertext": hovers, "hoverinfo": "text"}

    traces = [
        bars("had to repeat", repeated, VERMILION),
        bars("new", [count - again for count, again in zip(told, repeated, strict=True)], f"{SKY}90"),
    ]
    counts = axis(nticks=4, tickformat=",d", **({"dtick": 1} if max(told) < 4 else {}))
    across = conversation_axis(0.5, len(groups) * width + 0.5)
    return figure(traces, HEIGHT, **_FRAME, xaxis=across, yaxis=counts, barmode="stack")


def _named(conversation: Conversation) -> str:
    name = f" ({plain(conversation.name, 40)})" if conversation.name else ""
    agents = plain(", ".join(conversation.agents), 60)
    return f"Conversation {conversation.number}{name}<br>{agents}<br>{moment(conversation.started_at)} UTC"
