"""A chat transcript as a run."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field

from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import Message, Reply, read_message
from beliefscope.schemas.context import estimated_size
from beliefscope.schemas.run import Call, End, Identity, Observation, Run, Start, Step
from beliefscope.schemas.wire import MAX_NAME_LENGTH, MAX_STEPS, fitted

DEFAULT_AGENT = "imported"


def fingerprint(record: Json) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()[:32]


def run_from(record: Json) -> Run:
    """Raises ValueError with the reason. A transcript has no times, so the run's count up from zero."""
    if isinstance(record, list):
        record = {"messages": record}
    if not isinstance(record, dict) or not isinstance(record.get("messages"), list):
        raise ValueError('expected an object with a list of "messages"')
    if not record["messages"]:
        raise ValueError("the run has no messages")
    identity = Identity(
        run_id=_name(record, "id") or _name(record, "run_id") or fingerprint(record),
        agent=_name(record, "agent") or DEFAULT_AGENT,
        version=_name(record, "version"),
        subject=_name(record, "subject"),
    )
    builder = _Builder()
    if system := record.get("system"):  # where Anthropic's API keeps it
        builder.add(read_message({"role": "system", "content": system}))
    for number, raw in enumerate(record["messages"], 1):
        try:
            builder.add(read_message(raw))
        except ValueError as error:
            raise ValueError(f"message {number} can't be read: {error}") from None
    return builder.run(identity)


def _name(record: dict[str, Json], key: str) -> str | None:
    value = record.get(key)
    if value is None:
        return None
    if isinstance(value, dict | list | bool) or len(str(value)) > MAX_NAME_LENGTH:
        raise ValueError(f'"{key}" must be a text of at most {MAX_NAME_LENGTH} characters')
    return str(value)


@dataclass(slots=True)
class _Builder:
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
        if message.role == "assistant":
            self._turn(message)
        elif message.role == "user" and self.request is None and len(self.steps) == 1:
            self.request = message.text
        elif message.text or message.opaque:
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
        return Run(identity, Start(0, self.request), self.steps, end)

    def _turn(self, message: Message) -> None:
        step = self.steps[-1]
        if message.text:
            step.replies.append(message.text)
        self.answer = None if message.asks else message.text or self.answer
        if not message.asks:
            return
        # Some logs give each of a turn's parallel calls a message of its own.
        if message.text or step.replies or not step.calls or any(call.answered for call in step.calls):
            step = self._open_step()
        for ask in message.asks:
            self.waiting.append((ask.id, self._call(step, ask.id, ask.tool, ask.arguments)))

    def _answer(self, reply: Reply) -> None:
        matching = [pair for pair in self.waiting if reply.id in (None, pair[0]) or pair[0] is None]
        if matching:
            latest = [pair for pair in matching if pair[1].step == matching[-1][1].step]
            pair = next((pair for pair in latest if pair[1].tool == reply.tool), latest[0])
            self.waiting.remove(pair)
            call = pair[1]
        else:
            call = self._call(self._open_step(), reply.id, reply.tool or "tool", None)
        call.answered, call.ended = True, self._tick()
        reply.fill(call)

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
