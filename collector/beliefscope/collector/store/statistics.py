"""Sums over the digests of many runs."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from beliefscope.collector.store.filters import ANALYSED, DIGESTS, RunFilter
from beliefscope.collector.store.rows import RunKey
from beliefscope.collector.store.sql import Sql, chunks
from beliefscope.schemas.report import DRIFT_THRESHOLD

MAX_CHOICES = 1000

_MAX_TOOLS = 2000
_SAMPLED_PATHS = 2000
_PATHS_OF_AN_INPUT = 20
_SLOT = "intDiv(toUnixTimestamp64Nano(v.started_at), {width:Int64}) AS slot, v.agent, v.version"


class Sums(NamedTuple):
    """A measure is its total, followed by what to divide that by."""

    runs: int
    drifted: int
    failed: int
    wrong_beliefs: int
    wrong_actions: int
    recall: float
    with_recall: int
    rollbacks: int
    with_rollbacks: int
    few_rollbacks: int
    many_rollbacks: int
    gain: float
    calls_with_gain: int
    bits: float
    calls_with_bits: int
    reasonable: int
    rated: int


class Slot(NamedTuple):
    """One version's runs in one interval, which is numbered from 1970."""

    interval: int
    agent: str
    version: str


class CauseSums(NamedTuple):
    kind: str
    tool: str
    pattern: str
    runs: int
    dismissed: int
    agents: list[str]
    first: int
    last: int
    project: str
    run_id: str
    finding_id: str
    summary: str
    total: int


class ToolSums(NamedTuple):
    name: str
    calls: int
    runs: int
    failures: int
    writes: bool
    characters: int
    measured: int
    useful: int
    changes: float
    bits: float | None
    calls_with_bits: int


class Statistics:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def span(self, among: RunFilter) -> tuple[int, int, int] | None:
        """How many runs there are, and when the first and the last started."""
        times = "toUnixTimestamp64Nano(min(started_at)), toUnixTimestamp64Nano(max(started_at))"
        [(runs, first, last)] = self._of(among, f"SELECT count(), {times} FROM {DIGESTS} WHERE {among.on_digests()}")
        return (runs, first, last) if runs else None

    def sums(self, among: RunFilter, width: int) -> dict[Slot, Sums]:
        query = f"""
            SELECT {_SLOT}, count(), countIf(drifted), countIf(fault != ''), countIf(fault = 'belief'),
                   countIf(fault = 'action'), sum(recall), count(recall), sum(rollbacks), count(rollbacks),
                   countIf(rollback_signal = 'few'), countIf(rollback_signal = 'many'),
                   sum(gain * calls), sumIf(calls, gain IS NOT NULL), sum(bits * calls), sumIf(calls, bits IS NOT NULL),
                   sum(r.reasonable), sum(r.rated)
            FROM {DIGESTS} LEFT JOIN (
                SELECT project, run_id, countIf(verdict = 'reasonable') AS reasonable, count() AS rated
                FROM reviews FINAL WHERE type = 'action' AND verdict != '' GROUP BY project, run_id
            ) AS r ON v.project = r.project AND v.run_id = r.run_id
            WHERE {among.on_digests()} GROUP BY slot, v.agent, v.version
        """
        rows = self._of(among, query, width=width)
        return {Slot(*row[:3]): Sums._make(each or 0 for each in row[3:]) for row in rows}

    def repeated(self, among: RunFilter, width: int) -> list[tuple[Slot, int, tuple[int, ...], int]]:
        """A sample of the runs whose input others share: slot, input, path, and how many runs have all three."""
        query = f"""
            SELECT {_SLOT}, input, path, count() FROM {DIGESTS}
            WHERE {among.on_digests()}
                AND input IN (SELECT input FROM verdicts FINAL WHERE input != 0 GROUP BY input HAVING count() > 1)
            GROUP BY slot, v.agent, v.version, input, path ORDER BY cityHash64(slot, input, path) LIMIT {_SAMPLED_PATHS}
        """
        return [(Slot(*row[:3]), row[3], tuple(row[4]), row[5]) for row in self._of(among, query, width=width)]

    def paths(self, inputs: Collection[int]) -> dict[int, dict[tuple[int, ...], int]]:
        """For each input, how many runs took each of its most common paths."""
        query = f"""
            SELECT input, path, count() AS runs FROM verdicts FINAL
            WHERE input IN (SELECT toUInt64(arrayJoin({{names:Array(String)}})))
            GROUP BY input, path ORDER BY runs DESC, cityHash64(path) LIMIT {_PATHS_OF_AN_INPUT} BY input
        """
        found = defaultdict[int, dict[tuple[int, ...], int]](dict)
        for names in chunks({str(each) for each in inputs}):
            for began, path, runs in self._sql.rows(query, names=names):
                found[began][tuple(path)] = runs
        return found

    def trajectory(self, run: RunKey) -> tuple[int, tuple[int, ...]]:
        """The run's input and path."""
        query = "SELECT project, run_id, input, path FROM verdicts FINAL WHERE run_id IN {names:Array(String)}"
        return next(((row[2], tuple(row[3])) for row in self._sql.of_runs(query, [run])), (0, ()))

    def causes(self, among: RunFilter, limit: int) -> list[CauseSums]:
        query = f"""
            WITH toUnixTimestamp64Nano(v.started_at) AS started, {among.on_time()} AS in_range,
                 (v.project, v.run_id, f.id) IN (
                     SELECT project, run_id, target FROM reviews FINAL WHERE verdict = 'dismissed'
                 ) AS is_dismissed
            SELECT f.kind, f.tool, f.pattern, uniqExactIf((v.project, v.run_id), in_range) AS runs,
                   uniqExactIf((v.project, v.run_id), in_range AND is_dismissed),
                   arraySort(groupUniqArrayIf(v.agent, in_range)), min(started), maxIf(started, in_range) AS last,
                   untuple(argMaxIf((v.project, v.run_id, f.id, f.summary), (started, f.score), in_range)),
                   count() OVER ()
            FROM {DIGESTS} ARRAY JOIN v.findings AS f
            WHERE {among.timeless.on_digests()} AND {among.on_finding()} AND f.score >= {DRIFT_THRESHOLD}
            GROUP BY f.kind, f.tool, f.pattern HAVING runs > 0 ORDER BY runs DESC, last DESC LIMIT {{limit:UInt32}}
        """
        return [CauseSums(*row) for row in self._of(among, query, limit=limit)]

    def runs_by_agent(self, among: RunFilter) -> dict[str, int]:
        rows = self._of(among, f"SELECT agent, count() FROM {DIGESTS} WHERE {among.on_digests()} GROUP BY agent")
        return {row[0]: row[1] for row in rows}

    def tools(self, among: RunFilter) -> list[ToolSums]:
        query = f"""
            SELECT t.name, sum(t.calls) AS all_calls, count(), sum(t.failures), max(t.writes), sum(t.characters),
                   sum(t.measured), sum(t.useful), sum(t.changes), sum(t.bits), sumIf(t.measured, t.bits IS NOT NULL)
            FROM {DIGESTS} ARRAY JOIN v.tools AS t WHERE {among.on_digests()}
            GROUP BY t.name ORDER BY all_calls DESC, t.name LIMIT {_MAX_TOOLS}
        """
        return [ToolSums(*row) for row in self._of(among, query)]

    def findings_by_tool(self, among: RunFilter) -> dict[str, int]:
        query = f"""
            SELECT f.tool, count() FROM {DIGESTS} ARRAY JOIN v.findings AS f
            WHERE {among.on_digests()} AND {among.on_finding()} AND f.score >= {DRIFT_THRESHOLD} GROUP BY f.tool
        """
        return {row[0]: row[1] for row in self._of(among, query)}

    def choices(self, among: RunFilter) -> dict[str, list[str]]:
        """Each list is narrowed by the project and agent that come before it."""
        in_project = RunFilter(among.project).on_digests()
        of_agent = RunFilter(among.project, among.agent).on_digests()
        query = f"""
            SELECT choice.1 AS list, choice.2 AS name FROM {DIGESTS} ARRAY JOIN arrayConcat(
                [('projects', toString(project))], if({in_project}, [('agents', toString(agent))], []),
                if({of_agent}, arrayConcat(
                    [('versions', toString(version))], arrayMap(each -> ('kinds', each), v.findings.kind),
                    arrayMap(each -> ('tools', each), arrayConcat(v.tools.name, v.findings.tool))
                ), [])
            ) AS choice
            WHERE {ANALYSED} AND name != '' GROUP BY list, name ORDER BY count() DESC, name LIMIT {MAX_CHOICES} BY list
        """
        found = defaultdict[str, list[str]](list)
        for name, value in self._of(among, query):
            found[name].append(value)
        return found

    def _of(self, among: RunFilter, query: str, **parameters: object) -> Sequence[Sequence[Any]]:
        return self._sql.rows(query, **among.parameters, **parameters)
