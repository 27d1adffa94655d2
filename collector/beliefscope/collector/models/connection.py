"""Posts one request through the provider's own library, which is imported on first use because that takes seconds."""

import math
import os
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import Any

import httpx2
from opentelemetry import context

from beliefscope.collector.models.endpoint import Endpoint
from beliefscope.collector.models.errors import Outage
from beliefscope.collector.models.failures import Reply
from beliefscope.schemas import __version__

# A local model on a CPU may take minutes.
TIME_LIMIT = 300.0

_CONNECT_LIMIT = 15.0
_MAX_BODY = 4 * 2**20
_CA_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")


class Connection:
    """Raises Outage where there is no reply. It is `suspect` only if the request was sent."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._library = endpoint, import_module(endpoint.api)
        try:
            http = httpx2.Client(
                verify=_trusted()
                if endpoint.url.lower().startswith("https")
                else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                trust_env=not endpoint.is_loopback,
                follow_redirects=False,
                # A kept connection may close just as it is used, and then nobody knows what the request cost.
                limits=httpx2.Limits(max_keepalive_connections=0),
                event_hooks={"request": [self._set_headers], "response": [_limit_body]},
            )
        except (ImportError, ValueError, httpx2.InvalidURL):
            raise Outage("can't be called (HTTPS_PROXY, HTTP_PROXY or ALL_PROXY names no HTTP proxy)") from None
        # A retry would spend tokens that the budget doesn't know of. The real key is added by `_set_headers`.
        options = {"api_key": "unused", "base_url": endpoint.url, "max_retries": 0, "http_client": http}
        if endpoint.api == "anthropic":
            self._client = self._library.Anthropic(**options, open_telemetry=False)
        else:
            self._client = self._library.OpenAI(**options)

    def close(self) -> None:
        self._client.close()

    def post(self, address: str, body: bytes) -> Reply:
        # Under replay, the process records its model calls, and these are no part of the agent's run.
        token = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        options = {"timeout": httpx2.Timeout(TIME_LIMIT, connect=_CONNECT_LIMIT)}
        try:
            # In an iterator, the run's text stays out of the library's debug log.
            response = self._client.post(address, content=iter([body]), cast_to=httpx2.Response, options=options)
        except self._library.APIStatusError as error:
            response = error.response
        except self._library.APIConnectionError as error:
            raise _outage(error.__cause__ or error) from None
        except httpx2.HTTPError as error:
            raise _outage(error) from None
        finally:
            context.detach(token)
        return Reply(response.status_code, response.text, _retry_after(response.headers))

    def _set_headers(self, request: httpx2.Request) -> None:
        """Replace them all, since the libraries add some from the environment that are meant for another host."""
        request.headers = httpx2.Headers(
            {
                "Host": request.url.netloc.decode(),
                "Content-Length": str(len(request.read())),
                "Content-Type": "application/json",
                "Accept": "application/json",
                "User-Agent": f"beliefscope/{__version__}",
                **({"anthropic-version": "2023-06-01"} if self._endpoint.api == "anthropic" else {}),
                **self._endpoint.key_headers,
            }
        )


class _LimitedBody(httpx2.SyncByteStream):
    """The library's time limit is for each read, so a body that trickles would never meet it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __iter__(self) -> Iterator[bytes]:
        deadline, size = time.monotonic() + TIME_LIMIT, 0
        for chunk in self._stream:
            if time.monotonic() > deadline:
                raise httpx2.ReadTimeout("")
            if (size := size + len(chunk)) > _MAX_BODY:
                return
            yield chunk

    def close(self) -> None:
        self._stream.close()


def _limit_body(response: httpx2.Response) -> None:
    response.stream = _LimitedBody(response.stream)


def _trusted() -> ssl.SSLContext:
    """Return the system's authorities, and those that the environment names."""
    trusted = httpx2.create_ssl_context(trust_env=False)
    for path in filter(None, map(os.environ.get, _CA_VARIABLES)):
        # A bundle that is missing matters only if the handshake fails, and that error names the variables.
        with suppress(OSError):
            trusted.load_verify_locations(*((None, path) if os.path.isdir(path) else (path, None)))
    return trusted


def _outage(error: BaseException) -> Outage:
    if isinstance(error, httpx2.ProxyError):
        return Outage("can't be reached (the proxy refused the connection)")
    if isinstance(error, httpx2.ConnectError) and "certificate" in str(error).lower():
        return Outage("has a certificate that isn't trusted (name its authority in SSL_CERT_FILE)")
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout):
        return Outage(f"can't be reached ({type(error).__name__})")
    if isinstance(error, httpx2.TimeoutException):
        return Outage(f"didn't answer within {TIME_LIMIT:g} seconds", suspect=True, is_passing=True)
    return Outage(f"broke the connection ({type(error).__name__})", suspect=True, is_passing=True)


def _retry_after(headers: httpx2.Headers) -> float:
    given, seconds = headers.get("Retry-After", ""), 0.0
    try:
        seconds = float(given)
    except ValueError:
        with suppress(ValueError, OverflowError):
            seconds = parsedate_to_datetime(given).timestamp() - time.time()
    return max(seconds, 0) if math.isfinite(seconds) else 0
