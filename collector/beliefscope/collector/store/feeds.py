"""Tells of the rows that other processes write."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Final

from beliefscope.collector.store.coverage import UNCOVERED, against_verdicts
from beliefscope.collector.store.shares import Share
from beliefscope.collector.store.sql import Sql, chunks
from beliefscope.schemas.attributes import IMPORTED

# A row has its time from before its insert, by its writer's clock, so it may show up this much later.
LATENESS: Final = 120 * 10**9

_SINCE = "fromUnixTimestamp64Nano({since:Int64}, 'UTC')"


class Feed:
    """The rows of one insert are a batch, and have one time in the column `at`."""

    def __init__(
        self, sql: Sql, table: str, at: str, key: str, columns: str, where: str = "1", only: str = "1", **given: object
    ) -> None:
        """`only` is a condition like `where`, but too costly to ask until a batch has changed."""
        self._sql, self._given, batch = sql, given, f"toUnixTimestamp64Nano({at})"
        recent = f"FROM {table} WHERE {at} >= {_SINCE} AND {where}"
        # A batch may show up a shard at a time, and lose rows in a merge.
        self._batches = f"SELECT {batch} AS batch, sum(cityHash64({key})) {recent} GROUP BY batch"
        wanted = "(SELECT toInt64(arrayJoin({names:Array(String)})))"
        self._rows = f"""
            SELECT DISTINCT {batch} AS batch, {columns} {recent} AND batch IN {wanted} AND {only} ORDER BY batch
        """
        self._since = time.time_ns() - LATENESS
        self._sums: dict[int, int] = {}
        # Hashes, so that no name is kept.
        self._told: dict[int, set[int]] = {}

    def follow(self, tell: Callable[[list[Sequence[Any]]], object]) -> None:
        """`tell` gets each row once, and again if it raises. For one thread."""
        began = time.time_ns()
        sums = {row[0]: row[1] for row in self._sql.rows(self._batches, since=self._since, **self._given)}
        changed = sorted(batch for batch in sums if sums[batch] != self._sums.get(batch))
        rows = [
            row
            for names in chunks(list(map(str, changed)))
            for row in self._sql.rows(self._rows, since=int(names[0]), names=names, **self._given)
            if hash(tuple(row)) not in self._told.get(row[0], ())
        ]
        if rows:
            tell([row[1:] for row in rows])
        for row in rows:
            self._told.setdefault(row[0], set()).add(hash(tuple(row)))
        self._sums, self._since = sums, began - LATENESS
        self._told = {batch: told for batch, told in self._told.items() if batch >= self._since}


class Feeds:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def runs(self, share: Share) -> Feed:
        """The project and id of a run with new spans, whether it has just been imported, and a count of spans.

        A late row may be merged into one that has been told, and then changes only that count. So does any merge, and
        the verdicts tell the two apart.
        """
        imported = f"""run_id IN (
            SELECT run_id FROM spans WHERE received_at >= {_SINCE} AND role = 'start'
                AND position(attributes, '"{IMPORTED}":true') > 0
        )"""
        touched = f"run_id IN (SELECT run_id FROM run_heads WHERE received_at >= {_SINCE})"
        waiting = f"(project, run_id) IN (SELECT h.project, h.run_id {against_verdicts(touched)} WHERE {UNCOVERED})"
        columns, mine = f"project, run_id, {imported}, arrivals", share.on("conversation", "context")
        return Feed(self._sql, "run_heads", "received_at", "run_id, arrivals", columns, mine, waiting)

    def traces(self, markers: Sequence[str]) -> Feed:
        """The project and id of a foreign trace with new spans, and whether one of them has a marker."""
        columns = "project, trace_id, multiSearchAny(attributes, {markers:Array(String)})"
        return Feed(self._sql, "spans", "received_at", "trace_id", columns, "run_id = ''", markers=list(markers))

    def verdicts(self) -> Feed:
        """A run's project, id and agent, whether it was imported, whether its last span was recent, and its `Due`."""
        recent = "through > analyzed_at - INTERVAL 5 MINUTE"
        columns = f"project, run_id, agent, imported, {recent}, judge_due, judge_priority"
        return Feed(self._sql, "verdicts", "analyzed_at", "run_id", columns)

    def notices(self, recipients: Sequence[str]) -> Feed:
        columns, theirs = "recipient, kind, project, name, value", "recipient IN {recipients:Array(String)}"
        return Feed(self._sql, "notices", "written_at", "name", columns, theirs, recipients=list(recipients))
