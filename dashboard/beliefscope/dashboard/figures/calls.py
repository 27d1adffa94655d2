"""The row of tool calls above the lanes."""

from collections import Counter
from collections.abc import Iterator

from beliefscope.dashboard.figures.style import GREY, PURPLE, VERMILION, Trace, plain
from beliefscope.schemas.views import StepLabel, Timeline

# With more steps than this in view, there is room for ticks but not for labels.
LABELLED = 60
# The row stands apart from the lanes, which are numbered from 1, to give arrows room.
CALLS = -0.4


def heading_of(label: StepLabel, blamed: set[tuple[int, str]]) -> str:
    if label.step == 0:
        return "request"
    if label.name and set(label.sources) == {"system"}:
        return label.name
    # A heading may be cut short, so the tool that is blamed goes first in it.
    counts = Counter(sorted(label.sources, key=lambda name: (label.step, name) not in blamed))
    names = ", ".join(name if count == 1 else f"{name} \u00d7{count}" for name, count in counts.items())
    return names or label.name or ""


def calls_row(
    timeline: Timeline, labels: list[StepLabel], headings: dict[int, str], blamed: set[tuple[int, str]]
) -> Iterator[Trace]:
    report, causes = timeline.report, {step for step, _ in blamed}
    touched = {
        each.step for one in report.findings for each in one.contaminated if each.type != "belief" and not each.run_id
    }
    handed = {each.step for each in timeline.handovers if each.parent_run_id == report.run_id}
    notable = causes | touched | handed
    marked = labels if len(labels) <= 300 else [each for each in labels if each.step in notable]

    def hover(label: StepLabel) -> str:
        notes = " (failed)" * label.failed + " (compaction)" * label.compacted + " (hand-over)" * (label.step in handed)
        return f"Step {label.step}: {plain(headings[label.step], 90)}{notes}"

    def symbol(label: StepLabel) -> str:
        special = "triangle-right" if label.step in handed else "diamond" if label.step in touched - causes else None
        return "square-x-open" if label.failed else special or ("square" if label.sources else "square-open")

    if marked is not labels:
        line = {"mode": "lines", "line": {"color": GREY, "width": 5, "simplify": False}}
        yield _on_calls_row(labels) | line | {"hovertext": [hover(label) for label in labels]}
    marker = {
        "symbol": [symbol(label) for label in marked],
        "size": [11 if label.step in notable else 7 if len(labels) <= LABELLED else 3 for label in marked],
        "color": [VERMILION if each.step in causes else PURPLE if each.step in touched else GREY for each in marked],
    }
    yield _on_calls_row(marked) | {"mode": "markers", "marker": marker, "hovertext": [hover(each) for each in marked]}


def _on_calls_row(labels: list[StepLabel]) -> Trace:
    place = {"x": [label.step for label in labels], "y": [CALLS] * len(labels), "xaxis": "x2"}
    return place | {"hoverinfo": "text", "showlegend": False}
