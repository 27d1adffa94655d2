"""Reads a model's stream as its reader does. The reader keeps the library's own object, and waits for nothing."""

import functools
import weakref
from collections.abc import AsyncIterator, Iterator
from typing import Any, Protocol

from beliefscope.sdk._guard import guarded
from beliefscope.sdk._integrations.exchanges import Exchange, Turn


class Collector(Protocol):
    def add(self, event: Any) -> bool:
        """Whether the reply is whole with this event."""

    def turn(self) -> Turn:
        """The reply so far, without a call that is only partly there."""


class _Follower:
    def __init__(self, collector: Collector, exchange: Exchange) -> None:
        self.exchange, self.is_reading = exchange, False
        self._collector: Collector | None = collector

    @guarded
    def add(self, event: object) -> None:
        # The reply is recorded before its last event is passed on, since the reader may stop at that one.
        if self._collector and self._collector.add(event):
            turn, self._collector = self._collector.turn(), None
            self.exchange.replied(turn)

    @guarded
    def end(self, is_whole: bool = False) -> None:
        # The library also closes the response on its way to an error, or to its last events.
        if self._collector and not self.is_reading:
            turn, self._collector = self._collector.turn(), None
            (self.exchange.replied if is_whole else self.exchange.abandoned)(turn)


def follow(stream: Any, collector: Collector, exchange: Exchange) -> None:
    follower, events, response = _Follower(collector, exchange), stream._iterator, stream.response
    is_async = hasattr(events, "__anext__")
    stream._iterator = _awaited(events, follower) if is_async else _passed(events, follower)
    # The libraries' helpers close the response, and not the stream.
    name = "aclose" if is_async else "close"
    close, following = getattr(response, name), weakref.ref(follower)

    @functools.wraps(close)
    def closing() -> Any:
        if alive := following():
            alive.end()
        return close()

    setattr(response, name, closing)
    weakref.finalize(stream._iterator, _end_later, follower).atexit = False


def _end_later(follower: _Follower) -> None:
    """The garbage collector may have stopped this thread anywhere, in the SDK's own code too."""
    follower.exchange.failed(GeneratorExit())


def _passed(events: Any, follower: _Follower) -> Iterator[Any]:
    while True:
        follower.is_reading = True
        try:
            event = next(events)
        except StopIteration:
            break
        except BaseException as error:
            follower.exchange.failed(error)
            raise
        finally:
            follower.is_reading = False
        follower.add(event)
        yield event
    follower.end(is_whole=True)


async def _awaited(events: Any, follower: _Follower) -> AsyncIterator[Any]:
    while True:
        follower.is_reading = True
        try:
            event = await anext(events)
        except StopAsyncIteration:
            break
        except BaseException as error:
            follower.exchange.failed(error)
            raise
        finally:
            follower.is_reading = False
        follower.add(event)
        try:
            yield event
        except GeneratorExit:
            if not events.ag_running:  # an event loop that shuts down closes both at once
                await events.aclose()
            raise
    follower.end(is_whole=True)
