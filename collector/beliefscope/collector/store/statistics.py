"""Sums over the digests of many runs."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from beliefscope.collector.store.filters import ANALYSED, DIGESTS, HANDOVER_DRIFTED, JUDGED, RunFilter, key_of
from beliefscope.collector.store.reviews import IN_FORCE
from beliefscope.collector.store.rows import RunKey
from beliefscope.collector.store.sql import Sql, chunks
from beliefscope.schemas.report import DRIFT_THRESHOLD
from beliefscope.schemas.statistics import NO_VERSION

MAX_CHOICES = 1000

_MAX_TOOLS = 2000
_SAMPLED_INPUTS, _SAMPLED_PATHS = 1000, 2000
_PATHS_OF_AN_INPUT = 20
_SHORTENED = 10**11
_SLOT = "intDiv(toUnixTimestamp64Nano(v.started_at), {width:Int64}) AS slot, v.agent, v.version"
_TIMES = "toUnixTimestamp64Nano(min(v.started_at)), toUnixTimestamp64Nano(max(v.started_at))"
# Runs of two projects never share an input, whatever their spans say.
_INPUT = "if(v.input = 0, 0, bitXor(v.input, sipHash64(v.project)))"
# FINAL costs more than a plain pass. So a plain pass, over replaced digests too, first finds the few runs that may fit.
_RUN = "cityHash64(v.run_id)"
# A digest from before the judge has no tiers.
_FINDINGS = "v.findings AS f, arrayResize(v.finding_tiers, length(v.findings)) AS tier"


class Sums(NamedTuple):
    """A measure is its total, followed by what to divide that by. `first` and `last` are when runs started."""

    runs: int
    drifted: int
    unchecked: int
    handover_drifted: int
    judged: int
    judged_drifted: int
    judge_only: int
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
    first: int
    last: int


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
    judged_runs: int
    judge_only: int
    total: int


class RunCounts(NamedTuple):
    """The runs that have a verdict, and those of them that the judge has read in full."""

    runs: int
    judged: int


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
    judged_runs: int


class Statistics:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def span(self, among: RunFilter) -> tuple[int, int, int] | None:
        """Quick bounds: there are at most so many runs, and they started between these two times."""
        query = f"SELECT count(), {_TIMES} FROM verdicts AS v WHERE {among.unsearched.on_digests()}"
        [(runs, first, last)] = self._of(among, query)
        return (runs, first, last) if runs else None

    def sums(self, among: RunFilter, width: int) -> dict[Slot, Sums]:
        query = f"""
            SELECT {_SLOT}, count(), countIf(drifted), countIf(unchecked != ''),
                   countIf(NOT drifted AND {HANDOVER_DRIFTED}),
                   countIf(unchecked = '' AND {JUDGED}), countIf(drifted AND {JUDGED}), countIf(judge_only),
                   countIf(fault != ''), countIf(fault = 'belief'),
                   countIf(fault = 'action'), sum(recall), count(recall), sum(rollbacks), count(rollbacks),
                   countIf(rollback_signal = 'few'), countIf(rollback_signal = 'many'),
                   sum(gain * calls), sumIf(calls, gain IS NOT NULL), sum(bits * calls), sumIf(calls, bits IS NOT NULL),
                   sum(r.reasonable), sum(r.rated), {_TIMES}
            FROM {DIGESTS} LEFT JOIN (
                SELECT {key_of("reviews")} AS run, countIf(verdict = 'reasonable') AS reasonable, count() AS rated
                FROM {IN_FORCE} WHERE type = 'action' GROUP BY run
            ) AS r ON {key_of("v")} = r.run
            WHERE {among.on_digests()} GROUP BY slot, v.agent, v.version
        """
        rows = self._of(among, query, width=width)
        return {Slot(*row[:3]): Sums._make(each or 0 for each in row[3:]) for row in rows}

    def repeated(self, among: RunFilter, width: int) -> list[tuple[Slot, int, tuple[int, ...], int]]:
        """A sample of the runs whose input others share: slot, input, path, and how many runs have all three."""
        of_version = RunFilter(among.project, among.agent, among.version).on_digests()
        twice = f"SELECT input FROM verdicts AS v WHERE input != 0 AND {of_version} GROUP BY input HAVING count() > 1"
        by_input = f"""
            SELECT groupUniqArray({_RUN}) AS runs FROM verdicts AS v WHERE input IN ({twice})
            GROUP BY {_INPUT} AS began HAVING length(runs) > 1 AND countIf({among.unsearched.on_digests()}) > 0
            {"" if among.words else f"ORDER BY began LIMIT {_SAMPLED_INPUTS}"}
        """
        query = f"""
            SELECT {_SLOT}, {_INPUT} AS began, path, count() FROM {DIGESTS}
            WHERE {_RUN} IN (SELECT arrayJoin(runs) FROM ({by_input})) AND input != 0 AND {among.on_digests()}
            GROUP BY slot, v.agent, v.version, began, path ORDER BY cityHash64(slot, began, path) LIMIT {_SAMPLED_PATHS}
        """
        return [(Slot(*row[:3]), row[3], tuple(row[4]), row[5]) for row in self._of(among, query, width=width)]

    def paths(self, inputs: Collection[int]) -> dict[int, dict[tuple[int, ...], int]]:
        """For each input from `repeated` or `trajectory`, how many runs took each of its most common paths."""
        # Few characters for each, so that a trend's inputs fit one query. It may find some more than were asked for.
        is_asked = f"{_INPUT} % {_SHORTENED} IN (SELECT toUInt64(arrayJoin({{names:Array(String)}})))"
        query = f"""
            SELECT {_INPUT} AS began, path, count() AS runs FROM {DIGESTS}
            WHERE {_RUN} IN (SELECT {_RUN} FROM verdicts AS v WHERE {is_asked}) AND {is_asked}
            GROUP BY began, path ORDER BY runs DESC, cityHash64(path) LIMIT {_PATHS_OF_AN_INPUT} BY began
        """
        found, wanted = defaultdict[int, dict[tuple[int, ...], int]](dict), set(inputs)
        for names in chunks({str(each % _SHORTENED) for each in wanted}):
            for began, path, runs in self._sql.rows(query, names=names):
                if began in wanted:
                    found[began][tuple(path)] = runs
        return found

    def trajectory(self, run: RunKey) -> tuple[int, tuple[int, ...]]:
        """The run's input and path."""
        query = f"SELECT project, run_id, {_INPUT}, path FROM {DIGESTS} WHERE run_id IN {{names:Array(String)}}"
        return next(((row[2], tuple(row[3])) for row in self._sql.of_runs(query, [run])), (0, ()))

    def causes(self, among: RunFilter, limit: int) -> list[CauseSums]:
        query = f"""
            WITH toUnixTimestamp64Nano(v.started_at) AS started, {among.on_time()} AS in_range,
                 ({key_of("v")}, cityHash64(f.id)) IN (
                     SELECT {key_of("reviews")}, cityHash64(target) FROM {IN_FORCE} WHERE verdict = 'dismissed'
                 ) AS is_dismissed
            SELECT f.kind, f.tool, f.pattern, uniqExactIf({key_of("v")}, in_range) AS runs,
                   uniqExactIf({key_of("v")}, in_range AND is_dismissed),
                   arraySort(groupUniqArrayIf(v.agent, in_range)), min(started), maxIf(started, in_range) AS last,
                   untuple(argMaxIf((v.project, v.run_id, f.id, f.summary), (started, f.score), in_range)),
                   uniqExactIf({key_of("v")}, in_range AND {JUDGED}),
                   runs - uniqExactIf({key_of("v")}, in_range AND tier != 'judge'), count() OVER ()
            FROM {DIGESTS} ARRAY JOIN {_FINDINGS}
            WHERE {among.timeless.on_digests()} AND {among.on_finding()} AND f.score >= {DRIFT_THRESHOLD}
            GROUP BY f.kind, f.tool, f.pattern HAVING runs > 0 ORDER BY runs DESC, last DESC LIMIT {{limit:UInt32}}
        """
        return [
            self._sql.masking.fields(CauseSums(*row), "pattern", "summary")
            for row in self._of(among, query, limit=limit)
        ]

    def runs_by_agent(self, among: RunFilter) -> dict[str, RunCounts]:
        query = f"""
            SELECT agent, count(drifted), countIf(drifted IS NOT NULL AND {JUDGED})
            FROM {DIGESTS} WHERE {among.on_digests()} GROUP BY agent
        """
        return {row[0]: RunCounts(*row[1:]) for row in self._of(among, query)}

    def tools(self, among: RunFilter) -> list[ToolSums]:
        query = f"""
            SELECT t.name, sum(t.calls) AS all_calls, count(), sum(t.failures), max(t.writes), sum(t.characters),
                   sum(t.measured), sum(t.useful), sum(t.changes), sum(t.bits), sumIf(t.measured, t.bits IS NOT NULL),
                   countIf({JUDGED})
            FROM {DIGESTS} ARRAY JOIN v.tools AS t WHERE {among.on_digests()}
            GROUP BY t.name ORDER BY all_calls DESC, t.name LIMIT {_MAX_TOOLS}
        """
        return [ToolSums(*row) for row in self._of(among, query)]

    def findings_by_tool(self, among: RunFilter) -> dict[str, tuple[int, int]]:
        """Count all, and those that only the judge made."""
        query = f"""
            SELECT f.tool, count(), countIf(tier = 'judge') FROM {DIGESTS} ARRAY JOIN {_FINDINGS}
            WHERE {among.on_digests()} AND {among.on_finding()} AND f.score >= {DRIFT_THRESHOLD} GROUP BY f.tool
        """
        return {row[0]: (row[1], row[2]) for row in self._of(among, query)}

    def choices(self, among: RunFilter) -> dict[str, list[str]]:
        """Each list is narrowed by the project and agent that come before it."""
        in_project = RunFilter(among.project).on_digests()
        of_agent = RunFilter(among.project, among.agent).on_digests()
        query = f"""
            SELECT choice.1 AS list, choice.2 AS name FROM (
                SELECT project, agent, version, kinds_and_tools, count() AS runs,
                       any({in_project}) AS in_project, any({of_agent}) AS of_agent
                FROM {DIGESTS} WHERE {ANALYSED} GROUP BY project, agent, version, kinds_and_tools
            ) ARRAY JOIN arrayConcat(
                [('projects', toString(project))], if(in_project, [('agents', toString(agent))], []),
                if(of_agent, arrayPushFront(arrayMap(
                    each -> (if(startsWith(each, 'k'), 'kinds', 'tools'), unhex(substring(each, 2))),
                    splitByChar(' ', toString(kinds_and_tools))
                ), ('versions', if(version = '', '{NO_VERSION}', toString(version)))), [])
            ) AS choice
            WHERE name != '' GROUP BY list, name ORDER BY sum(runs) DESC, name LIMIT {MAX_CHOICES} BY list
        """
        found = defaultdict[str, list[str]](list)
        for name, value in self._of(among, query):
            found[name].append(value)
        return found

    def _of(self, among: RunFilter, query: str, **parameters: object) -> Sequence[Sequence[Any]]:
        return self._sql.rows(query, **among.parameters, **parameters)
