"""Threads share one interpreter, so background analysis stands aside while an agent waits for a verdict."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Of each analysis, so that a stream of urgent ones can't starve the rest.
_MAX_WAIT = 0.3


class Priority:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._urgent = 0

    @contextmanager
    def urgent(self) -> Iterator[None]:
        with self._changed:
            self._urgent += 1
        try:
            yield
        finally:
            with self._changed:
                self._urgent -= 1
                self._changed.notify_all()

    def giving_way(self) -> Callable[[], None]:
        """What to call at each break in one piece of background work."""
        left = _MAX_WAIT

        def give_way() -> None:
            nonlocal left
            if self._urgent and left > 0:
                began = time.monotonic()
                with self._changed:
                    self._changed.wait_for(lambda: not self._urgent, left)
                left -= time.monotonic() - began

        return give_way
