"""Lets a request through to its route only with a key that meets the route's need. The body is not read before."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote, urlencode

from fastapi.routing import RouteContext, iter_route_contexts
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from beliefscope.collector.access.authentication import Authentication, bearer
from beliefscope.collector.access.rights import ADMIN_ALL, EVERYONE, Need
from beliefscope.collector.access.sender import Denied
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.ingest.endpoint import otlp_error
from beliefscope.schemas.access import VISITOR, Key, Visitor
from beliefscope.schemas.wire import MAX_REQUEST_BYTES

COOKIE = "beliefscope_session"

_KEY = "beliefscope.key"
_SECONDS_TO_DRAIN = 5


def key_of(request: Request) -> Key:
    """Of a request to a route that isn't open to all."""
    key: Key = request.scope[_KEY]
    return key


class Gate:
    def __init__(
        self,
        app: ASGIApp,
        authentication: Authentication,
        routes: Sequence[BaseRoute],
        needs: Mapping[str, Need | None],
    ) -> None:
        self._app, self._authentication, self._routes, self._needs = app, authentication, routes, needs

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if not self._authentication.is_on:
            scope[_KEY] = EVERYONE
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        if need := self._need_of(scope):
            credential = bearer(request.headers.get("authorization", "")) or request.cookies.get(COOKIE, "")
            try:
                need.check(key := await self._authentication.key_of(credential))
            except (Denied, StoreUnavailable) as error:
                await _drain(request)
                return await _refusal(request, error)(scope, receive, send)
            scope[_KEY], scope[VISITOR] = key, Visitor(key, credential)

        async def send_uncached(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).setdefault("Cache-Control", "no-store")
            await send(message)

        return await self._app(scope, receive, send_uncached)

    @cached_property
    def _table(self) -> list[RouteContext]:
        return list(iter_route_contexts(self._routes))

    def _need_of(self, scope: Scope) -> Need | None:
        """Of the route that the router will choose, since several may fit a path."""
        path = next((each.path_format for each in self._table if each.matches(scope)[0] is Match.FULL), None)
        return self._needs.get(f"{scope['method']} {path}", self._needs.get(f"* {path}", ADMIN_ALL))


async def _drain(request: Request) -> None:
    """A sender that is cut off while it writes never sees why, and would take the server for being away."""
    size = 0
    with suppress(ClientDisconnect, TimeoutError):
        async with asyncio.timeout(_SECONDS_TO_DRAIN):
            async for chunk in request.stream():
                if (size := size + len(chunk)) > MAX_REQUEST_BYTES:
                    return


def _refusal(request: Request, error: Denied | StoreUnavailable) -> Response:
    status, said = (error.status, str(error)) if isinstance(error, Denied) else (503, f"The store is away: {error}.")
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if status == 401 and request.method == "GET" and "text/html" in request.headers.get("accept", ""):
        asked = (request.scope.get("raw_path") or quote(path).encode()).decode("latin-1") + f"?{query}" * bool(query)
        return RedirectResponse("/login" + f"?{urlencode({'next': asked})}" * (asked != "/"), 303)
    response = otlp_error(request, status, said) if path.startswith("/v1/") else JSONResponse({"detail": said}, status)
    response.headers.update({401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}.get(status, {}))
    return response
