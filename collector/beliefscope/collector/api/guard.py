"""The route that a guarded tool asks before it runs."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request

from beliefscope.collector.access.key_sender import RunAgents, sender_for
from beliefscope.collector.api.parameters import Caller
from beliefscope.collector.engine import Engine
from beliefscope.collector.guard.recent import RecentSpans
from beliefscope.collector.guard.verdict import judge
from beliefscope.collector.ingest.decoding import BadRequest
from beliefscope.collector.ingest.endpoint import read_request
from beliefscope.collector.runs.reading import Remembering
from beliefscope.schemas.attributes import CALL_ID
from beliefscope.schemas.report import GuardVerdict
from beliefscope.schemas.wire import MAX_NAME_LENGTH

_MAX_WAITING = 64

_Id = Annotated[str, Query(max_length=MAX_NAME_LENGTH)]


def guard_router(recent: RecentSpans, engine: Engine, subjects: Remembering, runs: RunAgents) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["guard"])
    # Not the shared pool, which slow queries can fill.
    judges = ThreadPoolExecutor(4, "beliefscope-guard")
    waiting = 0

    @router.post("/guard")
    async def check(request: Request, caller: Caller, run_id: _Id, call_id: _Id) -> GuardVerdict:
        """The body is as for /v1/traces: the spans not yet stored, the open step, and the pending call, unanswered."""
        nonlocal waiting

        def verdict() -> GuardVerdict:
            rows, rejections = decode()
            calls = (row for row in reversed(rows) if row.role == "call" and row.run_id == run_id)
            if pending := next((row for row in calls if json.loads(row.attributes)[CALL_ID] == call_id), None):
                return judge(recent, engine, subjects, rows, pending, call_id, caller.agents)
            raise BadRequest(400, f"No span is that of the pending call. {'; '.join(rejections[:3])}".strip())

        waiting += 1
        try:
            decode = await read_request(request, sender=sender_for(caller, runs, all_or_none=True))
            if waiting > _MAX_WAITING:
                raise BadRequest(503, "The collector is busy.")
            with engine.priority.urgent():
                return await asyncio.wrap_future(judges.submit(verdict))
        except BadRequest as error:
            raise HTTPException(error.status, str(error)) from None
        finally:
            waiting -= 1

    return router
