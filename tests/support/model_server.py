"""A stand-in for a model's endpoint on loopback, which speaks OpenAI's API and Anthropic's."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from beliefscope.collector.models.budget import Budget
from beliefscope.collector.models.client import PROBE, Client
from beliefscope.collector.models.endpoint import Endpoint

INPUT_TOKENS, OUTPUT_TOKENS = 600, 100
COST = INPUT_TOKENS + OUTPUT_TOKENS


def completion(text, ending="stop", tokens=(INPUT_TOKENS, OUTPUT_TOKENS), **message):
    """A reply in OpenAI's form."""
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}, "finish_reason": ending}
    usage = tokens and {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)}
    return 200, {}, {"object": "chat.completion", "choices": [choice], "usage": usage}


def message(text, ending="end_turn", tokens=(INPUT_TOKENS, OUTPUT_TOKENS)):
    """A reply in Anthropic's form."""
    content = [{"type": "thinking", "thinking": "Let me see."}] + [{"type": "text", "text": text}] * bool(text)
    usage = {"input_tokens": tokens[0], "output_tokens": tokens[1]}
    return 200, {}, {"type": "message", "role": "assistant", "content": content, "stop_reason": ending, "usage": usage}


def error(status, words, headers=None, **fields):
    return status, headers or {}, {"error": {"message": words, **fields}}


def text_of(request):
    return request["messages"][-1]["content"]


class Spending(dict):
    """A budget's record, in memory."""

    def spent(self, day):
        return sum(tokens for (on, _), tokens in list(self.items()) if on == day)

    def spend(self, day, request_id, tokens, is_settled):
        self[day, request_id] = tokens


class ModelServer:
    """`answer` is given each request, and returns the model's words or a status, headers and a body.

    `before` is asked first, and may return the same or nothing. A request is its JSON with `path`, `headers`, `key`
    and `at` added. The client's probe, which holds no run, goes to `before` but not to `answer`.
    """

    def __init__(self, answer=lambda request: "{}", tls=None):
        self.requests, self.answer, self.before = [], answer, lambda request: None
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                request |= {"path": self.path, "key": self.headers["Authorization"], "at": time.monotonic()}
                request["headers"] = {name.lower(): value for name, value in self.headers.items()}
                status, headers, reply = model._reply(request)
                body = json.dumps(reply).encode()
                with suppress(ConnectionError):
                    self.send_response(status)
                    usual = {"Content-Length": len(body), "Content-Type": "application/json"}
                    for name, value in (usual | headers).items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.anthropic_url = f"{self.url}/messages"
        self.judge_flags = ("--judge-url", self.url, "--judge-model", "stand-in")
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def _reply(self, request):
        self.requests.append(request)
        reply = self.before(request) or ("{}" if text_of(request) == PROBE else self.answer(request))
        if isinstance(reply, str):
            return message(reply) if request["path"].endswith("/messages") else completion(reply)
        return reply


def client_at(url, key="", cap=10**6):
    """A client, and its budget."""
    budget = Budget(Spending(), cap, lambda: 0)
    return Client(Endpoint(url, "stand-in", key), budget), budget
