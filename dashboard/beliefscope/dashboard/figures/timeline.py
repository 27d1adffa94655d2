"""A lane per belief, steps across, tool calls along the top, and an arrow from each cause to its drift."""

from collections import Counter
from dataclasses import replace
from html import escape
from itertools import pairwise
from typing import Any

import plotly.graph_objects as go

from beliefscope.schemas.report import Finding
from beliefscope.schemas.text import preview
from beliefscope.schemas.views import Lane, Mark, StepLabel, Timeline

FOLDED_LANES = 12

_MAX_LANES = 300
_MAX_ARROWS = 10
# Steps in view, and steps drawn on each side of the selected one, to pan to.
_VISIBLE, _DRAWN = 60, 200
_LANE_HEIGHT = 25
# The row of tool calls stands apart from the lanes, which are numbered from 1, to give arrows room.
_CALLS, _TOP = -0.5, -1.1
_CHARACTERS_ACROSS = 150
_INK, _MUTED, _GRID = "#1c2433", "#667085", "#e9ecf2"
_DRIFT, _TOUCHED = "#d0342c", "#e08a00"
_COLOURS = {"declared": "#3558c9", "derived": "#8793a8", "extracted": "#7a4fc4"}
_SYMBOLS = {"inherit": "circle-open", "remove": "x", "retract": "x-open"}


def timeline_figure(timeline: Timeline, selected: int, unfolded: bool = False) -> go.Figure:
    report = timeline.report
    lanes = _ordered(timeline)[: _MAX_LANES if unfolded else FOLDED_LANES]
    rows = {(lane.origin, lane.key): row for row, lane in enumerate(lanes, 1)}
    drawn = range(max(selected - _DRAWN, 0), min(selected + _DRAWN, report.steps))
    labels = [label for label in timeline.steps if label.step in drawn]
    blamed = {
        (cause.step, cause.tool) for each in report.findings if (cause := each.cause) and cause.run_id == report.run_id
    }
    # A heading may be cut short, so the tool that is blamed goes first in it.
    labels = [
        replace(each, sources=sorted(each.sources, key=lambda name: (each.step, name) not in blamed)) for each in labels
    ]
    first = max(min(selected // 20 * 20 - 20, report.steps - _VISIBLE), 0)
    across = min(report.steps, _VISIBLE)
    figure = go.Figure(
        [
            _columns(drawn, len(lanes)),
            *_lanes(timeline, lanes, drawn, across),
            _calls(labels, {step for step, _ in blamed}),
        ]
    )
    _shade(figure, selected, "rgba(53, 88, 201, 0.10)")
    for gap in [gap for gap in report.gaps if gap in drawn][:_VISIBLE]:
        _shade(figure, gap, "rgba(224, 138, 0, 0.15)")
    for finding in report.findings[:_MAX_ARROWS]:
        if row := rows.get((finding.origin, finding.belief)):
            _arrow(figure, finding, row, report.run_id)
    steps = {"range": [first - 0.5, first + across - 0.5], "showgrid": False, "zeroline": False, "automargin": True}
    headroom = 25 + 4 * max((len(preview(_heading(label), 22)) for label in labels), default=0)
    figure.update_layout(
        template="none",
        height=headroom + 75 + _LANE_HEIGHT * (len(lanes) + 2),
        margin={"l": 10, "r": 70, "t": headroom, "b": 60},
        font={"family": "system-ui, sans-serif", "size": 12, "color": _INK},
        dragmode="pan" if report.steps > _VISIBLE else False,
        hovermode="closest",
        hoverlabel={"bgcolor": "white", "font": {"color": _INK}, "align": "left"},
        legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 0, "yref": "container", "itemclick": False},
        xaxis={
            **steps,
            "dtick": 1 if across <= 45 else 2 if first < 40 else 5,
            "tickangle": 0,
            "title": {"text": "step", "standoff": 4},
        },
        xaxis2={
            **steps,
            "overlaying": "x",
            "matches": "x",
            "side": "top",
            "tickangle": -40,
            "ticklabeloverflow": "allow",
            "tickfont": {"size": 11, "color": _MUTED},
            "tickvals": [label.step for label in labels],
            "ticktext": [_text(_heading(label), 22) for label in labels],
        },
        yaxis={
            "range": [len(lanes) + 0.6, _TOP],
            "tickvals": [_CALLS, *range(1, len(lanes) + 1)],
            "ticktext": ["<i>tool calls</i>", *(_lane_label(lane, report.findings) for lane in lanes)],
            "ticklabelstandoff": 6,
            "gridcolor": _GRID,
            "zeroline": False,
            "fixedrange": True,
            "automargin": True,
        },
    )
    return figure


def _text(text: str, length: int) -> str:
    # Plotly reads labels as a kind of HTML, with links.
    return escape(preview(text, length), quote=False)


def _ordered(timeline: Timeline) -> list[Lane]:
    findings = timeline.report.findings
    drifted = {(each.origin, each.belief): rank for rank, each in reversed(list(enumerate(findings)))}
    touched = {each.name for finding in findings for each in finding.contaminated if not each.run_id}

    def rank(lane: Lane) -> tuple[int, bool, bool, bool]:
        is_touched = lane.key in touched or (lane.origin == "derived" and lane.key.rpartition(".")[0] in touched)
        quiet = all(mark.op == "inherit" for mark in lane.marks)
        return drifted.get((lane.origin, lane.key), len(findings)), not is_touched, quiet, lane.origin != "declared"

    return sorted(timeline.lanes, key=rank)


def _lane_label(lane: Lane, findings: list[Finding]) -> str:
    key = _text(lane.key if len(lane.key) <= 36 else f"…{lane.key[-35:]}", 36)
    if any((each.origin, each.belief) == (lane.origin, lane.key) for each in findings):
        return f'<b><span style="color:{_DRIFT}">{key}</span></b>'
    return key if lane.origin == "declared" else f'<span style="color:{_MUTED}">{key}</span>'


def _heading(label: StepLabel) -> str:
    counts = Counter(label.sources)
    names = ", ".join(name if count == 1 else f"{name} \u00d7{count}" for name, count in counts.items())
    return "request" if label.step == 0 else names or label.name or ""


def _columns(steps: range, lanes: int) -> go.Bar:
    """Unseen, so that a click anywhere in a step's column selects it."""
    return go.Bar(
        x=list(steps),
        y=[lanes + 0.6 - _TOP] * len(steps),
        base=_TOP,
        width=1,
        marker={"color": "rgba(0, 0, 0, 0)"},
        hoverinfo="none",
        showlegend=False,
    )


def _calls(labels: list[StepLabel], blamed: set[int]) -> go.Scatter:
    return go.Scatter(
        x=[label.step for label in labels],
        y=[_CALLS] * len(labels),
        xaxis="x2",
        mode="markers",
        marker={
            "symbol": ["square-x-open" if label.failed else "square" for label in labels],
            "size": [12 if label.step in blamed else 8 for label in labels],
            "color": [_DRIFT if label.step in blamed else _INK for label in labels],
        },
        hovertext=[f"Step {label.step}: {_text(_heading(label), 90)}{' (failed)' * label.failed}" for label in labels],
        hoverinfo="text",
        showlegend=False,
    )


def _lanes(timeline: Timeline, lanes: list[Lane], drawn: range, across: int) -> list[go.Scatter]:
    findings = timeline.report.findings
    drifts = {(each.origin, each.belief, each.step) for each in findings}
    touched = {(each.name, each.step) for finding in findings for each in finding.contaminated if not each.run_id}
    colours = _COLOURS | {"contaminated": _TOUCHED, "drifted": _DRIFT}
    points: dict[str, list[dict[str, Any]]] = {name: [] for name in colours}
    lines: dict[str, list[tuple[float | None, int | None]]] = {name: [] for name in colours}
    end = Mark(timeline.report.steps, "remove", "")
    for row, lane in enumerate(lanes, 1):
        for mark, after in pairwise([*lane.marks, end]):
            if after.step < drawn.start or mark.step >= drawn.stop:
                continue
            group: str = lane.origin
            in_call = lane.origin == "derived" and (lane.key.rpartition(".")[0], mark.step + 1) in touched
            if (lane.origin, lane.key, mark.step) in drifts:
                group = "drifted"
            elif in_call or (lane.key, mark.step) in touched:
                group = "contaminated"
            until = after.step - 0.5 * (after is end)
            room = int(min(until - mark.step, across) * _CHARACTERS_ACROSS / across) - 2
            held = mark.op not in ("remove", "retract")
            lines[group] += [(mark.step, row), (until, row), (None, None)] if held else []
            label = _text(mark.preview, min(room, 60)) if held and room >= min(len(mark.preview), 8) > 0 else ""
            hover = f"<b>{_text(lane.key, 80)}</b> ({lane.kind}, {lane.origin})<br>step {mark.step}, {mark.op}: "
            hover += _text(mark.preview, 80)
            points[group].append({"x": mark.step, "y": row, "op": mark.op, "label": label, "hover": hover})
    traces = [_line(lines[name], colour) for name, colour in colours.items() if lines[name]]
    return traces + [_marks(name, points[name], colour) for name, colour in colours.items() if points[name]]


def _line(points: list[tuple[float | None, int | None]], colour: str) -> go.Scatter:
    x, y = zip(*points, strict=True)
    line = {"color": colour, "width": 3}
    return go.Scatter(x=x, y=y, mode="lines", line=line, opacity=0.4, hoverinfo="skip", showlegend=False)


def _marks(name: str, points: list[dict[str, Any]], colour: str) -> go.Scatter:
    symbols = [_SYMBOLS.get(point["op"], "circle") for point in points]
    return go.Scatter(
        name=name,
        x=[point["x"] for point in points],
        y=[point["y"] for point in points],
        mode="markers+text",
        marker={"color": colour, "size": 12 if name == "drifted" else 7, "symbol": symbols},
        text=[point["label"] for point in points],
        textposition="top right",
        textfont={"size": 10, "color": _DRIFT if name == "drifted" else _MUTED},
        hovertext=[point["hover"] for point in points],
        hoverinfo="text",
    )


def _shade(figure: go.Figure, step: int, colour: str) -> None:
    figure.add_shape(
        type="rect",
        x0=step - 0.5,
        x1=step + 0.5,
        yref="paper",
        y0=0,
        y1=1,
        fillcolor=colour,
        line_width=0,
        layer="below",
    )


def _arrow(figure: go.Figure, finding: Finding, row: int, run_id: str) -> None:
    if (cause := finding.cause) is None:
        return
    here = cause.run_id == run_id
    figure.add_annotation(
        x=finding.step,
        y=row,
        ax=cause.step if here else finding.step - 0.45,
        ay=_CALLS if here else 0.1,
        axref="x",
        ayref="y",
        text="" if here else f"{_text(cause.tool, 22)}, in another run",
        font={"color": _DRIFT, "size": 10},
        arrowcolor=_DRIFT,
        arrowhead=2,
        arrowwidth=2,
        standoff=6,
    )
