"""A lane per belief, steps across, tool calls along the top, and an arrow from each cause to its drift."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice, pairwise
from typing import Any

from beliefscope.dashboard.figures.calls import CALLS, LABELLED, calls_row, heading_of
from beliefscope.dashboard.figures.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    Figure,
    Trace,
    axis,
    band,
    figure,
    plain,
)
from beliefscope.dashboard.parts.standings import NAMED_BY_JUDGE
from beliefscope.schemas.belief import OF_THING, thing_of
from beliefscope.schemas.report import Finding
from beliefscope.schemas.text import preview
from beliefscope.schemas.views import Lane, Mark, Timeline

MARGIN, NARROW_MARGIN = {"l": 240, "r": 44}, {"l": 2, "r": 26}

_GAP = "rgba(230,159,0,0.2)"
_GAPS_IN_LEGEND: Trace = {
    "x": [None],
    "y": [None],
    "mode": "markers",
    "marker": {"symbol": "square", "size": 12, "color": _GAP},
    "name": "didn't arrive whole",
}
_MAX_ARROWS = 10
_MAX_SYMBOLS = 1200
_MAX_HOVERS = 20_000
_LANE_HEIGHT = 24
_TOP = -1.0
_NAME_LENGTH = 34
_CHARACTERS_ACROSS = 135
_COLOURS = {
    "declared": BLUE,
    "derived": GREY,
    "extracted": GREEN,
    "contaminated": PURPLE,
    "observed": GREEN,
    "computed": SKY,
    "told": BLUE,
    "assumed": ORANGE,
    "contradicted": VERMILION,
    "drifted": VERMILION,
}
# Their legend is in the page, where assets/common.css draws the same shapes.
_STANDINGS = {
    "observed": "square",
    "computed": "cross",
    "told": "triangle-up",
    "assumed": "circle-open",
    "contradicted": "x",
}
_ALARMING = ("drifted", "contradicted")
_SYMBOLS = {"inherit": "circle-open", "remove": "x", "retract": "x-open"}


@dataclass(slots=True)
class _Point:
    lane: Lane
    mark: Mark
    row: int
    until: float

    @property
    def is_held(self) -> bool:
        return self.mark.op not in ("remove", "retract")


def gap_bands(gaps: Iterable[int]) -> list[dict[str, Any]]:
    """A shade over each stretch of missing steps."""
    stretches = (list(each) for _, each in groupby(enumerate(sorted(gaps)), lambda pair: pair[1] - pair[0]))
    return [band(each[0][1], each[-1][1], _GAP) for each in islice(stretches, 200)]


def lanes_figure(timeline: Timeline, lanes: list[Lane], window: range, selected: str | None = None) -> Figure:
    """`selected` is the key of a lane to shade."""
    report, lanes = timeline.report, _by_thing(lanes)
    rows = {(lane.origin, lane.key): row for row, lane in enumerate(lanes, 1)}
    blamed = {
        (cause.step, cause.tool) for each in report.findings if (cause := each.cause) and cause.run_id == report.run_id
    }
    labels = [label for label in timeline.steps if label.step in window]
    headings = {label.step: heading_of(label, blamed) for label in labels}
    shown = headings if len(window) <= LABELLED else {step: headings[step] for step, _ in blamed if step in headings}
    longest = min(max(map(len, shown.values()), default=0), 20)
    is_level = len(window) <= 6 or len(window) * longest <= _CHARACTERS_ACROSS
    headroom = 26 if is_level else 14 + round(4.3 * longest)
    placed = [(each, rows[each.origin, each.belief]) for each in report.findings if (each.origin, each.belief) in rows]
    steps = axis(range=[window[0] - 0.5, window[-1] + 0.5], showgrid=False, tickangle=0, tickformat=",d")
    top = {
        "overlaying": "x",
        "side": "top",
        "tickangle": 0 if is_level else -45,
        "ticklabeloverflow": "allow",
        "tickfont": {"size": 10},
    }
    names = [
        _slanted(lane, _lane_label(lane, above, report.findings)) for above, lane in pairwise([None, *lanes]) if lane
    ]
    traces = [*_links(placed, window), *_lanes(timeline, lanes, window), *calls_row(timeline, labels, headings, blamed)]
    traces += _rings([(each.step, row) for each, row in placed if _has_point(lanes[row - 1], each.step)], window)
    shaded = [_shade(row) for (_, key), row in rows.items() if key == selected]
    gaps = [gap for gap in report.gaps if gap in window]
    drawn = figure(
        traces + [_GAPS_IN_LEGEND] * bool(gaps),
        headroom + 52 + round(_LANE_HEIGHT * (len(lanes) + 1.6)),
        margin={**MARGIN, "t": headroom, "b": 52},
        xaxis=steps | ({"dtick": 1 if len(window) <= 20 else 5} if len(window) <= LABELLED else {}),
        xaxis2=steps | top | {"tickvals": list(shown), "ticktext": [plain(each, 20) for each in shown.values()]},
        yaxis=axis(
            range=[len(lanes) + 0.6, _TOP],
            tickvals=[CALLS, *rows.values()],
            ticktext=[f'<span style="color:{GREY}">tool calls</span>', *names],
            ticklabelstandoff=6,
        ),
        shapes=gap_bands(gaps) + shaded,
        annotations=[each for finding, row in placed if (each := _arrow(finding, row, report.run_id, window))][
            :_MAX_ARROWS
        ],
        showlegend=True,
        legend={
            "orientation": "h",
            "x": 1,
            "xanchor": "right",
            "y": 0,
            "yref": "container",
            "itemclick": False,
            "itemdoubleclick": False,
        },
        # For assets/run.js, with the steps of the points that a click opens.
        meta={
            "lanes": [
                [lane.key, lane.origin, [each.step for each in lane.marks if each.standing and each.step in window]]
                for lane in lanes
            ]
        },
    )
    # On a phone, each name stands over its lane.
    narrow = {
        "height": 70 + round(1.25 * _LANE_HEIGHT * (len(lanes) + 1.6)),
        "margin": {**NARROW_MARGIN, "t": 6, "b": 64},
        "xaxis": {"dtick": None},
        "xaxis2": {"showticklabels": False},
        "yaxis": {"ticklabelposition": "inside top", "ticklabelstandoff": 0, "ticklabelshift": 3},
    }
    return drawn | {"narrow": narrow}


def contaminated_marks(timeline: Timeline) -> set[tuple[str, str, int]]:
    """By origin, key and step. Of a call's arguments, only those count that show a drifted value."""
    marks, values = set[tuple[str, str, int]](), defaultdict[tuple[str, int], set[str]](set)
    for finding in timeline.report.findings:
        for each in finding.contaminated:
            if each.run_id is None and each.type == "call":
                values[each.name, each.step - 1].add(preview(finding.after, 60).removesuffix("…"))
            elif each.run_id is None:
                marks.add(("declared" if each.type == "belief" else "derived", each.name, each.step))
    tools = {tool for tool, _ in values}
    for lane in timeline.lanes:
        if lane.origin == "derived" and (tool := lane.key.rpartition(".")[0]) in tools:
            shown = (
                mark for mark in lane.marks if any(each in mark.preview for each in values.get((tool, mark.step), ()))
            )
            marks |= {(lane.origin, lane.key, mark.step) for mark in shown}
    return marks


def _by_thing(lanes: list[Lane]) -> list[Lane]:
    """Return the lanes with those about one thing together, where the first of them stood."""
    groups = defaultdict[str, list[Lane]](list)
    for lane in lanes:
        groups[thing_of(lane.key)].append(lane)
    return [lane for group in groups.values() for lane in group]


def _lane_label(lane: Lane, above: Lane | None, findings: list[Finding]) -> str:
    is_worded, name = lane.marks[0].standing is not None, lane.key
    thing, separator, about = name.partition(OF_THING)
    if separator and len(name) > _NAME_LENGTH:
        about = preview(about, max(_NAME_LENGTH - len(thing) - len(separator), 12))
        thing = _abridged(thing, _NAME_LENGTH - len(about) - len(separator))
        name = thing + separator + about
    key = plain(name if is_worded else _abridged(name, _NAME_LENGTH), _NAME_LENGTH)
    if any((each.origin, each.belief) == (lane.origin, lane.key) for each in findings):
        return f'<b><span style="color:{VERMILION}">{key}</span></b>'
    if separator and above and thing_of(above.key) == thing_of(lane.key):
        return f'<span style="color:{GREY}">{plain(thing, _NAME_LENGTH)}</span>{separator}{plain(about, _NAME_LENGTH)}'
    return key if is_worded or lane.origin == "declared" else f'<span style="color:{GREY}">{key}</span>'


def _slanted(lane: Lane, label: str) -> str:
    return f"<i>{label}</i>" if any(mark.tier == "judge" for mark in lane.marks) else label


def _abridged(name: str, length: int) -> str:
    """Keys and ids differ most at their ends, so the middle goes."""
    head = length * 2 // 5
    return name if len(name) <= length else f"{name[:head]}…{name[head + 1 - length :]}"


def _lanes(timeline: Timeline, lanes: list[Lane], window: range) -> Iterator[Trace]:
    groups = _grouped(timeline, lanes, window)
    count = sum(map(len, groups.values()))
    for name, colour in _COLOURS.items():
        if points := groups.get(name):
            held = [each for each in points if each.is_held]
            spans = _segments([(each.mark.step, each.row, each.until, each.row) for each in held])
            yield spans | {"line": {"color": colour, "width": 3}, "opacity": 0.4}
            if count <= _MAX_SYMBOLS or name in _ALARMING:
                yield _symbols(name, colour, points, window)
            else:  # one path of ticks costs far less than a shape for each
                ticks = _segments(
                    [(each.mark.step, each.row - 0.25, each.mark.step, each.row + 0.25) for each in points]
                )
                hovers = [text for each in points for text in (_hover(each), "", "")] if count <= _MAX_HOVERS else None
                ticks |= {"hovertext": hovers, "hoverinfo": "text"} if hovers else {}
                yield ticks | {
                    "name": name,
                    "showlegend": name not in _STANDINGS,
                    "line": {"color": colour, "width": 1},
                }


def _grouped(timeline: Timeline, lanes: list[Lane], window: range) -> dict[str, list[_Point]]:
    findings = timeline.report.findings
    drifts = {(each.origin, each.belief, each.step) for each in findings}
    touched = contaminated_marks(timeline)
    groups, end = defaultdict[str, list[_Point]](list), Mark(timeline.report.steps, "remove", "")
    for row, lane in enumerate(lanes, 1):
        for mark, after in pairwise([*lane.marks, end]):
            if after.step >= window.start and mark.step < window.stop:
                place = lane.origin, lane.key, mark.step
                group = "drifted" if place in drifts else "contaminated" if place in touched else lane.origin
                groups[mark.standing or group].append(_Point(lane, mark, row, after.step - 0.5 * (after is end)))
    return groups


def _symbols(name: str, colour: str, points: list[_Point], window: range) -> Trace:
    # The legend copies the first.
    points = sorted(points, key=lambda each: (each.mark.step < window.start, each.mark.op in _SYMBOLS))
    size = 12 if name in _ALARMING else 9 if name in _STANDINGS else 8
    usual = _STANDINGS.get(name) or ("diamond" if name == "contaminated" else "circle")
    sure = [1 if each.mark.confidence is None else max(0, min(each.mark.confidence, 1)) for each in points]
    return {
        "name": name,
        "showlegend": name not in _STANDINGS,
        # A value that was set before the window is labelled at its edge.
        "x": [max(each.mark.step, window.start - 0.5) for each in points],
        "y": [each.row for each in points],
        "mode": "markers+text",
        "marker": {
            "color": colour,
            "opacity": 1,
            "line": {"width": 2 * (name == "assumed")},
            "size": [
                0 if each.mark.step < window.start else size * (0.5 + share / 2)
                for each, share in zip(points, sure, strict=True)
            ],
            "symbol": [_SYMBOLS.get(each.mark.op, usual) for each in points],
        },
        "text": [_value_label(each, window) for each in points],
        "textposition": "top right",
        "textfont": {"size": 10, "color": VERMILION if name in _ALARMING else GREY},
        "hovertext": [_hover(each) for each in points],
        "hoverinfo": "text",
    }


def _value_label(point: _Point, window: range) -> str:
    steps = min(point.until, window.stop - 0.5) - max(point.mark.step, window.start - 0.5)
    room, confidence = int(steps * _CHARACTERS_ACROSS / len(window)) - 2, point.mark.confidence
    text = point.mark.preview + ("" if confidence is None else f" ({confidence:.0%})")
    return plain(text, min(room, 70)) if point.is_held and room >= min(len(text), 8) > 0 else ""


def _hover(point: _Point) -> str:
    lane, mark = point.lane, point.mark
    sure = "" if mark.confidence is None else f"<br>confidence {mark.confidence:.2f}"
    if mark.standing:
        by = f"<br>{NAMED_BY_JUDGE}" * (mark.tier == "judge")
        return f"<b>{plain(lane.key, 80)}</b><br>step {mark.step}, {mark.standing}: {plain(mark.preview, 80)}{by}"
    name = f"<b>{plain(lane.key, 80)}</b> ({lane.kind}, {lane.origin})"
    return f"{name}<br>step {mark.step}, {mark.op}: {plain(mark.preview, 80)}{sure}"


def _has_point(lane: Lane, step: int) -> bool:
    return any(mark.standing and mark.step == step for mark in lane.marks)


def _rings(places: list[tuple[int, int]], window: range) -> Iterator[Trace]:
    """A point that was read from words keeps the shape of its standing, so a finding is a ring around it."""
    if shown := [place for place in places if place[0] in window]:
        marker = {"symbol": "circle-open", "size": 20, "color": VERMILION, "line": {"width": 1.5}}
        x, y = zip(*shown, strict=True)
        yield {"name": "finding", "x": x, "y": y, "mode": "markers", "marker": marker, "hoverinfo": "skip"}


def _shade(row: int) -> dict[str, Any]:
    edges = {"xref": "paper", "x0": 0, "x1": 1, "y0": row - 0.5, "y1": row + 0.5}
    return {"type": "rect", **edges, "fillcolor": "rgba(31,126,194,0.10)", "line": {"width": 0}, "layer": "below"}


def _links(placed: list[tuple[Finding, int]], window: range) -> Iterator[Trace]:
    """From a drifted belief up to each call that used it."""
    used = {
        (each.step, row)
        for finding, row in placed
        for each in finding.contaminated
        if each.type != "belief" and not each.run_id and each.step in window
    }
    if used:
        lines = _segments([(step, row, step, CALLS) for step, row in sorted(used)])
        yield lines | {"name": "used by", "showlegend": True, "line": {"color": PURPLE, "width": 1.5, "dash": "dot"}}


def _segments(ends: list[tuple[float, float, float, float]]) -> Trace:
    x = [value for x0, _, x1, _ in ends for value in (x0, x1, None)]
    y = [value for _, y0, _, y1 in ends for value in (y0, y1, None)]
    return {"x": x, "y": y, "mode": "lines", "hoverinfo": "skip", "showlegend": False}


def _arrow(finding: Finding, row: int, run_id: str, window: range) -> dict[str, Any] | None:
    if (cause := finding.cause) is None or finding.step not in window:
        return None
    in_view = cause.run_id == run_id and cause.step in window
    where = f"step {cause.step}" if cause.run_id == run_id else "in another run"
    return {
        "x": finding.step,
        "y": row,
        "ax": cause.step if in_view else finding.step - 0.45,
        "ay": CALLS if in_view else 0.1,
        "axref": "x",
        "ayref": "y",
        "text": "" if in_view else f"{plain(cause.tool, 22)}, {where}",
        "font": {"color": VERMILION, "size": 10},
        "arrowcolor": VERMILION,
        "arrowhead": 2,
        "arrowwidth": 2,
        "standoff": 6,
    }
