"""The spending cap."""

import time
import uuid
from collections.abc import Callable

from beliefscope.collector.store.extractions import Extractions

_DAY = 86_400


class OverBudget(Exception):
    """A request might not fit in what is left. The next day begins in `seconds`."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Budget:
    """A request's greatest possible cost is on disk before it is sent, so not even a crash lets the cap be passed."""

    def __init__(self, store: Extractions, tokens_a_day: int, clock: Callable[[], float] = time.time) -> None:
        self._store, self._cap, self._clock = store, tokens_a_day, clock

    def spent(self) -> int:
        return self._store.spent(int(self._clock() // _DAY))

    def reserve(self, tokens: int) -> Callable[[int], None]:
        """Returns what to call with the real cost, if that becomes known."""
        now, request_id = self._clock(), uuid.uuid4().hex
        day = int(now // _DAY)
        if self._store.spent(day) + tokens > self._cap:
            raise OverBudget(_DAY - now % _DAY)
        self._store.spend(day, request_id, tokens, is_settled=False)
        return lambda cost: self._store.spend(day, request_id, cost, is_settled=True)
