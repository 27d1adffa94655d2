"""What each tool brings: calls, information gain, and the findings that it caused."""

from dataclasses import asdict
from typing import Any

from dash import Output, html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api
from beliefscope.dashboard.page import Drawn, Page, View, children
from beliefscope.dashboard.parts.filters import FilterBar
from beliefscope.dashboard.parts.grid import column, figure, grid, sorted_by
from beliefscope.dashboard.parts.judge import BIASED
from beliefscope.dashboard.parts.measures import tile
from beliefscope.dashboard.parts.states import button, card, empty, loading, note
from beliefscope.dashboard.parts.welcome import no_runs
from beliefscope.dashboard.parts.wording import percent
from beliefscope.schemas.judging import JudgeOverview
from beliefscope.schemas.statistics import ToolFigures
from beliefscope.schemas.text import counted, preview

_FILTERS = FilterBar("tools", "agent", "version")
_GRID = {"sortedGrid": "tools", "by": "findings"}
_COLUMNS = [
    column("tool", "Tool", cell="Tool", sortable=True, sortingOrder=["asc", "desc"]),
    *(
        figure(field, heading, width, spelled, sortable=True, headerTooltip=meaning)
        for field, heading, width, spelled, meaning in (
            ("calls", "Calls", 90, "count", "Calls in the analysed runs"),
            ("runs", "Runs", 84, "count", "Runs that called it"),
            ("failures", "Raised", 88, "count", "Calls that raised"),
            ("characters", "Characters", 116, "count", "Characters in a result, on average"),
            ("useful", "Informative", 120, "percent", "The share of calls that changed a belief"),
            ("information_gain", "Gain per call", 150, "bar", "Changes of belief for each call"),
            ("bits", "Bits per call", 122, "decimal", "Only in runs whose beliefs are distributions"),
            ("findings", "Findings caused", 164, "findings", "Findings that blame one of its results"),
        )
    ),
]
_JUDGE_ONLY = figure("judge_only", "Judge only", 104, sortable=True, headerTooltip="Findings that only the judge made")
_LIMITS = (
    "A tool is noise if it only reads, was called 10 times or more, and under 2% of its results changed a belief or "
    "were used in a later call or answer. A result that only steers a branch in your code can't be seen until you "
    "record it with bs.believe. Bits need beliefs that are distributions, or that have a confidence."
)


def _layout(api: Api, address: Address) -> list[Component]:
    has_judge = api.judge().in_use
    offered = _COLUMNS + [_JUDGE_ONLY] * has_judge
    columns = sorted_by(offered, address.get("sort") or "findings", "asc" if address.get("order") == "asc" else "desc")
    # Half a row shows at the foot, so that it is plain when there are more.
    listed = grid(_GRID, columns, height="calc(round(down, max(100vh - 330px, 324px), 36px) + 16px)")
    content = [loading("tools-totals", 84, class_name="totals"), card(None, listed, class_name="flush"), note(_LIMITS)]
    content += [note(f"Findings include the judge's. {BIASED}")] * has_judge
    title = [html.H1("Tools"), _FILTERS.layout(address), html.Div(id="tools-export", className="actions")]
    return [
        html.Div(title, className="toolbar"),
        html.Div(id="tools-empty", className="instead"),
        html.Div(content, className="stack"),
    ]


def _draw(api: Api, address: Address) -> Drawn:
    tools, drawn = api.tools(address.api_filters), _FILTERS.draw(api, address)
    if not tools:
        no_calls = card(
            None,
            empty(
                "No tool was called",
                "Decorate the agent's tools, and their calls show here.",
                code="@bs.tool\ndef get_policy(region): ...",
            ),
        )
        return drawn | {
            "empty": no_calls if api.trends(address.api_filters).figures.runs else no_runs(api, address),
            "export": None,
        }
    most = max(each.information_gain or 0 for each in tools)
    return drawn | {
        "empty": None,
        "totals": [card(None, each) for each in _totals(tools, api.judge(address.api_filters))],
        "rows": [_row(each, most, address) for each in sorted(tools, key=lambda each: not each.noise)],
        "export": button("Export CSV", address.elsewhere("/export/tools.csv"), download=True),
    }


def _totals(tools: list[ToolFigures], judge: JudgeOverview) -> list[html.Div]:
    calls, noisy = sum(each.calls for each in tools), [each for each in tools if each.noise]
    guilty = sorted((each for each in tools if each.findings), key=lambda each: -each.findings)
    wasted = f"{percent(sum(each.calls for each in noisy) / calls)} of all calls: "
    runs = counted(judge.judged + sum(judge.unjudged.values()), "run")
    return [
        tile(
            "Tools", f"{len(tools):,}", counted(calls, "call") + f" in {runs}, {judge.judged:,} judged" * judge.in_use
        ),
        tile("Caused findings", f"{len(guilty):,}", preview(", ".join(each.tool for each in guilty), 60) or "None did"),
        tile(
            "Add only noise",
            f"{len(noisy):,}",
            wasted + preview(", ".join(each.tool for each in noisy), 45) if noisy else "None does",
        ),
    ]


def _row(tool: ToolFigures, most_gain: float, address: Address) -> dict[str, Any]:
    links = {
        "href": address.elsewhere("/runs", tool=tool.tool),
        "blamed": address.elsewhere("/runs", cause=tool.tool, drifted="true"),
    }
    return asdict(tool) | links | {"id": tool.tool, "bar": (tool.information_gain or 0) / (most_gain or 1)}


_OUTPUTS = {
    **_FILTERS.outputs,
    **children("tools-empty", "tools-totals", "tools-export"),
    "rows": Output(_GRID, "rowData"),
}
PAGE = Page("Tools", "/tools", _layout, (View("tools", _OUTPUTS, _draw),))
