"""Reads and writes the rows that an erasure edits, and keeps the digests of the phrases that it took out."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from beliefscope.collector.store.replays import ReplayRow
from beliefscope.collector.store.rows import RunKey, SpanRow
from beliefscope.collector.store.sql import Sql, chunks

_OF_RUNS = "FINAL WHERE run_id IN {names:Array(String)}"
_SPAN_COLUMNS = ", ".join(
    f"toUnixTimestamp64Nano({name})" if name.endswith("_at") else name for name in SpanRow._fields
)


class Edits:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def spans(self, runs: Collection[RunKey]) -> list[tuple[SpanRow, int]]:
        """The latest copy of each, with when it was received."""
        query = f"SELECT project, run_id, toUnixTimestamp64Nano(received_at), {_SPAN_COLUMNS} FROM spans {_OF_RUNS}"
        return [(SpanRow(*row[3:]), row[2]) for row in self._sql.of_runs(query, runs)]

    def add_spans(self, spans: Sequence[tuple[SpanRow, int]]) -> None:
        self._sql.insert("spans", [*SpanRow._fields, "received_at"], [(*span, at) for span, at in spans])

    def replays(self, runs: Collection[RunKey]) -> list[ReplayRow]:
        query = f"SELECT project, run_id, id, body, toUnixTimestamp64Nano(written_at) FROM replays {_OF_RUNS}"
        return [ReplayRow(*row) for row in self._sql.of_runs(query, runs)]


class ErasedPhrases:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def add(self, project: str, by_context: Mapping[str, Collection[int]]) -> None:
        rows = [(project, context, list(each), time.time_ns()) for context, each in by_context.items() if each]
        self._sql.insert("erased_phrases", ["project", "context", "digests", "written_at"], rows)

    def of(self, project: str, contexts: Collection[str]) -> defaultdict[str, set[int]]:
        query = """
            SELECT context, digests FROM erased_phrases
            WHERE context IN {names:Array(String)} AND project = {of:String}
        """
        found = defaultdict[str, set[int]](set)
        for context, digests in (
            row for names in chunks(contexts) for row in self._sql.rows(query, of=project, names=names)
        ):
            found[context].update(digests)
        return found
