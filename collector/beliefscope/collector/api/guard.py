"""The route that a guarded tool asks before it runs."""

import asyncio
import json
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request

from beliefscope.collector.access.key_sender import RunAgents, sender_for
from beliefscope.collector.access.sender import Denied
from beliefscope.collector.api.parameters import Caller
from beliefscope.collector.engine import Engine
from beliefscope.collector.guard.outcomes import Outcome, outcome_of
from beliefscope.collector.guard.recent import RecentSpans
from beliefscope.collector.guard.verdict import judge
from beliefscope.collector.ingest.decoding import BadRequest
from beliefscope.collector.ingest.endpoint import read_request
from beliefscope.collector.masking import SpanMasker
from beliefscope.collector.runs.reading import Remembering
from beliefscope.schemas.attributes import CALL_ID
from beliefscope.schemas.report import GuardVerdict
from beliefscope.schemas.wire import MAX_NAME_LENGTH

_MAX_WAITING = 64
_MAX_SECONDS = 3600

_Id = Annotated[str, Query(max_length=MAX_NAME_LENGTH)]
_Seconds = Annotated[float, Query(gt=0, le=_MAX_SECONDS)]
_REFUSED: dict[int, Outcome] = {503: "busy", 504: "dropped"}


def guard_router(
    masker: SpanMasker,
    recent: RecentSpans,
    engine: Engine,
    subjects: Remembering,
    runs: RunAgents,
    tally: Counter[Outcome],
) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["guard"])
    # Not the shared pool, which slow queries can fill.
    judges = ThreadPoolExecutor(4, "beliefscope-guard")
    waiting = 0

    @router.post("/guard")
    async def check(
        request: Request, caller: Caller, run_id: _Id, call_id: _Id, timeout: _Seconds = _MAX_SECONDS
    ) -> GuardVerdict:
        """The body is as for /v1/traces: the spans not yet stored, the open step, and the pending call, unanswered.

        The check is dropped with a 504 after `timeout` seconds, or as soon as the caller disconnects.
        """
        nonlocal waiting

        def work(pause: Callable[[], object]) -> GuardVerdict:
            sent, rejections = decode()
            rows = masker.arriving(sent)
            calls = (row for row in reversed(rows) if row.role == "call" and row.run_id == run_id)
            if pending := next((row for row in calls if json.loads(row.attributes)[CALL_ID] == call_id), None):
                return judge(recent, engine, subjects, rows, pending, call_id, caller.agents, pause)
            raise BadRequest(400, f"No span is that of the pending call. {'; '.join(rejections[:3])}".strip())

        deadline = time.monotonic() + timeout
        outcome: Outcome = "failed"
        waiting += 1
        try:
            decode = await read_request(request, sender=sender_for(caller, runs, all_or_none=True))
            if waiting > _MAX_WAITING:
                raise BadRequest(503, "The collector is busy.")
            with engine.priority.urgent():
                verdict = await _while_wanted(request, deadline, judges, work)
            outcome = outcome_of(verdict)
            return verdict
        except BadRequest as error:
            outcome = "dropped" if await request.is_disconnected() else _REFUSED.get(error.status, "invalid")
            raise HTTPException(error.status, str(error)) from None
        except Denied:
            outcome = "invalid"
            raise
        finally:
            waiting -= 1
            tally[outcome] += 1

    return router


async def _while_wanted(
    request: Request, deadline: float, judges: ThreadPoolExecutor, work: Callable[[Callable[[], object]], GuardVerdict]
) -> GuardVerdict:
    """Work that nobody waits for any longer leaves the queue, or ends at its next pause."""
    given_up, dropped = threading.Event(), BadRequest(504, "The check was dropped, since its caller's time is up.")

    def pause() -> None:
        if given_up.is_set():
            raise dropped

    working = asyncio.wrap_future(judges.submit(work, pause))
    # Once the body has been read, the only message left is that of a disconnect.
    leaving: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], timeout=deadline - time.monotonic(), return_when="FIRST_COMPLETED")
        if not working.done():
            raise dropped
        return working.result()
    finally:
        given_up.set()
        working.cancel()
        leaving.cancel()
