"""The routes that export or erase everything about a subject."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import StreamingResponse

from beliefscope.collector.api.parameters import Project, Subject
from beliefscope.collector.erasure.eraser import Eraser
from beliefscope.collector.erasure.export import Exporter
from beliefscope.collector.store.erasure_jobs import ErasureJobs
from beliefscope.schemas.erasure import Erased, Erasure, ErasurePlan, Erasures

# Proxies and clients commonly give up after a minute.
_SECONDS_TO_WAIT = 50


def erasure_router(eraser: Eraser, exporter: Exporter, jobs: ErasureJobs) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["subjects"])

    @router.get("/subjects/{subject:text}/export", response_class=StreamingResponse)
    def export_subject(key: Subject) -> StreamingResponse:
        """Its ledger, beliefs, spans, findings, reviews and alerts, as one JSON object that `import` can read."""
        headers = {"Content-Disposition": 'attachment; filename="subject.json"', "Cache-Control": "no-store"}
        return StreamingResponse(exporter.export(key), 200, headers, "application/json")

    @router.get("/subjects/{subject:text}/erasure")
    def plan_erasure(key: Subject) -> ErasurePlan:
        """What erasing it would delete, and what it would edit. This changes nothing."""
        return eraser.plan(key)

    @router.delete("/subjects/{subject:text}", responses={202: {"model": Erasure}})
    async def erase_subject(
        key: Subject,
        response: Response,
        wait: Annotated[float, Query(ge=0, le=3600, description="Seconds.")] = _SECONDS_TO_WAIT,
    ) -> Erased | Erasure:
        """Remove everything about it, for good. If that takes longer than `wait`, the answer is 202 and the job."""
        job, news = await asyncio.to_thread(eraser.erase, key)
        if wait and (await asyncio.wait([asyncio.wrap_future(news)], timeout=wait))[0]:
            job = news.result()
        elif wait:
            job = (await asyncio.to_thread(jobs.latest, None, job.id, 1) or [job])[0]
        response.headers["Location"] = location = f"/api/v1/erasures/{job.id}"
        if job.state == "done":
            return job.erased or Erased()
        if wait and job.state == "held_up":
            raise HTTPException(503, f"The erasure {job.progress}", {"Location": location, "Retry-After": "2"})
        response.status_code = 202
        return job

    @router.get("/erasures")
    def list_erasures(project: Project = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> Erasures:
        """The unfinished ones first, and then the newest."""
        return Erasures(jobs.latest(project, None, limit))

    @router.get("/erasures/{erasure_id}")
    def get_erasure(erasure_id: str, project: Project = None) -> Erasure:
        """How far one is."""
        if found := jobs.latest(project, erasure_id, 1):
            return found[0]
        raise HTTPException(404, "There is no such erasure.")

    return router
