"""The queue of erasures. It is in the store, so it outlives the process."""

import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store import SubjectKey
from beliefscope.collector.store.erasure_jobs import ErasureJobs
from beliefscope.schemas.erasure import Erasure


class Jobs:
    """Any thread may `add`. The rest is for the eraser's."""

    def __init__(self, store: ErasureJobs, is_leading: Callable[[], bool]) -> None:
        self._store, self._is_leading, self._lock = store, is_leading, threading.Lock()
        self._unfinished = dict[str, Erasure]()
        self._watched: dict[str, Future[Erasure]] = {}

    def load(self) -> None:
        with self._lock:
            self._unfinished = {job.id: job for job in self._store.unfinished()} | self._unfinished

    def add(self, key: SubjectKey) -> tuple[Erasure, Future[Erasure]]:
        """The subject's erasure, which is a new one unless it has one. The future has it once it is done or held up."""
        with self._lock:
            job = next((each for each in self._unfinished.values() if (each.project, each.subject) == key), None)
            if job is None:
                job = Erasure(uuid.uuid4().hex, *key, "waiting", datetime.now(UTC))
                # Before the write, since one that fails may have got through.
                self._unfinished[job.id] = job
                self._write(job)
            return job, self._watched.setdefault(job.id, Future())

    def first(self) -> Erasure | None:
        with self._lock:
            return next(iter(self._unfinished.values()), None)

    def update(self, job: Erasure, **changes: Any) -> Erasure:
        self._write(job := replace(job, **changes))
        with self._lock:
            self._unfinished[job.id] = job
        return job

    def finish(self, job: Erasure) -> None:
        self._write(job := replace(job, state="done", reason=None, finished_at=datetime.now(UTC)))
        with self._lock:
            del self._unfinished[job.id]
            self._watched.pop(job.id, Future()).set_result(job)

    def hold_up(self, reason: str) -> None:
        """They take turns, so what holds up one holds up all."""
        with self._lock:
            before, watched, self._watched = self._unfinished, self._watched, {}
            self._unfinished = {name: replace(job, state="held_up", reason=reason) for name, job in before.items()}
            held = list(self._unfinished.values())
        for job in held:
            with suppress(StoreUnavailable):
                if job != before[job.id]:
                    self._write(job)
            watched.get(job.id, Future()).set_result(job)

    def _write(self, job: Erasure) -> None:
        if not self._is_leading():  # the next leader may have finished it, and deleted the subject's name
            raise StoreUnavailable("this worker is no longer the leader")
        self._store.write(job)
