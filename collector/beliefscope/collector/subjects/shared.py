"""Staging where other processes take spans and append to the ledgers too, so that only the store knows for sure."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Mapping, Sequence

from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.engine import Engine
from beliefscope.collector.runs.reading import Judged
from beliefscope.collector.store import Head, RunKey, Store, SubjectKey
from beliefscope.collector.subjects.involvement import subjects_of
from beliefscope.collector.subjects.ledgers import Ledger, Ledgers, Revision
from beliefscope.collector.subjects.staging import Staging
from beliefscope.collector.subjects.unstaged import SHORT_RUN
from beliefscope.schemas.run import Run

_RUNS_KEPT = 10_000


class StoredUnstaged:
    """As `Unstaged`. A short run's mark is a count of its spans, and a long one's changes only with its claims."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._settled: OrderedDict[int, None] = OrderedDict()

    def of(self, key: SubjectKey) -> dict[RunKey, int]:
        waiting = self._store.subjects.claiming(key)
        marks = {run: spans if steps <= SHORT_RUN else -claiming for run, steps, spans, claiming in waiting}
        return {run: mark for run, mark in marks.items() if hash((run, mark)) not in self._settled}

    def settle(self, key: SubjectKey, run: RunKey, mark: int) -> None:
        with self._lock:
            self._settled[hash((run, mark))] = None
            if len(self._settled) > _RUNS_KEPT:
                self._settled.popitem(last=False)

    def analysed(self, key: SubjectKey, head: Head) -> None:
        self.settle(key, head.key, head.arrivals)

    def clear(self) -> None:
        with self._lock:
            self._settled.clear()


class _Pass(threading.local):
    """On the analysis thread, how many rows each ledger had when the pass first read it."""

    rows: dict[SubjectKey, int] | None = None


class SharedStaging(Staging):
    def __init__(self, store: Store, engine: Engine, ledgers: Ledgers, unstaged: StoredUnstaged) -> None:
        super().__init__(store, engine, ledgers, unstaged, extracts=True)
        self._pass = _Pass()

    def current(self, key: SubjectKey) -> Ledger:
        # In this order, since a worker appends a run's claims before it stores the verdict.
        self._catch_up(key)
        self.ledgers.refresh([key])
        return self.ledgers.of(key)

    def prepare(self, heads: Collection[Head]) -> None:
        self._pass.rows = self.ledgers.refresh({SubjectKey(h.project, h.subject) for h in heads if h.subject})
        super().prepare(heads)

    def memories(self, runs: Sequence[Run]) -> Memories:
        read = {} if self._pass.rows is None else self._pass.rows
        read |= self.ledgers.refresh(_keys_of(runs) - read.keys())
        return super().memories(runs)

    def _recorded(self, judged: Sequence[Judged], changes: Mapping[SubjectKey, Sequence[Revision]]) -> None:
        """Whoever has appended meanwhile may have looked for these runs before they were there to find."""
        super()._recorded(judged, changes)
        read, self._pass.rows = self._pass.rows or {}, None
        now = self.ledgers.refresh(read.keys())
        if moved := {key for key in read if now[key] != read[key] + len(changes.get(key, ()))}:
            self.judge_again(
                each.head.key for group in judged for each in group.results if moved & _keys_of([each.run])
            )


def _keys_of(runs: Sequence[Run]) -> set[SubjectKey]:
    return {SubjectKey(runs[0].identity.project, name) for name in subjects_of(runs)}
