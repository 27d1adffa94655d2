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
from beliefscope.collector.guard.outcomes import Outcome, outcome_of
from beliefscope.collector.ingest.decoding import BadRequest
from beliefscope.collector.ingest.endpoint import read_request
from beliefscope.collector.masking import SpanMasker
from beliefscope.collector.pipeline import Busy, Guard, PendingCall
from beliefscope.schemas.attributes import CALL_ID
from beliefscope.schemas.report import GuardVerdict
from beliefscope.schemas.wire import MAX_NAME_LENGTH

# Of all projects together.
_MAX_WAITING = 256
_MAX_SECONDS = 3600

_Id = Annotated[str, Query(max_length=MAX_NAME_LENGTH)]
_Seconds = Annotated[float, Query(gt=0, le=_MAX_SECONDS)]
_REFUSED: dict[int, Outcome] = {503: "busy", 504: "dropped"}
# Not the shared pool, which slow queries can fill. Most of their time is spent waiting for an analysis process.
_checkers = ThreadPoolExecutor(_MAX_WAITING, "beliefscope-guard")


def guard_router(masker: SpanMasker, guard: Guard, runs: RunAgents, tally: Counter[Outcome]) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["guard"])
    waiting = 0

    @router.post("/guard")
    async def check(
        request: Request, caller: Caller, run_id: _Id, call_id: _Id, timeout: _Seconds = _MAX_SECONDS
    ) -> GuardVerdict:
        """The body is as for /v1/traces: the spans not yet stored, the open step, and the pending call, unanswered.

        The check is dropped with a 504 after `timeout` seconds, or as soon as the caller disconnects.
        """
        nonlocal waiting

        def work(is_wanted: Callable[[], bool]) -> GuardVerdict | None:
            sent, rejections = decode()
            rows = masker.arriving(sent)
            calls = (row for row in reversed(rows) if row.role == "call" and row.run_id == run_id)
            if pending := next((row for row in calls if json.loads(row.attributes)[CALL_ID] == call_id), None):
                return guard.check(PendingCall(rows, pending, call_id, list(caller.agents), timeout), is_wanted)
            raise BadRequest(400, f"No span is that of the pending call. {'; '.join(rejections[:3])}".strip())

        deadline = time.monotonic() + timeout
        outcome: Outcome = "failed"
        waiting += 1
        try:
            decode = await read_request(request, sender=sender_for(caller, runs, all_or_none=True))
            if waiting > _MAX_WAITING:
                raise Busy
            verdict = await _while_wanted(request, deadline, work)
            outcome = outcome_of(verdict)
            return verdict
        except Busy:
            outcome = "busy"
            raise HTTPException(503, "The collector is busy.") from None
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
    request: Request, deadline: float, work: Callable[[Callable[[], bool]], GuardVerdict | None]
) -> GuardVerdict:
    given_up = threading.Event()
    working = asyncio.wrap_future(_checkers.submit(work, lambda: not given_up.is_set()))
    # Once the body has been read, the only message left is that of a disconnect.
    leaving: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], timeout=deadline - time.monotonic(), return_when="FIRST_COMPLETED")
        if not working.done() or (verdict := working.result()) is None:
            raise BadRequest(504, "The check was dropped, since its caller's time is up.")
        return verdict
    finally:
        given_up.set()
        working.cancel()
        leaving.cancel()
