"""A conversation's events as numbered texts, which the judge reads and cites."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from beliefscope.collector.analysis.ledger.events import (
    Action,
    Answer,
    Entry,
    Event,
    Reasoning,
    Reply,
    Saying,
    Shift,
    Summary,
    Truth,
)
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.stated import with_stated_beliefs
from beliefscope.collector.analysis.text.memo import once
from beliefscope.schemas.belief import Json
from beliefscope.schemas.cutting import without_binary
from beliefscope.schemas.judgement import Judgement
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import preview
from beliefscope.schemas.wire import MASKED

_SAYS: dict[type, str] = {Reply: "says", Answer: "answers", Reasoning: "thinks", Summary: "keeps this summary"}
# What a passage's heading adds to it.
HEADING_SIZE = 32


@dataclass(eq=False)
class Passage:
    """`id` depends on nothing but its own run, step and text. `chain` is a digest of it and all before it."""

    number: int
    id: str
    chain: str
    event: Event
    speaker: str
    text: str

    @property
    def run_id(self) -> str:
        return self.event.run.identity.run_id

    @property
    def is_agents(self) -> bool:
        return isinstance(self.event, Saying | Action) or (isinstance(self.event, Shift) and not self.event.given)

    @property
    def is_untrusted(self) -> bool:
        return isinstance(self.event, Entry) and not self.event.trusted

    @property
    def is_indented(self) -> bool:
        """Whether it is a value that was written out as JSON, so that its line breaks are ours."""
        return isinstance(self.event, Entry) and isinstance(self.event.value, dict | list)

    @once
    def size(self) -> int:
        """In bytes, which follow tokens more closely than characters do."""
        text = " ".join(self.text.split()) if self.is_indented else self.text
        return len(text.encode(errors="replace")) + HEADING_SIZE


class Passages:
    def __init__(self) -> None:
        self.all: list[Passage] = []
        self.by_id: dict[str, Passage] = {}
        self.by_event: dict[Event, Passage] = {}
        self._by_run = defaultdict[str, list[Passage]](list)
        self._copies = Counter[bytes]()

    @classmethod
    def of(cls, runs: Iterable[Run], ledger: Ledger) -> "Passages":
        """Return those of some runs, which it enters in an empty ledger."""
        passages = cls()
        for event in ledger.enter([with_stated_beliefs(run) for run in runs]):
            passages.add(event)
        return passages

    def add(self, event: Event) -> None:
        if not (written := _written(event)):
            return
        speaker, text = written
        # Without a key of the user's, each process masks a secret differently.
        named = json.dumps([event.run.identity.run_id, event.step, type(event).__name__, MASKED.sub("", text)])
        content = hashlib.sha256(named.encode()).digest()
        self._copies[content] += 1
        own = _digest(f"{content.hex()} {self._copies[content]}")
        chain = _digest(own + self.all[-1].chain) if self.all else own
        self.all.append(passage := Passage(len(self.all) + 1, own, chain, event, speaker, text))
        self.by_id[own] = self.by_event[event] = passage
        self._by_run[passage.run_id].append(passage)

    def in_force(self, judgements: list[Judgement]) -> list[Judgement]:
        """Return those whose passages are all still there. Of two that cover one passage, the later counts."""
        kept, covered = list[Judgement](), set[str]()
        for each in reversed(judgements):
            if covered.isdisjoint(each.passages) and all(one in self.by_id for one in each.passages):
                kept.append(each)
                covered.update(each.passages)
        return kept[::-1]

    def unjudged(self, run: Run, judgements: list[Judgement], is_over: bool = False) -> list[Passage]:
        """Return the run's passages that no judgement covers, as far as the last of the agent's.

        Those of a step that is still open may change, so they wait until the run has ended or `is_over`.
        """
        covered = {each for judgement in self.in_force(judgements) for each in judgement.passages}
        closed = {step.number for step in run.steps if step.closed}
        left = [
            each
            for each in self._by_run[run.identity.run_id]
            if each.id not in covered and (run.end or is_over or _recorded_in(each.event) in closed)
        ]
        while left and not left[-1].is_agents:
            left.pop()
        return left


def _recorded_in(event: Event) -> int:
    return event.call.step if isinstance(event, Action) else event.step


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _written(event: Event) -> tuple[str, str] | None:
    """Return who speaks, and the text."""
    if isinstance(event, Entry):
        return _speaker_of(event), event.text
    if isinstance(event, Action):
        arguments = event.call.arguments
        return "agent calls", f"{event.call.tool} {'' if arguments in (None, {}) else _text(arguments)}".strip()
    if isinstance(event, Saying):
        is_blank = event.value in (None, "") or (isinstance(event, Answer) and event.repeated)
        return None if is_blank else (f"agent {_SAYS[type(event)]}", _text(event.value))
    if isinstance(event, Shift):
        return "state at the start" if event.given else "agent believes", _change(event)
    return ("known to be true", f"{event.key} = {_text(event.value)}") if isinstance(event, Truth) else None


def _speaker_of(entry: Entry) -> str:
    if not entry.call and (entry.from_user or entry.from_system):
        return "request from another agent" if entry.relayed else entry.source
    speaker = f"{'trusted ' * entry.trusted}result of {preview(entry.source, 60)}"
    if entry.call and entry.call.incomplete:
        return f"{speaker} (not recorded in full)"
    return f"{speaker} (none was recorded)" if entry.call and not (entry.call.answered or entry.text) else speaker


def _change(shift: Shift) -> str:
    if shift.after is None:
        return f"{shift.key} is {'retracted' if shift.retracted else 'gone'}"
    expires = shift.after.expires_at
    return f"{shift.key} = {_text(shift.new)}" + (f" (expires {expires.isoformat()})" if expires else "")


def _text(value: Json) -> str:
    value = without_binary(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
