"""The body of an OTLP request, in either encoding, as protobuf messages."""

import base64
import json
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import ScopeSpans, Span

from beliefscope.collector.ingest.errors import BadRequest as BadRequest
from beliefscope.collector.ingest.limits import TOO_DEEP
from beliefscope.collector.ingest.logs import as_spans
from beliefscope.schemas.text import tamed
from beliefscope.schemas.wire import MAX_REQUEST_BYTES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TOO_LARGE = f"The request is over {MAX_REQUEST_BYTES >> 20} MiB, counted after decompression; send smaller batches."

_MAX_FRAMES = 64
# A frame says how much memory its decoder needs, and none needs more than a whole request.
_ZSTD_LIMITS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: (MAX_REQUEST_BYTES - 1).bit_length()}
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    **dict.fromkeys(("gzip", "x-gzip", "deflate"), lambda: zlib.decompressobj(zlib.MAX_WBITS | 32)),
    "zstd": lambda: zstd.ZstdDecompressor(options=_ZSTD_LIMITS),
}
_WINDOW_TOO_LARGE = (
    f"The body's zstd window is over {MAX_REQUEST_BYTES >> 20} MiB; send smaller batches, or use a level under 21."
)
_ID_FIELDS = ("traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id")
_UNPARSABLE = (json_format.ParseError, AttributeError, TypeError, ValueError, OverflowError, RecursionError)


@dataclass(slots=True)
class Decoded:
    """`rejections` has a reason for each span that was left out."""

    request: ExportTraceServiceRequest
    rejections: list[str] = field(default_factory=list)


def decompressed(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding not in _DECOMPRESSORS:
        raise BadRequest(415, f"Content-Encoding {encoding[:40]!r} is not supported; use gzip, zstd or none.")
    data = bytearray()
    for _ in range(_MAX_FRAMES):
        if not body:
            return bytes(data)
        frame = _DECOMPRESSORS[encoding]()
        try:
            data += frame.decompress(body, MAX_REQUEST_BYTES + 1 - len(data))
        except (zlib.error, zstd.ZstdError) as error:
            if "too much memory" in str(error):
                raise BadRequest(413, _WINDOW_TOO_LARGE) from None
            break
        if len(data) > MAX_REQUEST_BYTES:
            raise BadRequest(413, TOO_LARGE)
        if not frame.eof:
            break
        body = frame.unused_data
    raise BadRequest(400, f"The body is not whole {encoding} data.")


def from_protobuf(body: bytes) -> Decoded:
    try:
        return Decoded(ExportTraceServiceRequest.FromString(body))
    except DecodeError:
        raise BadRequest(400, "The body is not an ExportTraceServiceRequest in protobuf.") from None


def logs_from_protobuf(body: bytes) -> Decoded:
    try:
        return _from_logs(ExportLogsServiceRequest.FromString(body))
    except DecodeError:
        raise BadRequest(400, "The body is not an ExportLogsServiceRequest in protobuf.") from None


def logs_from_json(body: bytes) -> Decoded:
    data = _object_in(body)
    try:
        for resource in _under(data, "resourceLogs", "resource_logs"):
            for scope in _under(resource, "scopeLogs", "scope_logs"):
                for record in _under(scope, "logRecords", "log_records"):
                    _ids_to_base64(record)
        return _from_logs(json_format.ParseDict(data, ExportLogsServiceRequest(), True))
    except _UNPARSABLE as error:
        raise BadRequest(400, f"The body is not an ExportLogsServiceRequest: {_reason(error)}") from None


def _from_logs(logs: ExportLogsServiceRequest) -> Decoded:
    rejections: list[str] = []
    return Decoded(as_spans(logs, rejections), rejections)


def _under(holder: Any, *names: str) -> list[Any]:
    return [item for name in names for item in holder.get(name) or ()]


def _object_in(body: bytes) -> dict[str, Any]:
    try:
        # JSON may escape half of a surrogate pair, as a JavaScript string cut in the middle does. Protobuf can't.
        data = json.loads(body or b"{}")
        data = tamed(data, 200) if b"\\ud" in body.lower() else data
    except (ValueError, RecursionError) as error:
        raise BadRequest(400, f"The body is not JSON: {_reason(error)}") from None
    if not isinstance(data, dict):
        raise BadRequest(400, "The body is not a JSON object.")
    return data


def from_json(body: bytes) -> Decoded:
    data, decoded = _object_in(body), Decoded(ExportTraceServiceRequest())
    try:
        for resource in _taken(data, "resourceSpans", "resource_spans"):
            scopes = _taken(resource, "scopeSpans", "scope_spans")
            resource_spans = json_format.ParseDict(resource, decoded.request.resource_spans.add(), True)
            for scope in scopes:
                spans = _taken(scope, "spans")
                scope_spans = json_format.ParseDict(scope, resource_spans.scope_spans.add(), True)
                for span in spans:
                    _add_span(span, scope_spans, decoded.rejections)
    except _UNPARSABLE as error:
        raise BadRequest(400, f"The body is not an ExportTraceServiceRequest: {_reason(error)}") from None
    return decoded


def _taken(holder: Any, *names: str) -> list[Any]:
    if not isinstance(holder, dict):
        raise ValueError(f"what holds {names[0]} is not an object")
    items: object = next((value for name in names if (value := holder.pop(name, None)) is not None), [])
    if not isinstance(items, list):
        raise ValueError(f"{names[0]} is not a list")
    return items


def _add_span(span: Any, scope_spans: ScopeSpans, rejections: list[str]) -> None:
    try:
        if not isinstance(span, dict):
            raise ValueError("it is not an object")
        for holder in (span, *(span.get("links") or ())):
            _ids_to_base64(holder)
        scope_spans.spans.append(json_format.ParseDict(span, Span(), True))
    except _UNPARSABLE as error:
        rejections.append(_reason(error))


def _reason(error: Exception) -> str:
    """Protobuf's own words for nesting come after the path of every level."""
    return TOO_DEEP if isinstance(error, RecursionError) or "Message too deep" in str(error) else str(error)[:200]


def _ids_to_base64(holder: Any) -> None:
    """OTLP's JSON has hex where protobuf's has base64."""
    for name in _ID_FIELDS:
        if holder.get(name):
            holder[name] = base64.b64encode(_from_hex(name, holder[name])).decode()


def _from_hex(name: str, value: Any) -> bytes:
    try:
        return bytes.fromhex(value)
    except (TypeError, ValueError):
        raise ValueError(f"its {name} is not hex") from None
