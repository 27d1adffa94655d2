"""The routes by which people judge findings and actions."""

import json
import threading
import time
from collections.abc import Iterable
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from beliefscope.collector.access.rights import quoted
from beliefscope.collector.api.parameters import Among, Caller, Offset, Project, RunId, opened, stored
from beliefscope.collector.api.reader import Reader
from beliefscope.collector.runs.labelled import labelled_runs, labels_of
from beliefscope.collector.runs.reviews import appended, review_views
from beliefscope.collector.runs.views.steps import decision
from beliefscope.collector.store import Store
from beliefscope.collector.store.rows import ReviewRow
from beliefscope.schemas.review import (
    MAX_NOTE_LENGTH,
    VERDICTS,
    AddedReview,
    Decision,
    Queue,
    Review,
    ReviewType,
    ReviewVerdict,
)
from beliefscope.schemas.wire import MAX_NAME_LENGTH, encodable

_JSON_LINES = "application/x-ndjson"
_History = Annotated[bool, Query(description="Also the verdicts that were replaced or taken back.")]


class NewReview(BaseModel):
    model_config = ConfigDict(extra="forbid")

    type: ReviewType
    target: str = Field(max_length=MAX_NAME_LENGTH, description="A finding's id, or a call's.")
    verdict: ReviewVerdict | None = Field(description="Null takes the last one back, and restores the one before it.")
    note: str = Field("", max_length=MAX_NOTE_LENGTH)
    replaces: int | None = Field(
        None, ge=0, description="The number of the review in force, or 0 for none. Needed to replace another key's."
    )


def review_router(store: Store, reader: Reader) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["review"])
    adding = threading.Lock()

    @router.get("/reviews/queue")
    def get_queue(
        among: Among, type: ReviewType = "finding", limit: Annotated[int, Query(ge=1, le=1000)] = 50, offset: Offset = 0
    ) -> Queue:
        """The findings, or the sampled actions, that nobody has judged."""
        return store.reviews.queue(among, type, limit, offset)

    @router.get("/reviews")
    def list_reviews(among: Among, history: _History = False) -> list[Review]:
        """The verdicts in force, oldest first."""
        return [each for each in review_views(store.reviews.among(among)) if history or each.in_force]

    @router.get("/reviews/labels", response_class=StreamingResponse)
    def export_labels(among: Among) -> StreamingResponse:
        """The verdicts on findings, as the LABELS of `beliefscope eval`."""
        return _download("labels.jsonl", labels_of(store, among).values())

    @router.get("/reviews/runs", response_class=StreamingResponse)
    def export_runs(among: Among) -> StreamingResponse:
        """The runs that those labels are about, as the RUNS of `beliefscope eval`."""
        return _download("runs.jsonl", labelled_runs(store, list(labels_of(store, among))))

    @router.get("/runs/{run_id:text}/reviews")
    def list_run_reviews(run_id: RunId, project: Project = None, history: _History = False) -> list[Review]:
        """The verdicts in force on one run's findings and actions, oldest first."""
        rows = store.reviews.of_runs([opened(reader, run_id, project).head.key])
        return [each for each in review_views(rows) if history or each.in_force]

    @router.get("/runs/{run_id:text}/decision")
    def get_decision(
        run_id: RunId, call_id: Annotated[str, Query(max_length=MAX_NAME_LENGTH)], project: Project = None
    ) -> Decision:
        """A call, and the step whose beliefs it was chosen on."""
        if found := decision(opened(reader, run_id, project).run, call_id):
            return found
        raise HTTPException(404, f"The run has no call {call_id!r}.")

    @router.post("/runs/{run_id:text}/reviews")
    def add_review(caller: Caller, run_id: RunId, review: NewReview, project: Project = None) -> AddedReview:
        """Confirm or dismiss a finding, or rate an action. An earlier verdict on it stays in the history."""
        if review.verdict not in (None, *VERDICTS[review.type]):
            raise HTTPException(422, f"The verdict on this type is {' or '.join(VERDICTS[review.type])}, or null.")
        run = stored(opened(reader, run_id, project))
        subject: tuple[int, str, str | None] | None = None
        if review.type == "action":
            subject = (call.step, call.tool, None) if (call := decision(run.run, review.target)) else None
        elif found := next((each for each in run.timeline().report.findings if each.id == review.target), None):
            subject = found.step, found.kind, found.cause.call_id if found.cause else None
        reviewer, item = caller.name if caller.id else "", (review.type, review.target)
        with adding:
            earlier = [each for each in store.reviews.of_runs([run.head.key]) if (each.type, each.target) == item]
            if subject is None and earlier:  # a finding that has since been tuned away
                subject = earlier[-1].step, earlier[-1].about, earlier[-1].culprit
            if subject is None:
                raise HTTPException(404, f"The run has no {review.type} {review.target!r}.")
            _refuse_unseen(review_views(earlier), review.replaces, reviewer)
            said: tuple[str, str, str, str] = *item, review.verdict or "", store.masking.text(encodable(review.note))
            row = appended(
                earlier, ReviewRow(run.head.project, run.head.run_id, *said, *subject, time.time_ns(), reviewer)
            )
            store.reviews.add(row)
        *before, added = review_views([*earlier, row])
        return AddedReview(**asdict(added), earlier=before)

    return router


def _refuse_unseen(earlier: list[Review], replaces: int | None, reviewer: str) -> None:
    """Nobody replaces or takes back another's verdict without having been told of it."""
    held = next((each for each in earlier if each.in_force), None)
    if held is None or replaces == held.number or (replaces is None and held.reviewer == reviewer):
        return
    who = quoted(held.reviewer) if held.reviewer else "Someone"
    raise HTTPException(409, f"{who} has marked this {held.verdict}. To replace that, give replaces={held.number}.")


def _download(name: str, records: Iterable[object]) -> StreamingResponse:
    lines = (json.dumps(record) + "\n" for record in records)
    return StreamingResponse(lines, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, _JSON_LINES)
