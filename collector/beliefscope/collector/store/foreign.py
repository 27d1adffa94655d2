"""The spans that name no run, and how far they have been translated."""

from collections.abc import Collection, Iterator, Sequence

from beliefscope.collector.store.rows import Link, SpanRow, TraceKey
from beliefscope.collector.store.sql import Sql, chunks

_OF_TRACES = "FROM spans WHERE run_id = '' AND project = {project:String} AND trace_id IN {names:Array(String)}"


class Foreign:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def spans(self, traces: Collection[TraceKey]) -> Iterator[SpanRow]:
        """In the order received, so that the latest copy of a span comes last."""
        query = f"""
            SELECT project, trace_id, span_id, parent_span_id, name, kind, toUnixTimestamp64Nano(started_at),
                   toUnixTimestamp64Nano(ended_at), status_code, status_message, attributes, resource, scope, details
            {_OF_TRACES} ORDER BY received_at
        """
        for project in {trace.project for trace in traces}:
            for names in chunks([trace.trace_id for trace in traces if trace.project == project]):
                rows = self._sql.rows(query, project=project, names=names)
                yield from self._sql.masking.spans.stored([SpanRow(*row) for row in rows])

    def last_received(self, traces: Collection[TraceKey]) -> dict[TraceKey, int]:
        query = f"SELECT project, trace_id, toUnixTimestamp64Nano(max(received_at)) {_OF_TRACES} GROUP BY 1, 2"
        return {
            TraceKey(*row[:2]): row[2]
            for project in {trace.project for trace in traces}
            for names in chunks([trace.trace_id for trace in traces if trace.project == project])
            for row in self._sql.rows(query, project=project, names=names)
        }

    def traces_since(self, received: int, markers: Sequence[str]) -> dict[TraceKey, int]:
        """Those with a marker in a later span's attributes, and when they were last heard of. Oldest first."""
        query = """
            SELECT project, trace_id, toUnixTimestamp64Nano(max(received_at)) AS last FROM spans
            WHERE run_id = '' AND received_at > fromUnixTimestamp64Nano({received:Int64}, 'UTC')
                AND multiSearchAny(attributes, {markers:Array(String)})
            GROUP BY project, trace_id ORDER BY last
        """
        rows = self._sql.rows(query, received=received, markers=list(markers))
        return {TraceKey(project, trace_id): last for project, trace_id, last in rows}

    def progress(self, version: int) -> tuple[int, int] | None:
        query = """
            SELECT toUnixTimestamp64Nano(min(begun)), toUnixTimestamp64Nano(max(through)) FROM translation
            WHERE version = {version:UInt16} GROUP BY version
        """
        return next((tuple(row) for row in self._sql.rows(query, version=version)), None)

    def note_progress(self, version: int, begun: int, through: int) -> None:
        self._sql.insert("translation", ["version", "begun", "through"], [(version, begun, through)])

    def links(self, names: Collection[str]) -> set[Link]:
        query = "SELECT project, link, thread, trace_id FROM threads WHERE link IN {names:Array(String)}"
        return {Link(*row) for chunk in chunks(names) for row in self._sql.rows(query, names=chunk)}

    def add_links(self, links: Collection[Link]) -> None:
        self._sql.insert("threads", list(Link._fields), list(links))
