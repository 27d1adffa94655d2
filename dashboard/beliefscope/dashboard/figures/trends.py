"""Runs and measures over time. Dragging across one narrows the page to that time."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from beliefscope.dashboard.figures.style import (
    GREY,
    ORANGE,
    SERIES,
    SKY,
    SYMBOLS,
    VERMILION,
    Figure,
    Trace,
    axis,
    figure,
    plain,
)
from beliefscope.dashboard.parts.judge import rate_split
from beliefscope.dashboard.parts.measures import DRIFT_RATE, Measure
from beliefscope.dashboard.parts.wording import moment
from beliefscope.schemas.statistics import NO_VERSION, Point, Series, Trends
from beliefscope.schemas.text import counted


def series_name(series: Series, trends: Trends) -> str:
    """An agent's bare name would pass for the sum of its versions."""
    has_versions = any(each.agent == series.agent and each.version for each in trends.series)
    return f"{series.agent} {series.version or NO_VERSION}" if has_versions else series.agent


def trend_figure(trends: Trends, measure: Measure, height: int, small: bool = False) -> Figure:
    """A line for each of the largest versions, in the same colour on every chart."""
    traces: list[Trace] = []
    for series, colour, symbol in zip(trends.series, SERIES, SYMBOLS, strict=False):
        name, points = plain(series_name(series, trends), 32), list(_with_breaks(series, measure, trends))
        values = [getattr(point.figures, measure.name) if point else None for point in points]
        hovers = [
            point
            and f"<b>{name}</b><br>{measure.spell(value)}, in {counted(point.figures.runs_behind(measure.name), 'run')}"
            f"{_split(point, measure, trends)}<br>{_period(point, trends)}"
            for point, value in zip(points, values, strict=True)
        ]
        look = {"line": {"color": colour, "width": 2}, "marker": {"symbol": symbol, "size": 5 if small else 7}}
        place = {"x": [point and _middle(point, trends) for point in points], "y": values, "cliponaxis": False}
        traces.append(
            {"name": name, "mode": "lines+markers", **place, **look, "hovertext": hovers, "hoverinfo": "text"}
        )
    top = 1 if measure.is_share and small else max([*(y for trace in traces for y in trace["y"] if y), 0.1])
    values_axis = axis(range=[0, top * 1.06], tickformat=".0%" if measure.is_share else "", nticks=4 if small else 6)
    if not any(trace["y"] for trace in traces):
        return figure([], height, xaxis={"visible": False}, yaxis={"visible": False})
    margin = {"l": 42, "r": 8, "t": 8, "b": 36}
    layout: dict[str, Any] = {
        "margin": margin,
        "showlegend": not small,
        "legend": {"orientation": "h", "x": 0, "y": -0.17, "yanchor": "top"},
        "yaxis": values_axis,
    }
    layout |= _over_time(trends, 3 if small else 8)
    if measure is DRIFT_RATE and trends.figures.judged and trends.figures.unjudged:
        layout["yaxis"] |= {"domain": [0.16, 1], "range": [-0.02 * top, top * 1.06]}
        layout["yaxis2"] = axis(domain=[0, 0.1], range=[-0.05, 1.05], tickvals=[0, 1], ticktext=["none", "all"])
        layout["xaxis"] |= {"anchor": "y2"}
        traces.append(_judged_shares(trends))
    return figure(traces, height, **layout)


def _split(point: Point, measure: Measure, trends: Trends) -> str:
    is_told = measure is DRIFT_RATE and trends.figures.judged
    return f"<br>{rate_split(point.figures) or 'none judged'}" if is_told else ""


def _judged_shares(trends: Trends) -> Trace:
    """The rate may rise only because more runs were judged, so their share stands under it."""
    shares = [point.figures.judged / (point.figures.runs_behind("drift_rate") or 1) for point in trends.points]
    place = {"x": [_middle(point, trends) for point in trends.points], "y": shares, "yaxis": "y2"}
    look = {"width": trends.interval_seconds * 850, "marker": {"color": f"{GREY}70"}}
    return {"type": "bar", "name": "runs judged", **place, **look, "hoverinfo": "skip"}


def _with_breaks(series: Series, measure: Measure, trends: Trends) -> Iterator[Point | None]:
    """None breaks the line, which would otherwise give a value to the intervals that have none."""
    points = [point for point in series.points if getattr(point.figures, measure.name) is not None]
    for at, point in enumerate(points):
        if at and point.time - points[at - 1].time > timedelta(seconds=trends.interval_seconds):
            yield None
        yield point


def runs_figure(trends: Trends, height: int) -> Figure:
    def bars(name: str, counts: list[int], marker: dict[str, Any]) -> Trace:
        hovers = [
            f"{count:,} {name}<br>{_period(point, trends)}" for point, count in zip(trends.points, counts, strict=True)
        ]
        place = {"x": [_middle(point, trends) for point in trends.points], "y": counts}
        look = {"width": trends.interval_seconds * 850, "marker": marker}
        return {"type": "bar", "name": name, **place, **look, "hovertext": hovers, "hoverinfo": "text"}

    drifted = [point.figures.drifted for point in trends.points]
    handed = [point.figures.handover_drifted for point in trends.points]
    checked = (point.figures.runs_behind("drift_rate") for point in trends.points)
    healthy = [runs - own - others for runs, own, others in zip(checked, drifted, handed, strict=True)]
    unchecked = [point.figures.unchecked for point in trends.points]
    traces = [
        bars("drifted", drifted, {"color": VERMILION}),
        *[bars("drifted in a hand-over", handed, {"color": ORANGE})] * any(handed),
        bars("with no drift", healthy, {"color": f"{SKY}90"}),
        *[bars("unchecked", unchecked, {"color": f"{GREY}70"})] * any(unchecked),
    ]
    legend = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom", "font": {"color": GREY}}
    layout = {"margin": {"l": 40, "r": 8, "t": 22, "b": 34}, "showlegend": True, "legend": legend, "barmode": "stack"}
    most = max((point.figures.runs for point in trends.points), default=0)
    counts = axis(nticks=4, tickformat=",d", **({"dtick": 1} if most < 4 else {}))
    return figure(traces, height, **layout, yaxis=counts, **_over_time(trends, 10))


def _over_time(trends: Trends, ticks: int) -> dict[str, Any]:
    times = [point.time for point in trends.points]
    fitted = (
        {"range": [_stamp(times[0]), _stamp(times[-1] + timedelta(seconds=trends.interval_seconds))]} if times else {}
    )
    return {
        "xaxis": axis(type="date", showgrid=False, fixedrange=False, nticks=ticks, tickangle=0, **fitted),
        "dragmode": "zoom",
    }


def _middle(point: Point, trends: Trends) -> str:
    return _stamp(point.time + timedelta(seconds=trends.interval_seconds / 2))


def _period(point: Point, trends: Trends) -> str:
    return f"{moment(point.time)} to {moment(point.time + timedelta(seconds=trends.interval_seconds))} UTC"


def _stamp(time: datetime) -> str:
    return time.replace(tzinfo=None).isoformat(" ")
