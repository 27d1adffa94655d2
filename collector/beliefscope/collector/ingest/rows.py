"""Checks each span, and turns it into a row."""

import base64
import json
import math
from collections.abc import Iterable

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from beliefscope.collector.ingest.decoding import Decoded
from beliefscope.collector.runs.roles import CallSpan, EndSpan, StartSpan, StepSpan, read_attributes
from beliefscope.collector.store import SpanRow
from beliefscope.schemas import attributes as attr
from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.text import request_preview
from beliefscope.schemas.wire import MAX_NAME_LENGTH

_LAST_TIME = 2**63 - 1
# Resource and scope are repeated on every row, so a small request could otherwise grow without bound.
_MAX_SHARED_SIZE = 64 * 1024

_dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def rows_of(decoded: Decoded, home: str | None = None) -> list[SpanRow]:
    """The spans that can be stored. The reasons for the rest are added to `decoded.rejections`.

    `home` takes the place of the default project.
    """
    rows = []
    for resource_spans in decoded.request.resource_spans:
        held = _attributes(resource_spans.resource.attributes)
        resource = _dumps(_present(attributes=held, schema_url=resource_spans.schema_url))
        for scope_spans in resource_spans.scope_spans:
            by = scope_spans.scope
            named = _present(name=by.name, version=by.version, schema_url=scope_spans.schema_url)
            scope = _dumps(named | _present(attributes=_attributes(by.attributes)))
            for span in scope_spans.spans:
                try:
                    rows.append(row_of(span, resource, scope, held.get(attr.PROJECT), home))
                except ValueError as error:
                    decoded.rejections.append(f"span {span.span_id[:8].hex() or 'with no id'}: {error}")
    return rows


def row_of(
    span: Span, resource: str = "{}", scope: str = "{}", project: Json = None, home: str | None = None
) -> SpanRow:
    """Raises ValueError with the reason."""
    if len(span.trace_id) != 16 or not any(span.trace_id):
        raise ValueError("its trace id is not 16 bytes, or is all zeros")
    if len(span.span_id) != 8 or not any(span.span_id) or len(span.parent_span_id) not in (0, 8):
        raise ValueError("its span id or its parent's is not 8 bytes, or is all zeros")
    if max(span.start_time_unix_nano, span.end_time_unix_nano) > _LAST_TIME:
        raise ValueError("its time is after the year 2262")
    if len(resource) + len(scope) > _MAX_SHARED_SIZE:
        raise ValueError(f"its resource and scope are over {_MAX_SHARED_SIZE >> 10} KiB")
    attributes = _attributes(span.attributes)
    if project and attr.PROJECT not in attributes:
        attributes[attr.PROJECT] = project
    project = attributes.get(attr.PROJECT, DEFAULT_PROJECT)
    if home and project == DEFAULT_PROJECT:
        project = attributes[attr.PROJECT] = home
    if not isinstance(project, str) or not 0 < len(project) <= MAX_NAME_LENGTH:
        raise ValueError(f"{attr.PROJECT} is not a text of 1 to {MAX_NAME_LENGTH} characters")
    row = SpanRow(
        project,
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex(),
        span.name,
        span.kind if 0 <= span.kind < 256 else 0,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        span.status.code if 0 <= span.status.code < 256 else 0,
        span.status.message,
        _dumps(attributes),
        resource,
        scope,
        _dumps(_details(span)),
    )
    return _in_run(row, attributes) if attr.ROLE in attributes or attr.FORMAT in attributes else row


def _in_run(row: SpanRow, attributes: dict[str, Json]) -> SpanRow:
    read = read_attributes(attributes)
    steps, ending, request = 1, "", ""
    match read:
        case StartSpan():
            request = request_preview(read.part(0, 0, None).request)
        case StepSpan():
            steps = read.number + 1
        case CallSpan():
            steps = read.step + 1
        case EndSpan():
            steps, ending = read.steps, read.status
    return row._replace(
        run_id=read.run_id,
        role=read.role,
        agent=read.agent,
        version=read.version or "",
        subject=read.subject or "",
        conversation=read.conversation or "",
        parent_run_id=read.parent_run_id or "",
        root_run_id=read.root_run_id or "",
        steps=steps,
        ending=ending,
        request=request,
    )


def _details(span: Span) -> dict[str, Json]:
    events = [
        {"name": event.name, "time": event.time_unix_nano, "attributes": _attributes(event.attributes)}
        for event in span.events
    ]
    links = [
        {"trace_id": link.trace_id.hex(), "span_id": link.span_id.hex(), "attributes": _attributes(link.attributes)}
        for link in span.links
    ]
    dropped = span.dropped_attributes_count
    return _present(events=events, links=links, trace_state=span.trace_state, flags=span.flags, dropped=dropped)


def _present(**fields: Json) -> dict[str, Json]:
    return {name: value for name, value in fields.items() if value}


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Json]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Json:
    match kind := value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "double_value" if not math.isfinite(value.double_value):
            return json.dumps(value.double_value)
        case _:
            return getattr(value, kind)
