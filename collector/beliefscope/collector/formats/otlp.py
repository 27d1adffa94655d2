"""A whole run as OTLP spans."""

import hashlib
from collections.abc import Iterator

from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from beliefscope.schemas.frozen import FROZEN_SPAN_ID, frozen_step
from beliefscope.schemas.run import Run
from beliefscope.schemas.wire import Part, SpanContent, span_of

_FIELD_OF_TYPE = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}


def spans_of(run: Run, fingerprint: str, time_offset: int = 0) -> Iterator[Span]:
    """Ids follow from the run's content, so that sending it again changes nothing."""
    trace = hashlib.sha256(f"{run.identity}{fingerprint}".encode()).digest()[:16]
    root = 1
    parts: list[tuple[Part | None, int | None]] = [(run.end, None), (run.start, root)]
    for step in run.steps:
        parts.append((step if step.closed else None, root))
        parts += [(call, len(parts)) for call in step.calls]
    for number, (part, parent) in enumerate(parts, root):
        if part:
            span = as_span(span_of(run.identity, part), trace, number.to_bytes(8), time_offset)
            span.parent_span_id = parent.to_bytes(8) if parent else b""
            yield span
    if run.frozen and (times := [each.started for each in run.steps]):
        told = span_of(run.identity, frozen_step(run.frozen, times[0]))
        yield as_span(told, trace, bytes.fromhex(FROZEN_SPAN_ID), time_offset)


def as_span(content: SpanContent, trace_id: bytes, span_id: bytes, time_offset: int = 0) -> Span:
    span = Span(trace_id=trace_id, span_id=span_id, name=content.name, kind=Span.SPAN_KIND_INTERNAL)
    span.start_time_unix_nano, span.end_time_unix_nano = content.started + time_offset, content.ended + time_offset
    for key, value in content.attributes.items():
        held = AnyValue()
        setattr(held, _FIELD_OF_TYPE[type(value)], value)
        span.attributes.add(key=key, value=held)
    if content.error is not None:
        span.status.code, span.status.message = Status.STATUS_CODE_ERROR, content.error
    return span
