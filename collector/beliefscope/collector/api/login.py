"""The page at which people trade a key for a session, and the route that ends one."""

import re
from html import escape
from importlib.resources import files
from string import Template
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.requests import ClientDisconnect

from beliefscope.collector.access import sessions
from beliefscope.collector.access.authentication import Authentication
from beliefscope.collector.access.rights import READ
from beliefscope.collector.access.sender import Denied
from beliefscope.collector.api.gate import COOKIE
from beliefscope.collector.errors import StoreUnavailable

_MAX_FORM_BYTES = 64 * 1024
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"
}
# A browser takes //host and /\host for another site, and drops tabs and line breaks before it looks.
_ON_THIS_SITE = re.compile(r"/(?![/\\])[!-~]*")


def login_router(authentication: Authentication) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    template = Template((files(__package__) / "login.html").read_text(encoding="utf-8"))

    def page(onward: str, trouble: str = "", status: int = 200) -> Response:
        return HTMLResponse(template.substitute(next=escape(onward), trouble=escape(trouble)), status, _HEADERS)

    @router.get("/login")
    async def ask_for_key(request: Request) -> Response:
        onward = _local(request.query_params.get("next", ""))
        return page(onward) if authentication.is_on else RedirectResponse(onward, 303)

    @router.post("/login")
    async def sign_in(request: Request) -> Response:
        form = await _form(request)
        onward, secret = _local(form.get("next", "")), form.get("key", "").strip()
        response = RedirectResponse(onward, 303)
        if not authentication.is_on:
            return response
        try:
            # A session that could begin another would never expire.
            if not secret or secret.startswith(sessions.PREFIX):
                raise Denied(401, "Give an API key.")
            READ.check(key := await authentication.key_of(secret))
        except Denied as denied:
            return page(onward, str(denied), denied.status)
        except StoreUnavailable:
            return page(onward, "The store is away, so the key can't be checked. Try again shortly.", 503)
        authentication.sessions.end(request.cookies.get(COOKIE, ""))
        token = authentication.sessions.begin(key.id)
        # Lax, so that a link in an alert opens without another sign-in.
        response.set_cookie(COOKIE, token, sessions.LIFETIME, secure=is_https(request), httponly=True, samesite="lax")
        return response

    @router.post("/logout")
    async def sign_out(request: Request) -> Response:
        authentication.sessions.end(request.cookies.get(COOKIE, ""))
        response = RedirectResponse("/login", 303)
        response.delete_cookie(COOKIE, secure=is_https(request), httponly=True)
        return response

    return router


async def _form(request: Request) -> dict[str, str]:
    """Empty if it is too long, since anyone may send one."""
    body = b""
    try:
        async for chunk in request.stream():
            if len(body := body + chunk) > _MAX_FORM_BYTES:
                return {}
    except ClientDisconnect:
        return {}
    return dict(parse_qsl(body.decode(errors="replace")))


def _local(address: str) -> str:
    return address if _ON_THIS_SITE.fullmatch(address) else "/"


def is_https(request: Request) -> bool:
    """The browser's own Origin tells, even where the proxy doesn't."""
    said = request.scope["scheme"], request.headers.get("origin", ""), request.headers.get("x-forwarded-proto", "")
    return any(each.lower().startswith("https") for each in said)
