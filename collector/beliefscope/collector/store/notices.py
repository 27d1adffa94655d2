"""What late spans have shown to be an erased subject's. It waits here for the eraser, which may be another process."""

import time
from collections.abc import Collection

from beliefscope.collector.store.erasures import Mark
from beliefscope.collector.store.sql import Sql


class Notices:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def send(self, marks: Collection[Mark], erased_at: int) -> None:
        rows = [("eraser", *mark, erased_at, time.time_ns()) for mark in marks]
        self._sql.insert("notices", ["recipient", *Mark._fields, "value", "written_at"], rows)

    def unanswered(self) -> list[tuple[Mark, int, int]]:
        """Each with the time of its erasure and its own. An erasure removes the ones that it has dealt with."""
        query = """
            SELECT project, kind, name, value, toUnixTimestamp64Nano(written_at) FROM notices WHERE recipient = 'eraser'
        """
        return [(Mark(*row[:3]), row[3], row[4]) for row in self._sql.rows(query)]
