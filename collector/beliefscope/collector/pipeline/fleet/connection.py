"""The connection to Valkey. Each database's fleet has keys of its own, so several can share one server."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from valkey import ResponseError, Valkey, ValkeyError

from beliefscope.collector.errors import Refusal, StoreUnavailable

_SECONDS_TO_ANSWER = 3
_OLDEST = (6, 2)


class QueueUnavailable(StoreUnavailable):
    """Valkey, or another process, doesn't answer."""


class Connection:
    """Raises Refusal if the server can't be used. No message repeats the URL, which may hold a password."""

    def __init__(self, url: str, database: str) -> None:
        self._prefix = f"beliefscope:{database}:"
        try:
            self._client: Any = Valkey.from_url(
                url,
                socket_timeout=_SECONDS_TO_ANSWER,
                socket_connect_timeout=_SECONDS_TO_ANSWER,
                # A subscriber only listens, and so wouldn't notice that the network has dropped it.
                health_check_interval=_SECONDS_TO_ANSWER,
            )
            server = cast(Any, self._client).info("server")
        except (ValueError, TypeError):
            raise Refusal("--queue takes a URL such as valkey://:password@host:6379, or valkeys:// for TLS.") from None
        except ValkeyError as error:
            raise Refusal(f"The queue can't be used: {error}") from None
        version, mode = str(server["redis_version"]), server.get("server_mode") or server.get("redis_mode")
        if tuple(map(int, version.split(".")[:2])) < _OLDEST:
            raise Refusal(f"The queue is Redis {version}; it must be Valkey, or Redis 6.2 or later.")
        if mode in ("cluster", "sentinel"):
            raise Refusal(f"The queue is in {mode} mode; --queue takes the address of one primary server.")

    def key(self, name: str) -> str:
        return self._prefix + name

    @contextmanager
    def client(self) -> Iterator[Any]:
        try:
            yield self._client
        except ResponseError as error:
            raise QueueUnavailable(f"the queue refused a command ({error})") from error
        except ValkeyError as error:
            raise QueueUnavailable(f"the queue doesn't answer ({error})") from error
