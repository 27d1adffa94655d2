"""People's verdicts, and what is still waiting for one."""

from collections.abc import Collection

from beliefscope.collector.store.filters import DIGESTS, RunFilter
from beliefscope.collector.store.rows import ReviewRow, RunKey
from beliefscope.collector.store.sql import Sql
from beliefscope.schemas.report import DRIFT_THRESHOLD
from beliefscope.schemas.review import VERDICTS, Queue, QueueItem, ReviewType

# The verdicts that count, as a table.
IN_FORCE = """(
    SELECT * FROM reviews FINAL WHERE verdict != '' AND (run_id, project, type, target, entry) IN (
        SELECT run_id, project, type, target, argMax(leaves, entry) FROM reviews GROUP BY run_id, project, type, target
    )
) AS reviews"""
_COLUMNS = ", ".join(ReviewRow._fields).replace("reviewed_at", "toUnixTimestamp64Nano(reviewed_at)")
_OLDEST_FIRST = "ORDER BY entry, reviewed_at"


class Reviews:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def add(self, review: ReviewRow) -> None:
        self._sql.insert("reviews", list(ReviewRow._fields), [review])

    def of_runs(self, runs: Collection[RunKey]) -> list[ReviewRow]:
        """Every review, oldest first."""
        query = f"SELECT {_COLUMNS} FROM reviews FINAL WHERE run_id IN {{names:Array(String)}} {_OLDEST_FIRST}"
        return [self._sql.masking.fields(ReviewRow(*row), "note") for row in self._sql.of_runs(query, runs)]

    def among(self, runs: RunFilter, of_any_finding: bool = False) -> list[ReviewRow]:
        """Every review, oldest first. Of a run's findings, only those that fit the filter count, or else any."""
        fits = "1" if of_any_finding else _on_finding(runs)
        query = f"SELECT {_COLUMNS} FROM reviews FINAL WHERE {_in(runs)} AND {fits} {_OLDEST_FIRST}"
        return [self._sql.masking.fields(ReviewRow(*row), "note") for row in self._sql.rows(query, **runs.parameters)]

    def current_findings(self, runs: Collection[RunKey]) -> dict[RunKey, list[str]]:
        """The ids of those that make a run count as drifted."""
        query = f"""
            SELECT project, run_id, arrayMap(f -> f.id, arrayFilter(f -> f.score >= {DRIFT_THRESHOLD}, findings))
            FROM verdicts FINAL WHERE run_id IN {{names:Array(String)}}
        """
        return {RunKey(*row[:2]): row[2] for row in self._sql.of_runs(query, runs)}

    def queue(self, runs: RunFilter, of: ReviewType, limit: int, offset: int) -> Queue:
        """Findings come newest run first. Actions come in an order that is random and doesn't change."""
        if of == "finding":
            items, about, fits = "findings", "kind", f"{runs.on_finding()} AND f.score >= {DRIFT_THRESHOLD}"
            order = "v.started_at DESC, v.run_id, f.score DESC, f.id"
        else:
            items, about, fits, order = "decisions", "tool", "1", "cityHash64(v.run_id, f.id), v.project"
        waiting = f"""
            FROM {DIGESTS} ARRAY JOIN v.{items} AS f WHERE {runs.on_digests()} AND {fits}
                AND (v.project, v.run_id, f.id) NOT IN (
                    SELECT project, run_id, target FROM {IN_FORCE} WHERE type = {{of:String}}
                )
        """
        page = f"SELECT v.project, v.run_id, f.id, f.step, f.{about} {waiting} ORDER BY {order}"
        rows = self._sql.rows(
            page + " LIMIT {limit:UInt32} OFFSET {offset:UInt64}", of=of, limit=limit, offset=offset, **runs.parameters
        )
        counts = f"""
            SELECT (SELECT count() {waiting}), countIf(verdict = {{yes:String}}), countIf(verdict = {{no:String}})
            FROM {IN_FORCE} WHERE {_in(runs)} AND {_on_finding(runs)}
        """
        yes, no = VERDICTS[of]
        return Queue(
            [QueueItem(*row) for row in rows], *self._sql.rows(counts, of=of, yes=yes, no=no, **runs.parameters)[0]
        )


def _on_finding(runs: RunFilter) -> str:
    if (fits := runs.on_finding()) == "1":
        return fits
    findings = f"SELECT v.project, v.run_id, f.id FROM {DIGESTS} ARRAY JOIN v.findings AS f WHERE {fits}"
    return f"(type != 'finding' OR (project, run_id, target) IN ({findings}))"


def _in(runs: RunFilter) -> str:
    if runs == RunFilter():  # also of runs that are being analysed again
        return "1"
    return f"(project, run_id) IN (SELECT project, run_id FROM {DIGESTS} WHERE {runs.on_digests()})"
