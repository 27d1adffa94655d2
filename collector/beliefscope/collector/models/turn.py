"""A few requests about one run, which an erasure can end without waiting for them."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from beliefscope.collector.store import RunKey


class Outdated(Exception):
    """What the turn has read is being erased. The run is read anew in its next turn."""


class Turn:
    """Check `should_stop` before each request, and call `answered` after each answer.

    `read` holds the runs whose text the requests may have.
    """

    def __init__(
        self, run: RunKey, should_stop: Callable[[], bool] = bool, answered: Callable[[], object] = object
    ) -> None:
        self.run, self.read, self.should_stop, self.answered = run, {run}, should_stop, answered
        self._outdated, self._storing = set[RunKey](), threading.Lock()

    def outdate(self, runs: Collection[RunKey]) -> None:
        with self._storing:
            self._outdated.update(runs)

    def check(self) -> None:
        """Raise Outdated if nothing more may be sent."""
        with self.storing():
            pass

    @contextmanager
    def storing(self) -> Iterator[None]:
        """Raise Outdated, or keep an erasure waiting until the block has stored what it has."""
        with self._storing:
            if not self.read.isdisjoint(self._outdated):
                raise Outdated
            yield
