"""The server's side of the analysis processes."""

import logging
import os
import pickle
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.pipeline.launcher import Launcher
from beliefscope.collector.pipeline.process.job import Cancel, Failure, Job, Lane, Lost, Request
from beliefscope.collector.pipeline.work_queue import AnalysisFailed

T = TypeVar("T")

# A container may see many more cores than it has memory for.
_MOST_BY_DEFAULT = 16
_IDLE_SECONDS = 5
_BYTES_A_RESIDENT = 2**23

_logger = logging.getLogger("beliefscope")
_numbers = count(1)


class Crashed(StoreUnavailable):
    """The process ended before it answered."""


class Process:
    """It starts at its first job, and again after a crash. It keeps some `residents`, which have `held` bytes."""

    def __init__(self, launcher: Launcher) -> None:
        self.held = self.residents = 0
        self._launcher, self._lock = launcher, threading.Lock()
        self._pipe: Connection | None = None
        self._pending: dict[int, Future[Any]] = {}
        self._used_at = 0.0

    @property
    def jobs(self) -> int:
        return len(self._pending)

    @property
    def is_running(self) -> bool:
        return self._pipe is not None

    def submit(self, slot: int, lane: Lane, job: Job[T]) -> Future[T]:
        """The future may raise Lost, StoreUnavailable or AnalysisFailed."""
        ticket, future = next(_numbers), Future[T]()
        message = pickle.dumps(Request(ticket, slot, lane, job), pickle.HIGHEST_PROTOCOL)
        with self._lock:
            try:
                pipe = self._pipe or self._start()
            except OSError as error:
                future.set_exception(StoreUnavailable(f"no analysis process can be started ({error})"))
                return future
            self._pending[ticket], self._used_at = future, time.monotonic()
            with suppress(OSError):  # its reader will notice
                pipe.send_bytes(message)
        return future

    def cancel(self, future: Future[Any]) -> None:
        with self._lock, suppress(OSError):
            for ticket in [ticket for ticket, each in list(self._pending.items()) if each is future]:
                if self._pipe:
                    self._pipe.send_bytes(pickle.dumps(Cancel(ticket)))

    def end_if_idle(self) -> bool:
        with self._lock:
            if is_idle := not self._pending and time.monotonic() - self._used_at > _IDLE_SECONDS:
                self._end()
        return is_idle

    def close(self) -> None:
        with self._lock:
            self._end()

    def _end(self) -> None:
        pipe, self._pipe = self._pipe, None
        with suppress(OSError):
            if pipe:
                pipe.send_bytes(pickle.dumps(None))

    def _start(self) -> Connection:
        self._pipe = pipe = self._launcher.launch()
        threading.Thread(target=self._read, args=[pipe], name="beliefscope-results", daemon=True).start()
        return pipe

    def _read(self, pipe: Connection) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._settle(*pickle.loads(pipe.recv_bytes()))
        with self._lock, pipe:
            if pipe is not self._pipe:  # it was told to end
                return
            pending, self._pending, self._pipe = self._pending, {}, None
        _logger.warning("An analysis process has ended, perhaps for lack of memory. Its work is done again.")
        for future in pending.values():
            future.set_exception(Crashed("an analysis process has ended"))

    def _settle(self, ticket: int, result: object) -> None:
        future = self._pending.pop(ticket)
        if not isinstance(result, Failure):
            future.set_result(result)
        elif result.is_lost:
            future.set_exception(Crashed(result.trace) if result.trace else Lost())
        else:
            future.set_exception(AnalysisFailed(result.trace))


class Pool:
    def __init__(self, launcher: Launcher, size: int | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.processes = [Process(launcher) for _ in range(size or min(cores, _MOST_BY_DEFAULT))]

    def least_busy(self) -> Process:
        return min(self.processes, key=lambda each: each.jobs + each.residents + each.held / _BYTES_A_RESIDENT)

    def submit(self, lane: Lane, job: Job[T]) -> Future[T]:
        """For a job that keeps nothing."""
        return self.least_busy().submit(new_slot(), lane, job)

    def close(self) -> None:
        for process in self.processes:
            process.close()


def new_slot() -> int:
    return next(_numbers)
