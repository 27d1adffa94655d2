"""What a drifted belief went on to touch: the beliefs derived from it, and the calls and answers that used them."""

from collections import deque
from collections.abc import Iterable, Sized
from decimal import Decimal

from beliefscope.collector.analysis.blame.attribution import origins_of_value
from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.breaches import breaches
from beliefscope.collector.analysis.ledger.events import (
    Action,
    Answer,
    Cursor,
    Event,
    Reply,
    Shift,
    after_position,
    between,
)
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.uses import Uses
from beliefscope.collector.analysis.read.derived import ANSWER
from beliefscope.collector.analysis.read.difference import difference
from beliefscope.collector.analysis.read.english.names import counts, walks
from beliefscope.collector.analysis.read.english.verbs import may_write
from beliefscope.collector.analysis.text.arithmetic import follows_from, quantity_of
from beliefscope.collector.analysis.text.terms import Terms, is_scalar, leaves, name_gist, terms_of
from beliefscope.schemas.belief import names_key
from beliefscope.schemas.report import Contamination

REPLY = "reply"
MAX_LISTED = 50
_MAX_DERIVED = 16
_EVENTS_READ = 300


class _Taint:
    """A drifted value, or one derived from it, with the events that have taken it up so far."""

    def __init__(
        self, ledger: Ledger, key: str, value: Terms, name: frozenset[str], origin: Event, *uses: Uses
    ) -> None:
        self.key, self.value, self.name, self.origin = key, value, name, origin
        self.users: list[Event] = []
        self.derived: list[Shift] = []
        self._ledger = ledger
        self._candidates = [(each, each.candidates(value, origin)) for each in uses]
        self._shifts = Cursor(ledger.shifts, origin.at - 1, _EVENTS_READ)

    def advance(self, until: int) -> bool:
        """Read on to a position, and return whether anything new took the value up."""
        known = len(self.users) + len(self.derived)
        for uses, candidates in self._candidates:
            for event in candidates.read(until):
                if uses.by(event, self.value, self.name, self.origin, on_hints=True):
                    self.users.append(event)
        for shift in self._shifts.read(until):
            if _is_derived(self._ledger, self, shift):
                self.derived.append(shift)
        return len(self.users) + len(self.derived) > known

    def awaited(self) -> list[Sized]:
        return [*self._shifts.awaited, *(each for _, cursor in self._candidates for each in cursor.awaited)]


class Spread:
    """Follows one finding's value through the events as they come, and reads each of them once.

    `repeats` are the later assertions of the same value for the same belief.
    """

    def __init__(self, ledger: Ledger, suspicion: Suspicion) -> None:
        self._ledger, self._origin, self._key, self._held = ledger, suspicion.event, suspicion.belief, suspicion.held
        origin, key = self._origin, self._key
        self.repeats: list[Assertion] = []
        self._breaches: list[Action] = []
        self._root: _Taint | None = None
        self._derived: dict[Shift, _Taint] = {}
        self._history = Cursor[Assertion]([], 0, 0)
        self._actions = Cursor[Action]([], 0, 0)
        if isinstance(origin, Assertion):
            name, uses = name_gist(origin.belief.rpartition("·")[2]), (ledger.uses, ledger.uses_in_replies)
            self._root = _Taint(ledger, key, terms_of(origin.value), name, origin.made_in, *uses)
            self._history = Cursor(ledger.histories[origin.belief], origin.at - 1, _EVENTS_READ)
        elif suspicion.kind == "forgotten":
            self._actions = Cursor(ledger.actions, origin.at, _EVENTS_READ)
        elif change := difference(key, suspicion.before, suspicion.after):
            self._root = _Taint(ledger, key, change.new, change.name, origin, ledger.uses)
        elif suspicion.before == suspicion.after:
            self._root = _Taint(ledger, key, terms_of(suspicion.after), name_gist(key), origin, ledger.uses)

    def advance(self, until: int) -> bool:
        """Read on to where the agent recovered, and return whether the value has reached anything new."""
        known = len(self.repeats) + len(self._breaches)
        for assertion in self._history.read(until):
            if isinstance(self._origin, Assertion) and _repeats(assertion, self._origin):
                self.repeats.append(assertion)
        self._breaches += [each for each in self._actions.read(until) if _goes_against(each, self._origin)]
        grew = [taint.advance(shift.until) for shift, taint in self._derived.items()]
        grew.append(self._root is not None and self._root.advance(self._root_until(until)))
        return any(grew) or len(self.repeats) + len(self._breaches) > known

    def awaited(self) -> list[Sized]:
        """Return the ledger's lists, of which one has to grow before the value can reach anything new."""
        taints = filter(None, (self._root, *self._derived.values()))
        return [*self._history.awaited, *self._actions.awaited, *(each for one in taints for each in one.awaited())]

    def reached(self, followers: Iterable[Event], until: int) -> dict[Event, str]:
        """Return what it has reached, in order, each with the belief that it came through."""
        origin, key = self._origin, self._key
        own = [origin] if isinstance(origin, Action | Answer | Assertion) else []
        found = dict.fromkeys([*followers, *own, *self.repeats, *self._breaches], key)
        waiting = deque([(self._root, self._root_until(until))] if self._root else [])
        for _ in range(_MAX_DERIVED):
            if not waiting:
                break
            taint, end = waiting.popleft()
            taint.advance(end)
            for event in taint.users:
                if not (isinstance(event, Shift) and event.key == key and event.mind == origin.mind):
                    found.setdefault(event, taint.key)
            for shift in taint.derived:
                if shift.key != key and shift not in found:
                    found[shift] = taint.key
                    waiting += [(self._taint_of(shift), shift.until)] if len(waiting) < _MAX_DERIVED else []
        shown = {each: via for event, via in found.items() if (each := self._as_listed(event))}
        return dict(sorted(shown.items(), key=lambda pair: (pair[0].at, getattr(pair[0], "key", ""))))

    def _root_until(self, until: int) -> int:
        return min(until, self._held.until) if self._held else until

    def _taint_of(self, shift: Shift) -> _Taint:
        if shift not in self._derived:
            value, name = terms_of(shift.new), name_gist(shift.key)
            self._derived[shift] = _Taint(self._ledger, shift.key, value, name, shift, self._ledger.uses)
        return self._derived[shift]

    def _as_listed(self, event: Event) -> Event | None:
        """An assertion is listed as the call, reply or answer that it was made in."""
        event = event.made_in if isinstance(event, Assertion) else event
        if isinstance(event, Reply):  # the last reply is often the answer, word for word
            following = next(after_position(self._ledger.sayings, event.at), None)
            return following if isinstance(following, Answer) and following.repeated else event
        return event if isinstance(event, Action | Answer | Shift) else None


def _repeats(later: Assertion, first: Assertion) -> bool:
    return later is not first and later.value == first.value and later.standing in ("assumed", "contradicted")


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
    return is_pending(event)


def is_pending(event: Event) -> bool:
    return isinstance(event, Action) and not event.call.answered and not event.call.failure and not event.run.end


def _goes_against(action: Action, loss: Event) -> bool:
    """Whether the call goes against a belief which its agent has lost."""
    call, lost = action.call, loss.before if isinstance(loss, Shift) else None
    if lost is None or action.mind != loss.mind or not may_write(call):
        return False
    return any(breaches(call.tool, name, value, lost) for name, value in leaves(call.arguments))


def _entry(event: Event, via: str, origin: Event) -> Contamination:
    run_id = None if event.run is origin.run else event.run.identity.run_id
    if isinstance(event, Action):
        return Contamination("call", event.call.step, event.call.tool, event.call.id, via, run_id)
    if isinstance(event, Shift):
        return Contamination("belief", event.step, event.key, None, via, run_id)
    return Contamination("answer", event.step, REPLY if isinstance(event, Reply) else ANSWER, None, via, run_id)


def _is_derived(ledger: Ledger, taint: _Taint, shift: Shift) -> bool:
    """Whether the belief names the tainted one as its source, or no result gave it and the tainted one explains it."""
    if shift is taint.origin or not shift.after or shift.mind != taint.origin.mind or shift.old == shift.new:
        return False
    if shift.after.source:
        return names_key(shift.after.source, taint.key)
    if not is_scalar(shift.new) or counts(shift.key) or walks(shift.key):
        return False
    # What else changes in the same step, and for the first time, was worked out again.
    again = shift.at == taint.origin.at and shift.old is not None and not (shift.previous and shift.previous.before)
    quantity, result = quantity_of(taint.value), quantity_of(terms_of(shift.new))
    if not again and not (quantity and result):
        return False
    if _was_read(ledger, shift):
        return False
    return again or bool(
        quantity and result and follows_from(result, quantity, _operands(ledger, shift, quantity, result))
    )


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
