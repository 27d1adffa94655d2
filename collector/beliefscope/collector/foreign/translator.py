"""A thread that turns foreign spans into runs, and stores those as spans of Beliefscope's own format."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import islice, takewhile

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.foreign.publishing import Publisher
from beliefscope.collector.foreign.reading import MARKERS, is_relevant
from beliefscope.collector.foreign.runs import runs_from
from beliefscope.collector.foreign.traces import Traces
from beliefscope.collector.passes import Passes
from beliefscope.collector.store import SpanRow, Store
from beliefscope.collector.store.rows import TraceKey

# Raise it to have all stored foreign spans translated again.
VERSION = 2

_SECOND = 10**9
# By now the spans and log records that were still in their senders' batches have come.
_SETTLED_AFTER = 15 * _SECOND
# After a restart, traces of this age are looked at again: their outermost span may be yet to come.
_REOPENED = 1800 * _SECOND
_PROGRESS_INTERVAL = 30 * _SECOND
_TRACES_A_PASS = 200
_OLD_TRACES_A_PASS = 50
_PAUSE = 0.1

_logger = logging.getLogger("beliefscope")


class Translator:
    """`write` returns once the rows are on disk."""

    def __init__(self, store: Store) -> None:
        self.write: Callable[[list[SpanRow]], object] = store.add_spans
        self._store, self._traces, self._publisher = store, Traces(store), Publisher(store)
        self._lock = threading.Lock()
        # Each holds, in order, when a trace was heard of: first for those due, and last for the others.
        self._due: dict[TraceKey, int] = {}
        self._settling: dict[TraceKey, int] = {}
        self._backlog: dict[TraceKey, int] = {}
        self._begun, self._noted = time.time_ns(), 0
        self._stopping, self._passes = threading.Event(), Passes()
        self._thread = threading.Thread(target=self._work, name="beliefscope-translator", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def spans_stored(self, rows: Iterable[SpanRow]) -> None:
        now = time.time_ns()
        with self._lock:
            for row in (row for row in rows if not row.run_id):
                trace = TraceKey(row.project, row.trace_id)
                if self._traces.offer(trace, row) or trace in self._due or is_relevant(row):
                    self._hear(trace, now)

    def traces_stored(self, traces: Iterable[tuple[TraceKey, bool]]) -> None:
        """For spans that another process may have taken. Each trace comes with whether they are relevant."""
        now = time.time_ns()
        with self._lock:
            for trace, is_marked in traces:
                if self._traces.outdate(trace) or trace in self._due or is_marked:
                    self._hear(trace, now)

    def forget(self, traces: Collection[TraceKey]) -> None:
        """Returns once no pass that may have read them is under way."""
        self._passes.wait_for_current()
        with self._lock:
            for queue in (self._due, self._settling, self._backlog):
                for trace in traces:
                    queue.pop(trace, None)
        self._traces.forget(traces)
        self._passes.wait_for_current()

    def _hear(self, trace: TraceKey, now: int) -> None:
        self._due.setdefault(trace, now)
        self._settling.pop(trace, None)
        self._settling[trace] = now

    def _work(self) -> None:
        caught_up, pause = False, 0.0
        while not self._stopping.wait(pause):
            began, taken = time.monotonic(), {}
            try:
                if not caught_up:
                    self._catch_up()
                    caught_up = True
                with self._passes:
                    if taken := self._take():
                        self._translate(taken)
                        self._note_progress()
            except Exception as error:
                if not isinstance(error, StoreUnavailable):
                    _logger.exception("A pass of translation failed, and will be tried again.")
                self._publisher.forget()
                with self._lock:
                    self._due = taken | self._due
                pause = 2.0
            else:
                is_behind = self._backlog or len(taken) >= _TRACES_A_PASS
                pause = 0.0 if is_behind else min(max(_PAUSE, (time.monotonic() - began) / 4), 1.0)

    def _catch_up(self) -> None:
        if (progress := self._store.foreign.progress(VERSION)) is None:
            self._store.foreign.note_progress(VERSION, *(progress := (self._begun, 0)))
        self._begun, through = progress
        self._backlog = self._store.foreign.traces_since(max(through - _REOPENED, 0), MARKERS)

    def _take(self) -> dict[TraceKey, int]:
        settled_by = time.time_ns() - _SETTLED_AFTER
        with self._lock:
            for trace, heard in list(takewhile(lambda each: each[1] < settled_by, self._settling.items())):
                del self._settling[trace]
                self._due.setdefault(trace, heard)
            taken = {trace: self._due.pop(trace) for trace in list(islice(self._due, _TRACES_A_PASS))}
            for trace in list(islice(self._backlog, _OLD_TRACES_A_PASS)):
                if (heard := self._backlog.pop(trace)) >= settled_by:
                    self._settling.setdefault(trace, heard)
                taken.setdefault(trace, heard)
        return taken

    def _translate(self, taken: dict[TraceKey, int]) -> None:
        runs = []
        for group in self._traces.groups(taken):
            with self._lock:
                is_settled = not any(trace in self._settling for trace in group.traces)
            if group.awaits_events and not is_settled:
                continue
            try:
                found = runs_from(group.project, group.name, group.activities, is_settled)
            except Exception:
                _logger.exception("Trace %s could not be translated.", group.traces[0].trace_id)
                continue
            # What was stored before this translation existed is history, and pages nobody.
            is_old = all(taken.get(trace, 0) < self._begun for trace in group.traces)
            runs += [replace(run, identity=replace(run.identity, imported=is_old)) for run in found]
        if rows := self._publisher.changed_rows(runs):
            self.write(rows)

    def _note_progress(self) -> None:
        if (now := time.time_ns()) - self._noted > _PROGRESS_INTERVAL:
            with self._lock:
                through = min(next(iter(queue.values()), now) for queue in (self._due, self._settling, self._backlog))
            self._store.foreign.note_progress(VERSION, self._begun, through)
            self._noted = now
