"""The spans that name no run, and how far they have been translated."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from beliefscope.collector.store.rows import Extent, Link, RunKey, SpanRow, TraceKey, origin_of
from beliefscope.collector.store.sql import Sql, chunks

_OF_TRACES = "FROM spans WHERE run_id = '' AND project = {project:String} AND trace_id IN {names:Array(String)}"
_AFTER = "fromUnixTimestamp64Nano({after:Int64}, 'UTC')"


class Untranslated(NamedTuple):
    """Of the spans in question, when the first and the last were received, and their bytes.

    It `is_lone` if none of those with a marker has a parent.
    """

    project: str
    trace_id: str
    first: int
    last: int
    size: int
    is_lone: bool
    ended_at: int


class Foreign:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def spans(self, traces: Collection[TraceKey], after: int = 0) -> Iterator[tuple[SpanRow, int]]:
        """Those received after a time, each with when that was. The latest copy of a span comes last."""
        query = f"""
            SELECT project, trace_id, span_id, parent_span_id, name, kind, toUnixTimestamp64Nano(started_at),
                   toUnixTimestamp64Nano(ended_at), status_code, status_message, attributes, resource, scope, details,
                   toUnixTimestamp64Nano(received_at)
            {_OF_TRACES} AND received_at > {_AFTER} ORDER BY received_at
        """
        rows = list(self._of_traces(query, traces, after=after))
        masked = self._sql.masking.spans.stored([SpanRow(*row[:-1]) for row in rows])
        return zip(masked, (row[-1] for row in rows), strict=True)

    def extents(self, traces: Collection[TraceKey]) -> dict[TraceKey, Extent]:
        """A span that was sent twice counts twice until a merge."""
        query = f"SELECT project, trace_id, toUnixTimestamp64Nano(max(received_at)), count() {_OF_TRACES} GROUP BY 1, 2"
        return {TraceKey(*row[:2]): Extent(*row[2:]) for row in self._of_traces(query, traces)}

    def sizes(self, traces: Collection[TraceKey]) -> dict[TraceKey, int]:
        """The bytes of each one's spans."""
        query = f"SELECT project, trace_id, sum(length(attributes)) {_OF_TRACES} GROUP BY 1, 2"
        return {TraceKey(*row[:2]): row[2] for row in self._of_traces(query, traces)}

    def published(self, traces: Collection[TraceKey]) -> list[RunKey]:
        """The runs that are named after these traces or threads."""
        query = "SELECT DISTINCT project, run_id FROM run_heads WHERE "
        names = [RunKey(*each) for each in traces]
        found = {tuple(row) for row in self._sql.of_runs(query + "run_id IN {names:Array(String)}", names)}
        # Most have none, and only this second query reads every head.
        query += "substring(run_id, 1, 32) IN {names:Array(String)}"
        rows = (row for some in chunks({name for _, name in found}) for row in self._sql.rows(query, names=some))
        return [RunKey(project, run_id) for project, run_id in rows if (project, origin_of(run_id)) in found]

    def traces_in(self, conversations: Collection[str], after: int) -> defaultdict[tuple[str, str], set[str]]:
        """By project and conversation, the traces with a span that names it and was received after a time."""
        query = f"""
            SELECT DISTINCT project, conversation, trace_id FROM spans
            WHERE run_id = '' AND received_at > {_AFTER} AND conversation IN {{names:Array(String)}}
        """
        found = defaultdict[tuple[str, str], set[str]](set)
        for names in chunks(conversations):
            for project, conversation, trace in self._sql.rows(query, names=names, after=after):
                found[project, conversation].add(trace)
        return found

    def untranslated(
        self, version: int, after: int, markers: Sequence[str], among: Collection[str] | None = None
    ) -> list[Untranslated]:
        """Of the traces with spans received after a time, those that may be an agent's and aren't done."""
        named = "" if among is None else "AND trace_id IN {names:Array(String)}"
        query = f"""
            SELECT s.project, s.trace_id, toUnixTimestamp64Nano(first), toUnixTimestamp64Nano(last), size, is_lone,
                   toUnixTimestamp64Nano(ended)
            FROM (
                SELECT project, trace_id, min(received_at) AS first, max(received_at) AS last, max(ended_at) AS ended,
                       sum(length(attributes)) AS size,
                       max(multiSearchAny(attributes, {{markers:Array(String)}}) AS is_marked) AS has_marker,
                       has_marker AND NOT max(is_marked AND parent_span_id != '') AS is_lone
                FROM spans WHERE run_id = '' AND received_at > {_AFTER} {named} GROUP BY project, trace_id
            ) AS s
            LEFT JOIN (
                SELECT project, trace_id, max(through) AS done FROM translated
                WHERE version = {{version:UInt16}} AND through > {_AFTER} - INTERVAL 1 DAY {named}
                GROUP BY project, trace_id
            ) AS t ON s.project = t.project AND s.trace_id = t.trace_id
            WHERE (has_marker OR toUnixTimestamp64Nano(done) > 0) AND last > done ORDER BY last
        """
        return [
            Untranslated(*row)
            for names in ([[]] if among is None else chunks(among))
            for row in self._sql.rows(query, version=version, after=after, markers=[*markers], names=names)
        ]

    def note_translated(self, version: int, through: Mapping[TraceKey, int]) -> None:
        rows = [(*trace, version, at) for trace, at in through.items()]
        self._sql.insert("translated", [*TraceKey._fields, "version", "through"], rows)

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

    def _of_traces(self, query: str, traces: Collection[TraceKey], **more: object) -> Iterator[Sequence[Any]]:
        for project in {trace.project for trace in traces}:
            for names in chunks([trace.trace_id for trace in traces if trace.project == project]):
                yield from self._sql.rows(query, project=project, names=names, **more)
