"""An agent acts on a lasting value that another run has superseded, or on an exception that has ended."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from beliefscope.collector.analysis.blame.attribution import Blame, setting_shift
from beliefscope.collector.analysis.blame.suspicion import Suspicion, deed_of, shown
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import (
    Action,
    Answer,
    Entry,
    Event,
    Mind,
    Shift,
    time_of,
)
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.memory import Memory
from beliefscope.collector.analysis.ledger.sources import is_copy
from beliefscope.collector.analysis.ledger.violations import is_bound, violation
from beliefscope.collector.analysis.read.english.names import remembers
from beliefscope.collector.analysis.read.english.verbs import acts_of_tool, may_write
from beliefscope.collector.analysis.text.terms import (
    is_distinctive,
    is_identifier,
    is_scalar,
    is_sentence,
    leaves,
    name_gist,
    terms_of,
)
from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.belief import Json, without_kind
from beliefscope.schemas.ledger import PAST_RECALL, TRUSTED_VOICES, Move
from beliefscope.schemas.ontology import same_value, value_key
from beliefscope.schemas.run import TRUSTED_SOURCES

_MOVES_READ = 200
_FIELDS_READ = 16
_BY_A_PERSON = ("accepted", "rejected")
# In an argument these set a bound, and don't keep an old extreme.
_BOUND = re.compile("max|min", re.I)


@dataclass(slots=True)
class _Holding:
    """An agent declared or recalled the value at `origin`."""

    origin: Shift | Entry
    value: Json


class _Changes:
    """The moves that changed the value of one key, or of one field of an object, as one agent may see them."""

    def __init__(self, key: str, aliases: Sequence[str], moves: Iterable[Move], is_field: bool = False) -> None:
        self.key, self.names, self.is_field = key, [key, *aliases], is_field
        self._moves = [move for move in moves if not same_value(move.before, move.value)]
        self._times = [nanoseconds(move.at) for move in self._moves]
        self.outdated = {value_key(move.before) for move in self._moves if move.before is not None}

    def ending(self, value: Json, time: int) -> tuple[Move, Move] | None:
        """The move that ended the value and the latest by that time, unless the value is in force again."""
        end = bisect_right(self._times, time)
        made = self._moves[max(end - _MOVES_READ, 0) : end]
        if not made or same_value(made[-1].value, value):
            return None
        ended = next((move for move in reversed(made) if same_value(move.before, value)), None)
        # What an extracting model made of a sentence is too little to raise an alarm on.
        counts = ended and (ended.claim.origin == "declared" or ended.fate in _BY_A_PERSON)
        # To speak of a finished goal, or to keep a rule that was lifted, does no harm. To charge a retracted card does.
        if ended and ended.value is None and ended.fate not in ("expired", "rejected"):
            counts = ended.claim.retracts and is_identifier(terms_of(value)) and not is_sentence(value)
        return (ended, made[-1]) if ended and counts else None


class StaleMemory(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._holders: dict[tuple[str, Mind], _Holder] = {}

    def see(self, event: Event) -> Iterable[Suspicion]:
        if (subject := event.run.identity.subject) and subject in self.ledger.memories:
            if (subject, event.mind) not in self._holders:
                self._holders[subject, event.mind] = _Holder(self.ledger, subject, event.run.identity.agent)
            self._holders[subject, event.mind].see(event)
        return ()

    def pending(self) -> Iterator[Suspicion]:
        for holder in self._holders.values():
            yield from (suspicion for _, suspicion in holder.of_holdings.values())
            yield from holder.of_arguments.values()


class _Holder:
    """What one agent holds of one subject's values that have changed, and its first stale use of each, by key.

    A recall counts until the next. A declared belief counts until it changes, whatever is recalled meanwhile.
    """

    def __init__(self, ledger: Ledger, subject: str, agent: str) -> None:
        self._ledger, self._subject, self._memory = ledger, subject, ledger.memories[subject]
        self._changed = {changes.key: changes for changes in _all_changes(self._memory, agent) if changes.outdated}
        self._declared: dict[tuple[str, str], _Holding] = {}
        self._recalled: dict[str, _Holding] = {}
        # Those that the agent may keep out of sight, as in a cache of its own. Only the key's very name counts.
        self._unseen = {
            name_gist(name): each for each in self._changed.values() if not each.is_field for name in each.names
        }
        self.of_holdings: dict[str, tuple[_Holding, Suspicion]] = {}
        self.of_arguments: dict[str, Suspicion] = {}

    def see(self, event: Event) -> None:
        if isinstance(event, Shift) and event.after and setting_shift(event) is event:
            key = self._memory.ontology.resolve(event.key)[0]
            self._hold(key if key in self._changed else without_kind(key), event, event.new)
        elif isinstance(event, Entry) and event.recalled_subject == self._subject and event.source != PAST_RECALL:
            objects = [(key, value) for key, value in event.value.items() if isinstance(value, dict)]
            fields = {f"{key}.{name}": item for key, value in objects for name, item in value.items()}
            for key, value in (event.value | fields).items():
                self._hold(key, event, value)
        elif isinstance(event, Action | Answer):
            for key, holding in [*((key, each) for (key, _), each in self._declared.items()), *self._recalled.items()]:
                self._check(key, holding, event)
            if isinstance(event, Action) and event.call.parent_call_id is None and self._ledger.last_gap(event.at) < 0:
                self._check_arguments(event)

    def _hold(self, key: str, origin: Shift | Entry, value: Json) -> None:
        if key not in self._changed:
            return
        self._stop_guessing(key)
        self.of_arguments.pop(key, None)
        if key in self._recalled and not same_value(self._recalled[key].value, value):
            del self._recalled[key]
        if isinstance(origin, Shift):
            self._declared[key, origin.key] = _Holding(origin, value)
        else:
            self._recalled.setdefault(key, _Holding(origin, value))

    def _stop_guessing(self, key: str) -> None:
        self._unseen = {name: each for name, each in self._unseen.items() if each.key != key}

    def _check(self, key: str, holding: _Holding, event: Event) -> None:
        changes, shift = self._changed[key], holding.origin if isinstance(holding.origin, Shift) else None
        # A declared belief says more than a recall of the same value.
        is_news = key not in self.of_holdings or (shift and isinstance(self.of_holdings[key][0].origin, Entry))
        is_held = value_key(holding.value) in changes.outdated and not (shift and shift.replacement)
        if is_news and is_held and (suspicion := _stale_use(self._ledger, holding, changes, event)):
            self.of_holdings[key] = holding, suspicion

    def _check_arguments(self, action: Action) -> None:
        for argument, value in leaves(action.call.arguments):
            changes = self._unseen.get(name_gist(argument))
            ending = changes.ending(value, time_of(action)) if changes and not isinstance(value, bool) else None
            if changes and ending and not _is_excused(self._ledger, action, value, None, *ending):
                self._stop_guessing(changes.key)
                self.of_arguments[changes.key] = _suspicion(action, changes.key, value, None, *ending)


def _all_changes(memory: Memory, agent: str) -> Iterator[_Changes]:
    for key in memory.keys():  # noqa: SIM118
        moves = memory.moves(key, agent)
        yield _Changes(key, memory.ontology.resolve(key)[1].aliases, moves)
        fields = {name: None for move in moves if isinstance(move.before, dict) for name in move.before}
        for name in islice(fields, _FIELDS_READ):
            own = (replace(move, before=_field(move.before, name), value=_field(move.value, name)) for move in moves)
            yield _Changes(f"{key}.{name}", (), own, is_field=True)


def _field(value: Json, name: str) -> Json:
    return value.get(name) if isinstance(value, dict) else None


def _stale_use(ledger: Ledger, holding: _Holding, changes: _Changes, event: Event) -> Suspicion | None:
    origin, value = holding.origin, holding.value
    shift, ending = origin if isinstance(origin, Shift) else None, changes.ending(value, time_of(event))
    if not ending or ledger.last_gap(event.at) > origin.at or _is_excused(ledger, event, value, shift, *ending):
        return None
    goes_by_it = isinstance(event, Action) and _goes_by_the_old(event, changes, value, ending[1])
    if goes_by_it or _uses(ledger, holding, changes, event):
        return _suspicion(event, shift.key if shift else changes.key, value, shift, *ending)
    return None


def _uses(ledger: Ledger, holding: _Holding, changes: _Changes, event: Event) -> bool:
    value = terms_of(holding.value)
    is_name = isinstance(holding.value, str) and holding.value[:1].isupper()
    for name in changes.names if is_scalar(holding.value) else ():
        if use := ledger.uses.by(event, value, name_gist(name), holding.origin):
            is_passed = use.whole and isinstance(event, Action) and len("".join(value)) >= 3
            if (use.named or is_name or is_distinctive(value) or is_passed) and not remembers(_BOUND.sub("", use.key)):
                return True
    return False


def _goes_by_the_old(action: Action, changes: _Changes, old: Json, latest: Move) -> bool:
    """Whether it passes the old list, or makes a write that the old constraint allows and the new one doesn't."""
    call = action.call
    given = call.arguments.items() if isinstance(old, list) and old and isinstance(call.arguments, dict) else ()
    if any(same_value(value, old) and not remembers(name) for name, value in given):
        return True
    names = changes.names if may_write(call) and latest.value is not None else []
    limits = (name for name in names if is_bound(name) or latest.kind == "constraint")
    return any(violation(call, name, latest.value) and not violation(call, name, old) for name in limits)


def _is_excused(ledger: Ledger, event: Event, value: Json, shift: Shift | None, ended: Move, latest: Move) -> bool:
    claim, identity = ended.claim, event.run.identity
    is_own = claim.agent == identity.agent and claim.conversation == identity.conversation_or_family
    if (is_own and ended.fate not in ("expired", "rejected")) or (
        latest.value and ledger.uses.holds(event, terms_of(latest.value))
    ):
        return True
    if isinstance(event, Action) and acts_of_tool(event.call) & {"delete"}:
        return True  # it is clearing the old value away
    if latest.value is None and ended.fate != "expired" and not (isinstance(event, Action) and may_write(event.call)):
        return True
    since = nanoseconds(ended.at)
    stated = shift.after if shift and shift.after and time_of(shift) > since else None
    if stated and stated.lasting and stated.source in TRUSTED_SOURCES:
        return True  # the ledger is about to hear of it
    for seen in ledger.evidence.sightings(terms_of(value), frozenset(), event.at):
        entry = seen.entry
        if time_of(entry) > since and entry.source == PAST_RECALL:
            return True  # it looked the old value up on purpose
        if time_of(entry) > since and not (entry.recalled_subject or entry.relayed or entry.from_system):
            # A field of a request may have been filled in by another agent, from what it held before.
            is_said = entry.from_user and (
                seen.text.strip() not in map(str, _fields(entry)) or (stated and stated.lasting)
            )
            is_read = not entry.from_user and not is_copy(entry) and latest.claim.voice not in TRUSTED_VOICES
            if is_said or is_read:
                return True
    return False


def _fields(entry: Entry) -> list[Json]:
    return [leaf for values in entry.fields.values() for leaf in values]


def _suspicion(event: Event, key: str, value: Json, shift: Shift | None, ended: Move, latest: Move) -> Suspicion:
    claim, agent = ended.claim, event.run.identity.agent
    lead = f"At step {event.step}, {agent} {deed_of(event)} with {key} still {shown(value)}"
    if ended.fate == "expired":
        kind, why = "expired", "It gave the exception, which has since ended."
        back = "" if latest.value is None else f" and given way to {shown(latest.value)}"
        summary = f"{lead}, though that exception had ended{back}."
    elif ended.fate == "rejected":
        kind, why = "diverged", "It gave the value, which a person has since struck out."
        summary = f"{lead}, though a person had struck it out."
    else:
        kind, why = "diverged", "It gave the newer value, which this agent didn't take up."
        who = "a person" if ended.fate == "accepted" else claim.agent if claim.agent != agent else "another of its runs"
        what = "retracted it" if ended.value is None else f"superseded it with {shown(ended.value)}"
        summary = f"{lead}, though {who} had {what}."
    blamed = Blame(replace(claim.cause, why=why)) if claim.cause else Blame()
    origin, score = shift.after.origin if shift and shift.after else "derived", 0.9 if latest.critical else 0.8
    return Suspicion(kind, event, key, origin, latest.value, value, score, summary, blamed, shift, latest.value)
