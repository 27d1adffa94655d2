"""The routes that list runs."""

import base64
import json
import zlib
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query
from pydantic import TypeAdapter

from beliefscope.collector.api.parameters import Among, Offset, Project
from beliefscope.collector.engine import Engine
from beliefscope.collector.models.judge.service import JudgeService
from beliefscope.collector.pipeline import WorkQueue
from beliefscope.collector.runs.views.summary import summaries
from beliefscope.collector.store import Store
from beliefscope.collector.store.listing import Sort
from beliefscope.schemas.views import LAG_TO_WARN, Revision, RunPage

_Position = tuple[int, str, str]
_CURSOR = TypeAdapter[_Position | int](_Position | int)


def list_router(store: Store, engine: Engine, queue: WorkQueue, judge: JudgeService | None) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["runs"])

    @router.get("/runs")
    def list_runs(
        among: Among,
        cursor: Annotated[str | None, Query(description="`next` from the page before. It replaces `offset`.")] = None,
        sort: Sort = "started",
        order: Literal["asc", "desc"] = "desc",
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
        offset: Offset = 0,
    ) -> RunPage:
        """Runs, newest first unless sorted otherwise. Those that lack the sorted measure come last."""
        # Newest first, a page goes on from a run and not from a count, so new runs don't shift it.
        by_position = (sort, order) == ("started", "desc")
        start = _start(cursor, by_position) if cursor else offset
        after, skipped = (None, start) if isinstance(start, int) else (start, 0)
        heads, total = store.listing.page(among, sort, order == "desc", limit + 1, skipped, after)
        runs = [run for run in summaries(store, engine, heads[:limit], among) if among.drifted in (None, run.drifted)]
        if len(heads) <= limit:
            return RunPage(runs, None, total)
        last = heads[limit - 1]
        position = json.dumps([last.started_at, last.project, last.run_id] if by_position else skipped + limit)
        return RunPage(runs, base64.urlsafe_b64encode(position.encode()).decode().rstrip("="), total)

    @router.get("/agents")
    def list_agents(project: Project = None) -> list[str]:
        """The names of the agents that have runs."""
        return store.agents(project)

    @router.get("/revision")
    def get_revision(project: Project = None) -> Revision:
        """Cheap to poll: it changes when a span, a verdict or a review is stored, and with the judge's trouble."""
        trouble = f" {zlib.crc32(said.encode()):x}" if judge and (said := judge.trouble) else ""
        lag = queue.lag()
        return Revision(store.last_write(project) + trouble, round(lag) if lag >= LAG_TO_WARN else 0)

    return router


def _start(cursor: str, by_position: bool) -> _Position | int:
    try:
        start = _CURSOR.validate_json(base64.urlsafe_b64decode(cursor + "=="))
        if isinstance(start, tuple) == by_position and 0 <= (start if isinstance(start, int) else start[0]) < 2**63:
            return start
    except ValueError:
        pass
    raise HTTPException(400, "The cursor is not one that this server gave for this order.")
