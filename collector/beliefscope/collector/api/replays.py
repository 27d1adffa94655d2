"""The routes that `beliefscope replay` and `make-test` use."""

import json
import time
from dataclasses import dataclass, field, replace
from typing import Annotated, get_args

from fastapi import APIRouter, Depends, HTTPException, Request, Response

from beliefscope.collector.api.parameters import Project, RunId, opened, stored
from beliefscope.collector.api.reader import Reader
from beliefscope.collector.ingest.decoding import BadRequest
from beliefscope.collector.ingest.endpoint import read_body
from beliefscope.collector.store import Store
from beliefscope.collector.store.replays import ReplayRow, TrialRow
from beliefscope.collector.times import moment
from beliefscope.collector.wire_schema import read_attributes
from beliefscope.schemas.attributes import PROJECT
from beliefscope.schemas.records import from_data, to_data
from beliefscope.schemas.replay import Arm, Replay
from beliefscope.schemas.text import loaded
from beliefscope.schemas.wire import MAX_NAME_LENGTH, SpanContent

_MAX_VERDICT_SIZE = 256 * 1024


@dataclass(slots=True)
class Body:
    replay: Replay
    trials: dict[str, list[SpanContent]] = field(default_factory=dict)


async def _body(request: Request) -> bytes:
    try:
        return await read_body(request)
    except BadRequest as error:
        raise HTTPException(error.status, str(error)) from None


def replays_router(store: Store, reader: Reader) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["replay"])

    @router.get("/runs/{run_id:text}/recording")
    def get_recording(run_id: RunId, project: Project = None) -> Response:
        """The run whole, with its hand-overs, the earlier turns of its conversation, and their reports."""
        recording = stored(opened(reader, run_id, project)).recording()
        return Response(json.dumps(recording, default=to_data), media_type="application/json")

    @router.get("/runs/{run_id:text}/replays")
    def list_replays(run_id: RunId, project: Project = None) -> list[Replay]:
        """The latest replays of a run, newest first."""
        return opened(reader, run_id, project).replays

    @router.post("/runs/{run_id:text}/replays")
    def add_replay(run_id: RunId, sent: Annotated[bytes, Depends(_body)], project: Project = None) -> Replay:
        """Takes `{"replay": …, "trials": {"control": [spans], "changed": [spans]}}`."""
        key, now = stored(opened(reader, run_id, project)).head.key, time.time_ns()
        try:
            body = from_data(Body, loaded(sent.decode()))
            for span in (span for spans in body.trials.values() for span in spans):
                span.attributes[PROJECT] = key.project  # else it would be judged on another project's ledgers
            trials = [
                TrialRow(*key, body.replay.id, arm, _run_ids(arm, spans), json.dumps(spans, default=_span), now)
                for arm, spans in body.trials.items()
            ]
            replay = replace(body.replay, run_id=run_id, replayed_at=moment(now))
            text = json.dumps(replay, default=to_data)
            if len(text) > _MAX_VERDICT_SIZE or not 0 < len(replay.id) <= MAX_NAME_LENGTH:
                raise ValueError(f"the replay has no usable id, or is over {_MAX_VERDICT_SIZE >> 10} KiB")
        except (ValueError, RecursionError) as error:
            raise HTTPException(422, f"The replay was not stored, because {error}.") from None
        store.replays.add(ReplayRow(*key, replay.id, text, now), trials)
        return replay

    return router


def _run_ids(arm: str, spans: list[SpanContent]) -> list[str]:
    """Checks the spans as ingest would."""
    if arm not in get_args(Arm):
        raise ValueError(f"a trial is of the arm {' or '.join(get_args(Arm))}")
    if not all(0 <= each.started <= each.ended < 2**63 for each in spans):
        raise ValueError("a span's times are out of order")
    return list(dict.fromkeys(read_attributes(dict(each.attributes)).run_id for each in spans))


def _span(span: SpanContent) -> object:
    return {"started": span.started, "ended": span.ended, "attributes": span.attributes, "error": span.error}
