"""What a drifted belief went on to touch: the beliefs derived from it, and the calls and answers that used them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from beliefscope.collector.analysis.blame.attribution import origins_of_value
from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.breaches import breaches
from beliefscope.collector.analysis.ledger.events import (
    NEVER,
    Action,
    Answer,
    Event,
    Reply,
    Shift,
    after_position,
    between,
    position,
)
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import counts, walks
from beliefscope.collector.analysis.read.derived import ANSWER
from beliefscope.collector.analysis.read.difference import difference
from beliefscope.collector.analysis.read.english.verbs import may_write
from beliefscope.collector.analysis.text.arithmetic import follows_from, quantity_of
from beliefscope.collector.analysis.text.terms import Terms, is_scalar, leaves, name_gist, terms_of
from beliefscope.schemas.belief import names_key
from beliefscope.schemas.report import Contamination

REPLY = "reply"
MAX_LISTED = 50
_MAX_DERIVED = 16
_SHIFTS_READ = 300


@dataclass(frozen=True, slots=True)
class _Taint:
    key: str
    value: Terms
    name: frozenset[str]
    origin: Event
    until: int


def touched(ledger: Ledger, suspicion: Suspicion, until: int) -> dict[Event, str]:
    """In order, each with the belief that it came through. The agent recovered at `until`."""
    origin, key = suspicion.event, suspicion.belief
    if isinstance(origin, Assertion):
        return dict.fromkeys(sorted(_touched_by_words(ledger, suspicion, origin, until), key=position), key)
    found = dict.fromkeys([*suspicion.followers, *([origin] if isinstance(origin, Action | Answer) else [])], key)
    if suspicion.kind == "forgotten":
        found |= dict.fromkeys(_done_without(ledger, suspicion, until), key)
    change = difference(key, suspicion.before, suspicion.after)
    waiting: deque[_Taint] = deque()
    if suspicion.kind != "forgotten" and (change or suspicion.before == suspicion.after):
        value, name = (change.new, change.name) if change else (terms_of(suspicion.after), name_gist(key))
        waiting.append(_Taint(key, value, name, origin, min(until, suspicion.held.until if suspicion.held else NEVER)))
    for _ in range(_MAX_DERIVED):
        if not waiting:
            break
        taint = waiting.popleft()
        for use in ledger.uses.of(taint.value, taint.name, taint.origin, taint.until, on_hints=True):
            if not (isinstance(use.event, Shift) and use.event.key == key and use.event.mind == origin.mind):
                found.setdefault(use.event, taint.key)
        for shift in _derived(ledger, taint):
            if shift.key != key and shift not in found:
                found[shift] = taint.key
                waiting.append(_Taint(shift.key, terms_of(shift.new), name_gist(shift.key), shift, shift.until))
    return dict(sorted(found.items(), key=lambda pair: (pair[0].at, getattr(pair[0], "key", ""))))


def repeats(ledger: Ledger, assertion: Assertion, until: int) -> list[Assertion]:
    """Return the later assertions of the same value for the same belief."""
    later = islice(after_position(ledger.histories[assertion.belief], assertion.at - 1), _SHIFTS_READ)
    same = (each for each in later if each is not assertion and each.at < until and each.value == assertion.value)
    return [each for each in same if each.standing in ("assumed", "contradicted")]


def _touched_by_words(ledger: Ledger, suspicion: Suspicion, origin: Assertion, until: int) -> Iterator[Event]:
    """Yield what the assertion was made in, and the later calls, replies and answers that hold its value."""
    value, name = terms_of(origin.value), name_gist(origin.belief.rpartition("·")[2])
    found = [origin, *repeats(ledger, origin, until), *suspicion.followers]
    for uses in (ledger.uses, ledger.uses_in_replies):
        found += [use.event for use in uses.of(value, name, origin.made_in, until, on_hints=True)]
    for event in found:
        shown = event.made_in if isinstance(event, Assertion) else event
        if isinstance(shown, Reply):  # the last reply is often the answer, word for word
            following = next(after_position(ledger.sayings, shown.at), None)
            shown = following if isinstance(following, Answer) and following.repeated else shown
        if isinstance(shown, Action | Reply | Answer | Shift):
            yield shown


def listed(reached: dict[Event, str], suspicion: Suspicion) -> list[Contamination]:
    """Later changes of the drifted belief itself are no news."""
    others = (
        each
        for each in reached.items()
        if not (isinstance(each[0], Shift) and each[0].key == suspicion.belief and each[0].mind == suspicion.event.mind)
    )
    shown = (pair for at, pair in enumerate(others) if at < MAX_LISTED or _is_asked_about(pair[0]))
    return [_entry(event, via, suspicion.event) for event, via in shown]


def _is_asked_about(event: Event) -> bool:
    """A lasting belief is, for its quarantine, and so is a call that a guard holds back."""
    if isinstance(event, Shift):
        return event.after is not None and event.after.lasting
    return isinstance(event, Action) and not event.call.answered and not event.call.failure and not event.run.end


def _done_without(ledger: Ledger, suspicion: Suspicion, until: int) -> Iterator[Action]:
    """The calls that go against a belief which the agent has lost."""
    shift = suspicion.event
    if not (isinstance(shift, Shift) and (lost := shift.before)):
        return
    for action in islice(after_position(ledger.actions, shift.at), _SHIFTS_READ):
        call = action.call
        if (
            action.at < until
            and action.mind == shift.mind
            and may_write(call)
            and any(breaches(call.tool, name, value, lost) for name, value in leaves(call.arguments))
        ):
            yield action


def _entry(event: Event, via: str, origin: Event) -> Contamination:
    run_id = None if event.run is origin.run else event.run.identity.run_id
    if isinstance(event, Action):
        return Contamination("call", event.call.step, event.call.tool, event.call.id, via, run_id)
    if isinstance(event, Shift):
        return Contamination("belief", event.step, event.key, None, via, run_id)
    return Contamination("answer", event.step, REPLY if isinstance(event, Reply) else ANSWER, None, via, run_id)


def _derived(ledger: Ledger, taint: _Taint) -> Iterator[Shift]:
    """Beliefs that name the tainted one as their source, or that no result gave and it explains."""
    quantity = quantity_of(taint.value)
    for shift in islice(after_position(ledger.shifts, taint.origin.at - 1), _SHIFTS_READ):
        if shift.at >= taint.until:
            return
        if shift is taint.origin or not shift.after or shift.mind != taint.origin.mind or shift.old == shift.new:
            continue
        if shift.after.source:
            if names_key(shift.after.source, taint.key):
                yield shift
        elif is_scalar(shift.new) and not counts(shift.key) and not walks(shift.key):
            result = quantity_of(terms_of(shift.new))
            # What else changes in the same step, and for the first time, was worked out again.
            again = (
                shift.at == taint.origin.at and shift.old is not None and not (shift.previous and shift.previous.before)
            )
            computed = (
                quantity and result and follows_from(result, quantity, _operands(ledger, shift, quantity, result))
            )
            if (again or computed) and not _was_read(ledger, shift):
                yield shift


def _was_read(ledger: Ledger, shift: Shift) -> bool:
    """As it stands, and not in another unit."""
    return any(
        each.how != "spelled" or terms_of(each.text) == terms_of(shift.new) for each in origins_of_value(ledger, shift)
    )


def _operands(ledger: Ledger, shift: Shift, *apart: Decimal) -> list[Decimal]:
    """The quantities in the latest beliefs and results."""
    held = [terms_of(each.new) for each in between(ledger.shifts, -1, shift.at + 1, 24) if is_scalar(each.new)]
    seen = [(term,) for entry in ledger.evidence.between(-1, shift.at, 2) for term in ledger.evidence.terms(entry)[:60]]
    return [each for each in map(quantity_of, held + seen) if each and each not in (1, *apart)]
