"""Every read and write. Each raises StoreUnavailable when ClickHouse fails."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from clickhouse_connect.driver.insert import InsertContext

from beliefscope.collector.store.connection import Database
from beliefscope.collector.store.rows import Head, RunKey, SpanRow, StoredSpan, Verdict

# Parameters travel in a URL or a form field, which the server limits.
_PARAMETER_SIZE = 16_000

_HEADS = """
SELECT h.project AS project, h.run_id AS run_id, max(h.agent).2, max(h.version).2, max(h.subject).2,
       max(h.conversation), max(h.parent_run_id), max(h.context), max(h.steps), max(h.ending).2, max(h.request).2,
       toUnixTimestamp64Nano(min(h.started_at)) AS started, toUnixTimestamp64Nano(max(h.received_at))
FROM run_heads AS h
"""
_OF_PROJECT = "({project:String} = '' OR h.project = {project:String})"
_OF_AGENT = f"""
SELECT h.project AS project, h.run_id AS run_id, min(h.started_at) AS started FROM run_heads AS h WHERE {_OF_PROJECT}
GROUP BY project, run_id HAVING {{agent:String}} = '' OR max(h.agent).2 = {{agent:String}}
"""


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._clock = 0
        self._column_types: dict[str, Any] = {}

    def ping(self) -> None:
        self._rows("SELECT 1 FROM spans LIMIT 0")

    def add_spans(self, spans: Sequence[SpanRow]) -> None:
        """Returns once they are on disk. For one thread."""
        self._clock = received = max(time.time_ns(), self._clock + 1)
        self._insert("spans", [*SpanRow._fields, "received_at"], [(*span, received) for span in spans])

    def add_verdicts(self, verdicts: Sequence[Verdict]) -> None:
        now = time.time_ns()
        self._insert("verdicts", [*Verdict._fields, "analyzed_at"], [(*verdict, now) for verdict in verdicts])

    def spans(self, runs: Collection[RunKey]) -> list[StoredSpan]:
        """The latest copy of each span of these runs."""
        query = """
            SELECT project, run_id, trace_id, span_id, toUnixTimestamp64Nano(started_at),
                   toUnixTimestamp64Nano(ended_at), toUnixTimestamp64Nano(received_at), status_code, status_message,
                   attributes
            FROM spans FINAL WHERE run_id IN {names:Array(String)}
        """
        return [StoredSpan(*row) for row in self._of_runs(query, runs)]

    def heads(self, runs: Collection[RunKey]) -> list[Head]:
        query = _HEADS + "WHERE h.run_id IN {names:Array(String)} GROUP BY project, run_id"
        return [Head(*row) for row in self._of_runs(query, runs)]

    def head(self, run_id: str, project: str | None) -> Head | None:
        """Where several projects use the id and none is given, the latest of those runs."""
        where = "WHERE h.run_id = {run_id:String} AND " + _OF_PROJECT
        query = f"{_HEADS} {where} GROUP BY project, run_id ORDER BY started DESC LIMIT 1"
        rows = self._rows(query, run_id=run_id, project=project or "")
        return Head(*rows[0]) if rows else None

    def heads_in(self, contexts: Collection[str]) -> list[Head]:
        where = "WHERE h.run_id IN (SELECT run_id FROM run_heads WHERE context IN {names:Array(String)})"
        query = f"{_HEADS} {where} GROUP BY project, run_id"
        return list({Head(*row) for names in _chunks(contexts) for row in self._rows(query, names=names)})

    def page(
        self,
        limit: int,
        before: tuple[int, str, str] | None,
        project: str | None,
        agent: str | None,
        drifted: bool | None,
    ) -> list[Head]:
        """Newest first. `before` is the start, project and id of the last run of the page before."""
        where, having = _OF_PROJECT, "({agent:String} = '' OR max(h.agent).2 = {agent:String})"
        if drifted is not None:
            where += """ AND (h.project, h.run_id)
                IN (SELECT project, run_id FROM verdicts FINAL WHERE drifted = {drifted:Bool})"""
        if before:
            having += " AND (started, project, run_id) < ({started:Int64}, {last_project:String}, {last_run:String})"
        order = "ORDER BY started DESC, project DESC, run_id DESC LIMIT {limit:UInt32}"
        started, last_project, last_run = before or (0, "", "")
        rows = self._rows(
            f"{_HEADS} WHERE {where} GROUP BY project, run_id HAVING {having} {order}",
            limit=limit,
            project=project or "",
            agent=agent or "",
            drifted=bool(drifted),
            started=started,
            last_project=last_project,
            last_run=last_run,
        )
        return [Head(*row) for row in rows]

    def agents(self, project: str | None) -> list[str]:
        query = (
            f"SELECT DISTINCT agent.2 AS name FROM run_heads AS h FINAL WHERE {_OF_PROJECT} ORDER BY name LIMIT 1000"
        )
        return [row[0] for row in self._rows(query, project=project or "")]

    def verdicts(self, runs: Collection[RunKey]) -> dict[RunKey, Verdict]:
        query = """
            SELECT project, run_id, engine_version, toUnixTimestamp64Nano(through), steps, gap_count, score, drifted,
                   kind, summary
            FROM verdicts FINAL WHERE run_id IN {names:Array(String)}
        """
        return {RunKey(*row[:2]): Verdict(*row) for row in self._of_runs(query, runs)}

    def unanalyzed(self, version: str, of_project: Mapping[str, str]) -> list[RunKey]:
        """The runs whose verdict is missing, behind their spans, or of another engine than their project's."""
        query = """
            SELECT h.project, h.run_id
            FROM (SELECT project, run_id, max(received_at) AS received FROM run_heads GROUP BY project, run_id) AS h
            LEFT JOIN (SELECT project, run_id, engine_version, through FROM verdicts FINAL) AS v
                ON h.project = v.project AND h.run_id = v.run_id
            WHERE v.through < h.received
                OR v.engine_version != {versions:Array(String)}[indexOf({projects:Array(String)}, h.project) + 1]
            ORDER BY h.received
        """
        rows = self._rows(query, projects=list(of_project), versions=[version, *of_project.values()])
        return [RunKey(*row) for row in rows]

    def keys(self, project: str | None, agent: str | None) -> list[RunKey]:
        """Newest first."""
        query = f"SELECT project, run_id FROM ({_OF_AGENT}) ORDER BY started DESC"
        return [RunKey(*row) for row in self._rows(query, project=project or "", agent=agent or "")]

    def count_drifted(self, project: str | None, agent: str | None) -> int:
        among = f"(project, run_id) IN (SELECT project, run_id FROM ({_OF_AGENT}))"
        query = f"SELECT count() FROM verdicts FINAL WHERE drifted AND {among}"
        return int(self._rows(query, project=project or "", agent=agent or "")[0][0])

    def _of_runs(self, query: str, runs: Collection[RunKey]) -> Iterator[Sequence[Any]]:
        wanted = set(runs)
        for names in _chunks({run.run_id for run in runs}):
            yield from (row for row in self._rows(query, names=names) if tuple(row[:2]) in wanted)

    def _rows(self, query: str, **parameters: object) -> Sequence[Sequence[Any]]:
        with self._database.client() as client:
            return client.query(query, parameters).result_rows

    def _insert(self, table: str, columns: list[str], rows: Sequence[Sequence[object]]) -> None:
        with self._database.client() as client:
            if table not in self._column_types:  # else the driver asks for them before every insert
                context: InsertContext = client.create_insert_context(table, columns)
                self._column_types[table] = context.column_types
            if rows:
                client.insert(table, rows, columns, column_types=self._column_types[table])


def _chunks(names: Collection[str]) -> Iterator[list[str]]:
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
