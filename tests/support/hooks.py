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

    def at(self, path):
        """Another channel on the same host."""
        return {"type": "webhook", "url": f"{self.url}/{path}"}

    def taken(self):
        """The end of the path, and the status, of each message that it accepted."""
        return [(each.path.rpartition("/")[2], each.json["status"]) for each in self.requests if each.status == 200]


def refund(agent, cached=14, key="window_days", tool="read_cache", **options):
    """A run that drifts unless the cache says 30."""

    @run(name=agent, **options)
    def _():
        bs.believe(key, call("get_policy", {"window_days": 30, "updated_at": "2026-03-01"})["window_days"])
        bs.believe(key, call(tool, {"window_days": cached, "updated_at": "2025-11-12"})["window_days"])


def is_over(history):
    return history["alert"]["state"] == "resolved" and all(each["state"] != "pending" for each in history["deliveries"])


def alerts_of(server, rule):
    return [each for each in server.get("/alerts", limit=200)["alerts"] if each["rule_id"] == rule["id"]]


def settled(server, alert_id):
    """The reason and the state of each of its messages, once it has some and none is waiting."""

    def listed():
        deliveries = server.get(f"/alerts/{alert_id}")["deliveries"]
        return all(each["state"] != "pending" for each in deliveries) and deliveries

    return [(each["reason"], each["state"]) for each in eventually(listed)]


def failing(server, rule):
    """The id of its one alert, once a message has failed."""
    alert_id = eventually(lambda: alerts_of(server, rule))[0]["id"]
    eventually(lambda: alert_id in server.get("/alerts", limit=200)["undelivered"])
    return alert_id


def change(server, rule, **fields):
    reply = server.http.put(
        f"/api/v1/alerts/rules/{rule['id']}", json=server.get(f"/alerts/rules/{rule['id']}") | fields
    )
    assert reply.status_code == 200, reply.text
    return reply.json()
