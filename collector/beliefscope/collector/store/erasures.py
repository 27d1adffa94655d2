"""Removes the rows of what is marked in the table `erasing`, and keeps the tombstones."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store.sql import Sql
from beliefscope.collector.store.subjects import LedgerRow
from beliefscope.schemas.attributes import CHILD_RUN_ID

# A `trace` may be a thread of them. A `neighbour` is a run that stays, but shared evidence with one that goes.
Kind = Literal["subject", "run", "context", "trace", "neighbour", "alert"]

_SECONDS_FOR_FILES = 5


class Mark(NamedTuple):
    project: str
    kind: Kind
    name: str


def _marked(column: str, *kinds: Kind, project: str = "project") -> str:
    listed = ", ".join(f"'{kind}'" for kind in kinds)
    return f"({project}, {column}) IN (SELECT e.project, e.name FROM erasing AS e WHERE e.kind IN ({listed}))"


def _in_body(*path: str) -> str:
    return "JSONExtractString(body, '" + "', '".join(path) + "')"


def _tells_of(*path: str, kinds: tuple[Kind, ...] = ("run", "neighbour")) -> str:
    return _marked(_in_body(*path, "run_id"), *kinds, project=_in_body(*path, "project"))


_OF_RUN, _OF_SUBJECT = _marked("run_id", "run"), _marked("subject", "subject")
_HANDOVER = f"""{_marked("run_id", "neighbour")} AND role = 'call'
    AND {_marked(f"JSONExtractString(attributes, '{CHILD_RUN_ID}')", "run")}"""
_SPANS = _OF_RUN, f"run_id = '' AND {_marked('trace_id', 'trace')}", _HANDOVER
_QUOTES = f"{_in_body('cause', 'quote')} != '' AND {_marked(_in_body('cause', 'run_id'), 'run')}"
_QUOTING = f"{_marked('run_id', 'run', 'neighbour')} AND ({_QUOTES} OR {_in_body('quarantine', 'summary')} != '')"
_ALERTED = f"{_tells_of('finding')} OR {_tells_of('message', 'finding')}"
_ALERT_IDS = "(SELECT e.name FROM erasing AS e WHERE e.kind = 'alert')"


class Erasures:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def tombstones(self, written_since: int = 0) -> dict[str, int]:
        """A time of 0 is that of one which was lifted."""
        query = """
            SELECT digest, argMax(began_before, written_at) FROM tombstones
            WHERE written_at >= fromUnixTimestamp64Nano({since:Int64}, 'UTC') GROUP BY digest
        """
        return {row[0]: row[1] for row in self._sql.rows(query, since=written_since)}

    def write_tombstones(self, times: Mapping[str, int]) -> None:
        now = time.time_ns()
        self._sql.insert("tombstones", ["digest", "began_before", "written_at"], [(*it, now) for it in times.items()])

    def mark(self, marks: Collection[Mark], horizon: int) -> None:
        self._sql.insert("erasing", [*Mark._fields, "horizon"], [(*mark, horizon) for mark in marks])

    def marked(self) -> list[tuple[Mark, int]]:
        return [(Mark(*row[:3]), row[3]) for row in self._sql.rows("SELECT project, kind, name, horizon FROM erasing")]

    def count_spans(self) -> int:
        return self._count("spans", "run_id, trace_id, span_id", *_SPANS)

    def count_ledger_entries(self) -> int:
        return self._count("ledger", "subject, id", _OF_SUBJECT)

    def quoting_claims(self) -> list[LedgerRow]:
        """Other subjects' claims that quote a marked run, or hold the summary of a finding that may."""
        query = f"""
            SELECT project, subject, id, type, run_id, toUnixTimestamp64Nano(through),
                   toUnixTimestamp64Nano(written_at), body
            FROM ledger WHERE NOT {_OF_SUBJECT} AND ({_QUOTING})
        """
        return [LedgerRow(*row) for row in self._sql.rows(query)]

    def alert_records(self) -> list[tuple[str, str]]:
        """The type and body of each alert or delivery that now shows a marked run's finding, or a neighbour's."""
        return [
            (row[0], row[1]) for row in self._sql.rows(f"SELECT type, body FROM alert_records FINAL WHERE {_ALERTED}")
        ]

    def delete_heads(self) -> None:
        self._sql.delete_any("run_heads", _OF_RUN)

    def delete_spans(self) -> None:
        self._sql.delete_any("spans", *_SPANS)

    def delete_ledgers(self, quoting_written_by: int) -> None:
        self._sql.delete_any(
            "ledger", _OF_SUBJECT, f"toUnixTimestamp64Nano(written_at) <= {quoting_written_by:d} AND {_QUOTING}"
        )

    def delete_alerts(self, written_by: int) -> None:
        """A record that is to stay must have been written again since `written_by`."""
        self._sql.delete_any(
            "alert_records",
            f"toUnixTimestamp64Nano(written_at) <= {written_by:d} AND ({_ALERTED})",
            f"type = 'run' AND ({_tells_of(kinds=('run',))} OR parent IN {_ALERT_IDS})",
            f"type = 'alert' AND id IN {_ALERT_IDS}",
            f"type = 'delivery' AND parent IN {_ALERT_IDS} AND toUnixTimestamp64Nano(written_at) <= {written_by:d}",
        )

    def delete_verdicts(self) -> None:
        for table in ("verdicts", "outlines"):
            self._sql.delete_any(table, _marked("run_id", "run", "neighbour"))

    def delete_the_rest(self) -> None:
        for table in ("reviews", "extracted_steps", "extracted_runs"):
            self._sql.delete_any(table, _OF_RUN)
        for table in ("replays", "trials"):  # a replay may have changed, and quote, a result of an earlier turn
            self._sql.delete_any(table, _marked("run_id", "run", "neighbour"))
        self._sql.delete_any("subject_runs", _OF_RUN, _OF_SUBJECT)
        self._sql.delete_any("threads", _marked("trace_id", "trace"))
        self._sql.delete_any("notices", _marked("name", "run", "trace", "context"))

    def finish(self) -> None:
        self._sql.truncate("erasing")

    def remove_old_files(self) -> None:
        """A deletion writes new parts, and the old ones would lie on disk until ClickHouse next tidies up."""
        lifetime = "SELECT value FROM system.merge_tree_settings WHERE name = 'old_parts_lifetime'"
        old = "SELECT table, name FROM system.parts WHERE database = currentDatabase() AND NOT active"
        # A server may not allow this, and keeps old parts for some minutes anyway.
        with suppress(StoreUnavailable):
            if self._sql.rows(lifetime)[0][0] != "0":
                return
            left, deadline = set(self._sql.rows(old)), time.monotonic() + _SECONDS_FOR_FILES
            while left and time.monotonic() < deadline:
                for table in {table for table, _ in left}:
                    self._sql.command("SYSTEM START CLEANUP `" + table.replace("`", "``") + "`")
                time.sleep(0.05)
                left &= set(self._sql.rows(old))

    def _count(self, table: str, key: str, *conditions: str) -> int:
        return sum(self._sql.rows(f"SELECT uniqExact({key}) FROM {table} WHERE {each}")[0][0] for each in conditions)
