"""Has runs analysed again by whichever process they belong to."""

import time
from collections.abc import Iterable

from beliefscope.collector.service.fleet import Fleet
from beliefscope.collector.store import RunKey, Store
from beliefscope.collector.store.notices import Notice

_READ_WITHIN = 60 * 10**9


class Dispatch:
    """Its methods are those of `Analysis`."""

    def __init__(self, store: Store, fleet: Fleet) -> None:
        self._notices, self._fleet = store.notices, fleet

    def reconsider(self, runs: Iterable[RunKey]) -> None:
        self._notices.send([Notice("worker", "judge", *run) for run in runs])

    def redo(self, runs: Iterable[RunKey]) -> None:
        self._notices.send([Notice("worker", "redo", *run) for run in runs])

    def waiting(self) -> int:
        """It takes a process a moment to read its notices, and to say how many runs they gave it."""
        recent = self._notices.unanswered(["worker", "owner"], since=time.time_ns() - _READ_WITHIN)
        return max(self._fleet.backlog_of_all(), len({each.run for each in recent if each.kind == "redo"}))
