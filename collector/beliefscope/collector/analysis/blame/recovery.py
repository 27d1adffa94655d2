"""Whether and when the agent got over a finding."""

from collections.abc import Sized
from itertools import islice
from typing import TypeAlias

from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown
from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.events import Action, Cursor, Event, Shift
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.difference import difference
from beliefscope.collector.analysis.read.english.names import UNDOING
from beliefscope.collector.analysis.read.english.verbs import acts_of_tool, writes
from beliefscope.collector.analysis.text.terms import holds_phrase, is_blank, is_distinctive, leaves, terms_of
from beliefscope.schemas.belief import Json, name_words

# The event, and what happened in it.
Mended: TypeAlias = tuple[Event, str]

_READ = 200


class RecoveryWatch:
    """Reads the events after a finding as they come, each once, until one shows that the agent got over it."""

    def __init__(self, ledger: Ledger, suspicion: Suspicion) -> None:
        self._ledger, self._suspicion, origin = ledger, suspicion, suspicion.event
        self._found: list[Mended] = []
        self._shift, self._shifts_left = suspicion.held, _READ
        self._assertions, self._actions = Cursor[Assertion]([], 0, 0), Cursor[Action]([], 0, 0)
        made_in = origin.made_in if isinstance(origin, Assertion) else origin
        self._call = made_in if isinstance(made_in, Action) and not suspicion.held else None
        if self._call:
            self._actions = Cursor(ledger.actions, self._call.at, _READ)
        if isinstance(origin, Assertion) and not suspicion.held:
            self._assertions = Cursor(ledger.histories[origin.belief], origin.at, _READ)

    def find(self) -> Mended | None:
        """Return the first such event so far."""
        if not self._found:
            self._found = list(filter(None, (self._by_belief(), self._by_words(), self._by_call())))
        return min(self._found, key=lambda each: each[0].at) if self._found else None

    def awaited(self) -> list[Sized]:
        """Return the ledger's lists, of which one has to grow before `find` gives anything new."""
        shifts: list[Sized] = [self._ledger.shifts] if self._shift and self._shifts_left else []
        return [] if self._found else [*shifts, *self._assertions.awaited, *self._actions.awaited]

    def _by_belief(self) -> Mended | None:
        held = self._suspicion.held
        while held and self._shift and self._shifts_left and (later := self._shift.replacement):
            self._shift, self._shifts_left = later, self._shifts_left - 1
            if later.retracted and held.after:
                return later, f"{held.key} was retracted"
            if not is_blank(later.new) and _is_right(self._suspicion, later):
                return later, f"{held.key} became {shown(later.new)}"
        return None

    def _by_words(self) -> Mended | None:
        """A later message gives the right value or, where that isn't known, one that the evidence bears out."""
        right = self._suspicion.right
        for later in self._assertions.read():
            if right is None:
                is_right = later.standing in ("observed", "computed", "told")
            else:
                is_right = later.standing != "contradicted" and _same(later.belief, right, later.value)
            if is_right:
                return later, f"{later.belief} became {shown(later.value)}"
        return None

    def _by_call(self) -> Mended | None:
        for later in self._actions.read():
            if self._call and not later.call.went_wrong and (how := _mends(later, self._call, self._suspicion)):
                return later, how
        return None


def _is_right(suspicion: Suspicion, later: Shift) -> bool:
    right = suspicion.right
    if right is None:  # with no right value to go by, it is enough that the drifted one is gone
        return not holds_phrase(terms_of(later.new), terms_of(suspicion.held.gained if suspicion.held else None))
    if isinstance(right, list) and isinstance(later.new, list) and suspicion.held:
        gone = suspicion.kind == "forgotten" or not any(item in later.new for item in suspicion.held.gained)
        return gone and all(item in later.new for item in suspicion.held.lost)
    return _same(later.key, right, later.new)


def _mends(later: Action, action: Action, suspicion: Suspicion) -> str | None:
    tool, again = later.call.tool, later.passed.get(suspicion.belief)
    if suspicion.right is not None and again is not None and _same(suspicion.belief, suspicion.right, again):
        return f"{tool} was called again with {shown(again)}"
    undoes = "delete" in acts_of_tool(later.call) - acts_of_tool(action.call) or UNDOING & set(name_words(tool))
    if not (undoes and writes(action.call)):
        return None
    marks = (terms_of(leaf) for _, leaf in islice(leaves([suspicion.after, action.call.result]), 16))
    return f"{tool} undid the call" if any(is_distinctive(m) and holds_phrase(later.terms, m) for m in marks) else None


def _same(key: str, one: Json, other: Json) -> bool:
    return difference(key, one, other) is None and not set(terms_of(one)).isdisjoint(terms_of(other))
