"""Removes the rows of what is marked in the table `erasing`, and keeps the tombstones."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Literal, NamedTuple

from clickhouse_connect.driver.binding import quote_identifier

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store.histories import ROLE
from beliefscope.collector.store.sql import Sql, chunks
from beliefscope.collector.store.subjects import LedgerRow

Kind = Literal[
    # These go. A `trace` may be a thread of them, and an `entry` is one revision in a ledger.
    "subject",
    "run",
    "context",
    "trace",
    "alert",
    "entry",
    "neighbour",  # a run that stays, but shared evidence with what goes
    "tied",  # a neighbour that recalled the subject, or handed over to a run that goes
    "edited",  # a neighbour whose spans have newer versions
    "frozen",  # a neighbour whose findings are stored with it
    "whole",  # a neighbour that has all its spans, so that any other is one sent again
    "near",  # a conversation with a run that goes
    "closed",  # a context whose runs are all whole
]

_SECONDS_FOR_FILES = 20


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


def _superseded(table: str, key: str, version: str, among: str) -> str:
    """The rows that have a newer version. A mutation doesn't get the session's distributed_product_mode."""
    latest = f"SELECT {key}, max({version}) FROM {table} WHERE {among.replace(' IN (SELECT', ' GLOBAL IN (SELECT')}"
    return f"{among} AND ({key}, {version}) GLOBAL NOT IN ({latest} GROUP BY {key})"


def _written_by(time: int) -> str:
    return f"toUnixTimestamp64Nano(written_at) <= {time:d}"


def entry_mark(row: LedgerRow) -> Mark:
    return Mark(row.project, "entry", f"{row.id} {row.written_at}")


_OF_RUN, _OF_SUBJECT = _marked("run_id", "run"), _marked("subject", "subject")
_SPANS = _OF_RUN, f"run_id = '' AND {_marked('trace_id', 'trace')}"
_NEIGHBOUR, _NEARBY = _marked("run_id", "neighbour"), _marked("run_id", "run", "neighbour")
# An entry's id and time name it, and not its subject.
_ENTRY = "concat(id, ' ', toString(toUnixTimestamp64Nano(written_at)))"
# Where a subject or a run that goes would be found if anything had been overlooked.
_LOOKED_IN = (
    *(("spans", "run_id", "run"), ("run_heads", "run_id", "run"), ("verdicts", "run_id", "run")),
    *(("run_heads", "subject.2", "subject"), ("ledger", "subject", "subject"), ("subject_runs", "subject", "subject")),
)
_READ = (
    *("spans", "run_heads", "verdicts", "subject_runs", "ledger", "threads", "reviews", "replays", "alert_records"),
    *("judgements", "erased_phrases", "erasing"),
)
_ALERTED = f"{_tells_of('finding')} OR {_tells_of('message', 'finding')}"
_ALERT_IDS = "(SELECT e.name FROM erasing AS e WHERE e.kind = 'alert')"
_LIFETIME = "SELECT value FROM system.merge_tree_settings WHERE name = 'old_parts_lifetime'"
# A part whose files are being removed is listed only for a query that names `_state`.
_OLD_PARTS = """
    SELECT table, name FROM system.parts WHERE database = currentDatabase() AND _state IN ('Outdated', 'Deleting')
"""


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

    def catch_up(self) -> None:
        """So that what is read next is all there is, on whichever replica."""
        self._sql.catch_up(*_READ)

    def mark(self, marks: Collection[Mark], horizon: int) -> None:
        """Each replica reads the marks for itself when it deletes, so all must have them."""
        self._sql.insert("erasing", [*Mark._fields, "horizon"], [(*mark, horizon) for mark in marks])
        self._sql.catch_up("erasing")

    def marked(self) -> list[tuple[Mark, int]]:
        return [(Mark(*row[:3]), row[3]) for row in self._sql.rows("SELECT project, kind, name, horizon FROM erasing")]

    def count_spans(self) -> int:
        return self._count("spans", "run_id, trace_id, span_id", *(f"{each} AND role != '{ROLE}'" for each in _SPANS))

    def count_ledger_entries(self) -> int:
        return self._count("ledger", "subject, id", _OF_SUBJECT)

    def alert_records(self) -> list[tuple[str, str]]:
        """The type and body of each alert or delivery that now shows a marked run's finding, or a neighbour's."""
        return [
            (row[0], row[1]) for row in self._sql.rows(f"SELECT type, body FROM alert_records FINAL WHERE {_ALERTED}")
        ]

    def delete_heads(self) -> None:
        self._sql.delete_any("run_heads", _OF_RUN)

    def delete_spans(self) -> None:
        key = "project, run_id, trace_id, span_id"
        self._sql.delete_any("spans", *_SPANS, _superseded("spans", key, "received_at", _NEIGHBOUR))
        # A head's row sums up several spans, so it stays and loses only the request.
        outdated = _superseded("run_heads", "project, run_id", "request.1", _NEIGHBOUR)
        if met := self._sql.met("run_heads", f"request.2 != '' AND {outdated}"):
            self._sql.mutate("run_heads", f"UPDATE request = (0, '') WHERE {met[0]}")

    def delete_judgements(self) -> bool:
        """The judge may have told in its own words of anything in a conversation. Returns whether there were any."""
        marked = _marked("run_id", "run", "frozen", "edited", "tied")
        return self._sql.delete_any("judgements", marked) | self._sql.delete_any("judge_attempts", marked)

    def delete_ledgers(self) -> None:
        self._sql.delete_any("ledger", _OF_SUBJECT, _marked(_ENTRY, "entry"))

    def delete_alerts(self, written_by: int) -> None:
        """A record that is to stay must have been written again since `written_by`."""
        self._sql.delete_any(
            "alert_records",
            f"{_written_by(written_by)} AND ({_ALERTED})",
            f"type = 'run' AND ({_tells_of(kinds=('run',))} OR parent IN {_ALERT_IDS})",
            f"type = 'alert' AND id IN {_ALERT_IDS}",
            f"type = 'delivery' AND parent IN {_ALERT_IDS} AND {_written_by(written_by)}",
        )

    def delete_verdicts(self) -> None:
        self._sql.delete_any("verdicts", _NEARBY)
        self._sql.delete_any("subject_runs", _NEARBY, _OF_SUBJECT)

    def delete_the_rest(self, begun: int) -> None:
        """What was noted after the erasure had `begun` to read stays, for the next one."""
        delete = self._sql.delete_any
        review = "project, run_id, type, target, entry"
        delete("reviews", _OF_RUN, _superseded("reviews", review, "reviewed_at", _NEIGHBOUR))
        delete("replays", _OF_RUN, _superseded("replays", "project, run_id, id", "written_at", _NEIGHBOUR))
        delete("trials", _NEARBY)  # the agent may have repeated any part of its past in them
        for table in ("extracted_steps", "extracted_runs"):
            delete(table, _marked("run_id", "run", "edited", "tied"))
        for table in ("threads", "translated"):
            delete(table, _marked("trace_id", "trace"))
        told = f"recipient = 'eraser' AND {_marked('name', 'neighbour', 'near', 'tied')} AND {_written_by(begun)}"
        delete("notices", _marked("name", "run", "trace", "context"), told)

    def delete_phrases(self, written_by: int) -> None:
        self._sql.delete_any(
            "erased_phrases",
            f"{_marked('context', 'closed')} AND {_written_by(written_by)}",
            _marked("context", "context"),
        )

    def table_with(self, project: str, marks: Collection[Mark]) -> str | None:
        """One in which some replica still has a row of these subjects or runs."""
        for table, column, kind in _LOOKED_IN:
            where = f"project = {{project:String}} AND {column} IN {{names:Array(String)}}"
            query = f"SELECT 1 FROM {self._sql.everywhere(table)} WHERE {where} LIMIT 1"
            for names in chunks({mark.name for mark in marks if mark.kind == kind}):
                if self._sql.rows(query, project=project, names=names):
                    return table
        return None

    def finish(self) -> None:
        self._sql.truncate("erasing")

    def remove_old_files(self) -> None:
        """A deletion writes new parts, and the old ones would lie on disk until ClickHouse next tidies up."""
        left, deadline = set[Sequence[str]](), time.monotonic() + _SECONDS_FOR_FILES
        # A server may not allow this, and keeps old parts for some minutes anyway.
        with nullcontext() if self._sql.database.is_embedded else suppress(StoreUnavailable):
            if self._sql.rows(_LIFETIME)[0][0] == "0":
                left = set(self._sql.rows(_OLD_PARTS))
            while tables := sorted({table for table, _ in left}):
                for table in tables:
                    self._sql.command(f"SYSTEM START CLEANUP {quote_identifier(table)}")
                if self._sql.stopping.wait(0.05) or time.monotonic() > deadline:
                    raise StoreUnavailable(f"a query is still reading old files of {', '.join(tables)}")
                left &= set(self._sql.rows(_OLD_PARTS))

    def _count(self, table: str, key: str, *conditions: str) -> int:
        return sum(self._sql.rows(f"SELECT uniqExact({key}) FROM {table} WHERE {each}")[0][0] for each in conditions)
