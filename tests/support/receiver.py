"""An OTLP receiver on loopback that keeps what it gets, for testing the SDK without a database."""

import gzip
import socket
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from beliefscope import sdk as bs
from beliefscope.collector.analysis import analyze
from beliefscope.collector.ingest.decoding import from_protobuf
from beliefscope.collector.ingest.rows import rows_of
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.store import StoredSpan


class Receiver:
    """`answers` holds (status, headers) pairs to give before it starts to accept.

    `judge` may take their place. It gets a request's headers and rows, and returns a status or the rows to keep.
    """

    def __init__(self, port=0, judge=lambda headers, rows: rows, tls=None):
        self.rows, self.bodies, self.requests, self.answers, self.rejections = [], [], [], [], []
        self.judge = judge
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
                receiver.requests.append((self.path, self.headers))
                status, headers = receiver.answers.pop(0) if receiver.answers else (200, {})
                status, reply = self.take(body) if status == 200 else (status, b"")
                with suppress(ConnectionError):  # the sender may have gone
                    self.send_response(status)
                    for name, value in {**headers, "Content-Length": str(len(reply))}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(reply)

            def do_GET(self):
                receiver.requests.append((self.path, self.headers))
                self.send_error(404)

            def take(self, body):
                rows = rows_of(decoded := from_protobuf(body))
                if isinstance(kept := receiver.judge(self.headers, rows), int):
                    return kept, b""
                receiver.rows += kept
                receiver.rejections += decoded.rejections
                receiver.bodies.append(body)
                partly = {"rejected_spans": len(rows) - len(kept), "error_message": "not these"}
                return 200, ExportTraceServiceResponse(
                    partial_success=partly if kept != rows else None
                ).SerializeToString()

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def spans(self):
        assert bs.flush()
        assert not self.rejections
        return list(self.rows)

    def sent(self):
        self.spans()
        return b"".join(self.bodies).decode(errors="replace")

    def runs(self):
        return runs_from(self.spans())

    def run(self):
        [run] = self.runs()
        return run

    def reports(self):
        runs, groups = self.runs(), defaultdict(list)
        for run in runs:
            groups[run.identity.context].append(run)
        reports = {report.run_id: report for group in groups.values() for report in analyze(group)}
        return [reports[run.identity.run_id] for run in runs]

    def findings(self):
        return [finding for report in self.reports() for finding in report.findings]


def runs_from(rows):
    by_run = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.started_at):
        fields = {name: getattr(row, name) for name in StoredSpan._fields if name != "received_at"}
        by_run[row.run_id].append(StoredSpan(received_at=0, **fields))
    return [assemble(spans)[0] for spans in by_run.values()]


def reserved_port():
    """A socket that holds a port and doesn't listen, so connections to it are refused."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    return holder


class Outage:
    """An address that refuses connections until `end` puts a Receiver there."""

    def __enter__(self):
        self._holder, self._receiver = reserved_port(), None
        self._port = self._holder.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        return self

    def __exit__(self, *error):
        (self._receiver or self._holder).close()

    def end(self, **settings):
        self._holder.close()
        self._receiver = Receiver(self._port, **settings)
        return self._receiver
