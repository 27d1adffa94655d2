"""Whether this process should be sent spans."""

import time
from collections.abc import Callable

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.store import Store
from beliefscope.collector.store.health import try_writing
from beliefscope.collector.upkeep.probe import Probe

# Anyone may read these, so they repeat nothing that the store said.
NO_ANSWER, WRITES_FAIL, WRITES_HANG = "The store doesn't answer.", "Writes fail.", "Writes hang."

_SECONDS_TO_ANSWER, _SECONDS_AFTER_A_FAILURE, _SECONDS_TO_WRITE = 2, 10, 30


class Readiness:
    """A process that isn't ready gets no spans to show that it has recovered, so it tries a write of its own."""

    def __init__(self, store: Store, writer: Writer, clock: Callable[[], float] = time.monotonic) -> None:
        self._store, self._writer, self._clock = store, writer, clock
        self._probe = Probe(self._look, _SECONDS_TO_ANSWER)
        self._stored = self._failed = self._commits = 0
        self._in_doubt = False
        self._failing_until = 0.0
        self._waiting_since: float | None = None

    async def obstacle(self) -> str | None:
        try:
            return await self._probe.answer()
        except StoreUnavailable:
            return NO_ANSWER

    def _look(self) -> str | None:
        self._store.ping()
        now = self._clock()
        self._follow_writer(now)
        if self._waiting_since is not None and now - self._waiting_since > _SECONDS_TO_WRITE:
            return WRITES_HANG
        if now < self._failing_until:
            return WRITES_FAIL
        if self._in_doubt:
            try:
                try_writing(self._store.sql)
            except StoreUnavailable:
                return WRITES_FAIL
            self._in_doubt = False
        return None

    def _follow_writer(self, now: float) -> None:
        stored, failed, commits = (self._writer.tally[name] for name in ("stored", "failed_commits", "commits"))
        has_stored, has_failed = stored > self._stored, failed > self._failed
        if has_stored or has_failed:
            self._in_doubt = has_failed
            self._failing_until = 0.0 if has_stored else now + _SECONDS_AFTER_A_FAILURE
        if not self._writer.waiting_bytes:
            self._waiting_since = None
        elif self._waiting_since is None or has_failed or commits > self._commits:
            self._waiting_since = now
        self._stored, self._failed, self._commits = stored, failed, commits
