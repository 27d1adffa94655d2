"""Turns parts of runs into an OTLP request. No TracerProvider takes part, so no sampler or limit can cut a run."""

import os
import random
import struct
from collections.abc import Iterable
from dataclasses import dataclass

from opentelemetry.sdk.resources import OTELResourceDetector

from beliefscope.schemas import __version__
from beliefscope.schemas.run import Identity
from beliefscope.schemas.wire import Part, SpanContent, encodable
from beliefscope.sdk._protobuf import fixed, integer, parts_in, sized

_INTERNAL, _ERROR, _PARENT_IS_LOCAL = 1, 2, 0x100
_KIND_AND_FLAGS = integer(6, _INTERNAL) + fixed(16, _PARENT_IS_LOCAL.to_bytes(4, "little"))
_SCOPE = sized(1, sized(1, b"beliefscope") + sized(2, __version__.encode()))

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
    """The numbers of fields are those of OTLP's trace.proto and common.proto."""

    def __init__(self) -> None:
        held = {"service.name": "unknown_service", **OTELResourceDetector().detect().attributes}
        pairs = (_pair(encodable(key), encodable(str(value))) for key, value in held.items())
        self._resource = b"".join(sized(1, pair) for pair in pairs)

    def encode(self, spans: Iterable[tuple[Envelope, SpanContent]]) -> bytes:
        # Most attributes of a span are those of the one before it.
        known: dict[str, tuple[object, bytes]] = {}
        return _request(self._resource, [_span(envelope, content, known) for envelope, content in spans])


def spans_between(request: bytes, start: int, end: int) -> bytes:
    """A SpanEncoder's request, or several in a row, with only some of the spans."""
    of_resources = parts_in(request, 1)
    spans = [span for each in of_resources for of_scope in parts_in(each, 2) for span in parts_in(of_scope, 2)]
    return _request(parts_in(of_resources[0], 1)[0], spans[start:end])


def _request(resource: bytes, spans: list[bytes]) -> bytes:
    of_scope = b"".join([_SCOPE, *(sized(2, span) for span in spans)])
    return sized(1, sized(1, resource) + sized(2, of_scope))


def _span(envelope: Envelope, content: SpanContent, known: dict[str, tuple[object, bytes]]) -> bytes:
    fields = [
        sized(1, envelope.trace.to_bytes(16)),
        sized(2, envelope.span.to_bytes(8)),
        sized(4, envelope.parent.to_bytes(8)) if envelope.parent else b"",
        sized(5, content.name.encode()),
        _KIND_AND_FLAGS,
        fixed(7, content.started.to_bytes(8, "little")),
        fixed(8, content.ended.to_bytes(8, "little")),
    ]
    for key, value in content.attributes.items():
        if (last := known.get(key)) is None or last[0] is not value:
            last = known[key] = value, sized(9, _pair(key, value))
        fields.append(last[1])
    if content.error is not None:
        fields.append(sized(15, sized(2, content.error.encode()) + integer(3, _ERROR)))
    return b"".join(fields)


def _pair(key: str, value: str | int | float | bool) -> bytes:
    if isinstance(value, str):
        held = sized(1, value.encode())
    elif isinstance(value, float):
        held = fixed(4, struct.pack("<d", value))
    else:
        held = integer(2 if isinstance(value, bool) else 3, value)
    return sized(1, key.encode()) + sized(2, held)
