"""What one process asks of another."""

import time
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from beliefscope.collector.store.rows import RunKey
from beliefscope.collector.store.sql import Sql

Recipient = Literal["all", "worker", "owner", "eraser"]


class Notice(NamedTuple):
    """A worker or the owner is asked to `judge` a run, which may raise an alert, or only to `redo` it.

    All are asked to `sync`. The eraser is told of a mark, with the time of the erasure that it belongs to.
    """

    recipient: Recipient
    kind: str
    project: str
    name: str
    value: int = 0

    @property
    def run(self) -> RunKey:
        return RunKey(self.project, self.name)


class Notices:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def send(self, notices: Collection[Notice]) -> None:
        now = time.time_ns()
        self._sql.insert("notices", [*Notice._fields, "written_at"], [(*notice, now) for notice in notices])

    def unanswered(self, recipients: Sequence[Recipient], since: int = 0) -> list[Notice]:
        """Those after which no verdict was stored. An erasure removes the ones that it has dealt with."""
        query = """
            SELECT recipient, kind, n.project, name, value FROM notices AS n
            LEFT JOIN (
                SELECT project, run_id, max(analyzed_at) AS answered FROM verdicts
                WHERE run_id IN (SELECT name FROM notices) GROUP BY project, run_id
            ) AS v ON n.project = v.project AND n.name = v.run_id
            WHERE recipient IN {recipients:Array(String)} AND (written_at > answered OR recipient = 'eraser')
                AND toUnixTimestamp64Nano(written_at) >= {since:Int64}
        """
        return [Notice(*row) for row in self._sql.rows(query, recipients=list(recipients), since=since)]

    def referred(self, runs: Collection[RunKey]) -> set[RunKey]:
        """Those that a worker has left to the owner."""
        query = "SELECT DISTINCT project, name FROM notices WHERE name IN {names:Array(String)} AND recipient = 'owner'"
        return {RunKey(*row) for row in self._sql.of_runs(query, runs)}
