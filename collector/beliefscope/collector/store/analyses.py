"""The pipeline's results. Each run has one row, which its list and its pages both read."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

from beliefscope.collector.store.rows import Digest, Head, Measured, Record, RunKey, Verdict, covers
from beliefscope.collector.store.sql import Sql

_LATEST = "FROM verdicts WHERE run_id IN {names:Array(String)} ORDER BY analyzed_at DESC LIMIT 1 BY project, run_id"


class Stamp(NamedTuple):
    """How far a run's stored result goes."""

    through: int
    arrivals: int
    engine_version: str
    measures_version: int
    fingerprint: int
    is_detailed: bool
    judged_through: int
    judge_due: int
    judge_priority: int

    def covers(self, head: Head) -> bool:
        return covers(self.through, self.arrivals, head)


class StoredReport(NamedTuple):
    """Each text but `judge_reason` is JSON. `details` is empty unless it was asked for."""

    report: str
    judge_reason: str
    handovers: str
    details: str


class Analyses:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def add(self, results: Sequence[tuple[Verdict, Digest, Measured, Record]], at: int) -> None:
        """Of a run's rows, the one with the latest `at` counts."""
        columns = [*Verdict._fields, *Digest._fields, *Measured._fields, *Record._fields, "analyzed_at"]
        self._sql.insert("verdicts", columns, [(*chain.from_iterable(parts), at) for parts in results])

    def stamps(self, runs: Collection[RunKey]) -> dict[RunKey, Stamp]:
        query = f"SELECT project, run_id, toUnixTimestamp64Nano(through), {', '.join(Stamp._fields[1:])} {_LATEST}"
        return {RunKey(*row[:2]): Stamp(*row[2:]) for row in self._sql.of_runs(query, runs)}

    def reports(self, runs: Collection[RunKey], with_details: bool = False) -> dict[RunKey, StoredReport]:
        """A verdict from before reports were stored has none."""
        details = "details" if with_details else "''"
        rows = self._sql.of_runs(f"SELECT project, run_id, report, judge_reason, handovers, {details} {_LATEST}", runs)
        return {RunKey(*row[:2]): StoredReport(*row[2:]) for row in rows if row[2]}
