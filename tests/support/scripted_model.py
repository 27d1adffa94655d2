"""A stand-in for OpenAI's and Anthropic's APIs on loopback, whose model follows a script."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import scenario


class ScriptedModel:
    """Each of `turns` is a list of (tool, arguments), or the words of an answer. The turn that is played is the one
    after those whose results, or words, are in the request, so any number of runs can share it."""

    def __init__(self, turns=(*scenario.TURNS, scenario.ANSWER)):
        self.turns, self.requests = list(turns), []
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                model.requests.append(request)
                write = _WRITERS[self.path.partition("?")[0]]
                body = json.dumps(write(model.turn_after(request))).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    @property
    def environment(self):
        """Points the clients here, and keeps the frameworks from calling their makers."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "none",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "none",
            "LANGSMITH_TRACING": "false",
            "MEM0_TELEMETRY": "false",
        }

    def turn_after(self, request):
        sent = json.dumps(request.get("messages", request.get("input")))
        results = sum(map(sent.count, ('"role": "tool"', '"type": "function_call_output"', '"type": "tool_result"')))
        for turn in self.turns:
            if isinstance(turn, str):
                if json.dumps(turn) not in sent:
                    return turn
            elif (results := results - len(turn)) < 0:
                return turn
        return self.turns[-1]


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _chat(turn):
    message = {"role": "assistant", "content": turn if isinstance(turn, str) else None}
    if not isinstance(turn, str):
        message["tool_calls"] = [
            {"id": _id("call"), "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
            for tool, arguments in turn
        ]
    choice = {"index": 0, "message": message, "finish_reason": "stop" if isinstance(turn, str) else "tool_calls"}
    usage = {"prompt_tokens": 50, "completion_tokens": 10, "total_tokens": 60}
    reply = {"id": _id("chatcmpl"), "object": "chat.completion", "created": 1, "model": "scripted"}
    return reply | {"choices": [choice], "usage": usage}


def _response(turn):
    if isinstance(turn, str):
        content = [{"type": "output_text", "text": turn, "annotations": []}]
        output = [{"type": "message", "id": _id("msg"), "role": "assistant", "content": content}]
    else:
        output = [
            {"type": "function_call", "id": _id("fc"), "call_id": _id("call"), "name": tool}
            | {"arguments": json.dumps(arguments)}
            for tool, arguments in turn
        ]
    usage = {"input_tokens": 50, "output_tokens": 10, "total_tokens": 60}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    reply = {"id": _id("resp"), "object": "response", "created_at": 1, "model": "scripted", "status": "completed"}
    reply |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "usage": usage}
    return reply | {"output": [item | {"status": "completed"} for item in output]}


def _message(turn):
    if isinstance(turn, str):
        content, reason = [{"type": "text", "text": turn}], "end_turn"
    else:
        content = [{"type": "tool_use", "id": _id("toolu"), "name": tool, "input": given} for tool, given in turn]
        reason = "tool_use"
    reply = {"id": _id("msg"), "type": "message", "role": "assistant", "model": "scripted", "stop_sequence": None}
    return reply | {"content": content, "stop_reason": reason, "usage": {"input_tokens": 50, "output_tokens": 10}}


_WRITERS = {"/v1/chat/completions": _chat, "/v1/responses": _response, "/v1/messages": _message}
