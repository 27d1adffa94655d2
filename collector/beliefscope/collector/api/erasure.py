"""The routes that export or erase everything about a subject."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from beliefscope.collector.api.parameters import Subject
from beliefscope.collector.erasure.eraser import Eraser
from beliefscope.collector.erasure.export import Exporter
from beliefscope.schemas.subjects import Erased


def erasure_router(eraser: Eraser, exporter: Exporter) -> APIRouter:
    router = APIRouter(prefix="/api/v1/subjects", tags=["subjects"])
    # They take turns, and mustn't fill the shared pool while they wait.
    erasing = ThreadPoolExecutor(1, "beliefscope-erase")

    @router.get("/{subject:text}/export", response_class=StreamingResponse)
    def export_subject(key: Subject) -> StreamingResponse:
        """Its ledger, beliefs, spans, findings, reviews and alerts, as one JSON object that `import` can read."""
        headers = {"Content-Disposition": 'attachment; filename="subject.json"', "Cache-Control": "no-store"}
        return StreamingResponse(exporter.export(key), 200, headers, "application/json")

    @router.delete("/{subject:text}")
    async def erase_subject(key: Subject) -> Erased:
        """Remove everything about it, for good. The answer comes once that is done."""
        return await asyncio.shield(asyncio.wrap_future(erasing.submit(eraser.erase, key)))

    return router
