"""The routes for whoever runs the server."""

from fastapi import APIRouter

from beliefscope.collector.service.collector import Collector
from beliefscope.schemas import __version__


def operations_router(collector: Collector) -> APIRouter:
    router = APIRouter(tags=["health"])

    @router.get("/healthz")
    def healthz() -> dict[str, str]:
        """200 once the store answers."""
        collector.store.ping()
        return {"status": "ok", "version": __version__}

    return router
