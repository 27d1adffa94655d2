"""A whole run on one strip, with a point for every step: its drift, its confidence, and how much changed."""

from collections import Counter
from typing import Any

from beliefscope.dashboard.figures.lanes import MARGIN, NARROW_MARGIN, gap_bands
from beliefscope.dashboard.figures.style import (
    BLUE,
    GREEN,
    GREY,
    PURPLE,
    VERMILION,
    Figure,
    Trace,
    axis,
    band,
    figure,
    plain,
)
from beliefscope.schemas.views import Timeline

HEIGHT = 118


def drift_curve(timeline: Timeline) -> list[float | None]:
    """At each step, the score of the strongest finding that the agent hasn't recovered from, or of a hand-over.

    It is never 0 in a run that can't be called clean.
    """
    report = timeline.report
    is_checked = report.drifted is not None and not report.coverage.unchecked
    curve = [0.0 if is_checked else None] * report.steps
    stretches = []
    for finding in report.findings:
        over = finding.recovered
        end = max(over.step, finding.step + 1) if over and over.run_id == report.run_id else report.steps
        stretches.append((finding.score, finding.step, end))
    handed_at = {each.run_id: each.step for each in timeline.handovers if each.parent_run_id == report.run_id}
    for each in report.drifted_handovers:
        steps = (step for run_id in (each.run_id, *each.handed_by) if (step := handed_at.get(run_id)) is not None)
        stretches.append((each.score, next(steps, report.steps - 1), report.steps))
    for score, start, end in sorted(stretches):
        curve[start:end] = [score] * len(curve[start:end])
    return curve


def curves_figure(timeline: Timeline, recall: list[float | None] | None, window: range) -> Figure:
    report = timeline.report
    changed = Counter(
        mark.step for lane in timeline.lanes for mark in lane.marks if mark.op not in ("inherit", "repeat")
    )
    most = max((count for step, count in changed.items() if step), default=1)  # step 0 may set hundreds
    gaps = set(report.gaps)
    activity = _curve(
        "belief changes", [round(min(changed[step] / most, 1) * 0.6, 3) for step in range(report.steps)], GREY, 0
    )
    activity |= {"fill": "tozeroy", "fillcolor": "rgba(138,147,163,0.22)", "hovertemplate": "%{customdata}"}
    activity["customdata"] = [changed[step] for step in range(report.steps)]
    drift = _curve("drift", drift_curve(timeline), VERMILION) | {"fill": "tozeroy", "fillcolor": "rgba(213,94,0,0.10)"}
    traces = [activity, drift]
    if any(each is not None for each in timeline.confidence):
        traces.append(_curve("mean confidence", timeline.confidence, BLUE))
    if recall:
        traces.append(_curve("key fact recall", recall, GREEN, dash="dot"))
    traces = [_broken(each, gaps) for each in traces]
    touched = sorted({each.step for finding in report.findings for each in finding.contaminated if not each.run_id})
    traces.append(
        _marks(touched, [0] * len(touched), {"color": PURPLE, "symbol": "diamond", "size": 7}) | {"hoverinfo": "skip"}
    )
    found = _marks(
        [each.step for each in report.findings],
        [each.score for each in report.findings],
        {"color": VERMILION, "size": 9},
    )
    hovers = [f"{plain(each.kind, 30)}: {plain(each.belief, 60)}" for each in report.findings]
    traces.append(found | {"hovertext": hovers, "hoverinfo": "text"})
    in_view = [band(window[0], window[-1], "rgba(128,136,150,0.16)")] if len(window) < report.steps else []
    drawn = figure(
        traces,
        HEIGHT,
        margin={**MARGIN, "t": 8, "b": 22},
        xaxis=axis(
            range=[-0.5, report.steps - 0.5],
            showgrid=False,
            tickformat=",d",
            **({"dtick": 1} if report.steps < 16 else {}),
        ),
        yaxis=axis(range=[-0.04, 1.08], tickvals=[0, 0.5, 1], side="right"),
        shapes=gap_bands(gaps) + in_view,
        hovermode="x unified",
        showlegend=True,
        legend={
            "x": -0.004,
            "xanchor": "right",
            "y": 0.5,
            "yanchor": "middle",
            "traceorder": "reversed",
            "itemclick": False,
            "itemdoubleclick": False,
        },
    )
    legend = {"orientation": "h", "x": 0, "xanchor": "left", "y": 1, "yanchor": "bottom"}
    return drawn | {"narrow": {"height": HEIGHT + 20, "margin": {**NARROW_MARGIN, "t": 40}, "legend": legend}}


def _curve(name: str, values: list[Any], colour: str, width: float = 2, dash: str = "solid") -> Trace:
    line = {"color": colour, "width": width, "shape": "hvh", "dash": dash, "simplify": False}
    return {"name": name, "y": values, "x0": 0, "dx": 1, "mode": "lines", "line": line, "hovertemplate": "%{y:.2f}"}


def _broken(curve: Trace, gaps: set[int]) -> Trace:
    """With nothing drawn at a step that is missing. Plotly would fill across a break, and hide a point between two."""
    values = [None if step in gaps else value for step, value in enumerate(curve["y"])]
    if None not in values:
        return curve
    broken = curve | {"y": values, "fill": "none", "line": curve["line"] | {"width": 2}}
    sides = zip([None, *values], values, [*values[1:], None], strict=False)
    sizes = [5 * (before is None and value is not None and after is None) for before, value, after in sides]
    marker = {"size": sizes, "color": curve["line"]["color"], "opacity": 1, "line": {"width": 0}}
    return broken | {"mode": "lines+markers", "marker": marker} if any(sizes) else broken


def _marks(steps: list[int], heights: list[float], marker: dict[str, Any]) -> Trace:
    return {"x": steps, "y": heights, "mode": "markers", "marker": marker, "showlegend": False, "cliponaxis": False}
