"""A connection to an address that has been checked, which ends at a deadline however slowly the other side talks."""

import socket
import ssl
import threading
import time
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from types import TracebackType

from beliefscope.collector.alerts.addresses import Reach

TIME_LIMIT = 15.0

_CONNECT_LIMIT = 5.0


class Forbidden(Exception):
    """The address may not be called."""


@cache
def tls() -> ssl.SSLContext:
    return ssl.create_default_context()


class Line:
    """For one attempt."""

    def __init__(self, reach: Reach, seconds: float = TIME_LIMIT) -> None:
        self._reach, self._seconds = reach, seconds
        self._deadline = time.monotonic() + seconds
        self._handles: list[socket.socket] = []
        self._timer = threading.Timer(seconds, self._cut)
        self._timer.daemon = True

    def __enter__(self) -> "Line":
        self._timer.start()
        return self

    def __exit__(self, *error: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._timer.cancel()
        for handle in self._handles:
            handle.close()

    @property
    def has_connected(self) -> bool:
        return bool(self._handles)

    @property
    def timed_out(self) -> bool:
        """By the clock, since on a busy machine the socket's own limit may end a read before the timer has run."""
        return time.monotonic() >= self._deadline

    def connect(self, host: str, port: int) -> socket.socket:
        """The name is looked up once, so it can't lead elsewhere between the check and the call."""
        addresses = list(
            dict.fromkeys(str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        )
        reasons = {address: self._reach.refusal(ip_address(address)) for address in addresses}
        failure: Exception = Forbidden(next(iter(reasons.values())))
        for address in (each for each in addresses if reasons[each] is None and not self.timed_out):
            try:
                connected = socket.create_connection((address, port), min(_CONNECT_LIMIT, self._seconds))
            except OSError as error:
                failure = error
                continue
            connected.settimeout(self._seconds)
            self._handles.append(connected.dup())  # TLS takes the socket over
            if self.timed_out:
                self._cut()
            return connected
        raise failure

    def _cut(self) -> None:
        for handle in self._handles:
            with suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)
