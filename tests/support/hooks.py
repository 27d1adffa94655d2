"""Receivers of alerts, on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from beliefscope import sdk as bs
from support.server import eventually
from support.tools import call, run


class Hook:
    """`answers` holds (status, headers, body) to give before `status`. It answers once `gate` is set."""

    def __init__(self, tls=None):
        self.requests, self.answers, self.status, self.gate = [], [], 200, threading.Event()
        self.gate.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status, headers, reply = hook.answers.pop(0) if hook.answers else (hook.status, {}, b"ok")
                seen = {"path": self.path, "headers": self.headers, "body": body, "status": status}
                hook.requests.append(SimpleNamespace(**seen, json=json.loads(body), at=time.monotonic()))
                hook.gate.wait(60)
                self.send_response(status)
                for name, value in {**headers, "Content-Length": str(len(reply))}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}/hooks/T0PS3CRET"
        self.channel = {"type": "webhook", "url": self.url}
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.gate.set()
        self._server.shutdown()
        self._server.server_close()

    def got(self, count):
        """The messages so far, once there are this many."""
        eventually(lambda: len(self.requests) >= count)
        return [each.json for each in self.requests]


def refund(agent, cached=14, key="window_days", tool="read_cache", **options):
    """A run that drifts unless the cache says 30."""

    @run(name=agent, **options)
    def _():
        bs.believe(key, call("get_policy", {"window_days": 30, "updated_at": "2026-03-01"})["window_days"])
        bs.believe(key, call(tool, {"window_days": cached, "updated_at": "2025-11-12"})["window_days"])
