"""The run list. The server filters, sorts and pages it."""

from typing import Any

import dash_mantine_components as dmc
from dash import Output, html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api
from beliefscope.dashboard.figures.style import chart, chart_output, encoded
from beliefscope.dashboard.figures.trends import runs_figure
from beliefscope.dashboard.page import Drawn, Page, View, children
from beliefscope.dashboard.parts.badges import verdict_of
from beliefscope.dashboard.parts.filters import FilterBar, control_id
from beliefscope.dashboard.parts.grid import column, figure, grid, sorted_by
from beliefscope.dashboard.parts.judge import judge_state, rate_split
from beliefscope.dashboard.parts.states import button, card, loading
from beliefscope.dashboard.parts.welcome import no_runs
from beliefscope.dashboard.parts.wording import percent
from beliefscope.schemas.judging import JudgeOverview
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.text import counted
from beliefscope.schemas.views import RunSummary

_FILTERS = FilterBar("runs", "search", "drifted", "failed", "agent", "version", "kind", "tool", "subject")
_PAGE_SIZE = 25
_CHART = 130
_GRID, _PAGES = {"sortedGrid": "runs", "by": "started"}, control_id("runs", "page", "1")
_ON_SERVER: dict[str, Any] = {"sortable": True, "comparator": {"function": "asGiven"}}
_COLUMNS = [
    column("score", "Verdict", 180, "Badge", sortingOrder=["desc", "asc"], **_ON_SERVER),
    column("request", "Run", cell="Link"),
    column("agent", "Agent", 140, "Lines", sortingOrder=["asc", "desc"], **_ON_SERVER),
    column("status", "Status", 100),
    figure("steps", "Steps", 76, **_ON_SERVER),
    figure("key_fact_recall", "Recall", 80, "percent", headerTooltip="Key fact recall", **_ON_SERVER),
    figure("rollbacks", "Rollbacks", 100, **_ON_SERVER),
    figure("information_gain", "Gain", 72, "decimal", headerTooltip="Changes of belief for each call", **_ON_SERVER),
    column("started", "Started", 110, "Lines", sortingOrder=["desc", "asc"], **_ON_SERVER),
]


def _layout(_: Api, address: Address) -> list[Component]:
    columns = sorted_by(_COLUMNS, address.get("sort") or "started", "asc" if address.get("order") == "asc" else "desc")
    page = address.number("page") or 1
    footer = [
        html.Span(id="runs-range", className="muted"),
        dmc.Pagination(id=_PAGES, total=page, value=page, size="sm"),
    ]
    content = [
        card(
            None,
            loading("runs-count", 20, class_name="count"),
            chart("runs-trend", _CHART),
            class_name="strip",
        ),
        card(None, grid(_GRID, columns, rowHeight=50), html.Div(footer, className="card-foot"), class_name="flush"),
    ]
    return [
        html.Div([html.H1("Runs"), html.Div(id="runs-export", className="actions")], className="toolbar"),
        _FILTERS.layout(address),
        html.Div(id="runs-empty", className="instead"),
        html.Div(content, className="stack"),
    ]


def _draw(api: Api, address: Address) -> Drawn:
    filters, order = address.api_filters, {name: address.get(name) for name in ("sort", "order")}
    offset = ((address.number("page") or 1) - 1) * _PAGE_SIZE
    page = api.runs(filters, **order, limit=_PAGE_SIZE, offset=offset)
    if offset >= page.total > 0:
        offset = (page.total - 1) // _PAGE_SIZE * _PAGE_SIZE
        page = api.runs(filters, **order, limit=_PAGE_SIZE, offset=offset)
    if not page.total:
        return {"empty": no_runs(api, address), "export": None}
    judge = api.judge()
    return {
        "empty": None,
        "rows": [_row(run, judge) for run in page.runs],
        "pages": -(-page.total // _PAGE_SIZE),
        "range": f"{offset + 1:,} to {min(offset + _PAGE_SIZE, page.total):,} of {page.total:,}",
        "export": button("Export CSV", address.elsewhere("/export/runs.csv", **order), download=True),
    }


def _draw_chart(api: Api, address: Address) -> Drawn:
    trends = api.trends(address.api_filters)
    figures = trends.figures
    split = f"; {rate_split(figures)}" * bool(figures.judged)
    count = [
        html.Strong(counted(figures.runs, "run")),
        f" analysed, {figures.drifted:,} drifted ({percent(figures.drift_rate)}{figures.left_out}{split})",
        f".{figures.handed_over}" * bool(figures.handover_drifted),
    ]
    drawn = {
        "count": count if figures.runs else "No run is analysed yet",
        "chart": encoded(runs_figure(trends, _CHART)),
    }
    return _FILTERS.draw(api, address) | drawn


def _row(run: RunSummary, judge: JudgeOverview) -> dict[str, Any]:
    about = [
        "hand-over" if run.parent_run_id else None,
        run.version,
        run.subject,
        None if run.project == DEFAULT_PROJECT else run.project,
    ]
    href = run_link(run.run_id, run.project, finding=run.matched and run.matched.id)
    verdict, tone = verdict_of(run)
    # The kind is in the badge, and the step is no reason to cut off the cause.
    finding = run.matched and run.matched.summary.removeprefix(f"At step {run.matched.step}, ").removeprefix(
        "the agent "
    )
    return {
        "id": f"{run.project} {run.run_id}",
        "score": {"text": verdict, "tone": tone, "detail": judge_state(run, judge.holdup) if judge.in_use else None},
        "request": {"text": run.request or run.run_id, "href": href, "detail": finding or run.summary},
        "agent": {"text": run.agent, "detail": " · ".join(filter(None, about))},
        "status": "failed" if run.fault and run.status == "ok" else run.status,
        "steps": run.steps,
        "key_fact_recall": run.key_fact_recall,
        "rollbacks": run.rollbacks,
        "information_gain": run.information_gain,
        "started": {"text": f"{run.started_at:%Y-%m-%d}", "detail": f"{run.started_at:%H:%M:%S} UTC"},
        "tone": "leads",
    }


_LIST = {
    **children("runs-empty", "runs-range", "runs-export"),
    "rows": Output(_GRID, "rowData"),
    "pages": Output(_PAGES, "total"),
}
_OVER = {**_FILTERS.outputs, **children("runs-count"), "chart": chart_output("runs-trend")}
PAGE = Page("Runs", "/runs/?", _layout, (View("runs", _LIST, _draw), View("runs-over-time", _OVER, _draw_chart)))
