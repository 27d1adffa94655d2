"""Passes what only the owner can answer on to it, so that an agent needs one address."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import urllib3
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from beliefscope.collector.ingest.decoding import BadRequest
from beliefscope.collector.ingest.endpoint import read_body
from beliefscope.collector.service.settings import Settings

_MARK = "x-beliefscope-forwarded"
_ASKED = ("authorization", "content-type", "content-encoding", "accept")
_ANSWERED = ("content-type", "content-disposition", "retry-after", "www-authenticate", "cache-control")
# Each may hold a whole request in memory.
_AT_ONCE = 32
# An erasure answers only when it is done.
_TIMEOUT = urllib3.Timeout(connect=3, read=3600)


def to_owner(settings: Settings) -> ASGIApp:
    return _Forwarder(settings.owner_url)


class _Forwarder:
    def __init__(self, owner: str | None) -> None:
        self._owner = owner
        self._connections = urllib3.PoolManager(maxsize=_AT_ONCE, timeout=_TIMEOUT, retries=False)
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
        ask = partial(self._connections.urlopen, request.method, self._owner + target.decode("latin-1"), False)
        try:
            sending = partial(ask, body=await read_body(request) or None, headers=headers, preload_content=False)
            answer = await asyncio.wrap_future(self._threads.submit(sending))
        except BadRequest as error:
            return _refusal(error.status, str(error))
        except urllib3.exceptions.HTTPError:
            return _refusal(503, "The owner doesn't answer.", {"Retry-After": "2"})
        passed = {name: answer.headers[name] for name in _ANSWERED if name in answer.headers}
        return StreamingResponse(self._body(answer), answer.status, passed)

    async def _body(self, answer: urllib3.BaseHTTPResponse) -> AsyncIterator[bytes]:
        try:
            while chunk := await asyncio.wrap_future(self._threads.submit(answer.read, 2**18)):
                yield chunk
        finally:
            answer.close()
            answer.release_conn()


def _refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
