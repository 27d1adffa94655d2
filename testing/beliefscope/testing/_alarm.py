"""Interrupts an agent that takes too long, or that goes on after its trial has ended."""

import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from beliefscope.testing._errors import TrialEnded

_GRACE = 2.0
# An agent may catch everything, so it is interrupted until that happens outside its `try`.
_AGAIN = 0.05


class Alarm:
    """Python can interrupt only its main thread, and not on Windows. Elsewhere this does nothing."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._is_set = seconds, False
        self.has_rung = False

    def over(self, work: Callable[[], object]) -> None:
        if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "setitimer"):
            work()
            return
        began, handler = time.monotonic(), signal.signal(signal.SIGALRM, self._ring)
        others, interval = signal.setitimer(signal.ITIMER_REAL, self._seconds, _AGAIN)
        try:
            self._is_set = True
            _interruptible(work)
        finally:
            self._is_set = False
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
            if others:  # such as a test runner's own time limit
                signal.setitimer(signal.ITIMER_REAL, max(others - (time.monotonic() - began), _AGAIN), interval)

    def hurry(self) -> None:
        """From any thread."""
        if self._is_set:
            signal.setitimer(signal.ITIMER_REAL, _GRACE, _AGAIN)

    def _ring(self, _: int, frame: FrameType | None) -> None:
        while frame and frame.f_code is not _interruptible.__code__:
            frame = frame.f_back
        if frame:
            self.has_rung = True
            raise TrialEnded


def _interruptible(work: Callable[[], Any]) -> None:
    work()
