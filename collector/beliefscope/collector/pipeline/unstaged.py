"""The runs whose stored spans may hold claims that the ledger lacks."""

import json
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from typing import Protocol

from beliefscope.collector.store import Head, RunKey, SpanRow, Store, SubjectKey
from beliefscope.schemas.attributes import DIFF, LASTING_RETRACTIONS

_RUNS_KEPT = 10_000
# To judge a longer run again at each of its spans would hold up the subject's recalls.
_SHORT_RUN = 100


class Waiting(Protocol):
    def of(self, key: SubjectKey) -> dict[RunKey, int]:
        """Each run with a mark of how far its spans go."""

    def settle(self, key: SubjectKey, run: RunKey, mark: int, /) -> None: ...

    def analysed(self, key: SubjectKey, head: Head) -> None: ...


class Unstaged:
    """For a process that is told of every span."""

    def __init__(self, store: Store) -> None:
        self._lock = threading.Lock()
        # For each run, when the last such span was received.
        self._runs = defaultdict[SubjectKey, dict[RunKey, int]](dict)
        # Any later span of these may bring the finding that quarantines a claim.
        self._claiming: OrderedDict[RunKey, None] = OrderedDict()
        for run, subject in store.subjects.unstaged():
            self._runs[SubjectKey(run.project, subject)][run] = 0

    def spans_stored(self, rows: Iterable[SpanRow], received_at: int) -> None:
        with self._lock:
            for row in (row for row in rows if row.subject):
                run = RunKey(row.project, row.run_id)
                if (run in self._claiming and row.steps <= _SHORT_RUN) or _has_claims(row):
                    self._runs[SubjectKey(row.project, row.subject)][run] = received_at
                    self._claiming[run] = None
            while len(self._claiming) > _RUNS_KEPT:
                self._claiming.popitem(last=False)

    def of(self, key: SubjectKey) -> dict[RunKey, int]:
        with self._lock:
            return dict(self._runs.get(key, {}))

    def settle(self, key: SubjectKey, run: RunKey, through: int) -> None:
        """The run is staged as far as the spans that were received by then."""
        with self._lock:
            if key in self._runs and self._runs[key].get(run, through + 1) <= through:
                del self._runs[key][run]
                if not self._runs[key]:
                    del self._runs[key]

    def analysed(self, key: SubjectKey, head: Head) -> None:
        self.settle(key, head.key, head.received_at)


class StoredUnstaged:
    """For a fleet. A short run's mark is a count of its spans, and a long one's changes only with its claims."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        # Hashes, so that no name is kept.
        self._settled: OrderedDict[int, None] = OrderedDict()

    def spans_stored(self, rows: Iterable[SpanRow], received_at: int) -> None:
        """The store is asked each time."""

    def of(self, key: SubjectKey) -> dict[RunKey, int]:
        waiting = self._store.subjects.claiming(key)
        marks = {run: spans if steps <= _SHORT_RUN else -claiming for run, steps, spans, claiming in waiting}
        return {run: mark for run, mark in marks.items() if hash((run, mark)) not in self._settled}

    def settle(self, key: SubjectKey, run: RunKey, mark: int) -> None:
        with self._lock:
            self._settled[hash((run, mark))] = None
            if len(self._settled) > _RUNS_KEPT:
                self._settled.popitem(last=False)

    def analysed(self, key: SubjectKey, head: Head) -> None:
        """Its verdict says so."""

    def clear(self) -> None:
        """An erased run's id may be used again."""
        with self._lock:
            self._settled.clear()


def _has_claims(row: SpanRow) -> bool:
    if row.role != "step" or "lasting" not in row.attributes:
        return False
    attributes = json.loads(row.attributes)
    return LASTING_RETRACTIONS in attributes or "lasting" in str(attributes.get(DIFF))
