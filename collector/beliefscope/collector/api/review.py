"""The routes by which people judge findings and actions."""

import json
import time
from collections.abc import Iterable
from typing import Annotated, cast

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from beliefscope.collector.api.parameters import Among, Offset, Project, RunId, opened, stored
from beliefscope.collector.runs.labelled import labelled_runs, labels_of
from beliefscope.collector.runs.reader import Reader
from beliefscope.collector.runs.views.steps import decision
from beliefscope.collector.store import Store
from beliefscope.collector.store.rows import ReviewRow
from beliefscope.collector.times import moment
from beliefscope.schemas.review import MAX_NOTE_LENGTH, VERDICTS, Decision, Queue, Review, ReviewType, ReviewVerdict
from beliefscope.schemas.wire import MAX_NAME_LENGTH, encodable

_JSON_LINES = "application/x-ndjson"


class NewReview(BaseModel):
    model_config = ConfigDict(extra="forbid")

    type: ReviewType
    target: str = Field(max_length=MAX_NAME_LENGTH, description="A finding's id, or a call's.")
    verdict: ReviewVerdict | None = Field(description="Null takes an earlier one back.")
    note: str = Field("", max_length=MAX_NOTE_LENGTH)


def review_router(store: Store, reader: Reader) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["review"])

    @router.get("/reviews/queue")
    def get_queue(
        among: Among, type: ReviewType = "finding", limit: Annotated[int, Query(ge=1, le=1000)] = 50, offset: Offset = 0
    ) -> Queue:
        """The findings, or the sampled actions, that nobody has judged."""
        return store.reviews.queue(among, type, limit, offset)

    @router.get("/reviews")
    def list_reviews(among: Among) -> list[Review]:
        """Every verdict, oldest first."""
        return [_view(each) for each in store.reviews.among(among)]

    @router.get("/reviews/labels", response_class=StreamingResponse)
    def export_labels(among: Among) -> StreamingResponse:
        """The verdicts on findings, as the LABELS of `beliefscope eval`."""
        return _download("labels.jsonl", labels_of(store, among).values())

    @router.get("/reviews/runs", response_class=StreamingResponse)
    def export_runs(among: Among) -> StreamingResponse:
        """The runs that those labels are about, as the RUNS of `beliefscope eval`."""
        return _download("runs.jsonl", labelled_runs(store, list(labels_of(store, among))))

    @router.get("/runs/{run_id:text}/reviews")
    def list_run_reviews(run_id: RunId, project: Project = None) -> list[Review]:
        """The verdicts on one run's findings and actions."""
        return [_view(each) for each in store.reviews.of_run(opened(reader, run_id, project).head.key)]

    @router.get("/runs/{run_id:text}/decision")
    def get_decision(
        run_id: RunId, call_id: Annotated[str, Query(max_length=MAX_NAME_LENGTH)], project: Project = None
    ) -> Decision:
        """A call, and the step whose beliefs it was chosen on."""
        if found := decision(opened(reader, run_id, project).run, call_id):
            return found
        raise HTTPException(404, f"The run has no call {call_id!r}.")

    @router.post("/runs/{run_id:text}/reviews")
    def add_review(run_id: RunId, review: NewReview, project: Project = None) -> Review:
        """Confirm or dismiss a finding, or rate an action, in place of any earlier verdict on it."""
        if review.verdict not in (None, *VERDICTS[review.type]):
            raise HTTPException(422, f"The verdict on this type is {' or '.join(VERDICTS[review.type])}, or null.")
        run = stored(opened(reader, run_id, project))
        subject: tuple[int, str, str | None] | None = None
        if review.type == "action":
            subject = (call.step, call.tool, None) if (call := decision(run.run, review.target)) else None
        elif found := next((each for each in run.timeline().report.findings if each.id == review.target), None):
            subject = found.step, found.kind, found.cause.call_id if found.cause else None
        else:  # a finding that has since been tuned away
            earlier = (
                each
                for each in store.reviews.of_run(run.head.key)
                if (each.type, each.target) == ("finding", review.target)
            )
            subject = next(((each.step, each.about, each.culprit) for each in earlier), None)
        if subject is None:
            raise HTTPException(404, f"The run has no {review.type} {review.target!r}.")
        said: tuple[str, str, str, str] = review.type, review.target, review.verdict or "", encodable(review.note)
        row = ReviewRow(run.head.project, run.head.run_id, *said, *subject, time.time_ns())
        store.reviews.add(row)
        return _view(row)

    return router


def _view(row: ReviewRow) -> Review:
    of, verdict = cast(ReviewType, row.type), cast(ReviewVerdict | None, row.verdict or None)
    return Review(
        row.project, row.run_id, of, row.target, verdict, row.note, row.step, row.about, moment(row.reviewed_at)
    )


def _download(name: str, records: Iterable[object]) -> StreamingResponse:
    lines = (json.dumps(record) + "\n" for record in records)
    return StreamingResponse(lines, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, _JSON_LINES)
