"""Reads a model's stream as its reader does. The reader keeps the library's own object, and waits for nothing."""

import copy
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
        self.is_reading = False
        self._exchange = exchange
        self._collector: Collector | None = collector
        exchange.opened(self.end)

    @guarded
    def add(self, event: object) -> None:
        # The reply is recorded before its last event is passed on, since the reader may stop at that one.
        if self._collector and self._collector.add(event):
            self.end(is_whole=True)

    @guarded
    def end(self, is_whole: bool = False) -> None:
        collector, self._collector = self._collector, None
        if collector:
            (self._exchange.replied if is_whole else self._exchange.abandoned)(collector.turn())

    def broke(self, error: BaseException) -> None:
        if isinstance(error, Exception):
            self._collector = None
            self._exchange.failed(error)
        else:  # the reader was cancelled
            self.end()


def follow(stream: Any, collector: Collector, exchange: Exchange) -> None:
    follower, events = _Follower(collector, exchange), _events_of(stream)
    is_async = hasattr(events, "__anext__")
    stream._iterator = _awaited(events, follower) if is_async else _passed(events, follower)
    _end_with(stream._iterator, stream.response, follower)


def follow_body(response: Any, collector: Collector, exchange: Exchange) -> None:
    """For an HTTP response that the caller reads itself. The collector gets its lines."""
    follower, read, aread = _Follower(collector, exchange), response.iter_bytes, response.aiter_bytes

    def pieces(chunk: bytes, chunk_size: int | None) -> list[bytes]:
        """A line at a time, so that the follower is no further than the reader."""
        return [chunk] if chunk_size else chunk.splitlines(keepends=True)

    def iter_bytes(chunk_size: int | None = None) -> Iterator[bytes]:
        return _passed((each for chunk in read(chunk_size) for each in pieces(chunk, chunk_size)), follower)

    def aiter_bytes(chunk_size: int | None = None) -> AsyncIterator[bytes]:
        return _awaited((each async for chunk in aread(chunk_size) for each in pieces(chunk, chunk_size)), follower)

    response.iter_bytes, response.aiter_bytes = iter_bytes, aiter_bytes
    _end_with(response, response, follower)


def _events_of(stream: Any) -> Any:
    if getattr(stream._iterator, "__qualname__", None) != "AsyncStream.__stream__":
        return stream._iterator
    # OpenAI's generator holds its stream, which would then outlive its reader until a garbage collection.
    twin = copy.copy(stream)
    del twin._iterator
    return twin.__stream__()


def _end_with(held: object, response: Any, follower: _Follower) -> None:
    """End the reply once `held` is dropped or the response is closed, which is what the libraries' helpers close."""

    def closing(close: Any) -> Any:
        # The library also closes the response on its way to an error, or to its last events.
        if not follower.is_reading:
            follower.end()
        return close()

    response.close, response.aclose = (functools.partial(closing, each) for each in (response.close, response.aclose))
    weakref.finalize(held, follower.end).atexit = False


def _passed(events: Any, follower: _Follower) -> Iterator[Any]:
    while True:
        follower.is_reading = True
        try:
            event = next(events)
        except StopIteration:
            break
        except BaseException as error:
            follower.broke(error)
            raise
        finally:
            follower.is_reading = False
        follower.add(event)
        try:
            yield event
        except GeneratorExit:
            follower.end()
            raise
    follower.end(is_whole=True)


async def _awaited(events: Any, follower: _Follower) -> AsyncIterator[Any]:
    while True:
        follower.is_reading = True
        try:
            event = await anext(events)
        except StopAsyncIteration:
            break
        except BaseException as error:
            follower.broke(error)
            raise
        finally:
            follower.is_reading = False
        follower.add(event)
        try:
            yield event
        except GeneratorExit:
            follower.end()
            if not events.ag_running:  # an event loop that shuts down closes both at once
                await events.aclose()
            raise
    follower.end(is_whole=True)
