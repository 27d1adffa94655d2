"""Sends statements. Each raises StoreUnavailable when ClickHouse fails."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from clickhouse_connect.driver.insert import InsertContext

from beliefscope.collector.store.connection import Database
from beliefscope.collector.store.masking import Masking
from beliefscope.collector.store.rows import RunKey

# Parameters travel in a URL or a form field, which the server limits.
_PARAMETER_SIZE = 16_000
# Their rows begin with a run's key, and may come long after the run was read: from a person, or a language model.
_WRITTEN_LATE = ("reviews", "replays", "trials", "extracted_steps", "extracted_runs")


class Sql:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.masking = Masking(self)
        self._column_types: dict[str, Any] = {}
        self.is_erased: Callable[[RunKey], bool] = lambda _: False
        self.writing_late = threading.Lock()

    def command(self, statement: str) -> None:
        with self.database.client() as client:
            client.command(statement)

    def rows(self, query: str, /, **parameters: object) -> Sequence[Sequence[Any]]:
        with self.database.client() as client:
            return client.query(query, parameters).result_rows

    def delete(self, table: str, where: str) -> None:
        """A mutation, since the lighter DELETE only hides rows. It writes again each part that holds one."""
        settings = "mutations_sync = 2" + ", allow_nondeterministic_mutations = 1" * bool(self.database.cluster)
        self.command(f"ALTER TABLE {self._holding(table)} DELETE WHERE {where} SETTINGS {settings}")

    def delete_any(self, table: str, *conditions: str) -> bool:
        """Removes the rows that meet one of them, and says whether there were any."""
        if met := [each for each in conditions if self.rows(f"SELECT 1 FROM {table} WHERE {each} LIMIT 1")]:
            self.delete(table, " OR ".join(f"({each})" for each in met))
        return bool(met)

    def truncate(self, table: str) -> None:
        self.command(f"TRUNCATE TABLE {self._holding(table)} SYNC")

    def of_runs(self, query: str, runs: Collection[RunKey], /, **parameters: object) -> Iterator[Sequence[Any]]:
        """The query takes the ids as `names`, and its rows begin with project and id."""
        wanted = set(runs)
        for names in chunks({run.run_id for run in runs}):
            yield from (row for row in self.rows(query, names=names, **parameters) if tuple(row[:2]) in wanted)

    def insert(self, table: str, columns: list[str], rows: Sequence[Sequence[Any]]) -> None:
        if table not in _WRITTEN_LATE:
            return self._insert(table, columns, rows)
        with self.writing_late:
            return self._insert(table, columns, [row for row in rows if not self.is_erased(RunKey(*row[:2]))])

    def _holding(self, table: str) -> str:
        return self.database.cluster.local(table) if self.database.cluster else table

    def _insert(self, table: str, columns: list[str], rows: Sequence[Sequence[object]]) -> None:
        if not rows:
            return
        with self.database.client() as client:
            if table not in self._column_types:  # else the driver asks for them before every insert
                context: InsertContext = client.create_insert_context(table, columns)
                self._column_types[table] = context.column_types
            client.insert(table, rows, columns, column_types=self._column_types[table])


def chunks(names: Collection[str]) -> Iterator[list[str]]:
    chunk: list[str] = []
    size = 0
    for name in names:
        chunk.append(name)
        size += len(name.encode()) + 4
        if size > _PARAMETER_SIZE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
