"""The kinds of OTLP request that are taken, over HTTP and gRPC alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from beliefscope.collector.access.sender import ANYONE, Sender
from beliefscope.collector.ingest.decoding import Decoded, from_json, from_protobuf, logs_from_json, logs_from_protobuf
from beliefscope.collector.ingest.errors import BadRequest
from beliefscope.collector.ingest.limits import TOO_DEEP, Shape, check_json, check_rows
from beliefscope.collector.ingest.rows import rows_of
from beliefscope.collector.store import SpanRow

NOT_KEPT = "The store is unavailable, and the spans were not kept."


@dataclass(frozen=True, slots=True)
class Signal:
    service: str
    shape: Shape
    from_protobuf: Callable[[bytes], Decoded]
    from_json: Callable[[bytes], Decoded]
    response: Callable[..., Message]
    rejected_field: str

    def decode(self, body: bytes, is_json: bool, sender: Sender = ANYONE) -> tuple[list[SpanRow], list[str]]:
        """The rows, and a reason for each one that was left out. Raises BadRequest or Denied."""
        decoded = self._json_within_limits(body) if is_json else self._protobuf_within_limits(body)
        check_rows(rows := rows_of(decoded, sender.project, limited=True))
        return sender.admitted(rows, decoded.rejections), decoded.rejections

    def reply(self, rejections: list[str]) -> Message:
        reasons = "; ".join(list(dict.fromkeys(rejections))[:3])
        partly: dict[str, Any] = {self.rejected_field: len(rejections), "error_message": reasons}
        return self.response(partial_success=partly if rejections else None)

    def _protobuf_within_limits(self, body: bytes) -> Decoded:
        self.shape.check(body)
        try:
            return self.from_protobuf(body)
        except BadRequest:
            self.shape.walk(body)  # the parser doesn't say when it was the nesting
            raise

    def _json_within_limits(self, body: bytes) -> Decoded:
        check_json(body)
        decoded = self.from_json(body)
        if TOO_DEEP in decoded.rejections:
            raise BadRequest(400, TOO_DEEP)
        TRACES.shape.check(decoded.request.SerializeToString())
        return decoded


TRACES = Signal(
    "opentelemetry.proto.collector.trace.v1.TraceService",
    Shape(ExportTraceServiceRequest.DESCRIPTOR),
    from_protobuf,
    from_json,
    ExportTraceServiceResponse,
    "rejected_spans",
)
LOGS = Signal(
    "opentelemetry.proto.collector.logs.v1.LogsService",
    Shape(ExportLogsServiceRequest.DESCRIPTOR),
    logs_from_protobuf,
    logs_from_json,
    ExportLogsServiceResponse,
    "rejected_log_records",
)
