"""The parts of a translated run as rows of the store. They are made from masked spans, and are marked as masked."""

import msgspec
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from beliefscope.collector.store import SpanRow
from beliefscope.schemas import attributes as attr
from beliefscope.schemas.run import Call, End, Identity, Start, Step
from beliefscope.schemas.text import request_preview
from beliefscope.schemas.wire import Part, span_of

_encode = msgspec.json.Encoder().encode
_INTERNAL, _ERROR = int(Span.SPAN_KIND_INTERNAL), int(Status.STATUS_CODE_ERROR)


def row_of(identity: Identity, part: Part, trace_id: str, number: int, parent: int) -> SpanRow:
    """`number` gives the span's id, and `parent` that of its parent, or is 0."""
    span = span_of(identity, part)
    span.attributes[attr.MASKING] = "done"
    steps, ending, request = 1, "", ""
    match part:
        case Call():
            steps = part.step + 1
        case Step():
            steps = part.number + 1
        case Start():
            request = request_preview(part.request)
        case End():
            steps, ending = part.steps, part.status
    return SpanRow(
        identity.project,
        trace_id,
        span_id(number),
        span_id(parent) if parent else "",
        span.name,
        _INTERNAL,
        span.started,
        span.ended,
        0 if span.error is None else _ERROR,
        span.error or "",
        _encode(span.attributes).decode(),
        "{}",
        "{}",
        "{}",
        identity.run_id,
        str(span.attributes[attr.ROLE]),
        identity.agent,
        identity.version or "",
        identity.subject or "",
        identity.conversation or "",
        identity.parent_run_id or "",
        identity.root_run_id or "",
        steps,
        ending,
        request,
    )


def span_id(number: int) -> str:
    return f"{number:016x}"
