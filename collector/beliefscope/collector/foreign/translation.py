"""One trace, or one thread of lone model calls, on its way from foreign spans to the rows of runs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from beliefscope.collector.foreign.activity import Activity
from beliefscope.collector.foreign.publication import Publication
from beliefscope.collector.foreign.reading import Trace
from beliefscope.collector.foreign.runs import Runs
from beliefscope.collector.foreign.threads import Links, links_of, lone_call
from beliefscope.collector.store import RunKey, SpanRow, StoredSpan

_SIGNS_OF_A_CALL = (
    '"gen_ai.operation.name":"chat"',
    '"gen_ai.operation.name":"text_completion"',
    '"gen_ai.operation.name":"generate_content"',
    '"openinference.span.kind":"LLM"',
    '"llm.request.type":',
)


class Translation:
    """A span costs what is new in it, unless it is late or changes the structure: then the steps are made again.

    `published` holds the stored spans of the runs that an earlier translation of the same spans made.
    """

    def __init__(self, project: str, name: str, published: Sequence[StoredSpan] = ()) -> None:
        self._project, self._name = project, name
        self._trace, self._runs = Trace(), Runs(project, name)
        # Read, and not yet given to `_runs`. None says that all must be given to new ones.
        self._waiting: list[Activity] | None = []
        self._is_over = False
        stored = defaultdict[str, list[StoredSpan]](list)
        for span in published:
            stored[span.run_id].append(span)
        self._published = {run_id: Publication(RunKey(project, run_id), spans) for run_id, spans in stored.items()}

    @property
    def is_over(self) -> bool:
        """Whether settling could change nothing, as of the last `changed_rows`."""
        return self._is_over

    @property
    def size(self) -> int:
        """About how many bytes of memory it holds."""
        return self._trace.size

    def add(self, rows: Iterable[SpanRow]) -> None:
        """Take rows as they are stored, in any order and any number of times."""
        for row in rows:
            self._trace.add(row)

    def lone_call(self) -> tuple[int, Links] | None:
        """If it is one model call that belongs to a thread, return when that started, and its links."""
        self._read(is_settled=False)
        if (call := lone_call(doers := self._trace.first_doers())) and (links := links_of(call)).thread:
            return doers[0].started, links
        return None

    def changed_rows(self, is_settled: bool, imported: bool) -> list[SpanRow]:
        """Return the rows that differ from those published, which count as published from now on.

        `is_settled` says that no span has come for a while.
        """
        self._read(is_settled)
        call = lone_call(self._trace.first_doers())
        if call and not (call.outputs or is_settled or links_of(call).thread):  # they may come as log records
            self._is_over = False
            return []
        waiting, self._waiting = self._waiting, None
        if waiting is None or not self._runs.add(waiting):
            self._runs = Runs(self._project, self._name)
            self._runs.add(self._trace.all_read())
        rows, drafts = list[SpanRow](), self._runs.drafts(is_settled, imported)
        for draft in drafts:
            if (run_id := draft.identity.run_id) not in self._published:
                self._published[run_id] = Publication(RunKey(self._project, run_id))
            rows += self._published[run_id].changed_rows(draft)
        self._waiting, self._is_over = [], self._trace.is_read and all(draft.end for draft in drafts)
        return rows

    def _read(self, is_settled: bool) -> None:
        waiting, self._waiting = self._waiting, None
        new, has_replaced = self._trace.read(is_settled)
        if waiting is not None and not has_replaced:
            self._waiting = waiting + new


def may_be_lone_call(row: SpanRow) -> bool:
    """Guess, without parsing, whether this is a model call with no span around it."""
    return not row.parent_span_id and not row.run_id and any(sign in row.attributes for sign in _SIGNS_OF_A_CALL)
