"""Puts a run together. The result doesn't depend on the order in which its spans came, or how often."""

import json
from collections.abc import Sequence

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from beliefscope.collector.drift.memo import by_text
from beliefscope.collector.runs.roles import OutcomeSpan, RunSpan, StartSpan, read_attributes
from beliefscope.collector.store import StoredSpan
from beliefscope.schemas.run import Call, End, Outcome, Run, Start, Step


@by_text
def _read(attributes: str) -> RunSpan:
    return read_attributes(json.loads(attributes))


def assemble(spans: Sequence[StoredSpan]) -> tuple[Run, Outcome | None]:
    ordered = sorted(spans, key=lambda span: (span.started_at, span.trace_id, span.span_id, span.ended_at))
    read = [(span, _read(span.attributes)) for span in ordered]
    # A run that is imported again with other content replaces the first.
    starts = sorted((span.received_at, span.trace_id) for span, each in read if isinstance(each, StartSpan))
    replaced = {trace for _, trace in starts} - {trace for _, trace in starts[-1:]}
    read = [(span, each) for span, each in read if span.trace_id not in replaced or isinstance(each, OutcomeSpan)]
    run = Run(read[0][1].identity(), None, [], None)
    steps: dict[int, Step] = {}
    calls: dict[tuple[int, str], Call] = {}
    outcome = None
    for span, each in read:
        error = span.status_message if span.status_code == Status.STATUS_CODE_ERROR else None
        match part := each.part(span.started_at, span.ended_at, error):
            case Start():
                run.start, run.identity = part, each.identity()
            case Step():
                steps[part.number] = part
            case Call():
                calls[part.step, part.id] = part
            case End():
                run.end = part
            case Outcome():
                outcome = part
    for call in calls.values():
        step = steps.setdefault(call.step, Step(call.step, call.started, call.ended, closed=False))
        step.calls.append(call)
    run.steps = [steps[number] for number in sorted(steps)]
    if not (run.start or run.steps or run.end):
        run.steps = [Step(0, ordered[0].started_at, ordered[0].started_at, closed=False)]
    return run, outcome or (run.end.outcome if run.end else None)
