"""Background work: a thread that does one thing at intervals whatever goes wrong, and a group of such."""

import logging
import threading
from collections.abc import Callable
from typing import Protocol

from beliefscope.collector.errors import StoreUnavailable

_AFTER_A_FAILURE = 2.0
_SECONDS_TO_FINISH = 5

_logger = logging.getLogger("beliefscope")


class Task(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...


class Threads(list[Task]):
    """They start in this order, and stop in the opposite one."""

    def __init__(self, *tasks: Task) -> None:
        super().__init__(tasks)

    def start(self) -> None:
        for task in self:
            task.start()

    def stop(self) -> None:
        for task in reversed(self):
            task.stop()


class Repeating:
    """`what` names the work in the log. After a failure it waits `retry` seconds."""

    def __init__(self, what: str, work: Callable[[], object], every: float, retry: float = _AFTER_A_FAILURE) -> None:
        self._what, self._work, self._every, self._retry = what, work, every, retry
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=f"beliefscope-{what}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(_SECONDS_TO_FINISH)

    def _repeat(self) -> None:
        pause, was_held_up = 0.0, False
        while not self._stopping.wait(pause):
            pause = self._retry
            try:
                self._work()
            except StoreUnavailable as error:
                if not (was_held_up or self._stopping.is_set()):
                    _logger.warning("The %s is held up, and will be tried again: %s", self._what, error)
                was_held_up = True
            except Exception:
                _logger.exception("The %s failed, and will be tried again.", self._what)
            else:
                pause, was_held_up = self._every, False
