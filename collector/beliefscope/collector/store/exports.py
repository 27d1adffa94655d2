"""Reads whole rows for an export, a few at a time."""

from collections.abc import Collection, Iterator

from beliefscope.collector.store.histories import ROLE, Histories
from beliefscope.collector.store.rows import SpanRow
from beliefscope.collector.store.sql import Sql, chunks

_CHARACTERS_A_READ = 4 * 2**20
_KEY = "(run_id, trace_id, span_id)"
_FROM = "FROM spans FINAL WHERE project = {project:String} AND "


class Exports:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def spans_of_runs(self, project: str, runs: Collection[str]) -> Iterator[SpanRow]:
        return self._spans(_FROM + "run_id IN {names:Array(String)}", project, runs)

    def foreign_spans(self, project: str, traces: Collection[str]) -> Iterator[SpanRow]:
        """As they were sent, with the messages that they repeat."""
        own = _FROM + "run_id = '' AND trace_id IN {names:Array(String)} AND role"
        for group in self._groups(project, traces):
            histories = Histories()
            for row in self._spans(f"{own} = '{ROLE}'", project, group):
                histories.add(row)
            for row in self._spans(f"{own} != '{ROLE}'", project, group):
                if not histories.has_all_of(row):  # it came after they were read
                    for late in self._spans(f"{own} = '{ROLE}'", project, [row.trace_id]):
                        histories.add(late)
                yield histories.as_sent(row)

    def alerts_of(self, project: str, runs: Collection[str]) -> dict[str, set[str]]:
        """The ids of the alerts that are known to have counted one of these runs, with which."""
        query = """
            SELECT DISTINCT if(type = 'alert', id, parent), JSONExtractString(told, 'run_id') AS run
            FROM (
                SELECT type, id, parent, multiIf(
                    type = 'alert', JSONExtractRaw(body, 'finding'),
                    type = 'delivery', JSONExtractRaw(body, 'message', 'finding'), body
                ) AS told
                FROM alert_records FINAL WHERE type IN ('alert', 'delivery', 'run')
            )
            WHERE JSONExtractString(told, 'project') = {project:String} AND run IN {names:Array(String)}
        """
        found: dict[str, set[str]] = {}
        for names in chunks(runs):
            for alert_id, run in self._sql.rows(query, project=project, names=names):
                found.setdefault(alert_id, set()).add(run)
        return found

    def _groups(self, project: str, traces: Collection[str]) -> Iterator[list[str]]:
        """Traces whose histories fit in memory together."""
        query = f"""SELECT trace_id, sumIf(length(attributes), role = '{ROLE}') FROM spans
            WHERE project = {{project:String}} AND run_id = '' AND trace_id IN {{names:Array(String)}}
            GROUP BY trace_id ORDER BY trace_id"""
        group, size = list[str](), 0
        for chunk in chunks(sorted(traces)):
            for trace, length in self._sql.rows(query, project=project, names=chunk):
                group.append(trace)
                if (size := size + length) > _CHARACTERS_A_READ:
                    yield group
                    group, size = [], 0
        yield group

    def _spans(self, among: str, project: str, names: Collection[str]) -> Iterator[SpanRow]:
        sizes = f"SELECT {_KEY}, byteSize(attributes, details, resource, scope) {among} ORDER BY {_KEY}"
        between = f"""
            SELECT project, trace_id, span_id, parent_span_id, name, kind, toUnixTimestamp64Nano(started_at),
                   toUnixTimestamp64Nano(ended_at), status_code, status_message, attributes, resource, scope, details
            {among} AND {_KEY} >= {{first:Tuple(String, String, String)}}
                AND {_KEY} <= {{last:Tuple(String, String, String)}}
            ORDER BY received_at, started_at
        """
        for chunk in chunks(sorted(names)):
            keys, first, size = self._sql.rows(sizes, project=project, names=chunk), 0, 0
            for at, (key, length) in enumerate(keys, 1):
                size += length
                if size > _CHARACTERS_A_READ or at == len(keys):
                    rows = self._sql.rows(between, project=project, names=chunk, first=keys[first][0], last=key)
                    yield from self._sql.masking.spans.stored([SpanRow(*row) for row in rows])
                    first, size = at, 0
