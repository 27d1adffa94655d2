"""The daily cap on tokens, which the judge and extraction share."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.models.errors import OverBudget

TOKENS_A_DAY = 1_000_000

_DAY = 86_400
# What a request about a short run holds.
_SMALL_REQUEST = 16_000


class Spending(Protocol):
    """Where spending is kept. A second `spend` with the same id replaces the first."""

    def spent(self, day: int) -> int: ...

    def spend(self, day: int, request_id: str, tokens: int, is_settled: bool) -> None: ...


@dataclass(slots=True)
class Reservation:
    """Set `cost` once it is known. Otherwise all that was reserved counts as spent."""

    cost: int | None = None


class Budget:
    """A request's greatest possible cost is on disk before it is sent, so not even a crash lets the cap be passed."""

    def __init__(self, spending: Spending, tokens_a_day: int, clock: Callable[[], float] = time.time) -> None:
        self.tokens_a_day = tokens_a_day
        self._spending, self._clock = spending, clock
        self._settled = threading.Condition()
        self._in_flight = 0

    def spent(self) -> int:
        """Return today's tokens, with those that are reserved for requests in flight."""
        return self._spending.spent(int(self._clock() // _DAY))

    def settled(self) -> int:
        """Return today's tokens, without those."""
        with self._settled:
            return self.spent() - self._in_flight

    def until_tomorrow(self) -> float:
        return _DAY - self._clock() % _DAY

    @contextmanager
    def reserve(self, tokens: int) -> Iterator[Reservation]:
        """Hold `tokens` for one request, or raise OverBudget."""
        request_id, reservation = uuid.uuid4().hex, Reservation()
        with self._settled:
            while tokens > (left := self.tokens_a_day - self._spending.spent(day := int(self._clock() // _DAY))):
                if tokens > left + self._in_flight:
                    raise OverBudget(
                        self.until_tomorrow(), leaves_room=left > min(self.tokens_a_day / 4, _SMALL_REQUEST)
                    )
                # Requests in flight usually cost a fraction of what they hold.
                self._settled.wait()
            self._spending.spend(day, request_id, tokens, is_settled=False)
            self._in_flight += tokens
        try:
            yield reservation
        finally:
            # An answer that was paid for is worth more than an exact count.
            with self._settled, suppress(StoreUnavailable):
                self._in_flight -= tokens
                self._settled.notify_all()
                if reservation.cost is not None:
                    self._spending.spend(day, request_id, reservation.cost, is_settled=True)
