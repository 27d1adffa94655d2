"""Commits in groups: an insert costs the same however small, so the requests that wait for one share the next."""

import logging
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future

from beliefscope.collector.store import SpanRow, Store

_GROUP_ROWS = 20_000

_logger = logging.getLogger("beliefscope")


class Writer:
    def __init__(self, store: Store, *stored: Callable[[list[SpanRow]], None]) -> None:
        """Each of `stored` hears of the rows once they are on disk, and before their senders do."""
        self.admitted: Callable[[list[SpanRow]], list[SpanRow]] = lambda rows: rows
        self._store, self._stored = store, stored
        self._waiting: queue.SimpleQueue[tuple[list[SpanRow], Future[None]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="beliefscope-writer", daemon=True)
        self._failing = False

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._waiting.put(None)
        self._thread.join()

    def write(self, rows: list[SpanRow]) -> Future[None]:
        """The future is done once the rows are on disk."""
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()
        self._waiting.put((rows, done))
        return done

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
        try:
            self._store.add_spans(rows := self.admitted(rows))
        except Exception as error:
            if not self._failing:
                _logger.error("Spans can't be stored, and senders are told to retry: %s", error)
            self._failing = True
            for future in futures:
                future.set_exception(error)
            return
        self._failing = False
        for tell in self._stored:
            tell(rows)
        for future in futures:
            future.set_result(None)
