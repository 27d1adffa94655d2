"""GenAI events that come as log records. Each is kept as a span under the one that it tells of."""

import hashlib

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from beliefscope.collector.store import SpanRow
from beliefscope.schemas.conventions.attributes import BODY, EVENT_NAME

# In its request. A clock that counts milliseconds gives a whole history one time.
POSITION = "beliefscope.event.position"


def as_spans(logs: ExportLogsServiceRequest, rejections: list[str]) -> ExportTraceServiceRequest:
    request = ExportTraceServiceRequest()
    for resource_logs in logs.resource_logs:
        resource_spans = request.resource_spans.add(resource=resource_logs.resource)
        for scope_logs in resource_logs.scope_logs:
            spans = resource_spans.scope_spans.add(scope=scope_logs.scope).spans
            for position, record in enumerate(scope_logs.log_records):
                named = next((each.value.string_value for each in record.attributes if each.key == EVENT_NAME), "")
                if (name := record.event_name or named).startswith("gen_ai.") and any(record.span_id):
                    spans.append(_span(record, name, position))
                else:
                    rejections.append("only GenAI events that belong to a span are kept")
    return request


def is_event(row: SpanRow) -> bool:
    return f'"{POSITION}":' in row.attributes


def _span(record: LogRecord, name: str, position: int) -> Span:
    # The same when a request is sent again.
    span_id = hashlib.sha256(record.SerializeToString(deterministic=True) + position.to_bytes(8)).digest()[:8]
    span = Span(trace_id=record.trace_id, span_id=span_id, parent_span_id=record.span_id, name=name)
    span.start_time_unix_nano = span.end_time_unix_nano = record.time_unix_nano or record.observed_time_unix_nano
    span.attributes.extend(record.attributes)
    span.attributes.add(key=EVENT_NAME, value=AnyValue(string_value=name))
    span.attributes.add(key=BODY, value=record.body)
    span.attributes.add(key=POSITION, value=AnyValue(int_value=position))
    return span
