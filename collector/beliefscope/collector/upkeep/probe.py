"""Asks the store something within a time limit, whatever it and the shared thread pool are doing."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from beliefscope.collector.errors import StoreUnavailable

T = TypeVar("T")


class Probe(Generic[T]):
    """For one event loop. Those who ask at once share an answer, so a store that hangs ties up one thread."""

    def __init__(self, ask: Callable[[], T], seconds: float) -> None:
        self._ask, self._seconds = ask, seconds
        self._asking: asyncio.Future[T | Exception] | None = None

    async def answer(self) -> T:
        """Raises StoreUnavailable."""
        if self._asking is None or self._asking.done():
            done: Future[T | Exception] = Future()
            self._asking = asyncio.wrap_future(done)
            threading.Thread(target=self._work, args=[done], name="beliefscope-probe", daemon=True).start()
        asking = self._asking
        await asyncio.wait([asking], timeout=self._seconds)
        if not asking.done():
            raise StoreUnavailable(f"no answer came within {self._seconds:g} s")
        if isinstance(answer := asking.result(), Exception):
            raise answer
        return answer

    def _work(self, done: Future[T | Exception]) -> None:
        try:
            done.set_result(self._ask())
        except Exception as error:
            done.set_result(error)
