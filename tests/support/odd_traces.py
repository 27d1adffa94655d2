"""Seeded traces of agents that nest, hand off, summarise and repeat their history, in each convention."""

import json
import random

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from beliefscope.collector.ingest.logs import POSITION
from beliefscope.schemas.conventions.attributes import BODY, EVENT_NAME, RECORDED_IN
from support.genai_spans import Tracer, parts_of

FORMS = ("text", "structured", "indexed", "openinference", "request", "events", "records")
_WORDS = ["order", "refund", "ticket", "déjà", 'said "no"', "line\nbreak", "40", "closed", "C:\\temp", "[{", "😀"]


class OddTrace(Tracer):
    """A `plain` one is one agent whose history only grows."""

    def __init__(self, seed, form=None, steps=None, plain=False):
        super().__init__()
        self.rng = rng = random.Random(seed)
        self.trace, self.form, self._odds = rng.randbytes(16), form or rng.choice(FORMS), 0 if plain else 1
        self._counts_calls, self._ascii = self._chance(0.2), rng.random() < 0.5
        self._has_tool_spans, self._withholds = not self._chance(0.2), self._chance(0.08)
        self._is_recorded = self._chance(0.1)
        top = self.begin("request", {"user.id": "ann"}) if self._chance(0.4) else None
        history = [{"role": "system", "content": self._words(300)}]
        for _ in range(1 + self._chance(0.3)):
            history = self._agent(top, history, steps or rng.randint(1, 7), depth=0)
        if top:
            self.end(top)

    def begin(self, name, attributes=(), parent=None):
        recorded = {RECORDED_IN: "sdk"} if getattr(self, "_is_recorded", False) and self._chance(0.5) else {}
        span = super().begin(name, dict(attributes) | recorded, parent)
        span.span_id = self.rng.randbytes(8)
        return span

    def _chance(self, odds):
        return self.rng.random() < odds * self._odds

    def _words(self, count=40):
        return " ".join(self.rng.choices(_WORDS, k=self.rng.randint(1, count))) + f" {self.rng.random()}"

    def _agent(self, parent, history, steps, depth):
        own = None if parent and self._chance(0.3) else self.agent(f"agent {depth}", parent)
        history = [*history, {"role": "user", "content": self._words()}]
        for step in range(steps):
            node = self.begin("node", {"session.id": "chat"}, own or parent) if self._chance(0.3) else None
            ids = [f"call_{at if self._counts_calls else self.rng.getrandbits(60)}" for at in range(3)]
            asks = [
                {"id": each, "function": {"name": self.rng.choice("abc"), "arguments": json.dumps({"q": step % 3})}}
                for each in ids[: 1 + 2 * self._chance(0.3)]
            ]
            said = {"role": "assistant", "content": self._words(), "tool_calls": asks}
            self._model_call(node or own or parent, history, said)
            history = [*history, said, *self._tools(node or own or parent, asks, depth)]
            if node:
                self.end(node)
            if self._chance(0.1):
                history = [history[0], *history[-2:]]
            elif self._chance(0.1):
                history = [history[0], {"role": "user", "content": f"<summary>{self._words()}</summary>"}, history[-1]]
            elif self._chance(0.1):
                history = [*history, {"role": "user", "content": "yes"}]
            elif self._chance(0.1):
                history = [{"role": "system", "content": self._words(300)}, *history[1:]]
        self._model_call(own or parent, history, answer := {"role": "assistant", "content": self._words()})
        if own and not self._chance(0.15):
            self.end(own, "failed" if self._chance(0.1) else None)
        return [*history, answer]

    def _tools(self, parent, asks, depth):
        results = [{"role": "tool", "tool_call_id": ask["id"], "content": self._words(200)} for ask in asks]
        spans = []
        for ask, result in zip(asks, results, strict=True) if self._has_tool_spans else ():
            named = {"operation.name": "execute_tool", "tool.name": ask["function"]["name"], "tool.call.id": ask["id"]}
            named |= {} if self._withholds else {"tool.call.result": result["content"]}
            spans.append(self.begin("tool", {f"gen_ai.{key}": value for key, value in named.items()}, parent))
        for span in self.rng.sample(spans, len(spans)):
            if depth < 2 and self._chance(0.15):
                self._agent(span, [], 2, depth + 1)
            elif self._chance(0.2):
                self.end(self.begin("GET", {}, span))
            self.end(span, "timed out" if self._chance(0.1) else None)
        return results

    def _dumps(self, value):
        return json.dumps(value, ensure_ascii=self._ascii, indent=None if self._ascii else 1)

    def _model_call(self, parent, inputs, output):
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.tool.definitions": '[{"name": "a"}]'}
        form = "none" if self._withholds else self.form
        if form in ("text", "structured"):
            encode = self._dumps if form == "text" else list
            attributes["gen_ai.input.messages"] = encode([parts_of(each) for each in inputs])
            attributes["gen_ai.output.messages"] = encode([parts_of(output)])
        elif form == "indexed":
            attributes |= _flat("gen_ai.prompt", inputs) | _flat("gen_ai.completion", [output])
        elif form in ("openinference", "request"):
            attributes = {"openinference.span.kind": "LLM", "input.mime_type": "application/json"}
            attributes["input.value"] = self._dumps({"model": "m", "messages": inputs, "tools": [{"name": "a"}]})
            attributes["output.value"] = self._dumps({"choices": [{"message": output}]})
            kept = list(_flat("llm.input_messages", list(map(_wrapped, inputs))).items())
            attributes |= dict(kept[-9:] if form == "request" else kept)
            attributes |= _flat("llm.output_messages", [_wrapped(output)])
        span = self.begin("chat", attributes, parent)
        span.dropped_attributes_count = int(form == "request")
        bodies = [(f"gen_ai.{each['role']}.message", each | {"id": each.get("tool_call_id")}) for each in inputs]
        for at, (name, body) in enumerate([*bodies, ("gen_ai.choice", {"message": output})]):
            if form == "events":
                event = span.events.add(name=name, time_unix_nano=next(self._clock))
                event.attributes.add(key="gen_ai.event.content").value.string_value = self._dumps(body)
            elif form == "records":
                self.spans.append(self._record(span, name, body, at))
        self.end(span)

    def _record(self, span, name, body, at) -> Span:
        record = Tracer.begin(self, name, {EVENT_NAME: name, BODY: self._dumps(body), POSITION: at}, span)
        record.end_time_unix_nano = record.start_time_unix_nano
        return record


def _wrapped(message):
    return {"message": message | {"tool_calls": [{"tool_call": each} for each in message.get("tool_calls", ())]}}


def _flat(prefix, value):
    if not isinstance(value, dict | list):
        return {prefix: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, item in items for key, leaf in _flat(f"{prefix}.{name}", item).items()}
