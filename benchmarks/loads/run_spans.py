"""A script as spans: in the SDK's format, or as GenAI instrumentation sends it. Each step is built when it is due."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from itertools import count

import msgspec
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from beliefscope.schemas import attributes as attr
from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Call, End, Identity, Observation, Start, Step
from beliefscope.schemas.wire import Attributes, Part, SpanContent, span_of
from loads.coding_runs import INSTRUCTIONS, Move, Script
from server_load import as_span, request_of

_ROOT = (1).to_bytes(8)
_JSON_ATTRIBUTES = "gen_ai.input.messages", "gen_ai.output.messages"


class SdkRun:
    """The spans that the SDK sends for a script."""

    def __init__(self, script: Script, project: str = "default") -> None:
        self.script, self._trace, self._ids, self._began = script, os.urandom(16), count(2), time.time_ns()
        self.identity = Identity(self._trace.hex(), script.agent, project)

    def steps(self) -> Iterator[list[Span]]:
        """Yield the spans of each move: the step that its reply closes, and its call."""
        began = self._began
        for number, move in enumerate(self.script.moves):
            parts: list[Part] = [] if number else [Start(began, self.script.request)]
            parts.append(self._step(number, began, move.said))
            began = time.time_ns()
            parts.append(Call(f"call_{number}", move.tool, number + 1, move.arguments, began, began, move.result))
            yield [self._span(part, next(self._ids).to_bytes(8)) for part in parts]

    def end(self) -> list[Span]:
        last, now = len(self.script.moves), time.time_ns()
        step = self._span(self._step(last, now, self.script.answer), next(self._ids).to_bytes(8))
        return [step, self._span(End(self._began, now, "ok", last + 1, self.script.answer), _ROOT)]

    def _step(self, number: int, began: int, reply: str) -> Step:
        heard = [] if number else [Observation("system", INSTRUCTIONS)]
        return Step(number, began, time.time_ns(), call_count=min(number, 1), observations=heard, replies=[reply])

    def _span(self, part: Part, span_id: bytes) -> Span:
        content = span_of(self.identity, part)
        content.attributes[attr.MASKING] = "done"
        span = as_span(content, self._trace, span_id)
        span.parent_span_id = b"" if span_id == _ROOT else _ROOT
        return span


class GenAiRun:
    """A span for each model call, which repeats the whole history, one for each tool, and the agent's at the end.

    A turn of a conversation is given the `history` of the turn before, and adds to it.
    """

    def __init__(self, script: Script, conversation: str = "", history: list[str] | None = None) -> None:
        self.script, self.trace, self._ids, self._began = script, os.urandom(16), count(2), time.time_ns()
        self.history = history or [_message("system", _text(INSTRUCTIONS))]
        self.history.append(_message("user", _text(script.request)))
        self._shared: Attributes = {"gen_ai.conversation.id": conversation} if conversation else {}

    def steps(self) -> Iterator[list[Span]]:
        for move in self.script.moves:
            call_id = f"call_{os.urandom(8).hex()}"
            call = {"type": "tool_call", "id": call_id, "name": move.tool, "arguments": move.arguments}
            spans = [self._chat("tool_call", _text(move.said), call), self.tool(move, call_id)]
            self.history.append(
                _message("tool", {"type": "tool_call_response", "id": call_id, "response": move.result})
            )
            yield spans

    def end(self) -> list[Span]:
        return [self._chat("stop", _text(self.script.answer)), self.agent()]

    def tool(self, move: Move, call_id: str) -> Span:
        attributes: Attributes = {
            "gen_ai.tool.name": move.tool,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": json.dumps(move.arguments),
            "gen_ai.tool.call.result": move.result,
        }
        return self._span("execute_tool", move.tool, attributes)

    def agent(self) -> Span:
        attributes: Attributes = {
            "gen_ai.agent.name": self.script.agent,
            "gen_ai.input.messages": f"[{_message('user', _text(self.script.request))}]",
            "gen_ai.output.messages": f"[{_message('assistant', _text(self.script.answer))}]",
        }
        span = self._span("invoke_agent", self.script.agent, attributes)
        span.span_id, span.parent_span_id, span.start_time_unix_nano = _ROOT, b"", self._began
        return span

    def _chat(self, finish_reason: str, *parts: Json) -> Span:
        reply = {"role": "assistant", "parts": parts, "finish_reason": finish_reason}
        attributes: Attributes = {
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "model",
            "gen_ai.input.messages": f"[{', '.join(self.history)}]",
            "gen_ai.output.messages": json.dumps([reply]),
        }
        self.history.append(_message("assistant", *parts))
        return self._span("chat", "model", attributes)

    def _span(self, operation: str, name: str, own: Attributes) -> Span:
        attributes = self._shared | {"gen_ai.operation.name": operation} | own
        content = SpanContent(f"{operation} {name}", time.time_ns(), time.time_ns(), attributes)
        span = as_span(content, self.trace, next(self._ids).to_bytes(8))
        span.parent_span_id = _ROOT
        return span


def whole(run: SdkRun | GenAiRun) -> Iterator[Span]:
    for spans in run.steps():
        yield from spans
    yield from run.end()


def requests_of(spans: Iterable[Span], most_spans: int = 512, most_bytes: int = 8 * 2**20) -> Iterator[bytes]:
    batch, size = list[Span](), 0
    for span in spans:
        batch.append(span)
        if (size := size + span.ByteSize()) >= most_bytes or len(batch) == most_spans:
            yield request_of(batch)
            batch, size = [], 0
    if batch:
        yield request_of(batch)


def decoding_seconds(body: bytes) -> float:
    """Return the CPU that any receiver needs to parse the protobuf, and the JSON of the messages in it."""
    began = time.thread_time()
    for span in ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans:
        for pair in span.attributes:
            if pair.key in _JSON_ATTRIBUTES:
                msgspec.json.decode(pair.value.string_value)
    return time.thread_time() - began


def _message(role: str, *parts: Json) -> str:
    return json.dumps({"role": role, "parts": parts})


def _text(content: str) -> Json:
    return {"type": "text", "content": content}
