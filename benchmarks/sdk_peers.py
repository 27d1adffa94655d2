"""What the SDK's benchmarks share: the command that runs each SDK, and a receiver on loopback."""

import gzip
import socket
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import sdk_cases
from peers import environment

TITLES = {
    "plain": "plain OpenTelemetry span",
    "phoenix": "Phoenix @tool",
    "langfuse": "Langfuse @observe",
    "beliefscope": "Beliefscope, 50 beliefs too",
}
_REQUIREMENTS = {"langfuse": ["langfuse"], "phoenix": ["arize-phoenix-otel", "opentelemetry-sdk<1.46"]}


def python_of(sdk: str) -> str | Path:
    return environment(f"{sdk}-sdk", *_REQUIREMENTS[sdk]) if sdk in _REQUIREMENTS else sys.executable


def command(sdk: str, endpoint: str, *task: object) -> list[str]:
    return list(map(str, [python_of(sdk), sdk_cases.__file__, sdk, endpoint, *task]))


class Receiver:
    """It holds its port from the start, and refuses connections until it is told to `listen`."""

    def __init__(self) -> None:
        self._bodies = bodies = list[bytes]()

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
                with suppress(ConnectionError):
                    self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.request_queue_size = socket.SOMAXCONN
        self._server.server_bind()
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def listen(self, answers: bool = True) -> None:
        self._server.server_activate()
        if answers:
            threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def take_calls(self) -> int:
        """How many different spans of the tool have come since it was last asked. They are decoded only now."""
        calls = set[bytes]()
        while self._bodies:
            body = self._bodies.pop()
            request = ExportTraceServiceRequest.FromString(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)
            spans = (span for each in request.resource_spans for scope in each.scope_spans for span in scope.spans)
            calls.update(span.span_id for span in spans if span.name.endswith(sdk_cases.TOOL))
        return len(calls)
