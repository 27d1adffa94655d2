"""A result supersedes the evidence behind a belief, and the agent goes on acting on the old value."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from beliefscope.collector.analysis.blame.attribution import Blame, is_fresh, origins_of_value
from beliefscope.collector.analysis.blame.suspicion import Suspicion, deed_of, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Action, Answer, Entry, Event, Shift
from beliefscope.collector.analysis.ledger.evidence import NAMED, Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.sources import is_dated, same_source
from beliefscope.collector.analysis.ledger.superseding import Superseding
from beliefscope.collector.analysis.ledger.watchlist import Watchlist
from beliefscope.collector.analysis.read.english.change import STOPS
from beliefscope.collector.analysis.read.english.meaning import specifics
from beliefscope.collector.analysis.read.english.names import SUMS_DUE, counts, remembers, walks
from beliefscope.collector.analysis.read.english.verbs import acts_of_tool, writes
from beliefscope.collector.analysis.text.terms import (
    FILLER,
    Terms,
    gist,
    is_distinctive,
    is_identifier,
    is_scalar,
    is_sentence,
    leaves,
    name_gist,
    number_of,
    terms_of,
)
from beliefscope.schemas.belief import Json
from beliefscope.schemas.text import parsed

_ACTIONS_SINCE = 32
_LONGEST_VALUE = 8
_ITEM_BREAK = re.compile(r"""["']\s?[,:]\s?["']|["'],\s|\n""")
_OPTION_OR_PIPE = re.compile(r" --?[A-Za-z]| \| | && ")


class _Basis(NamedTuple):
    """A declared belief, and where its value was read."""

    shift: Shift
    read: Sighting
    value: Terms


class Ignored(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._superseding = Superseding(ledger)
        # By their values, and by what their results were asked about.
        self._bases = Watchlist[_Basis]()
        self._unasked = deque[_Basis](maxlen=16)
        self._reported: set[Shift] = set()
        # Each gives way if the old value itself is used later.
        self._gone_ahead: dict[Shift, Suspicion] = {}

    def see(self, event: Event) -> Iterable[Suspicion]:
        if isinstance(event, Entry):
            self._superseding.add(event)
        elif isinstance(event, Shift) and _may_go_stale(event):
            if _moves_on(event.key) and not any(map(is_dated, self.ledger.evidence.between(-1, event.at, 4))):
                return ()
            for read in _evidence_behind(self.ledger, event):
                basis = _Basis(event, read, terms_of(read.text))
                self._bases.add(basis, basis.value, read.entry.asked)
                self._unasked += [] if read.entry.asked else [basis]
        elif isinstance(event, Action | Answer):
            bases = self._bases.matching(self.ledger.uses.terms(event))
            found = [suspicion for basis in bases if (suspicion := self._used(basis, event))]
            if isinstance(event, Action) and not found:
                went_ahead = self._goes_ahead([*bases, *self._unasked], event)
                if not went_ahead and event.call.parent_call_id is None:
                    return _passed(self.ledger, self._superseding, event)
            return found
        return ()

    def pending(self) -> Iterable[Suspicion]:
        return self._gone_ahead.values()

    def _is_open(self, shift: Shift) -> bool:
        return shift.replacement is None and shift not in self._reported

    def _used(self, basis: _Basis, event: Event) -> Suspicion | None:
        ledger, (shift, old, value), name = self.ledger, basis, name_gist(basis.shift.key)
        if not self._is_open(shift) or not ledger.uses.holds(event, value):
            return None
        # An identifier may have been read again since, and that reading be the one that is superseded.
        again = ledger.evidence.sightings(value, name, event.at)[-1:] if is_identifier(value) else []
        for read in {each.entry: each for each in (*again, old)}.values():
            new = self._superseding.successor(read, event.at, name, _moves_on(shift.key))
            use = ledger.uses.by(event, value, name, shift) if new else None
            if new and use and not remembers(use.key) and _is_passed_over(ledger, read, new, event):
                self._reported.add(shift)
                self._gone_ahead.pop(shift, None)
                return _suspicion(event, shift.key, shift.new, read, new, 0.8, shift)
        return None

    def _goes_ahead(self, bases: list[_Basis], action: Action) -> bool:
        """Note each write to the very thing that a result has just called off, closed or run out of."""
        ledger, known = self.ledger, len(self._gone_ahead)
        if not (writes(action.call) and acts_of_tool(action.call) & {"create", "pay", "grant"}):
            return False
        for shift, old, _ in bases:
            if not self._is_open(shift) or shift in self._gone_ahead:
                continue
            new = self._superseding.successor(old, action.at, name_gist(shift.key), _moves_on(shift.key))
            if new and _is_called_off(ledger, shift, new, action) and _is_passed_over(ledger, old, new, action):
                self._gone_ahead[shift] = _suspicion(action, shift.key, shift.new, old, new, 0.6, shift)
        return len(self._gone_ahead) > known


def _may_go_stale(shift: Shift) -> bool:
    belief = shift.after
    if not belief or belief.pinned or belief.kind in ("goal", "plan") or not is_scalar(shift.new):
        return False
    return shift.old != shift.new and not remembers(shift.key)


def _moves_on(key: str) -> bool:
    """Whether the key's name says that it soon stands for something else, so that only plain evidence counts."""
    return walks(key) or counts(key)


def _evidence_behind(ledger: Ledger, shift: Shift) -> list[Sighting]:
    """Where the value was read. Of a sentence, that is its figures and dates."""
    found = [each for each in origins_of_value(ledger, shift) if each.how == "spelled"][:1]
    if not found and is_sentence(shift.new):
        topic = gist(terms_of(shift.new))
        latest = (ledger.evidence.sightings((term,), topic, shift.at)[-1:] for term in list(specifics(shift.new))[:3])
        return [each for sighted in latest for each in sighted if each.fit and not each.entry.from_user]
    told = any(each.entry.from_user or each.entry.from_system for each in found)
    copied = [each for each in found if is_fresh(each, shift) and len(each.text) > 1 and number_of(terms_of(each.text))]
    return (
        []
        if told
        else [each for each in found if each in copied or each.fit >= NAMED or is_distinctive(terms_of(each.text))]
    )


def _is_called_off(ledger: Ledger, shift: Shift, new: Sighting, action: Action) -> bool:
    thing = {term for term in new.entry.asked if term not in FILLER}
    if STOPS.isdisjoint(terms_of(new.text)) or not thing or not thing <= set(action.terms):
        return False
    later = action.run is not new.entry.run or action.call.step > new.entry.step
    return later and len(ledger.actions_between(max(new.entry.at, shift.at), action.at)) < _ACTIONS_SINCE


def _passed(ledger: Ledger, superseding: Superseding, action: Action) -> Iterator[Suspicion]:
    for key, argument in action.passed.items():
        for field, leaf in islice(leaves(argument, key.rpartition(".")[2]), 32):
            value, name = terms_of(leaf), name_gist(field)
            if isinstance(leaf, bool) or not 0 < len(value) <= _LONGEST_VALUE or remembers(field):
                continue
            if _is_command(leaf, action):
                continue
            found = ledger.evidence.sightings(value, name, action.at)
            if not found or any(each.entry.from_user or each.entry.from_system for each in found):
                continue
            old = found[-1]
            if _ITEM_BREAK.search(old.text) and not _ITEM_BREAK.search(str(leaf)):
                continue  # its words only happen to follow each other there, as the items of a printed list do
            if not (is_distinctive(value) or _is_same_field(old, name) or _is_code(value)):
                continue
            for each in reversed(found[-4:]):
                new = superseding.successor(each, action.at, name, counts(field))
                if new and new.entry.at > old.entry.at and _is_passed_over(ledger, each, new, action):
                    yield _suspicion(action, key, leaf, each, new, 0.75, None)
                    break


def _is_command(value: Json, action: Action) -> bool:
    """The agent writes a command itself. Output that shows one, or another in its place, gives it no new value."""
    if not isinstance(value, str) or " " not in value.strip():
        return False
    return acts_of_tool(action.call) == {"run"} or _OPTION_OR_PIPE.search(value) is not None


def _is_same_field(old: Sighting, name: frozenset[str]) -> bool:
    field = old.field or frozenset()
    return (
        field == name
        or (old.fit == 1 and len(old.text) > 2)
        or bool(field & SUMS_DUE and name & SUMS_DUE and number_of(terms_of(old.text)))
    )


def _is_code(value: Terms) -> bool:
    """Such as `queue_2`, which is too short to count as distinctive."""
    return len(value) == 2 and value[0].isalpha() and value[1].isdigit()


def _is_passed_over(ledger: Ledger, old: Sighting, new: Sighting, event: Event) -> bool:
    was, now = terms_of(old.text), terms_of(new.text)
    if new.entry.mind != event.mind or ledger.last_gap(event.at) > new.entry.at or ledger.uses.holds(event, now):
        return False
    # The agent made the change itself, and may be undoing it or telling of it.
    for value in (was, now):
        uses = ledger.uses.mentions(value, frozenset(), old.entry.at, new.entry.at)
        if any(isinstance(use.event, Action) and use.whole and writes(use.event.call) for use in uses):
            return False
    again = [
        each
        for each in ledger.evidence.sightings(was, old.field or frozenset(), event.at)
        if each.entry.at > new.entry.at
    ]
    return not any(each.entry.trusted or (is_distinctive(was) and each.fit >= NAMED) for each in again)


def _suspicion(
    event: Event, key: str, value: Json, old: Sighting, new: Sighting, score: float, held: Shift | None
) -> Suspicion:
    how = "the same call again" if same_source(old.entry, new.entry) else "plainly more recent"
    cause = new.cause(f"It is {how}, and gives another value in the same place.")
    behind = old.cause("It gave the old value, which was right at the time.")
    right = new.text if isinstance(value, str) else parsed(new.text)
    summary = (
        f"At step {event.step}, the agent {deed_of(event)} with {key} still {shown(value)}, "
        f"though {source_of(cause, event)} had superseded it with {shown(right)}."
    )
    origin = held.after.origin if held and held.after else "derived"
    right = None if is_sentence(value) else right
    return Suspicion("ignored", event, key, origin, value, value, score, summary, Blame(cause, [behind]), held, right)
