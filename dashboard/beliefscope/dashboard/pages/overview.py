"""The home page: what keeps going wrong, and whether it is getting better."""

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api
from beliefscope.dashboard.figures.style import SERIES, chart, chart_output, encoded
from beliefscope.dashboard.figures.trends import series_name, trend_figure
from beliefscope.dashboard.page import Drawn, Page, View, children
from beliefscope.dashboard.pages.overview_judge import judge_card, judge_holdup
from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.filters import FilterBar
from beliefscope.dashboard.parts.judge import rate_split
from beliefscope.dashboard.parts.measures import DRIFT_RATE, MEASURES, Measure, tile
from beliefscope.dashboard.parts.states import Content, card, empty, loading, note, table
from beliefscope.dashboard.parts.welcome import no_runs
from beliefscope.dashboard.parts.wording import MISSING, day, decimal, moment, percent
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.statistics import (
    NO_CAUSE,
    NO_VERSION,
    Causes,
    Figures,
    RecurringCause,
    Series,
    Trends,
    cause_verb,
    names_tool,
)
from beliefscope.schemas.text import counted, preview

_FILTERS = FilterBar("overview", "agent", "version")
_CAUSES, _ALL_CAUSES = 6, 200
_CHART, _SMALL_CHART = 370, 130


def _layout(_: Api, address: Address) -> list[Component]:
    rate = chart("drift_rate-trend", _CHART)
    measures = [
        card(None, loading(f"overview-{each.name}", 14, 30, 14), chart(f"{each.name}-trend", _SMALL_CHART))
        for each in MEASURES
    ]
    main = [
        card("Recurring causes", loading("overview-causes", 48, 48, 48), class_name="causes"),
        card("Drift rate", rate, aside="by agent and version; drag to zoom"),
    ]
    content = [
        loading("overview-totals", 84, class_name="totals"),
        html.Div(main, className="halves"),
        html.Div(id="overview-judge"),
        html.Div(measures, className="measures"),
        card("Agents and versions", loading("overview-agents", 24, 24), class_name="flush"),
    ]
    return [
        html.Div([html.H1("Overview"), _FILTERS.layout(address)], className="toolbar"),
        html.Div(id="overview-holdup", role="status"),
        html.Div(id="overview-empty", className="instead"),
        html.Div(content, className="stack"),
    ]


def _draw(api: Api, address: Address) -> Drawn:
    trends, drawn = api.trends(address.api_filters), _FILTERS.draw(api, address)
    judge = api.judge(address.api_filters)
    drawn["holdup"] = judge_holdup(judge, address)
    if not trends.figures.runs:
        return drawn | {"empty": no_runs(api, address)}
    causes = api.causes(address.api_filters, _ALL_CAUSES if address.get("causes") else _CAUSES)
    for each in MEASURES:
        drawn[each.name] = _measure(each, trends)
        drawn[f"{each.name} chart"] = encoded(trend_figure(trends, each, _SMALL_CHART, small=True))
    split = ["When judged", "When not"] * bool(trends.figures.judged)
    headings = ["Agent", "Runs", "Drift rate", *split, "Failed", *(each.title for each in MEASURES)]
    agents = [_agent(series, at, trends, address) for at, series in enumerate(trends.series)]
    return drawn | {
        "empty": None,
        "totals": _totals(trends, causes, address, judge.in_use),
        "causes": _causes(causes, trends.figures, address, judge.in_use),
        "judge": judge_card(judge, trends.figures, address) if judge.in_use else None,
        "drift_rate chart": encoded(trend_figure(trends, DRIFT_RATE, _CHART)),
        "agents": table(headings, agents, "figures"),
    }


def _totals(trends: Trends, causes: Causes, address: Address, has_judge: bool) -> list[Component]:
    all_runs = trends.figures
    assert trends.first and trends.last
    unknown = all_runs.failed - all_runs.wrong_beliefs - all_runs.wrong_actions
    faults = f"{all_runs.wrong_beliefs:,} by a wrong belief, {all_runs.wrong_actions:,} by an action that didn't follow"
    faults = (
        faults + f", {unknown:,} otherwise" * bool(unknown)
        if all_runs.failed
        else "Say how each run turned out with bs.outcome."
    )
    period = f"{trends.first:%Y-%m-%d %H:%M} to {trends.last:%Y-%m-%d %H:%M} UTC"
    drifted = f"{percent(all_runs.drift_rate)} of the runs, from {counted(causes.total, 'cause')}{all_runs.left_out}"
    drifted = "No run could be checked." if all_runs.drift_rate is None else drifted
    drifted += f".{all_runs.handed_over}" * bool(all_runs.handover_drifted)
    drifted += f"\n{(rate_split(all_runs) or 'none judged').capitalize()}" * has_judge
    tiles = [
        (tile("Runs analysed", f"{all_runs.runs:,}", period), address.elsewhere("/runs"), ""),
        (
            tile("Drifted", f"{all_runs.drifted:,}", drifted),
            address.elsewhere("/runs", drifted="true"),
            "bad" * bool(all_runs.drifted or all_runs.handover_drifted),
        ),
        (
            tile("Failed", f"{all_runs.failed:,}" if all_runs.failed else "None known", faults),
            address.elsewhere("/runs", failed="true"),
            "",
        ),
    ]
    if all_runs.unchecked:
        why = "Content capture was off, or the request or history was cut, here or in a hand-over."
        unchecked = tile("Unchecked", f"{all_runs.unchecked:,}", why), address.elsewhere("/runs", unchecked="true"), ""
        tiles.insert(2, unchecked)
    return [html.A(content, href=href, className=f"card {tone}") for content, href, tone in tiles]


def _causes(found: Causes, figures: Figures, address: Address, has_judge: bool) -> list[Component]:
    if not found.causes:
        if figures.drift_rate is None:
            return [empty("Nothing could be checked", "Too little of each run was recorded. Open one to see why.")]
        checked = counted(figures.runs_behind("drift_rate"), "run")
        judged = f" The judge has read {figures.judged:,} of them." if has_judge else None
        if figures.handover_drifted:
            listed = html.A(counted(figures.handover_drifted, "run"), href=address.elsewhere("/runs", drifted="true"))
            return [empty("Drift in hand-overs", "A hand-over of ", listed, " drifted, and is outside these filters.")]
        return [empty("No drift", f"No finding was made in {checked}{figures.left_out}.", judged)]
    rows: list[Component] = [_cause(each, address) for each in found.causes]
    if address.get("causes"):
        rest = f"The {len(rows)} most frequent of {found.total:,}. " if found.total > len(rows) else ""
        return [*rows, note(rest, html.A("Show fewer", href=address.changed(causes=None)))]
    more = html.A(f"Show all {found.total:,} causes", href=address.changed(causes="all"))
    return rows + [note(more)] * (found.total > len(rows))


def _cause(cause: RecurringCause, address: Address) -> html.Div:
    belief = html.Code(preview(cause.belief, 60))
    what: list[Content] = [belief, f" {cause_verb(cause.kind, has_tool=False)}"]
    if names_tool(cause.kind, cause.tool, cause.belief):
        what = [html.Code(preview(cause.tool, 60)), f" {cause_verb(cause.kind, has_tool=True)} ", belief]
    how_often = html.Strong(f"{cause.runs:,} of {counted(cause.of_runs, 'run')}")
    runs = address.elsewhere(
        "/runs", drifted="true", kind=cause.kind, cause=cause.tool or NO_CAUSE, belief=cause.belief
    )
    sentence = html.A(
        [*what, " in ", how_often, f", first seen {day(cause.first_seen)}"], href=runs, className="sentence"
    )
    about = [preview(", ".join(cause.agents), 60), f"last seen {day(cause.last_seen)}"]
    about += [cause.mix.removeprefix("; ")] * (0 < cause.of_judged_runs < cause.of_runs)
    about += [f"{cause.judge_only:,} by the judge alone"] * bool(cause.judge_only)
    about += [f"{cause.dismissed:,} dismissed"] * bool(cause.dismissed)
    latest = run_link(cause.latest_run_id, cause.latest_project, finding=cause.latest_finding_id)
    detail = note(" · ".join(about), " · ", html.A("open the latest", href=latest, title=cause.latest_summary))
    share = html.Span(html.Span(style={"width": f"{cause.runs / cause.of_runs:.1%}"}), className="bar")
    return html.Div(
        [
            badge(cause.kind, "drifted"),
            html.Div([sentence, detail]),
            html.Div([percent(cause.runs / cause.of_runs), share], className="share"),
        ],
        className="cause-row",
        title=f"First seen {moment(cause.first_seen)} UTC",
    )


def _measure(measure: Measure, trends: Trends) -> html.Div:
    figures = trends.figures
    if (value := getattr(figures, measure.name)) is None:
        return tile(measure.title, None, trends.missing[measure.name], meaning=measure.meaning)
    bits = figures.information_bits
    details = {
        "key_fact_recall": "of expected facts held",
        "rollbacks": f"per run; {figures.few_rollbacks:,} went wrong with none, {figures.many_rollbacks:,} had many",
        "trajectory_consistency": "alike, on the same input",
        "information_gain": "belief changes per call" + ("" if bits is None else f", or {decimal(bits)} bits"),
        "human_agreement": f"of {counted(figures.rated_actions, 'rated action')}",
    }
    return tile(measure.title, measure.spell(value), details[measure.name], meaning=measure.meaning)


def _agent(series: Series, at: int, trends: Trends, address: Address) -> html.Tr:
    figures = series.figures
    swatch = html.Span(className="swatch", style={"background": SERIES[at] if at < len(SERIES) else "none"})
    runs = address.elsewhere("/runs", agent=series.agent, version=series.version or NO_VERSION)
    cells = [f"{figures.runs:,}" + f" ({figures.unchecked:,} unchecked)" * bool(figures.unchecked)]
    handed = f" ({figures.handover_drifted:,} more in hand-overs)" * bool(figures.handover_drifted)
    cells.append(percent(figures.drift_rate) + handed)
    if trends.figures.judged:
        groups = (figures.judged_drift_rate, figures.judged), (figures.unjudged_drift_rate, figures.unjudged)
        cells += [f"{percent(rate)} of {runs:,}" if runs else MISSING for rate, runs in groups]
    cells.append(f"{figures.failed:,}")
    cells += [each.spell(getattr(figures, each.name)) for each in MEASURES]
    name = html.Td([swatch, html.A(preview(series_name(series, trends), 60), href=runs)])
    return html.Tr([name, *(html.Td(each, title="No data" if each == MISSING else None) for each in cells)])


_OUTPUTS = {
    **_FILTERS.outputs,
    **children("overview-empty", "overview-totals", "overview-causes", "overview-agents"),
    **children("overview-holdup", "overview-judge"),
    **children(*(f"overview-{each.name}" for each in MEASURES)),
    **{f"{each.name} chart": chart_output(f"{each.name}-trend") for each in (DRIFT_RATE, *MEASURES)},
}
PAGE = Page("Overview", "/", _layout, (View("overview", _OUTPUTS, _draw),), linked=("causes",))
