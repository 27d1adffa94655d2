"""Drift and the five measures over time, the causes that recur, and the tools."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from beliefscope.collector.analysis.measures.consistency import consistency
from beliefscope.collector.store import RunFilter
from beliefscope.collector.store.statistics import Slot, Statistics, Sums, ToolSums
from beliefscope.collector.times import moment
from beliefscope.schemas.measures import HOW_TO_SUPPLY, missing_from
from beliefscope.schemas.statistics import Causes, Figures, Point, RecurringCause, Series, ToolFigures, Trends

MAX_SERIES = 50
# A tool is noise if, of at least this many calls, less than this share changed a belief. A few do so by chance.
NOISE_CALLS, NOISE_SHARE = 10, 0.02

# A rate over a handful of runs is mostly chance, so few runs get few intervals.
_MIN_INTERVALS, _MAX_INTERVALS, _RUNS_AN_INTERVAL = 10, 40, 10
_DAY = 86_400
_WIDTHS = (
    1,
    2,
    5,
    15,
    30,
    60,
    300,
    900,
    1800,
    3600,
    3 * 3600,
    6 * 3600,
    12 * 3600,
    _DAY,
    7 * _DAY,
    28 * _DAY,
    364 * _DAY,
)


@dataclass(slots=True)
class Cell:
    """The sums of one slot. `alike` is the total consistency of its `repeated` runs."""

    sums: Sums
    alike: float = 0.0
    repeated: int = 0


def trends(statistics: Statistics, among: RunFilter) -> Trends:
    # The bounds nearly always give the right width, which spares a pass over the runs.
    bounds = statistics.span(among)
    seconds = _width(*bounds) if bounds else _WIDTHS[0]
    sums = statistics.sums(among, seconds * 10**9) if bounds else {}
    if sums and seconds != (better := _width(*_span(sums))):
        seconds, sums = better, statistics.sums(among, better * 10**9)
    if not sums:
        return Trends(None, None, _WIDTHS[0], figures_of([]), [], [], dict(HOW_TO_SUPPLY))
    _, first, last = _span(sums)
    cells = {slot: Cell(each) for slot, each in sums.items()}
    _add_consistency(cells, statistics, among, seconds * 10**9)
    by_version = defaultdict[tuple[str, str], dict[Slot, Cell]](dict)
    for slot, cell in cells.items():
        by_version[slot.agent, slot.version][slot] = cell
    series = [
        Series(agent, version or None, figures_of(own.values()), _points(own, seconds))
        for (agent, version), own in sorted(by_version.items())
    ]
    series.sort(key=lambda each: -each.figures.runs)
    whole, points = figures_of(cells.values()), _points(cells, seconds)
    return Trends(moment(first), moment(last), seconds, whole, points, series[:MAX_SERIES], missing_from(whole))


def _span(sums: dict[Slot, Sums]) -> tuple[int, int, int]:
    every = sums.values()
    return sum(each.runs for each in every), min(each.first for each in every), max(each.last for each in every)


def _width(runs: int, first: int, last: int) -> int:
    """Of an interval, in seconds."""
    intervals = max(_MIN_INTERVALS, min(runs // _RUNS_AN_INTERVAL, _MAX_INTERVALS))
    return next((each for each in _WIDTHS if last - first < each * 10**9 * intervals), _WIDTHS[-1])


def causes(statistics: Statistics, among: RunFilter, limit: int) -> Causes:
    found = statistics.causes(among, limit)
    runs_of = statistics.runs_by_agent(among.of_any_finding) if found else {}
    listed = [
        RecurringCause(
            kind=each.kind,
            tool=each.tool or None,
            belief=each.pattern,
            runs=each.runs,
            of_runs=max(sum(runs_of[agent].runs for agent in runs_of.keys() & each.agents), each.runs),
            dismissed=each.dismissed,
            agents=each.agents,
            first_seen=moment(each.first),
            last_seen=moment(each.last),
            latest_project=each.project,
            latest_run_id=each.run_id,
            latest_finding_id=each.finding_id,
            latest_summary=each.summary,
            judged_runs=each.judged_runs,
            of_judged_runs=max(sum(runs_of[agent].judged for agent in runs_of.keys() & each.agents), each.judged_runs),
            judge_only=each.judge_only,
        )
        for each in found
    ]
    return Causes(listed, found[0].total if found else 0)


def tools(statistics: Statistics, among: RunFilter) -> list[ToolFigures]:
    findings = statistics.findings_by_tool(among)
    return [_tool(each, *findings.get(each.name, (0, 0))) for each in statistics.tools(among)]


def _tool(sums: ToolSums, findings: int, judge_only: int) -> ToolFigures:
    return ToolFigures(
        tool=sums.name,
        calls=sums.calls,
        runs=sums.runs,
        failures=sums.failures,
        writes=sums.writes,
        characters=round(sums.characters / sums.calls, 1),
        information_gain=_ratio(sums.changes, sums.measured),
        bits=_ratio(sums.bits or 0, sums.calls_with_bits),
        useful=_ratio(sums.useful, sums.measured),
        findings=findings,
        noise=not sums.writes and sums.measured >= NOISE_CALLS and sums.useful < NOISE_SHARE * sums.measured,
        judged_runs=sums.judged_runs,
        judge_only=judge_only,
    )


def cells_of(statistics: Statistics, among: RunFilter, width: int, with_consistency: bool = True) -> dict[Slot, Cell]:
    cells = {slot: Cell(sums) for slot, sums in statistics.sums(among, width).items()}
    if with_consistency:
        _add_consistency(cells, statistics, among, width)
    return cells


def _add_consistency(cells: dict[Slot, Cell], statistics: Statistics, among: RunFilter, width: int) -> None:
    repeated = statistics.repeated(among, width)
    paths = statistics.paths({began for _, began, _, _ in repeated})
    for slot, began, path, runs in repeated:
        # A run may arrive between two queries.
        if (cell := cells.get(slot)) and (found := consistency(path, paths[began])):
            cell.alike, cell.repeated = cell.alike + runs * found.value, cell.repeated + runs


def _points(cells: dict[Slot, Cell], seconds: int) -> list[Point]:
    by_interval = defaultdict[int, list[Cell]](list)
    for slot, cell in cells.items():
        by_interval[slot.interval].append(cell)
    return [Point(moment(at * seconds * 10**9), figures_of(each)) for at, each in sorted(by_interval.items())]


def figures_of(some: Iterable[Cell]) -> Figures:
    cells = list(some)
    total = Sums._make(map(sum, zip([0] * len(Sums._fields), *(cell.sums for cell in cells), strict=True)))
    return Figures(
        runs=total.runs,
        drifted=total.drifted,
        drift_rate=_ratio(total.drifted, total.runs - total.unchecked),
        unchecked=total.unchecked,
        handover_drifted=total.handover_drifted,
        judged=total.judged,
        judged_drifted=total.judged_drifted,
        judged_drift_rate=_ratio(total.judged_drifted, total.judged),
        unjudged_drift_rate=_ratio(total.drifted - total.judged_drifted, total.runs - total.unchecked - total.judged),
        judge_only=total.judge_only,
        failed=total.failed,
        wrong_beliefs=total.wrong_beliefs,
        wrong_actions=total.wrong_actions,
        key_fact_recall=_ratio(total.recall, total.with_recall),
        rollbacks=_ratio(total.rollbacks, total.with_rollbacks),
        few_rollbacks=total.few_rollbacks,
        many_rollbacks=total.many_rollbacks,
        trajectory_consistency=_ratio(sum(cell.alike for cell in cells), sum(cell.repeated for cell in cells)),
        information_gain=_ratio(total.gain, total.calls_with_gain),
        information_bits=_ratio(total.bits, total.calls_with_bits),
        human_agreement=_ratio(total.reasonable, total.rated),
        rated_actions=total.rated,
    )


def _ratio(total: float, count: int) -> float | None:
    return round(total / count, 6) if count else None
