"""Checks each span, and turns it into a row."""

import base64
import json
import math
from collections.abc import Iterable

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from beliefscope.collector.ingest.decoding import Decoded
from beliefscope.collector.ingest.errors import BadRequest
from beliefscope.collector.ingest.limits import MAX_VALUE_DEPTH, TOO_DEEP, check_attributes
from beliefscope.collector.store import SpanRow
from beliefscope.collector.wire_schema import read_attributes
from beliefscope.schemas import attributes as attr
from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.text import request_preview
from beliefscope.schemas.wire import MAX_NAME_LENGTH

_LAST_TIME = 2**63 - 1
# Resource and scope are repeated on every row, so a small request could otherwise grow without bound.
_MAX_SHARED_SIZE = 64 * 1024
_NO_TRACE, _NO_SPAN = bytes(16), bytes(8)

# A row's fields from `run_id` on.
_InRun = tuple[str, str, str, str, str, str, str, str, int, str, str]
_IN_NO_RUN: _InRun = ("", "", "", "", "", "", "", "", 0, "", "")


class _Exponential(float):
    """A number that Python writes with an exponent. msgspec would spell it otherwise, and stored text must not vary."""


_encode = msgspec.json.Encoder(enc_hook=lambda number: msgspec.Raw(repr(number).encode())).encode


def rows_of(decoded: Decoded, home: str | None = None, limited: bool = False) -> list[SpanRow]:
    """The spans that can be stored. The reasons for the rest are added to `decoded.rejections`.

    `home` takes the place of the default project. Spans that have just arrived are `limited`, and may raise
    BadRequest.
    """
    rows, levels = [], _levels(limited)
    for resource_spans in decoded.request.resource_spans:
        held = _attributes(resource_spans.resource.attributes, levels)
        resource = _dumps(_present(attributes=held, schema_url=resource_spans.schema_url))
        project = held.get(attr.PROJECT)
        for scope_spans in resource_spans.scope_spans:
            by = scope_spans.scope
            named = _present(name=by.name, version=by.version, schema_url=scope_spans.schema_url)
            scope = _dumps(named | _present(attributes=_attributes(by.attributes, levels)))
            for span in scope_spans.spans:
                try:
                    rows.append(row_of(span, resource, scope, project, home, limited))
                except ValueError as error:
                    decoded.rejections.append(f"span {span.span_id[:8].hex() or 'with no id'}: {error}")
    return rows


def row_of(
    span: Span,
    resource: str = "{}",
    scope: str = "{}",
    project: Json = None,
    home: str | None = None,
    limited: bool = False,
) -> SpanRow:
    """Raises ValueError with the reason."""
    trace_id, span_id, parent_id = span.trace_id, span.span_id, span.parent_span_id
    started, ended, kind = span.start_time_unix_nano, span.end_time_unix_nano, span.kind
    if len(trace_id) != 16 or trace_id == _NO_TRACE:
        raise ValueError("its trace id is not 16 bytes, or is all zeros")
    if len(span_id) != 8 or span_id == _NO_SPAN or len(parent_id) not in (0, 8):
        raise ValueError("its span id or its parent's is not 8 bytes, or is all zeros")
    if started > _LAST_TIME or ended > _LAST_TIME:
        raise ValueError("its time is after the year 2262")
    if len(resource) + len(scope) > _MAX_SHARED_SIZE:
        raise ValueError(f"its resource and scope are over {_MAX_SHARED_SIZE >> 10} KiB")
    attributes = _attributes(span.attributes, levels := _levels(limited))
    if project and attr.PROJECT not in attributes:
        attributes[attr.PROJECT] = project
    project = attributes.get(attr.PROJECT, DEFAULT_PROJECT)
    if home and project == DEFAULT_PROJECT:
        project = attributes[attr.PROJECT] = home
    if not isinstance(project, str) or not 0 < len(project) <= MAX_NAME_LENGTH:
        raise ValueError(f"{attr.PROJECT} is not a text of 1 to {MAX_NAME_LENGTH} characters")
    in_run = _in_run(attributes, limited) if attr.ROLE in attributes or attr.FORMAT in attributes else _IN_NO_RUN
    status = span.status
    code = status.code
    return SpanRow(
        project,
        trace_id.hex(),
        span_id.hex(),
        parent_id.hex(),
        span.name,
        kind if 0 <= kind < 256 else 0,
        started,
        ended,
        code if 0 <= code < 256 else 0,
        status.message,
        _dumps(attributes),
        resource,
        scope,
        _details(span, levels),
        *in_run,
    )


def _in_run(attributes: dict[str, Json], limited: bool) -> _InRun:
    if limited and attributes.get(attr.ROLE) != "call":
        check_attributes(attributes)
    read = read_attributes(attributes)
    steps, ending, request = 1, "", ""
    # By role, since `isinstance` is slow on a model.
    if read.role == "call":
        steps = read.step + 1
    elif read.role == "step":
        steps = read.number + 1
    elif read.role == "start":
        request = request_preview(read.part(0, 0, None).request)
    elif read.role == "end":
        steps, ending = read.steps, read.status
    return (
        read.run_id,
        read.role,
        read.agent,
        read.version or "",
        read.subject or "",
        read.conversation or "",
        read.parent_run_id or "",
        read.root_run_id or "",
        steps,
        ending,
        request,
    )


def _levels(limited: bool) -> float:
    return MAX_VALUE_DEPTH if limited else math.inf


def _details(span: Span, levels: float) -> str:
    if not (span.events or span.links or span.trace_state or span.dropped_attributes_count):
        return f'{{"flags":{flags}}}' if (flags := span.flags) else "{}"
    events = [
        {"name": event.name, "time": event.time_unix_nano, "attributes": _attributes(event.attributes, levels)}
        for event in span.events
    ]
    links = [
        {
            "trace_id": link.trace_id.hex(),
            "span_id": link.span_id.hex(),
            "attributes": _attributes(link.attributes, levels),
        }
        for link in span.links
    ]
    dropped = span.dropped_attributes_count
    return _dumps(_present(events=events, links=links, trace_state=span.trace_state, flags=span.flags, dropped=dropped))


def _dumps(value: Json) -> str:
    return _encode(value).decode()


def _present(**fields: Json) -> dict[str, Json]:
    return {name: value for name, value in fields.items() if value}


def _attributes(pairs: Iterable[KeyValue], levels: float) -> dict[str, Json]:
    # Most are texts or counts, and asking for the kind first would cost a third more.
    return {pair.key: (value := pair.value).string_value or value.int_value or _value(value, levels) for pair in pairs}


def _value(value: AnyValue, levels: float) -> Json:
    """`levels` is how many lists and maps may still be nested."""
    match kind := value.WhichOneof("value"):
        case None:
            return None
        case "array_value" | "kvlist_value" if not levels:
            raise BadRequest(400, TOO_DEEP)
        case "array_value":
            return [_value(item, levels - 1) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values, levels - 1)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "double_value" if not math.isfinite(value.double_value):
            return json.dumps(value.double_value)
        case "double_value" if value.double_value and not 1e-4 <= abs(value.double_value) < 1e16:
            return _Exponential(value.double_value)
        case _:
            return getattr(value, kind)
