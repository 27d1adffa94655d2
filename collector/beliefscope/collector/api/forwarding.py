"""Passes on what this process can't answer, so that agents and browsers need one address for a whole fleet."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from beliefscope.collector.api.login import is_https
from beliefscope.collector.pipeline.fleet import Member

_HOPS = "x-beliefscope-hops"
# From an ingest process to a worker, and from there to the leader.
_MOST_HOPS = 2
# Host and Origin have been checked here, and would mean another server there.
_ASKED = (
    *("authorization", "cookie", "accept", "if-none-match", "if-modified-since"),
    *("content-type", "content-encoding", "content-length"),
)
_OF_ONE_HOP = (b"connection", b"transfer-encoding", b"date", b"server")
# An erasure may be asked to answer only when it is done.
_TIMEOUT = httpx2.Timeout(3600, connect=3)


class Forwarder:
    """It holds no whole body, and leaves the check of the key to the process that answers."""

    def __init__(self, next_hops: Callable[[], list[Member]], is_there: Callable[[Member], bool]) -> None:
        self._next_hops, self._is_there = next_hops, is_there
        # The transport alone, since a client would keep cookies and honour proxies.
        self._transport = httpx2.AsyncHTTPTransport(limits=httpx2.Limits(keepalive_expiry=2))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        hops = len(request.headers.get(_HOPS, ""))
        if hops >= _MOST_HOPS or not (workers := self._next_hops()):
            reason = "No worker can answer this at the moment; `beliefscope doctor` says why."
            return await _unavailable(reason)(scope, receive, send)
        try:
            answer = await self._ask_any(request, workers, hops + 1)
        except ClientDisconnect:
            return None
        except httpx2.TransportError:
            return await _unavailable("The worker that is to answer this can't be reached.")(scope, receive, send)
        try:
            response = StreamingResponse(answer.aiter_raw(), answer.status_code)
            response.raw_headers = [(k.lower(), v) for k, v in answer.headers.raw if k.lower() not in _OF_ONE_HOP]
            await response(scope, receive, send)
        finally:
            await answer.aclose()

    async def _ask_any(self, request: Request, workers: list[Member], hops: int) -> httpx2.Response:
        for worker in workers[:-1]:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):  # nothing of the request has been sent
                return await self._ask(request, worker, hops)
        return await self._ask(request, workers[-1], hops)

    async def _ask(self, request: Request, worker: Member, hops: int) -> httpx2.Response:
        """A worker that hangs keeps its connections, but soon loses its place in the fleet."""
        asking = asyncio.ensure_future(self._transport.handle_async_request(_passed_on(request, worker.url, hops)))
        try:
            absences = 0
            while (await asyncio.wait([asking], timeout=1))[1]:
                # Twice, since for a moment after the queue has been emptied nobody is there.
                if (absences := 0 if self._is_there(worker) else absences + 1) > 1:
                    raise httpx2.ReadTimeout("it has left the fleet")
            return asking.result()
        finally:
            asking.cancel()


def _passed_on(request: Request, url: str, hops: int) -> httpx2.Request:
    headers = [(name, value) for name, value in request.headers.raw if name.decode() in _ASKED]
    headers += [(_HOPS.encode(), b"+" * hops), (b"x-forwarded-proto", b"https" if is_https(request) else b"http")]
    has_body = "content-length" in request.headers or "transfer-encoding" in request.headers
    # As it came, since a URL would be tidied, and `..` may be a subject's name.
    target = request.scope["raw_path"] + b"?" + request.scope["query_string"]
    extensions = {"target": target.removesuffix(b"?"), "timeout": _TIMEOUT.as_dict()}
    content = request.stream() if has_body else None
    return httpx2.Request(request.method, url, headers=headers, content=content, extensions=extensions)


def _unavailable(detail: str) -> Response:
    return JSONResponse({"detail": detail}, 503, {"Retry-After": "2"})
