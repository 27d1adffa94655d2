"""Passes what only the owner can answer on to it, so that an agent needs one address."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from beliefscope.collector.ingest.decoding import BadRequest
from beliefscope.collector.ingest.endpoint import read_body
from beliefscope.collector.service.settings import Settings

_MARK = "x-beliefscope-forwarded"
_ASKED = ("authorization", "content-type", "content-encoding", "accept")
_ANSWERED = ("content-type", "content-disposition", "retry-after", "location", "www-authenticate", "cache-control")
# Each may hold a whole request in memory.
_AT_ONCE = 32
# An erasure may be asked to answer only when it is done.
_SECONDS_TO_ANSWER, _SECONDS_TO_CONNECT = 3600, 3


def to_owner(settings: Settings) -> ASGIApp:
    return _Forwarder(settings.owner_url)


class _Forwarder:
    def __init__(self, owner: str | None) -> None:
        self._owner = owner
        self._threads = ThreadPoolExecutor(_AT_ONCE, "beliefscope-forward")
        self._room = asyncio.Semaphore(_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._room:
            response = await self._answer(Request(scope, receive))
            await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        if not request.scope["raw_path"].startswith(b"/api/"):
            return _refusal(404, "This process has no dashboard; open the one that runs with --role owner.")
        if _MARK in request.headers:
            return _refusal(502, "--owner names a process that doesn't run with --role owner.")
        if not self._owner:
            return _refusal(502, "Only the owner answers this; start this process with --owner URL, or ask there.")
        target = request.scope["raw_path"] + b"?" + request.scope["query_string"]
        headers = {name: request.headers[name] for name in _ASKED if name in request.headers} | {_MARK: "1"}
        try:
            body = await read_body(request) or None
            asking = self._threads.submit(_ask, self._owner, request.method, target.decode("latin-1"), headers, body)
            answer = await asyncio.wrap_future(asking)
        except BadRequest as error:
            return _refusal(error.status, str(error))
        except (OSError, HTTPException):
            return _refusal(503, "The owner doesn't answer.", {"Retry-After": "2"})
        passed = {name: answer.headers[name] for name in _ANSWERED if name in answer.headers}
        return StreamingResponse(self._body(answer), answer.status, passed)

    async def _body(self, answer: HTTPResponse) -> AsyncIterator[bytes]:
        with closing(answer):
            while chunk := await asyncio.wrap_future(self._threads.submit(answer.read, 2**18)):
                yield chunk


def _ask(owner: str, method: str, target: str, headers: dict[str, str], body: bytes | None) -> HTTPResponse:
    """With http.client, since others tidy a path, and `..` may be a subject's name."""
    place = urlsplit(owner)
    kind = HTTPSConnection if place.scheme == "https" else HTTPConnection
    connection = kind(place.netloc, timeout=_SECONDS_TO_CONNECT)
    try:
        connection.connect()
        connection.sock.settimeout(_SECONDS_TO_ANSWER)
        connection.request(method, target, body, headers | {"connection": "close"})
        return connection.getresponse()
    except BaseException:
        connection.close()
        raise


def _refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
