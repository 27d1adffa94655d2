"""The routes about one run, or two."""

import os
import time
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, ConfigDict

from beliefscope.collector.access.rights import check_agent
from beliefscope.collector.analysis.measures.changes import held_at
from beliefscope.collector.analysis.measures.consistency import consistency
from beliefscope.collector.api.parameters import MAX_KEY_LENGTH, Caller, Offset, Project, RunId, opened, stored
from beliefscope.collector.api.reader import OpenRun, Reader
from beliefscope.collector.engine import Engine
from beliefscope.collector.formats.otlp import as_span
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.runs.reviews import in_force
from beliefscope.collector.runs.views.comparison import Compared, compare
from beliefscope.collector.runs.views.context import context_view
from beliefscope.collector.runs.views.history import history_entries
from beliefscope.collector.runs.views.summary import summaries
from beliefscope.collector.store import RunFilter, Store
from beliefscope.schemas.belief import Origin
from beliefscope.schemas.comparison import Comparison
from beliefscope.schemas.measures import Agreement, Measures, missing_from
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Outcome
from beliefscope.schemas.views import BeliefHistory, ContextView, HeldBelief, Revision, RunSummary, StepDetail, Timeline
from beliefscope.schemas.wire import MAX_NAME_LENGTH, outcome_span

_Limit = Annotated[int, Query(ge=1, le=1000)]
_RunName = Annotated[str, Query(max_length=MAX_NAME_LENGTH, description="A run's id.")]


class LateOutcome(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")

    success: bool | None = None
    score: float | None = None


def run_router(store: Store, reader: Reader, writer: Writer, engine: Engine) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["run"])

    @router.get("/runs/{run_id:text}/report")
    def get_report(run_id: RunId, project: Project = None) -> Report:
        """The verdict on all that has been stored of a run."""
        return opened(reader, run_id, project).timeline().report

    @router.get("/runs/{run_id:text}/timeline")
    def get_timeline(run_id: RunId, project: Project = None) -> Timeline:
        """The report, the steps, and a lane for each belief."""
        return opened(reader, run_id, project).timeline()

    @router.get("/runs/{run_id:text}/revision")
    def get_revision(run_id: RunId, project: Project = None) -> Revision:
        """Cheap to poll: it differs from a timeline's `revision` when that is out of date."""
        return Revision(opened(reader, run_id, project).revision())

    @router.get("/runs/{run_id:text}/measures")
    def get_measures(run_id: RunId, project: Project = None, calls: bool = True) -> Measures:
        """The five measures and, if the run failed, why. `calls=false` leaves out the gain of each call."""
        run = opened(reader, run_id, project)
        measures = replace(run.measures())
        if measures.information_gain and not calls:
            measures.information_gain = replace(measures.information_gain, calls=[])
        began, path = store.statistics.trajectory(run.head.key)
        measures.trajectory_consistency = consistency(path, store.statistics.paths([began])[began]) if began else None
        if rated := [each.verdict for each in in_force(store.reviews.of_runs([run.head.key])) if each.type == "action"]:
            measures.human_agreement = Agreement(round(rated.count("reasonable") / len(rated), 4), len(rated))
        measures.missing = missing_from(measures)
        return measures

    @router.get("/runs/{run_id:text}/context")
    def get_context(run_id: RunId, project: Project = None) -> ContextView:
        """The context's size by step, memory reads and writes, skills, and compactions with what they lost."""
        run = opened(reader, run_id, project)
        return context_view(run.run, run.changes)

    @router.get("/runs/{run_id:text}/history")
    def get_history(
        run_id: RunId,
        key: Annotated[str, Query(max_length=MAX_KEY_LENGTH)],
        origin: Annotated[Origin | None, Query(description="Where beliefs of two origins share the key.")] = None,
        project: Project = None,
        limit: _Limit = 200,
        offset: Offset = 0,
    ) -> BeliefHistory:
        """One belief's changes, each with the result that its value came from."""
        run = opened(reader, run_id, project)
        changes = [each for each in run.changes if each.belief.key == key and origin in (None, each.belief.origin)]
        if not changes:
            raise HTTPException(404, f"The run has no belief {key!r}.")
        origin = min(each.belief.origin for each in changes)
        changes = [each for each in changes if each.belief.origin == origin]
        entries = history_entries(lambda: run.ledger, run.run, changes[offset : offset + limit])
        return BeliefHistory(key, origin, len(changes), entries)

    @router.get("/runs/{run_id:text}/peers")
    def list_peers(run_id: RunId, project: Project = None) -> list[RunSummary]:
        """Runs of the same agent to compare this one with: those of the same input, and the other verdict, first."""
        head = opened(reader, run_id, project).head
        keys = store.listing.peers(head, summaries(store, engine, [head], RunFilter())[0].drifted)
        return summaries(store, engine, sorted(store.heads(keys), key=lambda each: keys.index(each.key)), RunFilter())

    @router.get("/runs/{run_id:text}/steps")
    def list_steps(run_id: RunId, project: Project = None, limit: _Limit = 100, offset: Offset = 0) -> list[StepDetail]:
        """Several steps in full, from step `offset` on."""
        run = opened(reader, run_id, project)
        return [run.step(number) for number in range(offset, min(offset + limit, run.run.step_count))]

    @router.get("/runs/{run_id:text}/steps/{number}/beliefs")
    def list_beliefs(run_id: RunId, number: int, project: Project = None) -> list[HeldBelief]:
        """All that the agent holds at the end of a step."""
        return held_at(_with_step(opened(reader, run_id, project), number).changes, number)

    @router.get("/runs/{run_id:text}/steps/{number}")
    def get_step(run_id: RunId, number: int, project: Project = None) -> StepDetail:
        """One step's observations and changes, in full."""
        return _with_step(opened(reader, run_id, project), number).step(number)

    @router.post("/runs/{run_id:text}/outcome")
    def set_outcome(caller: Caller, run_id: RunId, late: LateOutcome, project: Project = None) -> Outcome:
        """Say how a run turned out, in place of any earlier outcome."""
        outcome = Outcome(late.success, late.score)
        if outcome == Outcome():
            raise HTTPException(422, "Give success, score or both.")
        check_agent(caller, (identity := stored(opened(reader, run_id, project)).run.identity).agent)
        content = outcome_span(identity, outcome, time.time_ns())
        writer.write([row_of(as_span(content, os.urandom(16), os.urandom(8)))]).result()
        return outcome

    @router.get("/comparison")
    def get_comparison(a: _RunName, b: _RunName, project: Project = None) -> Comparison:
        """Two runs aligned by step, and the first rows at which their results, beliefs and actions part."""
        first = opened(reader, a, project)
        both = first, reader.open(b, first.head.project) or opened(reader, b, project)
        return compare(*(Compared(each.timeline(), each.run, each.changes) for each in both))

    return router


def _with_step(run: OpenRun, number: int) -> OpenRun:
    if not 0 <= number < run.run.step_count:
        raise HTTPException(404, f"The run has no step {number}.")
    return run
