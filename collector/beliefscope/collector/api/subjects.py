"""The routes by which people inspect subjects, and settle their conflicts."""

import time
import uuid
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from beliefscope.collector.api.ledger import now
from beliefscope.collector.api.parameters import AsOf, Offset, Project, Subject
from beliefscope.collector.pipeline import Staging
from beliefscope.collector.store import Store, SubjectKey
from beliefscope.collector.subjects.ledgers import Revision
from beliefscope.collector.subjects.rejection import widened
from beliefscope.collector.subjects.views import RUNS_READ, Viewer
from beliefscope.collector.times import moment, nanoseconds
from beliefscope.schemas.ledger import Settlement
from beliefscope.schemas.ontology import value_key
from beliefscope.schemas.subjects import SubjectPage, SubjectSummary, SubjectView, Trajectory
from beliefscope.schemas.wire import MAX_NAME_LENGTH

_Text = Annotated[str, Query(max_length=MAX_NAME_LENGTH)]


class Decision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    claims: list[Annotated[str, Field(max_length=2 * MAX_NAME_LENGTH)]] = Field(min_length=1, max_length=10_000)
    accept: bool
    note: str = Field("", max_length=2000)


class Undoing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    settlement: str = Field(max_length=MAX_NAME_LENGTH)
    note: str = Field("", max_length=2000)


def subjects_router(store: Store, staging: Staging) -> APIRouter:
    router = APIRouter(prefix="/api/v1/subjects", tags=["subjects"])

    def viewer(key: SubjectKey, as_of: datetime | None) -> Viewer:
        ledger = staging.current(key)
        runs = store.subjects.runs(key, nanoseconds(as_of) if as_of else 2**63 - 1, RUNS_READ)
        if not (ledger.rows or runs or (as_of and store.subjects.runs(key, 2**63 - 1, 0))):
            raise HTTPException(404, f"Nothing is known of {key.subject!r} in the project {key.project!r}.")
        return Viewer(ledger.as_of(as_of), runs, as_of or now())

    @router.get("")
    def list_subjects(
        project: Project = None,
        search: _Text = "",
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
        offset: Offset = 0,
    ) -> SubjectPage:
        """The latest first. `search` is a part of the name, in any case."""
        rows, total = store.subjects.page(project, search, limit, offset)
        return SubjectPage([SubjectSummary(*row[:4], moment(row[4])) for row in rows], total)

    @router.get("/{subject:text}/overview")
    def get_overview(key: Subject, as_of: AsOf) -> SubjectView:
        """All that the subject's page shows, in every scope."""
        return viewer(key, as_of).subject(key)

    @router.get("/{subject:text}/trajectory")
    def get_trajectory(subject: Subject, key: _Text, as_of: AsOf) -> Trajectory:
        """One key's moves, by conversation."""
        return viewer(subject, as_of).trajectory(key)

    @router.post("/{subject:text}/settlements")
    def settle(key: Subject, decision: Decision) -> Settlement:
        """Put a claim's value in force, or strike out its value. The latest decision on a claim counts."""
        staging.current(key)
        with staging.lock:
            state, names = staging.ledgers.of(key).state, tuple(dict.fromkeys(decision.claims))
            if unknown := [name for name in names if name not in state.claims]:
                raise HTTPException(404, f"The subject has no claim {unknown[0]!r}.")
            claims = [state.claims[name] for name in names]
            if decision.accept:
                if refused := next((move for move in state.refused if move.claim.id in names), None):
                    raise HTTPException(422, f"The claim can't be accepted, because {refused.reason}.")
                if len({(state.ontology.resolve(each.key)[0], value_key(each.value)) for each in claims}) > 1:
                    raise HTTPException(422, "Claims that are accepted together must give one key the same value.")
            settlement = Settlement(uuid.uuid4().hex, names, decision.accept, now(), store.masking.text(decision.note))
            settlement = settlement if decision.accept else widened(state, settlement)
            staging.add(key, [Revision(settlement, time.time_ns())])
        return settlement

    @router.post("/{subject:text}/settlements/undo")
    def undo(key: Subject, undoing: Undoing) -> Settlement:
        """Take a decision back. What is held is worked out again as if it had not been made."""
        staging.current(key)
        with staging.lock:
            if undoing.settlement not in staging.ledgers.of(key).state.decisions.in_force:
                raise HTTPException(
                    404, f"The subject has no decision {undoing.settlement!r}, or it is undone already."
                )
            settlement = Settlement(
                uuid.uuid4().hex, (), False, now(), store.masking.text(undoing.note), undoes=undoing.settlement
            )
            staging.add(key, [Revision(settlement, time.time_ns())])
        return settlement

    return router
