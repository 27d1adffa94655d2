"""Passes what only the owner can answer on to it."""

from starlette.responses import JSONResponse
from starlette.types import ASGIApp

from beliefscope.collector.service.settings import Settings


def to_owner(settings: Settings) -> ASGIApp:
    return JSONResponse({"detail": "This process only takes spans."}, 404)
