"""Sends statements. Each raises StoreUnavailable when ClickHouse fails."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from clickhouse_connect.driver.insert import InsertContext

from beliefscope.collector.store.connection import Database
from beliefscope.collector.store.rows import RunKey

# Parameters travel in a URL or a form field, which the server limits.
_PARAMETER_SIZE = 16_000


class Sql:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._column_types: dict[str, Any] = {}

    def rows(self, query: str, /, **parameters: object) -> Sequence[Sequence[Any]]:
        with self._database.client() as client:
            return client.query(query, parameters).result_rows

    def of_runs(self, query: str, runs: Collection[RunKey], /, **parameters: object) -> Iterator[Sequence[Any]]:
        """The query takes the ids as `names`, and its rows begin with project and id."""
        wanted = set(runs)
        for names in chunks({run.run_id for run in runs}):
            yield from (row for row in self.rows(query, names=names, **parameters) if tuple(row[:2]) in wanted)

    def insert(self, table: str, columns: list[str], rows: Sequence[Sequence[object]]) -> None:
        if not rows:
            return
        with self._database.client() as client:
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
