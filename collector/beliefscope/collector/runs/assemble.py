"""Puts a run together. The result doesn't depend on the order in which its spans came, or how often."""

import json
from collections.abc import Sequence

import msgspec
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from beliefscope.collector.analysis.text.memo import by_text
from beliefscope.collector.store import StoredSpan
from beliefscope.collector.wire_schema import OutcomeSpan, RunSpan, StartSpan, read_attributes
from beliefscope.schemas.assembly import run_of
from beliefscope.schemas.frozen import FROZEN_SPAN_ID
from beliefscope.schemas.run import Outcome, Run, Start, Step
from beliefscope.schemas.wire import Part


@by_text
def _read(attributes: str) -> RunSpan:
    try:
        return read_attributes(msgspec.json.decode(attributes))
    except msgspec.DecodeError:  # it takes no NaN
        return read_attributes(json.loads(attributes))


def _outlasts_its_trace(span: StoredSpan, read: RunSpan) -> bool:
    return isinstance(read, OutcomeSpan) or (span.span_id == FROZEN_SPAN_ID and not read.imported)


def assemble(spans: Sequence[StoredSpan]) -> tuple[Run, Outcome | None]:
    ordered = sorted(spans, key=lambda span: (span.started_at, span.trace_id, span.span_id, span.ended_at))
    read = [(span, _read(span.attributes)) for span in ordered]
    # A run that is imported again with other content replaces the first.
    starts = sorted((span.received_at, span.trace_id) for span, each in read if isinstance(each, StartSpan))
    replaced = {trace for _, trace in starts} - {trace for _, trace in starts[-1:]}
    read = [(span, each) for span, each in read if span.trace_id not in replaced or _outlasts_its_trace(span, each)]
    identity, parts, outcome = read[0][1].identity(), list[Part](), None
    for span, each in read:
        error = span.status_message if span.status_code == Status.STATUS_CODE_ERROR else None
        part = each.part(span.started_at, span.ended_at, error)
        if isinstance(part, Outcome):
            outcome = part
            continue
        identity = each.identity() if isinstance(part, Start) else identity
        parts.append(part)
    run = run_of(identity, parts)
    if not (run.start or run.steps or run.end):
        run.steps = [Step(0, ordered[0].started_at, ordered[0].started_at, closed=False)]
    return run, outcome or (run.end.outcome if run.end else None)
