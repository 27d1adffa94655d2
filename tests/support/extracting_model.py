"""A stand-in for an OpenAI-compatible server on loopback, whose model reads "The X is Y." as a fact."""

import json
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.transcripts import transcript

COST = 700


def completion(content, usage=COST):
    reply = {"choices": [{"message": {"role": "assistant", "content": content}}]}
    return 200, {}, reply | ({"usage": {"total_tokens": usage}} if usage else {})


def asked(request):
    return json.loads(request["messages"][-1]["content"])


def refund(**fields):
    """The cache overturns the policy, and only the agent's words show it."""
    return transcript(
        "Can order 1041 be refunded?",
        ("get_policy", {"region": "EU"}, '{"window_days": 30}'),
        "The window days is 30.",
        ("read_cache", {"key": "policy"}, '{"window_days": 14}'),
        "The days window is 14.",
        **fields,
    )


class ExtractingModel:
    """`before` is called with each request. It may return a status, headers and a body to answer with."""

    def __init__(self):
        self.requests, self.before = [], lambda request: None
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                request |= {"path": self.path, "key": self.headers["Authorization"], "at": time.monotonic()}
                model.requests.append(request)
                status, headers, reply = model.before(request) or completion(_read(request))
                body = json.dumps(reply).encode()
                with suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in {"Content-Length": len(body), **headers}.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.flags = ("--extract-url", self.url, "--extract-model", "stand-in")
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()


def _read(request):
    text = "\n".join(each["text"] for each in asked(request)["step"])
    found = [
        {"quote": each[0], "kind": "fact", "key": each[1], "value": each[2]}
        for each in re.finditer(r"The ([\w ]+) is (.+?)\.", text)
    ]
    invented = {"quote": "the moon is cheese", "kind": "fact", "key": "moon", "value": "cheese"}
    return json.dumps({"beliefs": [*found, invented]})
