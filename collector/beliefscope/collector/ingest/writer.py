"""Commits in groups: an insert costs the same however small, so the requests that wait for one share the next."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from beliefscope.collector.ingest.limits import size_of
from beliefscope.collector.ingest.repeats import Repeats
from beliefscope.collector.ingest.turns import with_conversations
from beliefscope.collector.passes import Passes
from beliefscope.collector.store import SpanRow, Store

_GROUP_BYTES = 32 * 2**20
_WAITING_BYTES = 2 * _GROUP_BYTES
_TALLIED = ("stored", "rejected", "commits", "failed_commits", "commit_seconds", "refused_busy")

_logger = logging.getLogger("beliefscope")


class _Write(NamedTuple):
    rows: list[SpanRow]
    size: int
    done: Future[None]


class Writer:
    def __init__(
        self,
        store: Store,
        admitted: Callable[[list[SpanRow]], list[SpanRow]] = list,
        stored: Callable[[list[SpanRow], int], object] = lambda *_: None,
    ) -> None:
        """Only rows that are `admitted` are written. `stored` hears of them, with their time, before their senders."""
        # Since the start. The first two count spans, and the last one requests.
        self.tally: Counter[str] = Counter(dict.fromkeys(_TALLIED, 0))
        self.waiting_bytes = 0
        self.commits = Passes()
        self._store, self._admitted, self._stored = store, admitted, stored
        self._repeats = Repeats()
        self._changed = threading.Condition()
        self._waiting: deque[_Write] = deque()
        self._thread = threading.Thread(target=self._work, name="beliefscope-writer", daemon=True)
        self._failing = self._stopping = False

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        self._thread.join()

    def count(self, **amounts: float) -> None:
        with self._changed:
            self.tally.update(amounts)

    def wait_for_room(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self.waiting_bytes < _WAITING_BYTES, seconds)

    def write(self, rows: list[SpanRow]) -> Future[None]:
        """The future is done once the rows are on disk, with their secrets masked."""
        rows = rows and with_conversations(self._repeats.to_store(rows, self._store.masking.spans))
        write = _Write(rows, size_of(rows), Future())
        write.done.set_running_or_notify_cancel()
        if not rows:
            write.done.set_result(None)
            return write.done
        with self._changed:
            self.waiting_bytes += write.size
            self._waiting.append(write)
            self._changed.notify_all()
        return write.done

    def _work(self) -> None:
        while self._write_group():
            pass

    def _write_group(self) -> bool:
        group, size = list[_Write](), 0
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            while self._waiting and size < _GROUP_BYTES:
                group.append(self._waiting.popleft())
                size += group[-1].size
        if not group:
            return False
        with self.commits:
            error = self._commit([row for write in group for row in write.rows])
        with self._changed:
            self.waiting_bytes -= size
            self._changed.notify_all()
        for write in group:
            if error:
                write.done.set_exception(error)
            else:
                write.done.set_result(None)
        return True

    def _commit(self, rows: list[SpanRow]) -> Exception | None:
        began = time.monotonic()
        try:
            received_at = self._store.add_spans(rows := self._admitted(rows))
        except Exception as error:
            if not self._failing:
                _logger.error("Spans can't be stored, and senders are told to retry: %s", error)
            self._failing = True
            self.count(failed_commits=1, commit_seconds=time.monotonic() - began)
            # Its frames hold the rows, in cycles that may not be collected for a long time.
            error.__cause__ = error.__context__ = None
            return error.with_traceback(None)
        self._failing = False
        self.count(stored=self._repeats.stored(rows), commits=1, commit_seconds=time.monotonic() - began)
        try:
            self._stored(rows, received_at)
        except Exception:
            _logger.exception("Spans were stored, but their analysis may wait for a minute or two.")
        return None
