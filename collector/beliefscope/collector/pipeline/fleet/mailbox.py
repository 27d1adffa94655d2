"""Requests from one process to another. They go by publish and subscribe, so Valkey keeps nothing of them."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from itertools import count
from typing import Any

import msgspec

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.pipeline.fleet.connection import Connection, QueueUnavailable
from beliefscope.collector.pipeline.work_queue import AnalysisFailed, Moved

# The most particular first. Any other error is passed on as the last.
_ERRORS = (Moved, StoreUnavailable, AnalysisFailed)


class Request(msgspec.Struct, array_like=True, tag=True):
    sender: str
    ticket: int
    kind: str
    body: bytes
    seconds: float


class _Reply(msgspec.Struct, array_like=True, tag=True):
    """With an `error`, which is its place among the kinds of error, the body is its message."""

    ticket: int
    body: bytes
    error: int | None = None


_DECODE = msgspec.msgpack.Decoder(Request | _Reply).decode


class Mailbox:
    """One thread must keep calling `listen`. What others ask is put in `requests`."""

    def __init__(self, connection: Connection, own_id: str) -> None:
        self.requests = queue.SimpleQueue[Request]()
        self.is_listening = threading.Event()
        self._connection, self._id, self._tickets = connection, own_id, count()
        self._waiting: dict[int, Future[bytes]] = {}
        self._subscription: Any = None

    def ask(self, whom: str, kind: str, body: bytes, seconds: float, is_there: Callable[[], bool]) -> bytes:
        """Raise Moved if the other process isn't there any longer, or else what its answer has raised."""
        ticket, deadline = next(self._tickets), time.monotonic() + seconds
        future = self._waiting[ticket] = Future()
        try:
            is_heard = self.is_listening.is_set() and self._send(whom, Request(self._id, ticket, kind, body, seconds))
            while is_heard and wait([future], 0.1).not_done:
                if time.monotonic() > deadline:
                    raise QueueUnavailable(f"another process didn't answer within {seconds:g} seconds")
                is_heard = is_there() and self.is_listening.is_set() and self._listens(whom)
            if not future.done():
                raise Moved
            return future.result()
        finally:
            del self._waiting[ticket]

    def reply(self, request: Request, answer: bytes | Exception) -> None:
        if isinstance(answer, bytes):
            self._send(request.sender, _Reply(request.ticket, answer))
        else:
            kind = next((at for at, each in enumerate(_ERRORS) if isinstance(answer, each)), -1)
            self._send(request.sender, _Reply(request.ticket, str(answer).encode(), kind))

    def listen(self) -> None:
        try:
            with self._connection.client() as client:
                if self._subscription is None:
                    self._subscription = client.pubsub()
                    self._subscription.subscribe(self._connection.key(self._id))
                message = self._subscription.get_message(timeout=0.25)
        except QueueUnavailable:
            self.is_listening.clear()
            self.close()
            raise
        if message and message["type"] == "subscribe":
            self.is_listening.set()
        elif message and message["type"] == "message":
            self._take(_DECODE(message["data"]))

    def close(self) -> None:
        if subscription := self._subscription:
            self._subscription = None
            subscription.close()

    def _take(self, said: Request | _Reply) -> None:
        if isinstance(said, Request):
            self.requests.put(said)
        elif future := self._waiting.get(said.ticket):
            if said.error is None:
                future.set_result(said.body)
            else:
                future.set_exception(_ERRORS[said.error](said.body.decode()))

    def _listens(self, whom: str) -> bool:
        """One that has lost its connection may have lost the request with it."""
        with self._connection.client() as client:
            return bool(client.pubsub_numsub(self._connection.key(whom))[0][1])

    def _send(self, whom: str, message: Request | _Reply) -> bool:
        with self._connection.client() as client:
            return bool(client.publish(self._connection.key(whom), msgspec.msgpack.encode(message)))
