"""The query API."""

import base64
import json
import os
import time
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel, ConfigDict, TypeAdapter
from starlette.convertors import PathConvertor, register_url_convertor

from beliefscope.collector.engine import Engine
from beliefscope.collector.formats.otlp import as_span
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.runs import views
from beliefscope.collector.runs.reading import Analyzed, Reader
from beliefscope.collector.store import Head, Store
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Outcome
from beliefscope.schemas.views import RunPage, StepDetail, Timeline
from beliefscope.schemas.wire import MAX_NAME_LENGTH, outcome_span


class _AnyText(PathConvertor):
    """As `path`, which stops at a line break."""

    regex = r"[\s\S]*"


register_url_convertor("text", _AnyText())

RunId = Annotated[str, Path(max_length=MAX_NAME_LENGTH)]
Project = Annotated[str | None, Query(max_length=MAX_NAME_LENGTH, description="All projects if left out.")]
Agent = Annotated[str | None, Query(max_length=MAX_NAME_LENGTH, description="All agents if left out.")]

_CURSOR = TypeAdapter(tuple[int, str, str])


class LateOutcome(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")

    success: bool | None = None
    score: float | None = None


def query_router(store: Store, writer: Writer, engine: Engine) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["runs"])
    reader = Reader(store, engine)

    def read(run_id: str, project: str | None) -> Analyzed:
        if result := reader.read(run_id, project):
            return result
        raise HTTPException(404, f"There is no run {run_id!r}.")

    @router.get("/runs")
    def list_runs(
        agent: Agent = None,
        cursor: Annotated[str | None, Query(description="`next` from the page before.")] = None,
        drifted: bool | None = None,
        project: Project = None,
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    ) -> RunPage:
        """Runs, newest first."""
        heads = store.page(limit + 1, _position(cursor) if cursor else None, project, agent, drifted)
        verdicts = store.verdicts([head.key for head in heads])
        runs = [views.summary(head, verdicts.get(head.key), engine.version(head.project)) for head in heads[:limit]]
        runs = [run for run in runs if drifted in (None, run.drifted)]
        return RunPage(runs, _cursor(heads[limit - 1]) if len(heads) > limit else None)

    @router.get("/agents")
    def list_agents(project: Project = None) -> list[str]:
        """The names of the agents that have runs."""
        return store.agents(project)

    @router.get("/runs/{run_id:text}/report")
    def get_report(run_id: RunId, project: Project = None) -> Report:
        """The verdict on all that has been stored of a run."""
        return read(run_id, project).report

    @router.get("/runs/{run_id:text}/timeline")
    def get_timeline(run_id: RunId, project: Project = None) -> Timeline:
        """The report, the steps, and a lane for each belief."""
        return views.timeline(read(run_id, project))

    @router.get("/runs/{run_id:text}/steps/{number}")
    def get_step(run_id: RunId, number: int, project: Project = None) -> StepDetail:
        """One step's observations and changes, in full."""
        if detail := views.step_detail(read(run_id, project).run, number):
            return detail
        raise HTTPException(404, f"The run has no step {number}.")

    @router.post("/runs/{run_id:text}/outcome")
    def set_outcome(run_id: RunId, late: LateOutcome, project: Project = None) -> Outcome:
        """Say how a run turned out, in place of any earlier outcome."""
        outcome = Outcome(late.success, late.score)
        if outcome == Outcome():
            raise HTTPException(422, "Give success, score or both.")
        content = outcome_span(read(run_id, project).run.identity, outcome, time.time_ns())
        writer.write([row_of(as_span(content, os.urandom(16), os.urandom(8)))]).result()
        return outcome

    return router


def _cursor(head: Head) -> str:
    return (
        base64.urlsafe_b64encode(json.dumps([head.started_at, head.project, head.run_id]).encode()).decode().rstrip("=")
    )


def _position(cursor: str) -> tuple[int, str, str]:
    try:
        position = _CURSOR.validate_json(base64.urlsafe_b64decode(cursor + "=="))
        if 0 <= position[0] < 2**63:
            return position
    except ValueError:
        pass
    raise HTTPException(400, "The cursor is not one that this server gave.")
