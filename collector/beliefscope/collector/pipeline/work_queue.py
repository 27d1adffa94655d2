"""The work queue. It is in this process by default, and on Valkey for a fleet. The store can always refill it."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Future, wait
from typing import Final

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.pipeline.backlog import Backlog, Item
from beliefscope.collector.pipeline.news import RECONSIDER, REDO, Key, News, Urgency, news_of_runs
from beliefscope.collector.store import Head, RunKey

SECONDS_TO_CATCH_UP: Final = 120
# About 200 MB. What doesn't fit is found in the store later.
MOST_WAITING: Final = 250_000


class AnalysisFailed(Exception):
    """The engine met an error, which is in the log."""


class Moved(StoreUnavailable):
    def __init__(self, message: str = "the work is passing to another worker") -> None:
        super().__init__(message)


class WorkQueue(ABC):
    """`backlog` is this process's part of it."""

    def __init__(self) -> None:
        self.backlog = Backlog()

    @abstractmethod
    def add(self, news: Collection[News]) -> None:
        """It never waits, and never raises."""

    @abstractmethod
    def catch_up(self, news: Collection[News]) -> None:
        """Return once their results are stored. Raise StoreUnavailable or AnalysisFailed."""

    @abstractmethod
    def waiting(self) -> int:
        """Return how many conversations wait to be worked out again, in all processes."""

    @abstractmethod
    def lag(self) -> float:
        """Return the seconds for which the oldest live news has waited, in any process."""

    @abstractmethod
    def needs_refill(self) -> bool:
        """Say, once, that news has been lost."""

    def term(self, key: Key) -> int:
        """Return 0 if the key is another process's, or else a number that changes when it has been."""
        return 1

    def may_store(self, key: Key) -> bool:
        return True

    def ask_holder(self, key: Key, kind: str, body: Callable[[], bytes], seconds: float) -> bytes | None:
        """Have the process that holds a conversation answer. Return None if this one is to."""
        return None

    def reconsider(self, runs: Iterable[RunKey | Head]) -> None:
        """For runs whose verdict may change with no span of their own, and then raise an alert."""
        self.add(news_of_runs(runs, Urgency.LIVE, RECONSIDER))

    def redo(self, runs: Iterable[RunKey | Head]) -> None:
        self.add(news_of_runs(runs, Urgency.STORED, REDO))


class LocalQueue(WorkQueue):
    def __init__(self) -> None:
        super().__init__()
        self._lock, self._stored, self._has_overflowed = threading.Lock(), 0, False

    def add(self, news: Collection[News]) -> None:
        items = []
        for urgency in {each.urgency for each in news}:
            room, own = MOST_WAITING // 2 - self.backlog.count(urgency), [e for e in news if e.urgency is urgency]
            self._has_overflowed |= len(own) > room
            receipts = [lambda: self._count(-1)] * (urgency is Urgency.STORED)
            items += [Item(each, list(receipts)) for each in own[: max(room, 0)]]
        self._count(sum(bool(item.receipts) for item in items))
        self.backlog.put(items)

    def catch_up(self, news: Collection[News]) -> None:
        wait_for(self.backlog.ask(news))

    def waiting(self) -> int:
        return self._stored or int(self._has_overflowed)

    def lag(self) -> float:
        return self.backlog.lag()

    def needs_refill(self) -> bool:
        if is_due := self._has_overflowed and self.backlog.count(*Urgency) < MOST_WAITING // 10:
            self._has_overflowed = False
        return is_due

    def _count(self, more: int) -> None:
        with self._lock:
            self._stored += more


def wait_for(futures: Sequence[Future[None]]) -> None:
    if wait(futures, SECONDS_TO_CATCH_UP).not_done:
        raise StoreUnavailable(f"analysis took over {SECONDS_TO_CATCH_UP} seconds")
    for future in futures:
        future.result()
