"""Sends statements. Each raises StoreUnavailable when ClickHouse fails."""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from clickhouse_connect.driver.insert import InsertContext

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store.barred import Barred
from beliefscope.collector.store.connection import Database
from beliefscope.collector.store.masking import Masking
from beliefscope.collector.store.rows import RunKey

# Parameters travel in a URL or a form field, which the server limits.
_PARAMETER_SIZE = 16_000
# Their rows begin with a run's key, and may come long after the run was read: from a person, or a language model.
_WRITTEN_LATE = ("reviews", "replays", "trials", "extracted_steps", "extracted_runs", "judgements", "judge_attempts")
# ClickHouse tries a mutation that failed again, so a passing failure is waited out.
_SECONDS_FOR_A_RETRY = 2.0


class Sql:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.masking = Masking(self)
        self._column_types: dict[str, Any] = {}
        self.barred = Barred()
        self.writing_late = threading.Lock()
        # While it is set, nobody waits for a mutation.
        self.stopping = threading.Event()

    def command(self, statement: str) -> None:
        with self.database.client() as client:
            client.command(statement)

    def rows(self, query: str, /, **parameters: object) -> Sequence[Sequence[Any]]:
        with self.database.client() as client:
            return client.query(query, parameters).result_rows

    def delete(self, table: str, where: str) -> None:
        """A mutation, since the lighter DELETE only hides rows. It writes again each part that holds one."""
        self.mutate(table, f"DELETE WHERE {where}")

    def delete_any(self, table: str, *conditions: str) -> bool:
        """Removes the rows that meet one of them, and says whether there were any."""
        if met := self.met(table, *conditions):
            self.delete(table, " OR ".join(f"({each})" for each in met))
        return bool(met)

    def met(self, table: str, *conditions: str) -> list[str]:
        """Those that some row meets. A mutation that an earlier try left running ends first, so none is sent twice."""
        self._wait_for_mutations(table)
        return [each for each in conditions if self.rows(f"SELECT 1 FROM {table} WHERE {each} LIMIT 1")]

    def mutate(self, table: str, change: str) -> None:
        """Returns once every replica has made the change. No request stays open for that, so it may take hours."""
        settings = "mutations_sync = 0" + ", allow_nondeterministic_mutations = 1" * bool(self.database.cluster)
        self.command(f"ALTER TABLE {self._holding(table)} {change} SETTINGS {settings}")
        self._wait_for_mutations(table)

    def catch_up(self, *tables: str) -> None:
        """Returns once every replica has all that was written to these tables, and raises if one is down.

        `select_sequential_consistency` can't do that: it has no effect while quorum inserts run in parallel.
        """
        for statement in map(self.database.cluster.syncing, tables) if self.database.cluster else ():
            self.command(statement)

    def everywhere(self, table: str) -> str:
        """What a query names to read the table's rows on every replica."""
        return self.database.cluster.everywhere(table) if self.database.cluster else table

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
            return self._insert(table, columns, [row for row in rows if not self.barred.covers(RunKey(*row[:2]))])

    def _wait_for_mutations(self, table: str) -> None:
        # It also brings each replica the mutations that it hasn't heard of, which it would else not list.
        self.catch_up(table)
        query = f"""
            SELECT latest_fail_reason FROM {self.everywhere("system.mutations")}
            WHERE database = {{database:String}} AND table IN {{tables:Array(String)}} AND NOT is_done
        """
        began = time.monotonic()
        while unfinished := self.rows(query, database=self.database.name, tables=[table, f"{table}_local"]):
            waited = time.monotonic() - began
            if (failure := max(row[0] for row in unfinished)) and waited > _SECONDS_FOR_A_RETRY:
                raise StoreUnavailable(f"a deletion from {table} keeps failing: {failure.splitlines()[0][:300]}")
            if self.stopping.wait(min(max(waited / 4, 0.01), 2.0)):
                raise StoreUnavailable("the server is stopping")

    def _holding(self, table: str) -> str:
        return self.database.cluster.local(table) if self.database.cluster else table

    def _insert(self, table: str, columns: list[str], rows: Sequence[Sequence[object]]) -> None:
        if not rows:
            return
        with self.database.client() as client:
            if table not in self._column_types:  # else the driver asks for them before every insert
                context: InsertContext = client.create_insert_context(table, columns)
                self._column_types[table] = context.column_types
            # The driver keeps this list in a cycle, and large rows are too few to bring on a garbage collection.
            lent = list(rows)
            try:
                client.insert(table, lent, columns, column_types=self._column_types[table])
            finally:
                lent.clear()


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
