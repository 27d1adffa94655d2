"""Erases a subject. Its thread finishes what a crash cut short, and sweeps up what late spans bring to light."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from beliefscope.collector.alerts.forgetting import Forgetting
from beliefscope.collector.erasure.claims import without_quotes
from beliefscope.collector.erasure.footprint import END_OF_TIME, Footprint, named
from beliefscope.collector.erasure.tombstones import Tombstones
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.foreign.translator import Translator
from beliefscope.collector.guard.recent import RecentSpans
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.passes import Passes
from beliefscope.collector.runs.analysis import Redoing
from beliefscope.collector.runs.reader import Reader
from beliefscope.collector.store import RunKey, Store, SubjectKey
from beliefscope.collector.store.erasures import Mark
from beliefscope.collector.store.rows import TraceKey
from beliefscope.collector.subjects.staging import Staging
from beliefscope.schemas.subjects import Erased

_PAUSE, _LONGEST_PAUSE = 0.2, 300.0

_logger = logging.getLogger("beliefscope")


@dataclass(frozen=True, slots=True)
class Holders:
    """The parts that hold a subject's data in memory, or write it."""

    writer: Writer
    analysis: Passes
    reanalysis: Redoing
    staging: Staging
    translator: Translator
    alerts: Forgetting
    reader: Reader
    recent: RecentSpans
    # Each empties one.
    caches: Sequence[Callable[[], None]]
    # Returns once every other process has finished the writes that it had begun, and has emptied its caches.
    sync: Callable[[], None]


@dataclass(slots=True)
class _Sweep:
    """`horizon` is when the erasure was that it is part of, or END_OF_TIME while that goes on."""

    project: str
    horizon: int
    marks: set[Mark]
    erased: Erased | None = None


class Eraser:
    def __init__(self, store: Store, tombstones: Tombstones, holders: Holders) -> None:
        self._store, self._holders = store, holders
        self._tombstones, tombstones.found = tombstones, self.queue
        self._lock, self._sweeping, self._stopping = threading.Lock(), threading.Lock(), threading.Event()
        self._queued: dict[tuple[str, int], _Sweep] = {}
        # It stays here until it is done, since the store has room for the marks of only one.
        self._begun: _Sweep | None = None
        if marked := store.erasures.marked():
            self._begun = _Sweep(marked[0][0].project, marked[0][1], {mark for mark, _ in marked})
        tombstones.hold_only({mark for mark, _ in marked}, marked[0][1] if marked else 0)
        self._thread = threading.Thread(target=self._work, name="beliefscope-erasure", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Before the writer does."""
        self._stopping.set()
        self._thread.join()
        self._try()

    def erase(self, key: SubjectKey) -> Erased:
        """If it raises StoreUnavailable, the erasure may go on when the store is back."""
        with self._sweeping:
            self._finish_begun()
            self._begun = sweep = _Sweep(key.project, END_OF_TIME, {Mark(key.project, "subject", key.subject)})
            self._catch_up()
        assert sweep.erased
        return sweep.erased

    def queue(self, marks: set[Mark], project: str, horizon: int) -> None:
        with self._lock:
            self._queued.setdefault((project, horizon), _Sweep(project, horizon, set())).marks.update(marks)

    def _work(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            pause = _PAUSE if self._try() else min(max(2 * pause, 2.0), _LONGEST_PAUSE)

    def _try(self) -> bool:
        try:
            with self._sweeping:
                self._catch_up()
        except StoreUnavailable as error:
            _logger.warning("An erasure is held up, and will be tried again: %s", error)
        except Exception:
            _logger.exception("An erasure failed, and will be tried again.")
        else:
            return True
        return False

    def _catch_up(self) -> None:
        """With what is queued by the end of the sweep that has begun, and no more, so that it ends."""
        if not (self._begun or self._queued):
            return
        self._finish_begun()
        for place in list(self._queued):
            with self._lock:
                self._begun = self._queued.pop(place)
            self._begun.horizon = min(self._begun.horizon, time.time_ns())
            self._finish_begun()
        self._store.erasures.remove_old_files()

    def _finish_begun(self) -> None:
        if sweep := self._begun:
            self._mark(sweep)
            sweep.erased = self._delete(sweep)
            self._settle(sweep)
            self._store.erasures.finish()
            self._tombstones.release(sweep.marks)
            self._begun = None

    def _mark(self, sweep: _Sweep) -> None:
        def bar(marks: set[Mark]) -> None:
            """No span of theirs is stored after this, so what is found of them next is all there will be."""
            sweep.marks |= marks
            self._tombstones.hold(marks, sweep.horizon)
            self._holders.writer.write([]).result()
            self._holders.sync()

        sweep.marks = Footprint(self._store, sweep.project, sweep.horizon).around(sweep.marks, bar)
        self._store.erasures.mark(sweep.marks, sweep.horizon)
        # An agent's clock may be ahead, and its start must not pass for a new run's when it is sent again.
        heads = self._store.heads([RunKey(sweep.project, run) for run in named(sweep.marks, "run")])
        ahead = [head for head in heads if head.started_at >= time.time_ns()]
        self._tombstones.settle({Mark(head.project, "run", head.run_id): head.started_at for head in ahead})

    def _settle(self, sweep: _Sweep) -> None:
        self._tombstones.settle(dict.fromkeys(sweep.marks, min(sweep.horizon, time.time_ns())))

    def _delete(self, sweep: _Sweep) -> Erased:
        """It holds no lock while the store works, so nobody else's spans or recalls wait."""
        erasures, holders, project = self._store.erasures, self._holders, sweep.project
        runs, neighbours = ({RunKey(project, run) for run in named(sweep.marks, of)} for of in ("run", "neighbour"))
        traces = [TraceKey(project, trace) for trace in named(sweep.marks, "trace")]
        counts = len(self._store.heads(runs)), erasures.count_spans(), erasures.count_ledger_entries()
        # All work on a run begins with its head, so only work that is already under way can still write of it.
        erasures.delete_heads()
        self._wait_for_writers(traces)
        self._delete_ledgers(sweep)
        erasures.delete_spans()
        self._wait_for_writers(traces)
        holders.recent.forget(runs | neighbours)
        holders.reader.forget()
        alerts = holders.alerts.forget(runs, neighbours, sweep.horizon, holders.reader.open) if runs else 0
        erasures.delete_verdicts()
        holders.reanalysis.redo(neighbours)
        erasures.delete_the_rest()
        for clear in holders.caches:
            clear()
        holders.sync()
        return Erased(*counts, alerts)

    def _wait_for_writers(self, traces: list[TraceKey]) -> None:
        self._holders.translator.forget(traces)
        self._holders.analysis.wait_for_current()
        self._holders.sync()
        self._store.wait_for_late_writes()
        with self._holders.staging.lock:
            pass

    def _delete_ledgers(self, sweep: _Sweep) -> None:
        store, ledgers, runs = self._store, self._holders.staging.ledgers, named(sweep.marks, "run")
        for subject in named(sweep.marks, "subject"):
            self._holders.staging.current(SubjectKey(sweep.project, subject))  # it finds no runs, and stops waiting
        quoting = store.erasures.quoting_claims()
        store.subjects.append([without_quotes(row, runs, is_near=True) for row in quoting])
        # Twice, since a person may have settled a conflict while the ledger was still there.
        for _ in range(2):
            try:
                store.erasures.delete_ledgers(max((row.written_at for row in quoting), default=0))
            finally:
                with ledgers.lock:
                    for subject in named(sweep.marks, "subject") | {row.subject for row in quoting}:
                        ledgers.forget(SubjectKey(sweep.project, subject))
