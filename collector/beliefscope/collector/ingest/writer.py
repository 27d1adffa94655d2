"""Commits in groups: an insert costs the same however small, so the requests that wait for one share the next."""

import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future

from beliefscope.collector.store import SpanRow, Store

_GROUP_ROWS = 20_000
_TALLIED = ("stored", "rejected", "commits", "failed_commits", "commit_seconds", "refused_busy")

_logger = logging.getLogger("beliefscope")


class Writer:
    def __init__(self, store: Store, *stored: Callable[[list[SpanRow]], None]) -> None:
        """Each of `stored` hears of the rows once they are on disk, and before their senders do."""
        self.admitted: Callable[[list[SpanRow]], list[SpanRow]] = lambda rows: rows
        self._store, self._stored = store, stored
        self._waiting: queue.SimpleQueue[tuple[list[SpanRow], Future[None]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="beliefscope-writer", daemon=True)
        self._failing = False
        # Since the start. The first two count spans, and the last one requests.
        self.tally: Counter[str] = Counter(dict.fromkeys(_TALLIED, 0))
        self.waiting_bytes = 0
        self._counting = threading.Lock()

    def count(self, **amounts: float) -> None:
        with self._counting:
            self.tally.update(amounts)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._waiting.put(None)
        self._thread.join()

    def write(self, rows: list[SpanRow]) -> Future[None]:
        """The future is done once the rows are on disk."""
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()
        size = sum(len(row.attributes) for row in rows)
        self._hold(size)
        done.add_done_callback(lambda _: self._hold(-size))
        self._waiting.put((rows, done))
        return done

    def _hold(self, size: int) -> None:
        with self._counting:
            self.waiting_bytes += size

    def _work(self) -> None:
        while (first := self._waiting.get()) is not None:
            rows, futures = list(first[0]), [first[1]]
            while len(rows) < _GROUP_ROWS and not self._waiting.empty():
                if (more := self._waiting.get()) is None:
                    self._waiting.put(None)
                    break
                rows += more[0]
                futures.append(more[1])
            self._commit(rows, futures)

    def _commit(self, rows: list[SpanRow], futures: list[Future[None]]) -> None:
        began = time.monotonic()
        try:
            self._store.add_spans(rows := self.admitted(rows))
        except Exception as error:
            if not self._failing:
                _logger.error("Spans can't be stored, and senders are told to retry: %s", error)
            self._failing = True
            self.count(failed_commits=1, commit_seconds=time.monotonic() - began)
            for future in futures:
                future.set_exception(error)
            return
        self._failing = False
        self.count(stored=len(rows), commits=1, commit_seconds=time.monotonic() - began)
        for tell in self._stored:
            tell(rows)
        for future in futures:
            future.set_result(None)
