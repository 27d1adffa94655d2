"""A chat transcript as the spans that an instrumentation of the GenAI conventions would send."""

import itertools
import json
import os
import time

from opentelemetry.exporter.otlp.proto.common._internal import _encode_attributes
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from beliefscope.collector.foreign import runs_of
from beliefscope.collector.ingest.rows import row_of
from beliefscope.schemas.chat import read_message


class Tracer:
    """`spans` is in the order of ending, which is how they are exported."""

    def __init__(self, project="default"):
        self.spans, self.project, self.trace = [], project, os.urandom(16)
        self._clock = itertools.count(time.time_ns(), 1000)

    def begin(self, name, attributes=(), parent=None):
        span = Span(trace_id=self.trace, span_id=os.urandom(8), name=name, start_time_unix_nano=next(self._clock))
        span.parent_span_id = parent.span_id if parent else b""
        span.attributes.extend(_encode_attributes({"beliefscope.project": self.project, **dict(attributes)}))
        return span

    def end(self, span, error=None):
        span.end_time_unix_nano = next(self._clock)
        if error:
            span.status.code, span.status.message = Status.STATUS_CODE_ERROR, error
        self.spans.append(span)
        return span

    def operation(self, name, parent, error=None, **attributes):
        named = {f"gen_ai.{key.replace('__', '.')}": value for key, value in attributes.items() if value is not None}
        return self.end(self.begin(name, {"gen_ai.operation.name": name, **named}, parent), error)

    def agent(self, name, parent=None, **attributes):
        return self.begin(
            "agent", {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, **attributes}, parent
        )

    def chat(self, parent, inputs, output, encode=json.dumps):
        inputs, outputs = encode([parts_of(each) for each in inputs]), encode([parts_of(output)])
        return self.operation("chat", parent, input__messages=inputs, output__messages=outputs)

    def play(self, messages, parent, tool_spans=True, told=True, encode=json.dumps):
        """`told` says whether prompts hold the results. With no parent, each span is a trace of its own."""
        asks = {}
        for at, raw in enumerate(messages):
            message = read_message(raw)
            self.trace = self.trace if parent else os.urandom(16)
            if at and message.role == "assistant":
                self.chat(parent, [each for each in messages[:at] if told or each["role"] != "tool"], raw, encode)
                asks |= {ask.id: ask for ask in message.asks}
            for reply in message.replies if tool_spans else ():
                ask = asks[reply.id]
                call = {"tool__call__arguments": json.dumps(ask.arguments), "tool__call__result": reply.content}
                self.operation("execute_tool", parent, tool__name=ask.tool, tool__call__id=ask.id, **call)

    def runs(self, spans=None):
        return runs_of(self.trace.hex(), [row_of(span) for span in (self.spans if spans is None else spans)])


def traced(messages, project="default", **options):
    tracer = Tracer(project)
    agent = tracer.agent("support")
    tracer.play(messages, agent, **options)
    tracer.end(agent)
    return tracer


def parts_of(raw):
    message = read_message(raw)
    texts = {"reasoning": message.reasoning, "text": message.summary + message.text}
    parts = [{"type": kind, "content": text} for kind, text in texts.items() if text]
    parts += [{"type": "tool_call", "id": ask.id, "name": ask.tool, "arguments": ask.arguments} for ask in message.asks]
    parts += [{"type": "tool_call_response", "id": reply.id, "response": reply.content} for reply in message.replies]
    return {"role": message.role, "parts": parts}
