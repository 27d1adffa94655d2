"""Keeps web pages from reading or posting: by Origin, and by Host against DNS rebinding."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from beliefscope.collector.ingest.endpoint import otlp_error


def refusal(method: str, headers: Headers, names: Collection[str]) -> str | None:
    """Why a request is refused, if it is. An IP address as Host is safe, since no page can rebind one."""
    host = headers.get("host", "").lower()
    name = _hostname(f"//{host}")
    if name != "localhost" and name not in names and not _is_address(name):
        return f"This server doesn't answer to the name {name[:80]!r}; start it with --allow-host to add one."
    origin = headers.get("origin", "").lower()
    # Behind a proxy that rewrites Host, the dashboard's own origin is one of the allowed names.
    proxied = name not in names and _hostname(origin) in names
    if origin and origin not in (f"http://{host}", f"https://{host}") and not proxied:
        return "Requests from other web pages are refused."
    followed_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not followed_link:
        return "Requests from other web pages are refused."
    return None


class OriginGuard:
    def __init__(self, app: ASGIApp, names: Collection[str]) -> None:
        self._app = app
        given = {_hostname(name if "//" in name else f"//{name}") for name in names}
        # These pass as Host anyway, and as an allowed Origin they would let in every other port of the machine.
        self._names = {name for name in given if name not in ("", "localhost") and not _is_address(name)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Content-Type-Options"] = "nosniff"
                headers.append("Content-Security-Policy", "frame-ancestors 'none'")
            await send(message)

        app = self._app
        if reason := refusal(scope["method"], Headers(scope=scope), self._names):
            otlp = scope["path"].startswith("/v1/")
            app = otlp_error(Request(scope), 403, reason) if otlp else JSONResponse({"detail": reason}, 403)
        return await app(scope, receive, send_guarded)


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
