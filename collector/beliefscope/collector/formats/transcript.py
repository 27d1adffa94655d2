"""A chat transcript as a run."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from beliefscope.collector.formats import shapes
from beliefscope.collector.formats.messages import messages_of
from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import Message, Reply, read_message
from beliefscope.schemas.context import OPENING_SUMMARY, estimated_size, summarised, tokens_in
from beliefscope.schemas.run import Call, End, Identity, Observation, Run, Start, Step
from beliefscope.schemas.shrinking import with_summaries
from beliefscope.schemas.wire import MAX_NAME_LENGTH, MAX_STEPS, fitted

DEFAULT_AGENT = "imported"

_IDS = ("id", "run_id", "custom_id")
# These say nothing that the messages don't.
_CONTENT = {"messages", "input", "items", "data", "system", "instructions", "output", "choices", "response", "request"}

_dumps = json.JSONEncoder(sort_keys=True).encode


@dataclass
class Transcript:
    """`fields` are the record's others. An exchange is one call of a model, which a later one may continue."""

    fields: dict[str, Json]
    system: list[Message]
    messages: list[Message]
    is_exchange: bool = False
    response: str | None = None
    follows: str | None = None
    lacks_start: bool = False

    @cached_property
    def fingerprint(self) -> str:
        """The same for every way of writing the same messages."""
        digest = hashlib.sha256(_dumps(self.fields).encode())
        for message in self.system + self.messages:
            digest.update(_content(message, with_text=True))
        return digest.hexdigest()[:32]

    def run(self) -> Run:
        """Raises ValueError with the reason. A transcript has no times, so the run's count up from zero."""
        identity = Identity(
            run_id=next(filter(None, (_name(self.fields, key) for key in _IDS)), None) or self.fingerprint,
            agent=_name(self.fields, "agent") or DEFAULT_AGENT,
            version=_name(self.fields, "version"),
            subject=_name(self.fields, "subject"),
        )
        builder = _Builder(hears_request=not self.lacks_start)
        first = next((each for each in self.messages if each.role != "system"), None)
        # It begins with what the file doesn't show, or with the result of a call that it doesn't.
        if first and not (first.text or first.asks) and (first.replies or (first.opaque and first.role == "assistant")):
            builder.steps[0].history_cut, builder.steps[0].incomplete = True, "opaque"
        for message in with_summaries(self.system + self.messages):
            builder.add(message)
        return builder.run(identity)


def fingerprint(record: Json) -> str:
    return transcript_of(record).fingerprint


def run_from(record: Json) -> Run:
    """Raises ValueError with the reason."""
    return transcript_of(record).run()


def transcript_of(record: Json) -> Transcript:
    """Raises ValueError with the reason."""
    asked, answered = shapes.request_in(record), shapes.response_in(record)
    if not asked and not answered:
        raise ValueError('expected a message, a request, a response, OTLP, or an object with a list of "messages"')
    (request, entries), (response, output) = asked or ({}, []), answered or ({}, [])
    if output and entries[-len(output) :] != output:
        entries = entries + output
    if not entries:
        raise ValueError("the run has no messages")
    prompt = request.get("system") or request.get("instructions") or response.get("instructions")
    if isinstance(prompt, list) and prompt and shapes.message_in(prompt[0]):
        system = _read(prompt)
    else:
        system = [read_message({"role": "system", "content": prompt})] if prompt else []
    fields = {key: value for key, value in record.items() if key not in _CONTENT} if isinstance(record, dict) else {}
    is_named = not fields.keys().isdisjoint(_IDS)
    if response_id := _name(response, "id"):  # some servers repeat theirs, so it can't name the run
        fields["response"] = response_id
    follows = _name(request, "previous_response_id") or _name(response, "previous_response_id")
    is_exchange = bool(answered or follows) or (not is_named and ("model" in request or "request" in record))
    transcript = Transcript(fields, system, _read(entries), is_exchange, response_id, follows, not asked)
    if not asked or request.get("conversation"):
        transcript.messages.insert(0, Message("assistant", opaque=True))
    return transcript


def checkpoints(transcript: Transcript) -> Iterator[bytes]:
    """A digest of the history up to each message. What a model says beside its calls is often not sent back."""
    digest = hashlib.sha256(_dumps(transcript.follows).encode())
    for message in transcript.system + transcript.messages:
        digest.update(_content(message, with_text=not message.asks))
        yield digest.digest()[:16]


def _read(entries: list[Json]) -> list[Message]:
    messages = []
    for number, raw in enumerate(entries, 1):
        try:
            messages += messages_of(raw)
        except ValueError as error:
            raise ValueError(f"message {number} can't be read: {error}") from None
    return messages


def _content(message: Message, with_text: bool) -> bytes:
    parts: list[Json] = [["result", each.id, _result(each), each.failed] for each in message.replies]
    parts += [[message.role, text] for text in (message.summary, message.text) if text and with_text]
    parts += [["call", ask.id, ask.tool, ask.arguments or {}] for ask in message.asks]
    return "".join(map(_dumps, parts + ["opaque"] * message.opaque)).encode()


def _result(reply: Reply) -> Json:
    return "" if reply.content is None else reply.content


def _name(record: dict[str, Json], key: str) -> str | None:
    value = record.get(key)
    if value is None:
        return None
    if isinstance(value, dict | list | bool) or len(str(value)) > MAX_NAME_LENGTH:
        raise ValueError(f'"{key}" must be a text of at most {MAX_NAME_LENGTH} characters')
    return str(value)


@dataclass(slots=True)
class _Builder:
    hears_request: bool
    steps: list[Step] = field(default_factory=lambda: [Step(0, 0, 0)])
    request: str | None = None
    answer: str | None = None
    waiting: list[tuple[str | None, Call]] = field(default_factory=list)
    call_ids: set[str] = field(default_factory=set)
    clock: int = 0
    characters: Counter[str] = field(default_factory=Counter)

    def add(self, message: Message) -> None:
        for reply in message.replies:
            self._answer(reply)
        if message.summary:
            self._summary(message.summary)
        if message.role == "assistant":
            self._turn(message)
        elif message.summary and not message.text:
            pass
        elif message.role == "user" and self.hears_request and self.request is None and len(self.steps) == 1:
            self.request = message.text
        elif message.text or (message.opaque and not message.replies):
            if len(self.steps) > 1 or self.steps[0].replies:
                self._open_step()
            self.steps[-1].observations.append(Observation(message.role, message.text))
        if message.opaque:
            self.steps[-1].incomplete = "opaque"
        self.characters.update(message.characters())
        self.steps[-1].context = estimated_size(self.characters)

    def run(self, identity: Identity) -> Run:
        self.steps[-1].ended = self._tick()
        for step in self.steps:
            step.call_count = len(step.calls)
            for call in step.calls:
                call.ended = call.ended if call.answered else step.ended
        cut_short = any(not call.answered for call in self.steps[-1].calls) and self.answer is None
        end = End(0, self._tick(), "interrupted" if cut_short else "ok", len(self.steps), self.answer)
        return Run(
            identity, Start(0, self.request, incomplete=None if self.hears_request else "opaque"), self.steps, end
        )

    def _summary(self, summary: str) -> None:
        if len(self.steps) > 1 or self.steps[0].replies:
            self._open_step()
        else:
            self.steps[0].observations.append(Observation(OPENING_SUMMARY, summary))
        before = tokens_in(self.characters.total()) if len(self.steps) > 1 else None
        self.characters = Counter(instructions=self.characters["instructions"])
        after = tokens_in(self.characters.total() + len(summary))
        self.steps[-1].context_events.append(summarised(summary, before, after))

    def _turn(self, message: Message) -> None:
        step = self.steps[-1]
        if message.reasoning:
            step.reasoning.append(message.reasoning)
        if message.text:
            step.replies.append(message.text)
        self.answer = None if message.asks else message.text or self.answer
        if not message.asks:
            return
        # Some logs give each of a turn's parallel calls a message of its own.
        if step.replies or step.reasoning or not step.calls or any(call.answered for call in step.calls):
            step = self._open_step()
        for ask in message.asks:
            self.waiting.append(
                (ask.id, self._call(step, ask.id, ask.tool, {} if ask.arguments is None else ask.arguments))
            )

    def _answer(self, reply: Reply) -> None:
        matching = [pair for pair in self.waiting if reply.id is not None and pair[0] == reply.id]
        matching = matching or [pair for pair in self.waiting if None in (reply.id, pair[0])]
        if matching:
            latest = [pair for pair in matching if pair[1].step == matching[-1][1].step]
            pair = next((pair for pair in latest if pair[1].tool == reply.tool), latest[0])
            self.waiting.remove(pair)
            call = pair[1]
        else:
            call = self._call(self._open_step(), reply.id, reply.tool or "tool", None)
        call.answered, call.ended = True, self._tick()
        replace(reply, content=_result(reply)).fill(call)

    def _call(self, step: Step, call_id: str | None, tool: str, arguments: Json) -> Call:
        call_id = fitted(call_id or f"call_{step.number}_{len(step.calls)}")
        while call_id in self.call_ids:
            call_id = fitted(f"{call_id}#{len(self.call_ids)}")
        self.call_ids.add(call_id)
        now = self._tick()
        step.calls.append(Call(call_id, fitted(tool), step.number, arguments, now, now, answered=False))
        return step.calls[-1]

    def _open_step(self) -> Step:
        if len(self.steps) >= MAX_STEPS:
            raise ValueError(f"the run has more than {MAX_STEPS:,} steps")
        self.steps[-1].ended = self._tick()
        del self.waiting[:-1024]
        self.steps.append(Step(len(self.steps), self._tick(), self.clock))
        return self.steps[-1]

    def _tick(self) -> int:
        self.clock += 1
        return self.clock
