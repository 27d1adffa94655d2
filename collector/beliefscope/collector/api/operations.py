"""The routes for whoever runs the server."""

import asyncio
import threading
import time

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from beliefscope.collector.service.collector import Collector
from beliefscope.collector.upkeep.checks import Check
from beliefscope.collector.upkeep.diagnosis import diagnose
from beliefscope.collector.upkeep.download import Download
from beliefscope.collector.upkeep.prometheus import CONTENT_TYPE, exposition
from beliefscope.collector.upkeep.vitals import Monitor
from beliefscope.schemas import __version__


def operations_router(collector: Collector) -> APIRouter:
    router = APIRouter(tags=["operations"])
    monitor, backing_up = Monitor(collector), threading.Lock()

    @router.get("/healthz")
    def healthz() -> dict[str, str]:
        """200 once the store answers."""
        collector.store.ping()
        return {"status": "ok", "version": __version__}

    # These are async, so that they answer while the shared pool is full.
    @router.get("/readyz")
    async def readyz() -> Response:
        """200 while the store answers and takes writes, else 503. `time` is this server's clock, in Unix seconds."""
        obstacle = await monitor.readiness.obstacle()
        about = {"version": __version__, "time": time.time()}
        if obstacle:
            return JSONResponse({"status": "not ready", "detail": obstacle, **about}, 503, {"Retry-After": "2"})
        return JSONResponse({"status": "ok", **about})

    @router.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """This process's, for Prometheus."""
        checks = None if collector.settings.role == "ingest" else collector.guard_checks
        return Response(exposition(await monitor.vitals(), collector.parts.writer, checks), media_type=CONTENT_TYPE)

    @router.get("/api/v1/doctor")
    async def doctor() -> dict[str, list[Check]]:
        """The `checks` of this process and its store."""
        return {"checks": list(diagnose(*await asyncio.gather(monitor.vitals(), monitor.runs_behind())))}

    @router.get("/api/v1/backup", response_class=Response)
    async def backup() -> Response:
        """Every project's data, for `beliefscope restore`. One at a time."""
        return Download(collector.store, backing_up)

    return router
