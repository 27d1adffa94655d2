"""Removes what is older than a given time. A pass that is cut short is finished by the next."""

import time

from beliefscope.collector.store.histories import ROLE, SECONDS_KEPT
from beliefscope.collector.store.listing import HEAD_COLUMNS
from beliefscope.collector.store.sql import Sql

_DAY = 86_400 * 10**9
# With the column that says when a row was written.
_OF_RUNS = {
    "verdicts": "analyzed_at",
    "reviews": "reviewed_at",
    "replays": "written_at",
    "trials": "written_at",
    "extracted_steps": "written_at",
    "extracted_runs": "written_at",
    "judgements": "written_at",
    "judge_attempts": "written_at",
    "subject_runs": "written_at",
}
_HEADLESS = "(project, run_id) NOT IN (SELECT project, run_id FROM run_heads)"


class Retention:
    """Times are Unix nanoseconds."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def delete_heads(self, cutoff: int) -> bool:
        """Runs that share evidence go together: without its earlier turns, a run would seem to have made things up."""
        old = f"""(project, run_id) IN (
            SELECT project, run_id FROM (
                SELECT project, run_id, max(received) OVER (PARTITION BY project, its_context) AS latest
                FROM (SELECT {HEAD_COLUMNS} FROM run_heads AS h GROUP BY project, run_id)
            ) WHERE latest < {cutoff:d}
        )"""
        return self._sql.delete_any("run_heads", f"{_before('received_at', cutoff)} AND {old}")

    def delete_the_rest(self, cutoff: int, written_by: int) -> None:
        """Rows that were written after `written_by` stay, since a replica may not have their run's head yet."""
        self._sql.catch_up("run_heads", "spans")  # a replica that lacks a head would delete its run
        delete, received = self._sql.delete_any, _before("received_at", cutoff)
        # It is nested, and a mutation doesn't get the session's distributed_product_mode.
        still_going = f"""(project, trace_id) GLOBAL IN (
            SELECT project, trace_id FROM spans
            WHERE run_id = '' AND NOT {received} AND {_before("received_at", cutoff + _DAY)}
                OR role = '{ROLE}' AND NOT {_before("received_at", time.time_ns() - SECONDS_KEPT * 10**9)}
        )"""
        # ClickHouse 25.8 reads `NOT (a, b) IN …` as a call with two arguments.
        foreign = f"run_id = '' AND {received} AND NOT ({still_going})"
        delete("threads", f"(project, trace_id) IN (SELECT project, trace_id FROM spans WHERE {foreign})")
        delete("spans", foreign, f"run_id != '' AND {received} AND {_HEADLESS}")
        delete("translated", _before("through", cutoff))
        for table, written in _OF_RUNS.items():
            delete(table, f"{_before(written, written_by)} AND {_HEADLESS}")
        unused = "(project, context) NOT IN (SELECT project, context FROM run_heads)"
        delete("erased_phrases", f"{_before('written_at', written_by)} AND {unused}")
        delete("extraction_spending", f"day < {cutoff // _DAY:d}")
        self._delete_closed_alerts(cutoff)

    def _delete_closed_alerts(self, cutoff: int) -> None:
        """Their open versions first, so that none of those is ever the last one left."""
        old = _before("written_at", cutoff)
        closed = f"(type, parent, id) IN (SELECT type, parent, id FROM alert_records FINAL WHERE NOT is_open AND {old})"
        self._sql.delete_any("alert_records", f"is_open AND {old} AND {closed}")
        self._sql.delete_any("alert_records", f"NOT is_open AND {old}")


def _before(column: str, time: int) -> str:
    return f"({column} < fromUnixTimestamp64Nano(toInt64({time:d}), 'UTC'))"
