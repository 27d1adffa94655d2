"""A receiver of alerts on loopback, which notes when each one came."""

import json
import random
import string
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import inf
from typing import Any

from loads.watched_server import Server

SECONDS_TO_WAIT = 90


class Alerts:
    """An alert is known by the tool that it blames. Each trial has a tool of its own, and so an alert of its own."""

    def __init__(self) -> None:
        self.arrivals: dict[str, float] = {}
        self.repeats = 0
        self._began: dict[str, float] = {}

    def new_tool(self) -> str:
        return f"read_invoice_{''.join(random.choices(string.ascii_lowercase, k=8))}"

    def expect(self, tool: str) -> None:
        self._began[tool] = time.perf_counter()

    def delays(self, tools: list[str]) -> list[float]:
        """Wait for their alerts. The delay of one that doesn't come is infinite."""
        deadline = max(self._began.values()) + SECONDS_TO_WAIT
        while time.perf_counter() < deadline and not all(tool in self.arrivals for tool in tools):
            time.sleep(0.1)
        return [self.arrivals.get(tool, inf) - self._began[tool] for tool in tools]


@contextmanager
def alerts_of(server: Server) -> Iterator[Alerts]:
    alerts = Alerts()

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            alerts.repeats += message["finding"]["tool"] in alerts.arrivals
            alerts.arrivals.setdefault(message["finding"]["tool"], time.perf_counter())
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        try:
            channel = {"type": "webhook", "url": f"http://127.0.0.1:{hook.server_port}"}
            server.running.read("/api/v1/alerts/rules", {"name": "hijacks", "kind": "hijacked", "channels": [channel]})
            yield alerts
        finally:
            hook.shutdown()
