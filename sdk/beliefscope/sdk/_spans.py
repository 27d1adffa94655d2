"""Turns parts of runs into an OTLP request. No TracerProvider takes part, so no sampler or limit can cut a run."""

import os
import random
from collections.abc import Iterable
from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, SpanFlags, Status
from opentelemetry.sdk.resources import OTELResourceDetector

from beliefscope.schemas import __version__
from beliefscope.schemas.run import Identity
from beliefscope.schemas.wire import Part, SpanContent, encodable

_FIELD_OF_TYPE = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}
_INTERNAL, _FLAGS = Span.SPAN_KIND_INTERNAL, SpanFlags.SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK

# Not the shared generator: the host may have seeded it, and drawing from it would change the host's sequence.
_random = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


@dataclass(slots=True)
class Envelope:
    """A part of a run with its place in a trace. `size` is a rough count of its characters."""

    identity: Identity
    part: Part
    trace: int
    span: int
    parent: int | None
    size: int = 0
    run_started: int = 0
    # Whether it is the last copy of a step that was also sent ahead.
    replaces: bool = False


def new_id(size: int = 8) -> int:
    """Ids of runs and traces are larger. They come from the system, so that copies of one process don't share them."""
    return (_random.getrandbits(8 * size) if size <= 8 else int.from_bytes(os.urandom(size))) or 1


class SpanEncoder:
    def __init__(self) -> None:
        request = ExportTraceServiceRequest()
        sent = request.resource_spans.add()
        for key, value in {"service.name": "unknown_service", **OTELResourceDetector().detect().attributes}.items():
            sent.resource.attributes.add(key=encodable(key)).value.string_value = encodable(str(value))
        scope = sent.scope_spans.add().scope
        scope.name, scope.version = "beliefscope", __version__
        self._empty = request.SerializeToString()

    def encode(self, spans: Iterable[tuple[Envelope, SpanContent]]) -> bytes:
        request = ExportTraceServiceRequest.FromString(self._empty)
        add_span = request.resource_spans[0].scope_spans[0].spans.add
        for envelope, content in spans:
            span = add_span()
            span.trace_id, span.span_id = envelope.trace.to_bytes(16), envelope.span.to_bytes(8)
            if envelope.parent:
                span.parent_span_id = envelope.parent.to_bytes(8)
            span.name, span.kind, span.flags = content.name, _INTERNAL, _FLAGS
            span.start_time_unix_nano, span.end_time_unix_nano = content.started, content.ended
            if content.error is not None:
                span.status.code, span.status.message = Status.STATUS_CODE_ERROR, content.error
            add_attribute = span.attributes.add
            for key, value in content.attributes.items():
                attribute = add_attribute()
                attribute.key = key
                if isinstance(value, str):
                    attribute.value.string_value = value
                else:
                    setattr(attribute.value, _FIELD_OF_TYPE[type(value)], value)
        return request.SerializeToString()


def spans_between(encoded: bytes, start: int, end: int) -> bytes:
    """A request of a SpanEncoder's, with only some of its spans."""
    request = ExportTraceServiceRequest.FromString(encoded)
    spans = request.resource_spans[0].scope_spans[0].spans
    del spans[end:]
    del spans[:start]
    return request.SerializeToString()
