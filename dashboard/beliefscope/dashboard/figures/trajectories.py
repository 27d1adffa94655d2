"""A lane per lasting belief, over conversations. Its height is the confidence, and its colour turns with the value."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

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
    band,
    figure,
    plain,
)
from beliefscope.dashboard.parts.wording import confidence, moment
from beliefscope.schemas.ledger import Move
from beliefscope.schemas.subjects import Point, SubjectView, Trajectory
from beliefscope.schemas.text import preview

_LANE, _FULL = 50, 0.78  # a lane's pixels, and the share of them that a confidence of 1 fills
_CHARACTERS = 140  # about as many as fit across the plot
_KEY = 30
_MARKS = {
    "agreed": ("confirmed", "circle", BLUE, 5),
    "adopted": ("new value", "circle", BLUE, 9),
    "replaced": ("new value", "circle", BLUE, 9),
    "accepted": ("accepted", "star", BLUE, 11),
    "exception": ("exception", "triangle-up", ORANGE, 11),
    "expired": ("expired", "triangle-down", ORANGE, 11),
    "retracted": ("retracted", "square", GREY, 8),
    "conflict": ("conflict", "diamond", PURPLE, 10),
    "quarantined": ("quarantined", "x", VERMILION, 11),
    "rejected": ("rejected or refused", "circle-x-open", GREY, 9),
    "refused": ("rejected or refused", "circle-x-open", GREY, 9),
}
_BREAK = (None, None)
_NOTED = ("conflict", "quarantined")
_OUTSIDE = (*_NOTED, "rejected", "refused")


@dataclass(frozen=True, slots=True)
class _Placed:
    x: float
    point: Point

    @property
    def move(self) -> Move:
        return self.point.move


@dataclass(frozen=True, slots=True)
class _Stretch:
    """The moves during which one value was in force."""

    moves: list[_Placed]
    end: float
    colour: str


def trajectories_figure(trajectories: Sequence[Trajectory], view: SubjectView) -> Figure:
    """assets/subject.js makes a click on a lane choose its key."""
    conversations, keys = view.conversations, [each.key for each in reversed(trajectories)]
    drifted = [band(each.number, each.number, f"{VERMILION}16") for each in conversations if each.drifted]
    last = max([len(conversations), *(each.points[-1].conversation for each in trajectories if each.points), 1])
    lanes = axis(
        range=[-0.08, len(trajectories)],
        tickvals=[at + _FULL / 2 for at in range(len(trajectories))],
        ticktext=[plain(key, _KEY) for key in keys],
        showgrid=False,
        ticklabelstandoff=8,
    )
    traces, across = _drawn(trajectories, last, is_lane=True)
    if drifted:
        shade = {"symbol": "square", "size": 13, "color": f"{VERMILION}30"}
        traces.append({"name": "a run drifted", "x": [None], "y": [None], "mode": "markers", "marker": shade})
    # Plotly measures the keys in another font than the style sheet gives them.
    across["margin"] |= {"l": 16 + 7 * min(max(map(len, keys)), _KEY), "r": 40}
    held = {each.key: each.confidence for each in view.beliefs}
    beside = {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 4, "showarrow": False}
    now = [{"y": at + _FULL / 2, "text": confidence(held[key]), **beside} for at, key in enumerate(keys) if key in held]
    marks = {"shapes": drifted, "annotations": now, "meta": {"keys": keys}}
    return figure(traces, _LANE * len(trajectories) + 62, **across, yaxis=lanes, **marks)


def trajectory_figure(trajectory: Trajectory) -> Figure:
    traces, across = _drawn([trajectory], max(trajectory.points[-1].conversation, 1), is_lane=False)
    heights = axis(range=[0, _FULL + 0.05], tickvals=[0, _FULL / 2, _FULL], ticktext=["0", "0.5", "1"], automargin=True)
    return figure(traces, 180, **across, yaxis=heights | {"title": {"text": "confidence", "font": {"size": 11}}})


def conversation_axis(first: float, last: float) -> dict[str, Any]:
    whole = {"dtick": 1} if last - first <= 25 else {"nticks": 20}
    return axis(range=[first, last], tickformat=",d", tickangle=0, showgrid=False, **whole)


def _drawn(trajectories: Sequence[Trajectory], last: int, is_lane: bool) -> tuple[list[Trace], dict[str, Any]]:
    start = min([1, *(each.points[0].conversation for each in trajectories if each.points)]) - 0.5
    end = last + 0.7
    character = (end - start) / _CHARACTERS
    areas, edges = defaultdict[str, list[Any]](list), defaultdict[str, list[Any]](list)
    marks = defaultdict[tuple[str, str, str, int], list[Any]](list)
    values, notes = list[tuple[float, float, str]](), list[tuple[float, float, str]]()
    for floor, trajectory in enumerate(reversed(trajectories)):
        placed = list(_placed(trajectory.points))
        for stretch in _stretches(placed, end):
            first, top = stretch.moves[0], _top(stretch, floor)
            areas[stretch.colour] += [(first.x, floor), *top, (stretch.end, floor), _BREAK]
            edges[stretch.colour] += [*top, _BREAK]
            if text := _fitted(preview(first.move.value, 60), (stretch.end - first.x) / character):
                values.append((first.x + character / 2, floor + (0.14 if is_lane else 0.08), text))
        for each in placed:
            height = _FULL * (_aside(each.move, is_lane) if each.move.fate in _OUTSIDE else each.move.confidence)
            marks[_MARKS[each.move.fate]].append((each.x, round(floor + height, 3), _hover(each.point)))
        noted = [each for each in placed if each.move.fate in _NOTED]
        for each, until in zip(noted, [*(each.x for each in noted[1:]), end], strict=False):
            if text := _fitted(preview(each.move.claim.value, 40), (until - each.x) / character - 2):
                notes.append((each.x + character, floor + _FULL * _aside(each.move, is_lane), text))
    floors = [corner for at in range(len(trajectories)) for corner in ((start, at), (end, at), _BREAK)]
    traces = [_lines(floors, line={"color": f"{GREY}50", "width": 1})]
    for colour, corners in areas.items():
        traces.append(_lines(corners, fill="toself", fillcolor=f"{colour}38", line={"width": 0}))
        traces.append(_lines(edges[colour], line={"color": colour, "width": 1.5}))
    traces += [_marks(*look, marks[look]) for look in dict.fromkeys(_MARKS.values()) if look in marks]
    traces += [_labels(each) for each in (values, notes) if each]
    legend = LEGEND | {"itemclick": False, "itemdoubleclick": False, "traceorder": "normal"}
    margin = {"l": 8, "r": 8, "t": 4, "b": 54}
    return traces, {"xaxis": conversation_axis(start, end), "margin": margin, "showlegend": True, "legend": legend}


def _placed(points: Sequence[Point]) -> Iterator[_Placed]:
    """One conversation's moves are spread over its width. An expiry that follows them lies before the next."""
    for number, group in groupby(points, lambda each: each.conversation):
        moves = list(group)
        after = [moves.pop()] if moves[-1].move.fate == "expired" else []
        for at, point in enumerate(moves):
            yield _Placed(round(number + 0.9 * ((at + 0.5) / len(moves) - 0.5), 3), point)
        yield from (_Placed(number + 0.5, point) for point in after)


def _stretches(placed: list[_Placed], end: float) -> Iterator[_Stretch]:
    groups = [list(group) for _, group in groupby(placed, lambda each: each.move.value)]
    colour, standing = GREEN, None
    for moves, until in zip(groups, [*(each[0].x for each in groups[1:]), end], strict=False):
        first = moves[0].move
        if first.value is None and not first.confidence:
            continue
        if first.fate != "exception" and first.value != standing:
            colour, standing = BLUE if colour == GREEN else GREEN, first.value
        yield _Stretch(moves, until, ORANGE if first.fate == "exception" else colour)


def _top(stretch: _Stretch, floor: int) -> list[tuple[float, float]]:
    ends = [*(each.x for each in stretch.moves[1:]), stretch.end]
    return [
        (x, round(floor + each.move.confidence * _FULL, 3))
        for each, until in zip(stretch.moves, ends, strict=True)
        for x in (each.x, until)
    ]


def _aside(move: Move, is_lane: bool) -> float:
    """The height of a claim that wasn't taken: its weight or, in a narrow lane, clear of the label and the line."""
    if not is_lane:
        return move.weight
    return 0.9 if 0.35 < move.confidence < 0.72 else 0.52


def _fitted(text: str, room: float) -> str | None:
    return plain(text, int(room)) if room >= min(len(text), 5) else None


def _hover(point: Point) -> str:
    move = point.move
    held = (
        "Nothing is held"
        if move.value is None
        else f"In force: {plain(move.value, 60)}, at {confidence(move.confidence)}"
    )
    lines = [
        f"<b>{move.fate}: {plain(move.claim.value, 60)}</b>",
        plain(move.reason, 110),
        held,
        f"Conversation {point.conversation}, {plain(move.claim.agent, 30)}, {moment(move.at)}",
    ]
    return "<br>".join(filter(None, lines))


def _lines(corners: Sequence[tuple[float | None, float | None]], **look: Any) -> Trace:
    x, y = zip(*corners, strict=True)
    return {"x": x, "y": y, "mode": "lines", "hoverinfo": "skip", "showlegend": False, **look}


def _marks(name: str, symbol: str, colour: str, size: int, marks: list[tuple[float, float, str]]) -> Trace:
    x, y, hovers = zip(*marks, strict=True)
    look = {"mode": "markers", "marker": {"symbol": symbol, "color": colour, "size": size}, "cliponaxis": False}
    return {"name": name, "x": x, "y": y, **look, "hovertext": hovers, "hoverinfo": "text"}


def _labels(labels: list[tuple[float, float, str]]) -> Trace:
    x, y, texts = zip(*labels, strict=True)
    look = {"mode": "text", "textposition": "middle right", "hoverinfo": "skip", "showlegend": False}
    return {"x": x, "y": y, "text": texts, **look}
