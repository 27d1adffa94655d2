"""A stand-in for OpenAI's and Anthropic's APIs on loopback, whose model follows a script."""

import json
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import scenario

THOUGHT = "Perhaps the printer is out of paper."


class ScriptedModel:
    """Each of `turns` is a list of (tool, arguments), or the words of an answer. The turn that is played is the one
    after those whose results, or words, are in the request, so any number of runs can share it. `turns` may also be
    a function of the request that returns them, to give each agent a script of its own.

    With `thinks` set, it reasons before each turn.
    `errors` holds statuses to answer with before it goes on. `before_event`, if set, is called with the number of each
    event of a stream before that is sent, and cuts the connection by returning False."""

    def __init__(self, turns=(*scenario.TURNS, scenario.ANSWER)):
        self.turns, self.requests = turns if callable(turns) else list(turns), []
        self.errors, self.before_event, self._stored = [], None, {}
        self.thinks, self.finished, model = False, {}, self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                model.requests.append(request)
                if model.errors:
                    status, error = model.errors.pop(0), {"type": "api_error", "message": "Busy."}
                    lost = {"details": {"error_code": "thread_not_found"}} if status == 404 else {}
                    return self.send_json(status, {"error": error | lost})
                path = self.path.partition("?")[0]
                reply = _WRITERS[path](model.turn_after(request))
                if model.thinks:
                    _add_thought(reply)
                if path == "/v1/responses" or request.get("thread"):
                    model.store(request, reply)
                if request.get("background"):
                    model.finished[reply["id"]], reply = reply, reply | {"status": "queued", "output": []}
                return self.send_events(_EVENTS[path](reply)) if request.get("stream") else self.send_json(200, reply)

            def do_GET(self):
                self.send_json(200, model.finished[self.path.rpartition("/")[2]])

            def send_json(self, status, reply):
                body = json.dumps(reply).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def send_events(self, events):
                sent = [_sse(event) for event in events]
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.send_header("Content-Length", str(sum(map(len, sent))))
                self.end_headers()
                with suppress(ConnectionError):  # the reader may leave early
                    for number, event in enumerate(sent):
                        if model.before_event and model.before_event(number) is False:
                            return
                        self.wfile.write(event)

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

    def store(self, request, reply):
        self._stored[reply["id"]] = history = [self.history_of(request), reply.get("output") or reply["content"]]
        if request.get("conversation"):
            self._stored[str(request["conversation"])] = history

    def history_of(self, request):
        """With what the server holds of it."""
        previous = request.get("previous_response_id") or request.get("thread", {}).get("previous_message_id")
        held = self._stored.get(str(previous or request.get("conversation")))
        return [held, request.get("messages", request.get("input"))]

    def turn_after(self, request):
        turns = self.turns(request) if callable(self.turns) else self.turns
        sent = json.dumps(self.history_of(request))
        results = sum(map(sent.count, ('"role": "tool"', '"type": "function_call_output"', '"type": "tool_result"')))
        for turn in turns:
            if isinstance(turn, str):
                if json.dumps(turn) not in sent:
                    return turn
            elif (results := results - len(turn)) < 0:
                return turn
        return turns[-1]


def _add_thought(reply):
    if "choices" in reply:
        reply["choices"][0]["message"]["reasoning_content"] = THOUGHT
    elif "output" in reply:
        summary = [{"type": "summary_text", "text": THOUGHT}]
        reply["output"].insert(0, {"type": "reasoning", "id": _id("rs"), "summary": summary, "status": "completed"})
    else:
        reply["content"].insert(0, {"type": "thinking", "thinking": THOUGHT, "signature": "none"})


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


def _pieces(text):
    return [text[at : at + 16] for at in range(0, len(text), 16)]


def _sse(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _chat_events(reply):
    [choice] = reply["choices"]
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(choice["message"]["content"] or ""))]
    deltas += [{"reasoning_content": piece} for piece in _pieces(choice["message"].get("reasoning_content", ""))]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        pieces = _pieces(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces]
    chunk = reply | {"object": "chat.completion.chunk", "usage": None}
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield chunk | {"choices": [], "usage": reply["usage"]}
    yield "[DONE]"


def _response_events(reply):
    events = [("created", {"response": reply | {"status": "in_progress", "output": [], "usage": None}})]
    for index, item in enumerate(reply["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
        events.append(("output_item.added", {"output_index": index, "item": item | empty | {"status": "in_progress"}}))
        if item["type"] == "message":
            [part], at = item["content"], at | {"content_index": 0}
            events.append(("content_part.added", at | {"part": part | {"text": ""}}))
            events += [("output_text.delta", at | {"delta": each, "logprobs": []}) for each in _pieces(part["text"])]
            events.append(("output_text.done", at | {"text": part["text"], "logprobs": []}))
            events.append(("content_part.done", at | {"part": part}))
        elif item["type"] == "function_call":
            events += [("function_call_arguments.delta", at | {"delta": each}) for each in _pieces(item["arguments"])]
            events.append(("function_call_arguments.done", at | {"name": item["name"], "arguments": item["arguments"]}))
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append(("completed", {"response": reply}))
    return [{"type": f"response.{kind}", "sequence_number": at} | rest for at, (kind, rest) in enumerate(events)]


def _message_events(reply):
    yield {"type": "message_start", "message": reply | {"content": [], "stop_reason": None}}
    for index, block in enumerate(reply["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": each} for each in _pieces(block["text"])]
        elif block["type"] == "thinking":
            deltas = [{"type": "thinking_delta", "thinking": each} for each in _pieces(block["thinking"])]
            empty = {"thinking": ""}
        else:
            pieces = _pieces(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": each} for each in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}


_EVENTS = {"/v1/chat/completions": _chat_events, "/v1/responses": _response_events, "/v1/messages": _message_events}
_WRITERS = {"/v1/chat/completions": _chat, "/v1/responses": _response, "/v1/messages": _message}
