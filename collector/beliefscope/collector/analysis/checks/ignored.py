"""A result supersedes the evidence behind a belief, and the agent goes on acting on the old value."""

from collections.abc import Iterator
from itertools import islice

from beliefscope.collector.analysis.blame.attribution import Blame, is_fresh, origins_of_value
from beliefscope.collector.analysis.blame.suspicion import Suspicion, deed_of, shown, source_of
from beliefscope.collector.analysis.ledger.events import Action, Event, Shift, after_position, between
from beliefscope.collector.analysis.ledger.evidence import NAMED, Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import counts, remembers, walks
from beliefscope.collector.analysis.ledger.sources import same_source
from beliefscope.collector.analysis.ledger.superseding import Superseding
from beliefscope.collector.analysis.read.english.meaning import specifics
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
    words,
)
from beliefscope.schemas.belief import Json
from beliefscope.schemas.text import parsed

_MANY_ACTIONS = 100
_LONGEST_VALUE = 8
_MONEY = gist(words("price amount total fare cost fee balance sum quote due"))
# Going ahead after one of these is acting on what was believed before.
_STOPS = words(
    "false no 0 cancelled canceled closed blocked frozen suspended revoked withdrawn unavailable discontinued"
)


def detect(ledger: Ledger) -> Iterator[Suspicion]:
    superseding = Superseding(ledger)
    noticed: set[Event] = set()
    for shift in ledger.shifts:
        if suspicion := _declared(ledger, superseding, shift):
            noticed.add(suspicion.event)
            yield suspicion
    for action in ledger.actions:
        if action.call.parent_call_id is None and action not in noticed:
            yield from _passed(ledger, superseding, action)


def _declared(ledger: Ledger, superseding: Superseding, shift: Shift) -> Suspicion | None:
    belief = shift.after
    if not belief or belief.pinned or belief.kind in ("goal", "plan") or not is_scalar(shift.new):
        return None
    if shift.old == shift.new or walks(shift.key) or counts(shift.key) or remembers(shift.key):
        return None
    for old in _evidence_behind(ledger, shift):
        value, name = terms_of(old.text), name_gist(shift.key)
        # Of a value that is long in use, the latest uses are read as well as the first.
        lately = between(ledger.actions, shift.at, shift.until, _MANY_ACTIONS)
        starts = [-1, lately[0].at] if len(lately) == _MANY_ACTIONS else [-1]
        uses = (
            use for after in starts for use in ledger.uses.of(value, name, shift, shift.until, after, in_beliefs=False)
        )
        events = [*{use.event: None for use in uses if not remembers(use.key)}]
        for event in events[:2] + events[2:][-6:]:
            # An identifier may have been read again since, and that reading be the one that is superseded.
            again = ledger.evidence.sightings(value, name, event.at)[-1:] if is_identifier(value) else []
            for read in {each.entry: each for each in (*again, old)}.values():
                new = superseding.successor(read, event.at, name)
                if new and _is_passed_over(ledger, read, new, event):
                    return _suspicion(event, shift.key, shift.new, read, new, 0.8, shift)
        new = superseding.successor(old, shift.until, name)
        if new and (action := _goes_ahead(ledger, shift, new)) and _is_passed_over(ledger, old, new, action):
            return _suspicion(action, shift.key, shift.new, old, new, 0.6, shift)
    return None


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


def _goes_ahead(ledger: Ledger, shift: Shift, new: Sighting) -> Action | None:
    """A write to the very thing that a result has just called off, closed or run out of."""
    thing = {term for term in new.entry.asked if term not in FILLER}
    if _STOPS.isdisjoint(terms_of(new.text)) or not thing:
        return None
    for action in islice(after_position(ledger.actions, max(new.entry.at, shift.at)), 32):
        later = action.run is not new.entry.run or action.call.step > new.entry.step
        commits = writes(action.call) and acts_of_tool(action.call) & {"create", "pay", "grant"}
        if later and commits and action.at < shift.until and thing <= set(action.terms):
            return action
    return None


def _passed(ledger: Ledger, superseding: Superseding, action: Action) -> Iterator[Suspicion]:
    for key, argument in action.passed.items():
        for field, leaf in islice(leaves(argument, key.rpartition(".")[2]), 32):
            value, name = terms_of(leaf), name_gist(field)
            if isinstance(leaf, bool) or not 0 < len(value) <= _LONGEST_VALUE or remembers(field) or counts(field):
                continue
            found = ledger.evidence.sightings(value, name, action.at)
            if not found or any(each.entry.from_user or each.entry.from_system for each in found):
                continue
            old = found[-1]
            if not (is_distinctive(value) or _is_same_field(old, name) or _is_code(value)):
                continue
            for each in reversed(found[-4:]):
                new = superseding.successor(each, action.at, name)
                if new and new.entry.at > old.entry.at and _is_passed_over(ledger, each, new, action):
                    yield _suspicion(action, key, leaf, each, new, 0.75, None)
                    break


def _is_same_field(old: Sighting, name: frozenset[str]) -> bool:
    field = old.field or frozenset()
    return (
        field == name
        or (old.fit == 1 and len(old.text) > 2)
        or bool(field & _MONEY and name & _MONEY and number_of(terms_of(old.text)))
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
