"""Takes the requests of one listener from their bodies to the writer, in bounded memory."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Final

from beliefscope.collector.ingest.errors import Busy
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.store import SpanRow
from beliefscope.schemas.wire import MAX_REQUEST_BYTES

SECONDS_TO_SEND: Final = 30
RETRY_AFTER: Final = 2
TOO_SLOW: Final = f"The request took over {SECONDS_TO_SEND} seconds to arrive; send smaller batches."

Decode = Callable[[], tuple[list[SpanRow], list[str]]]
_Decoded = tuple[Future[None], list[str]]

_BODY_BYTES = 4 * MAX_REQUEST_BYTES
# An OTLP exporter gives up on an answer after ten.
_SECONDS_IN_LINE = 5


class Room:
    """For the bodies that are in memory. One counts as it arrives, so a slow sender holds only what it has sent."""

    def __init__(self, size: int = _BODY_BYTES) -> None:
        self._left, self._lock = size, threading.Lock()

    @contextmanager
    def share(self) -> Iterator[Callable[[int], bool]]:
        """Gives what takes more bytes. When those can't be had, it gives back all that it took, and says so."""
        held = 0

        def take(size: int) -> bool:
            nonlocal held
            with self._lock:
                fits = size <= self._left
                self._left, held = (self._left - size, held + size) if fits else (self._left + held, 0)
            return fits

        try:
            yield take
        finally:
            with self._lock:
                self._left += held


class Intake:
    def __init__(self, writer: Writer, most_requests: int) -> None:
        self.room = Room()
        self._writer = writer
        self._places = threading.Semaphore(most_requests)
        # Not the shared pool, which slow queries can fill.
        self._decoders = ThreadPoolExecutor(2, "beliefscope-decode")

    @contextmanager
    def place(self) -> Iterator[None]:
        """Held until the request is answered. Raises Busy."""
        if not self._places.acquire(blocking=False):
            raise Busy
        try:
            yield
        finally:
            self._places.release()

    def hand_in(self, decode: Decode) -> Future[list[str]]:
        """Gives the rejections once the spans are on disk, or raises what decoding or writing did.

        To keep it in a variable would make a cycle of an error and its frames, and so keep the body in memory.
        """
        done: Future[list[str]] = Future()
        done.set_running_or_notify_cancel()
        decoding = self._decoders.submit(self._to_writer, decode, time.monotonic() + _SECONDS_IN_LINE)
        decoding.add_done_callback(partial(_when_decoded, done))
        return done

    def _to_writer(self, decode: Decode, deadline: float) -> _Decoded:
        # A body may be a thousandth of its spans, so it stays a body until the writer can take them.
        if (seconds := deadline - time.monotonic()) < 0 or not self._writer.wait_for_room(seconds):
            raise Busy
        rows, rejections = decode()
        self._writer.count(rejected=len(rejections))
        return self._writer.write(rows), rejections


def _when_decoded(done: Future[list[str]], decoding: Future[_Decoded]) -> None:
    if error := decoding.exception():
        return done.set_exception(error)
    writing, rejections = decoding.result()
    return writing.add_done_callback(partial(_when_written, done, rejections))


def _when_written(done: Future[list[str]], rejections: list[str], writing: Future[None]) -> None:
    if error := writing.exception():
        done.set_exception(error)
    else:
        done.set_result(rejections)
