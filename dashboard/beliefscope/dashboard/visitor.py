"""Who has signed in. The server checks that before a request gets here, and again on each call to the API."""

from flask import has_request_context, request

from beliefscope.schemas.access import VISITOR, Visitor


def current_visitor() -> Visitor | None:
    """None where there is no login."""
    visitor: Visitor | None = request.environ.get("asgi.scope", {}).get(VISITOR) if has_request_context() else None
    return visitor
