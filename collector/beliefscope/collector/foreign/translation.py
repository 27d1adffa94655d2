"""One trace, or one thread of lone model calls, on its way from foreign spans to the rows of runs."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from beliefscope.collector.foreign.activity import Activity
from beliefscope.collector.foreign.publishing import _digest, _Written
from beliefscope.collector.foreign.reading import Trace
from beliefscope.collector.foreign.rows import row_of
from beliefscope.collector.foreign.runs import runs_from
from beliefscope.collector.foreign.threads import Links, links_of, lone_call
from beliefscope.collector.store import RunKey, SpanRow, StoredSpan
from beliefscope.schemas.frozen import FROZEN_SPAN_ID
from beliefscope.schemas.run import Run


class Translation:
    """`published` holds the stored spans of the runs that an earlier translation of the same spans made."""

    def __init__(self, project: str, name: str, published: Sequence[StoredSpan] = ()) -> None:
        self._project, self._name = project, name
        self._traces = defaultdict[str, Trace](Trace)
        self._is_over = False
        self._written: dict[str, _Written] = {}
        stored = defaultdict[str, list[StoredSpan]](list)
        for span in published:
            if '"beliefscope.role":"outcome"' not in span.attributes and span.span_id != FROZEN_SPAN_ID:
                stored[span.run_id].append(span)
        for run_id, spans in stored.items():
            latest = max(spans, key=lambda span: span.received_at).trace_id
            digests = {each.span_id: _digest(each) for each in spans if each.trace_id == latest}
            self._written[run_id] = _Written(latest, digests)

    @property
    def is_over(self) -> bool:
        """Whether settling could change nothing, as of the last `changed_rows`."""
        return self._is_over

    @property
    def size(self) -> int:
        """About how many bytes of memory it holds."""
        return 3 * sum(trace.size for trace in self._traces.values())

    def add(self, rows: Iterable[SpanRow]) -> None:
        """Take rows as they are stored, in any order and any number of times."""
        for row in rows:
            self._traces[row.trace_id].add(row)

    def lone_call(self) -> tuple[int, Links] | None:
        """If it is one model call that belongs to a thread, return when that started, and its links."""
        call = lone_call(activities := self._activities())
        if call and (links := links_of(call)).thread:
            return next(each.started for each in activities if each.doing), links
        return None

    def changed_rows(self, is_settled: bool, imported: bool) -> list[SpanRow]:
        """Return the rows that differ from those published, which count as published from now on.

        `is_settled` says that no span has come for a while.
        """
        call = lone_call(activities := self._activities())
        if call and not call.outputs and not links_of(call).thread and not is_settled:
            self._is_over = False
            return []
        runs = runs_from(self._project, self._name, activities, is_settled)
        self._is_over = all(run.end for run in runs)
        marked = (replace(run, identity=replace(run.identity, imported=imported)) for run in runs)
        return [row for run in marked for row in self._changed(run)]

    def _activities(self) -> list[Activity]:
        return [each for trace in self._traces.values() for each in trace.activities()]

    def _changed(self, run: Run) -> list[SpanRow]:
        parts = [(run.end, 0), (run.start, 1)]  # type: list[tuple[object, int]]
        for step in run.steps:
            parts.append((step, 1))
            parts += [(call, len(parts)) for call in step.calls]
        rows = [row_of(run.identity, part, "", at, parent) for at, (part, parent) in enumerate(parts, 1) if part]  # type: ignore[arg-type]
        before = self._written.get(run.identity.run_id, _Written())
        digests = {row.span_id: _digest(row) for row in rows}
        if not before.digests or before.digests.keys() - digests.keys():
            key = RunKey(self._project, run.identity.run_id)
            before = _Written(hashlib.sha256(f"{key}{before.trace_id}".encode()).hexdigest()[:32])
        self._written[run.identity.run_id] = _Written(before.trace_id, digests)
        new = (row for row in rows if before.digests.get(row.span_id) != digests[row.span_id])
        return [row._replace(trace_id=before.trace_id) for row in new]


def may_be_lone_call(row: SpanRow) -> bool:
    """Guess, without parsing, whether this is a model call with no span around it."""
    return not row.parent_span_id and not row.run_id and any(sign in row.attributes for sign in _SIGNS_OF_A_CALL)


_SIGNS_OF_A_CALL = (
    '"gen_ai.operation.name":"chat"',
    '"gen_ai.operation.name":"text_completion"',
    '"gen_ai.operation.name":"generate_content"',
    '"openinference.span.kind":"LLM"',
    '"llm.request.type":',
)
