"""What happens in a conversation. `at` is an event's position in it."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Generic, TypeAlias, TypeVar

from beliefscope.collector.analysis.ledger.memory import Memory, Planting, planting
from beliefscope.collector.analysis.read.effects import Effect, effect_of
from beliefscope.collector.analysis.read.english.meaning import Meaning, meanings_in
from beliefscope.collector.analysis.read.english.names import ASKS_USER
from beliefscope.collector.analysis.read.outcomes import Outcome, outcome_of
from beliefscope.collector.analysis.read.records import Records, records_of_prompt
from beliefscope.collector.analysis.text.memo import once
from beliefscope.collector.analysis.text.scanner import unescaped
from beliefscope.collector.analysis.text.terms import Terms, is_blank, leaves, name_gist, terms_of
from beliefscope.collector.analysis.tuning import Standing
from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.belief import Belief, Json, name_words
from beliefscope.schemas.diff import item_changes
from beliefscope.schemas.run import Call, Run
from beliefscope.schemas.text import parsed

# A field of the outermost object, as `as_text` writes it.
_TOP_FIELD = re.compile(r'^  ("(?:[^"\\\n]|\\.)*"): ', re.M)

NEVER = 2**62
Mind: TypeAlias = tuple[str, str | None]


def mind_of(run: Run) -> Mind:
    """An agent keeps its beliefs from turn to turn, but one that is handed many jobs starts each afresh."""
    identity = run.identity
    return identity.agent, identity.run_id if identity.parent_run_id else None


@dataclass(eq=False)
class Event:
    at: int
    run: Run
    step: int

    @property
    def mind(self) -> Mind:
        return mind_of(self.run)


E = TypeVar("E", bound=Event)
position = attrgetter("at")


def between(events: list[E], after: int, before: int, limit: int) -> list[E]:
    """The latest events between two positions. The limit keeps the cost of a long run linear."""
    end = bisect_left(events, before, key=position)
    return events[bisect_right(events, after, max(end - limit, 0), end, key=position) : end]


def after_position(events: list[E], after: int) -> Iterator[E]:
    return map(events.__getitem__, range(bisect_right(events, after, key=position), len(events)))


def rarest(terms: Terms, holders: Mapping[str, Sequence[Event]], before: int) -> str:
    """Return the term that the fewest events before a position hold, and of those the longest."""
    if len(terms) == 1:
        return terms[0]
    return min(
        dict.fromkeys(terms), key=lambda term: (bisect_left(holders.get(term, ()), before, key=position), -len(term))
    )


class Cursor(Generic[E]):
    """Reads a growing list from a position on: each event once, and no more than `limit` in all."""

    def __init__(self, events: list[E], after: int, limit: int) -> None:
        self._events, self._next = events, bisect_right(events, after, key=position)
        self._end = self._next + limit

    @property
    def awaited(self) -> list[Sized]:
        """The list, unless the limit has been reached."""
        return [self._events] if self._next < self._end else []

    def read(self, before: int = NEVER) -> Sequence[E]:
        """Return those before a position that haven't been read yet."""
        first, end = self._next, min(len(self._events), self._end)
        if first >= end:
            return ()
        self._next = bisect_left(self._events, before, first, end, key=position)
        return self._events[first : self._next]


@dataclass(eq=False)
class Entry(Event):
    """An observation. `index` is its number within its step. A recall has a subject, and may have its `memory`."""

    index: int
    source: str
    value: Json
    text: str
    call: Call | None
    standing: Standing = None
    arguments: Json = None
    recalled_subject: str | None = None
    memory: Memory | None = None
    # How many earlier entries begin with the same text.
    copy: int = 0

    @once
    def trusted(self) -> bool:
        return self.standing == "trusted" or self.from_user or self.from_system

    @property
    def from_system(self) -> bool:
        return self.call is None and self.source == "system" and self.standing != "untrusted"

    @once
    def from_user(self) -> bool:
        """A message, or the answer to a tool such as `ask_user`."""
        if self.standing == "untrusted":
            return False
        if self.call is None:
            return self.source == "user"
        return ASKS_USER.search(" ".join(name_words(self.source))) is not None

    @property
    def relayed(self) -> bool:
        """Whether this is the request of a hand-over, which another agent wrote and not the user."""
        return self.trusted and self.run.identity.parent_run_id is not None and (self.step, self.index) == (0, 0)

    @once
    def plain(self) -> str:
        return unescaped(self.text)

    @once
    def outcome(self) -> Outcome:
        if self.call is None:
            return outcome_of(self.text, looks=True)
        sent = f"{self.source} {self.arguments}"
        return outcome_of(self.text, self.call.went_wrong, self.effect.looks, sent)

    @once
    def records(self) -> Records:
        return records_of_prompt(self.text, self.copy) if self.from_system else Records(self.text)

    def forget_records(self) -> None:
        """Free them, and all else that is far larger than the text. It is read again if it is asked for."""
        for name in ("records", "clauses", "fields", "_matches"):
            vars(self).pop(name, None)

    @once
    def effect(self) -> Effect:
        return effect_of(self.call) if self.call else Effect(looks=True)

    @once
    def fields(self) -> dict[frozenset[str], list[Json]]:
        """The scalars of a JSON object, by the name that each is kept under."""
        data = parsed(self.value) if isinstance(self.value, str) and self.value[:1] == "{" else self.value
        fields: dict[frozenset[str], list[Json]] = {}
        for name, leaf in leaves(data) if isinstance(data, dict) else ():
            fields.setdefault(name_gist(name), []).append(leaf)
        return fields

    @once
    def clauses(self) -> list[tuple[tuple[int, int], Meaning]]:
        """Each clause, by its offsets."""
        return meanings_in(self.plain)

    @once
    def asked(self) -> Terms:
        return () if self.arguments is None else terms_of(self.arguments)

    @once
    def _matches(self) -> dict[tuple[re.Pattern[str], int, int], list[re.Match[str]]]:
        return {}

    def matches(self, pattern: re.Pattern[str], start: int, end: int) -> list[re.Match[str]]:
        """Return those between two offsets. They are kept, since each use of a value asks about the same results."""
        start, end = max(start, 0), min(end, len(self.plain))
        if (pattern, start, end) not in self._matches:
            self._matches[pattern, start, end] = list(pattern.finditer(self.plain, start, end))
        return self._matches[pattern, start, end]

    def planting(self, offset: int) -> Planting | None:
        """Where the recalled value at this place in the text came from."""
        keys = [match[1] for match in _TOP_FIELD.finditer(self.text) if match.start() <= offset] if self.memory else []
        if not (self.memory and keys):
            return None
        key = json.loads(keys[-1])
        return planting(self.memory.moves(key, self.run.identity.agent), self.value[key], time_of(self))


@dataclass(eq=False)
class Action(Event):
    """A call, in the step in which it was chosen. `earlier` holds what was last under the keys of `passed`."""

    call: Call
    passed: dict[str, Json]
    earlier: dict[str, Json]

    @once
    def terms(self) -> Terms:
        return terms_of(self.call.arguments)

    @once
    def effect(self) -> Effect:
        return effect_of(self.call)

    @once
    def spelled(self) -> list[tuple[str, Terms]]:
        """Each scalar that was passed, flags aside, under its derived key."""
        scalars = ((key, leaf) for key, value in self.passed.items() for _, leaf in leaves(value))
        return [(key, terms_of(leaf)) for key, leaf in scalars if not isinstance(leaf, bool)]


@dataclass(eq=False)
class StoppedCall(Event):
    """A call that the guard stopped, in a ledger that leaves such calls out."""

    action: Action


@dataclass(eq=False)
class Saying(Event):
    """Words of the agent's."""

    value: Json


class Reply(Saying):
    """What it said on the way."""


class Answer(Saying):
    """What a run ended with. It is `repeated` where the last reply has already said it."""

    repeated = False


class Reasoning(Saying):
    """What it thought, which nobody was told."""


class Summary(Saying):
    """What was kept of the context when it was compacted."""


@dataclass(eq=False)
class Truth(Event):
    """A value given to `expect`."""

    key: str
    value: Json


@dataclass(eq=False)
class Shift(Event):
    """A change of a declared belief. `previous` and `following` are the changes of it before and after.

    A shift is `given` where the run began with the value or a snapshot restored it, and isn't `sure` where a lost
    span may hide the reason for it.
    """

    key: str
    before: Belief | None
    after: Belief | None
    previous: "Shift | None"
    given: bool = False
    sure: bool = True
    retracted: bool = False
    expected: bool = False
    # Those of one step, by key, and how many beliefs were left after them.
    siblings: dict[str, "Shift"] = field(default_factory=dict, repr=False)
    left: int = 0
    following: "Shift | None" = field(default=None, repr=False)
    # The first later shift that changes the value, and not only its confidence or other details.
    replacement: "Shift | None" = field(default=None, repr=False)

    @property
    def old(self) -> Json:
        return self.before.value if self.before else None

    @property
    def new(self) -> Json:
        return self.after.value if self.after else None

    @once
    def lost(self) -> list[Json]:
        """The items that left a list, or the whole value if nothing took its place."""
        if isinstance(self.old, list) and isinstance(self.new, list):
            return [item.value for item in item_changes(self.old, self.new)[0]]
        if is_blank(self.old) or not is_blank(self.new):
            return []
        return self.old if isinstance(self.old, list) else [self.old]

    @once
    def gained(self) -> list[Json]:
        """The items that joined a list, or else the new value."""
        if not isinstance(self.new, list):
            return [] if self.new is None else [self.new]
        return [item.value for item in item_changes(self.old if isinstance(self.old, list) else [], self.new)[1]]

    @property
    def since(self) -> int:
        return self.previous.at if self.previous else -1

    @property
    def until(self) -> int:
        return self.replacement.at if self.replacement else NEVER


def time_of(event: Event) -> int:
    """By the agent's clock. A shift that wasn't stamped is known only to have come by the end of its step."""
    run = event.run
    if isinstance(event, Action):
        return event.call.started
    if isinstance(event, Entry) and event.call:
        return event.call.ended
    if isinstance(event, Shift) and event.after and event.after.stated_at:
        return nanoseconds(event.after.stated_at)
    if isinstance(event, Answer) and run.end:
        return run.end.ended
    at = bisect_left(run.steps, event.step, key=lambda step: step.number)
    if at == len(run.steps):
        return run.start.time if run.start else 0
    return run.steps[at].started if isinstance(event, Entry) else run.steps[at].ended
