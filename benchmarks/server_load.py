"""The requests that the server benchmarks send, and their senders."""

import gzip
import http.client
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from beliefscope.schemas import attributes as attr
from beliefscope.schemas.belief import Belief
from beliefscope.schemas.diff import Add
from beliefscope.schemas.run import Call, End, Identity, Start, Step
from beliefscope.schemas.wire import Attributes, Part, SpanContent, span_of

SENDERS = 8
# As OpenTelemetry's SDKs send them.
BATCH = 512

# In every id of a template, and replaced each time that it is sent.
_TAG = b"@@@@@@"
_TEMPLATES = 16
_STEPS = 15
_VALUE_FIELDS = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}
_random = random.Random(1)
_WORDS = ["".join(_random.choices("etaoinshrdlucmfwyp", k=_random.randint(2, 9))) for _ in range(5000)]


class Refused(Exception):
    """The server rejected a request, or some of its spans."""


@dataclass(frozen=True)
class Load:
    """Templates of requests, each of `spans` spans in `runs` whole runs."""

    templates: list[bytes]
    spans: int
    runs: int = 0

    @property
    def span_bytes(self) -> int:
        return sum(map(len, self.templates)) // (len(self.templates) * self.spans)

    def requests(self, number: int) -> Iterator[bytes]:
        """No two share an id."""
        tags = (b"%06x" % tag for tag in _random.sample(range(16**6), number))
        return (body.replace(_TAG, tag) for tag, body in zip(tags, cycle(self.templates)))


def plain_spans() -> Load:
    """Traces of eight spans, as a web service's instrumentation makes them."""

    def span(number: int) -> Span:
        attributes: Attributes = {
            "http.request.method": "POST",
            "http.route": "/orders/{id}",
            "http.response.status_code": 200,
            "server.address": "orders.example",
            "url.path": f"/orders/{_random.randrange(10**6)}",
            "user.id": f"u{_random.randrange(10**4)}",
            "input.value": json.dumps(_record(4)),
            "output.value": json.dumps(_record(21)),
        }
        now, root = time.time_ns(), number - number % 8
        made = as_span(SpanContent("POST /orders/{id}", now, now + 10**6, attributes), _trace(root), _span(number))
        made.parent_span_id = _span(root) if number > root else b""
        return made

    return Load([request_of(map(span, range(BATCH))) for _ in range(_TEMPLATES)], BATCH)


def own_spans() -> Load:
    """Runs of 15 steps, in each of which a tool's result becomes beliefs."""
    runs = BATCH // (2 * _STEPS + 2)
    return Load([request_of(span for run in range(runs) for span in _run(run)) for _ in range(_TEMPLATES)], BATCH, runs)


def refund_runs() -> Load:
    """What the SDK sends for examples/refund_agent.py, each time as another customer's run."""
    spans, runs = _recorded(Path(__file__).parents[1] / "examples" / "refund_agent.py"), 6

    def copies() -> Iterator[Span]:
        for run in range(runs):
            for span in map(Span.FromString, spans):
                span.trace_id = _trace(run)
                for pair in span.attributes:
                    if pair.key in (attr.RUN_ID, attr.SUBJECT):
                        pair.value.string_value = f"{_TAG.decode()}{run}"
                yield span

    return Load([request_of(copies())], len(spans) * runs, runs)


def as_span(content: SpanContent, trace_id: bytes, span_id: bytes) -> Span:
    span = Span(trace_id=trace_id, span_id=span_id, name=content.name, kind=Span.SPAN_KIND_INTERNAL)
    span.start_time_unix_nano, span.end_time_unix_nano = content.started, content.ended
    for key, value in content.attributes.items():
        setattr(span.attributes.add(key=key).value, _VALUE_FIELDS[type(value)], value)
    return span


def request_of(spans: Iterable[Span], service: str = "orders", project: str = "") -> bytes:
    request = ExportTraceServiceRequest()
    resource_spans = request.resource_spans.add()
    resource_spans.resource.attributes.add(key="service.name").value.string_value = service
    if project:
        resource_spans.resource.attributes.add(key=attr.PROJECT).value.string_value = project
    resource_spans.scope_spans.add().spans.extend(spans)
    return request.SerializeToString()


def send(port: int, bodies: Iterator[bytes], senders: int = SENDERS) -> None:
    """Each sender waits for one answer before its next request, and sends again what the server was too busy for."""
    taking = threading.Lock()

    def sender(_: int) -> None:
        while True:
            with taking:
                if (body := next(bodies, None)) is None:
                    return
            while not _post(port, body):
                time.sleep(1)

    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(sender, range(senders)))


def _post(port: int, body: bytes) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    connection.request("POST", "/v1/traces", body, {"Content-Type": "application/x-protobuf"})
    response = connection.getresponse()
    answer = response.read()
    connection.close()
    if response.status not in (200, 429, 503) or (response.status == 200 and answer):
        raise Refused(f"the server answered {response.status}: {answer[:300]!r}")
    return response.status == 200


def _run(number: int) -> Iterator[Span]:
    now, request = time.time_ns(), " ".join(_random.choices(_WORDS, k=20))
    parts: list[Part] = [End(now, now + 10**9, "ok", _STEPS, "Done."), Start(now, request)]
    for step in range(_STEPS):
        result, began = _record(33), now + step * 10**6
        diff = [Add(Belief(f"facts.{key}", value)) for key, value in islice(result.items(), 5)]
        parts.append(Call(f"c{step}", "get_order", step, {"order": step}, began, began + 1000, result=result))
        parts.append(Step(step, began, began + 10**6, call_count=1, diff=list(diff), snapshot=None if step else []))
    identity = Identity(f"{_TAG.decode()}{number:026x}", "orders")
    for place, part in enumerate(parts):
        content = span_of(identity, part)
        content.attributes[attr.MASKING] = "done"  # as the SDK sends them
        span = as_span(content, _trace(number), _span(place))
        span.parent_span_id = _span(0) if place else b""
        yield span


def _record(size: int) -> dict[str, Any]:
    values = (" ".join(_random.choices(_WORDS, k=5)) if n % 2 else _random.randrange(10**6) for n in count())
    return dict(zip(_random.sample(_WORDS[:200], size), values, strict=False))


def _trace(number: int) -> bytes:
    return _TAG + number.to_bytes(10)


def _span(number: int) -> bytes:
    return _TAG + number.to_bytes(2)


def _recorded(agent: Path) -> list[bytes]:
    request = ExportTraceServiceRequest()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request.MergeFromString(gzip.decompress(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver, tempfile.TemporaryDirectory() as spool:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        settings = {"BELIEFSCOPE_ENDPOINT": f"http://127.0.0.1:{receiver.server_port}", "BELIEFSCOPE_SPOOL_DIR": spool}
        subprocess.run([sys.executable, agent], env=os.environ | settings, check=True, capture_output=True)
        receiver.shutdown()
    scopes = (scope for resource in request.resource_spans for scope in resource.scope_spans)
    return [span.SerializeToString() for scope in scopes for span in scope.spans]
