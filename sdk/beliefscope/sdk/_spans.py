"""Turns parts of runs into an OTLP request, through a TracerProvider that nobody else sees."""

import inspect
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from beliefscope.schemas import __version__
from beliefscope.schemas.run import Identity
from beliefscope.schemas.wire import Part, SpanContent

_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)
# Newer providers count their spans in the host's metrics unless told otherwise.
_COUNTS_SPANS = "meter_provider" in inspect.signature(TracerProvider).parameters
_NO_METRICS: dict[str, Any] = {"meter_provider": NoOpMeterProvider()} if _COUNTS_SPANS else {}


@dataclass(frozen=True, slots=True)
class Envelope:
    """A part of a run with its place in a trace. `size` is a rough count of its characters."""

    identity: Identity
    part: Part
    trace: int
    span: int
    parent: int | None
    size: int = 0


def new_id(size: int = 8) -> int:
    # Not from `random`: the host may have seeded it, and drawing from it would change the host's sequence.
    return int.from_bytes(os.urandom(size)) or 1


class SpanEncoder(IdGenerator, SpanProcessor):
    """For one thread. Ids were chosen when things happened, so it is its provider's id generator too."""

    def __init__(self) -> None:
        self._trace = self._span = 0
        self._ended: list[ReadableSpan] = []
        # Resource.create() needs a thread pool, which Python refuses while it exits.
        resource = Resource({"service.name": "unknown_service"}).merge(OTELResourceDetector().detect())
        # A limit from the environment would cut JSON in mid-string, and a sampler would leave gaps.
        unset = SpanLimits.UNSET
        provider = TracerProvider(
            sampler=ALWAYS_ON,
            resource=resource,
            shutdown_on_exit=False,
            id_generator=self,
            span_limits=SpanLimits(max_span_attributes=unset, max_span_attribute_length=unset),
            **_NO_METRICS,
        )
        provider.add_span_processor(self)
        self._tracer = provider.get_tracer("beliefscope", __version__)

    def encode(self, spans: Iterable[tuple[Envelope, SpanContent]]) -> bytes:
        self._ended = []
        for envelope, content in spans:
            self._trace, self._span = envelope.trace, envelope.span
            context = Context()
            if envelope.parent:
                parent = trace.SpanContext(envelope.trace, envelope.parent, False, _SAMPLED)
                context = trace.set_span_in_context(trace.NonRecordingSpan(parent), context)
            span = self._tracer.start_span(
                content.name, context, attributes=content.attributes, start_time=content.started
            )
            if content.error is not None:
                span.set_status(trace.StatusCode.ERROR, content.error)
            span.end(content.ended)
        ended, self._ended = self._ended, []
        return encode_spans(ended).SerializeToString()

    def generate_span_id(self) -> int:
        return self._span

    def generate_trace_id(self) -> int:
        return self._trace

    def on_end(self, span: ReadableSpan) -> None:
        self._ended.append(span)
