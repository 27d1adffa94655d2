"""An agent acts on a lasting value that another run has superseded, or on an exception that has ended."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from beliefscope.collector.analysis.blame.attribution import Blame, setting_shift
from beliefscope.collector.analysis.blame.suspicion import Suspicion, deed_of, shown
from beliefscope.collector.analysis.ledger.events import (
    NEVER,
    Action,
    Entry,
    Event,
    Mind,
    Shift,
    after_position,
    time_of,
)
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.memory import Memory
from beliefscope.collector.analysis.ledger.ordinary_change import remembers
from beliefscope.collector.analysis.ledger.sources import is_copy
from beliefscope.collector.analysis.ledger.violations import is_bound, violation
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

_ACTIONS_READ = 2000
_TURNS_READ = 200
_FIELDS_READ = 16
# In an argument these set a bound, and don't keep an old extreme.
_BOUND = re.compile("max|min", re.I)


@dataclass(slots=True)
class _Holding:
    """An agent declared or recalled the value at `origin`, and kept it until a position."""

    origin: Shift | Entry
    value: Json
    until: int = NEVER


class _Turns:
    """The moves that changed the value of one key, or of one field of an object, as one agent may see them."""

    def __init__(self, key: str, aliases: Sequence[str], moves: Iterable[Move], is_field: bool = False) -> None:
        self.key, self.names, self.is_field = key, [key, *aliases], is_field
        self._moves = [move for move in moves if not same_value(move.before, move.value)]
        self._times = [nanoseconds(move.at) for move in self._moves]
        self.outdated = {value_key(move.before) for move in self._moves if move.before is not None}

    def ending(self, value: Json, time: int) -> tuple[Move, Move] | None:
        """The move that ended the value and the latest by that time, unless the value is in force again."""
        end = bisect_right(self._times, time)
        made = self._moves[max(end - _TURNS_READ, 0) : end]
        if not made or same_value(made[-1].value, value):
            return None
        ended = next((move for move in reversed(made) if same_value(move.before, value)), None)
        # What an extracting model made of a sentence is too little to raise an alarm on.
        counts = ended and (ended.claim.origin == "declared" or ended.fate == "accepted")
        # To speak of a finished goal, or to keep a rule that was lifted, does no harm. To charge a retracted card does.
        if ended and ended.value is None and ended.fate != "expired":
            counts = ended.claim.retracts and is_identifier(terms_of(value)) and not is_sentence(value)
        return (ended, made[-1]) if ended and counts else None


def detect(ledger: Ledger) -> Iterator[Suspicion]:
    by_holder = defaultdict[tuple[str, Mind], list[Event]](list)
    for event in ledger.events if ledger.memories else ():
        if (subject := event.run.identity.subject) and subject in ledger.memories:
            by_holder[subject, event.mind].append(event)
    for (subject, mind), events in by_holder.items():
        memory = ledger.memories[subject]
        changed = {turns.key: turns for turns in _all_turns(memory, mind[0]) if turns.outdated}
        if changed:
            holdings = _holdings(events, subject, memory, changed)
            yield from _of_holdings(ledger, holdings, changed)
            yield from _of_arguments(ledger, events, holdings, changed)


def _all_turns(memory: Memory, agent: str) -> Iterator[_Turns]:
    for key in memory.keys():  # noqa: SIM118
        moves = memory.moves(key, agent)
        yield _Turns(key, memory.ontology.resolve(key)[1].aliases, moves)
        fields = {name: None for move in moves if isinstance(move.before, dict) for name in move.before}
        for name in islice(fields, _FIELDS_READ):
            own = (replace(move, before=_field(move.before, name), value=_field(move.value, name)) for move in moves)
            yield _Turns(f"{key}.{name}", (), own, is_field=True)


def _field(value: Json, name: str) -> Json:
    return value.get(name) if isinstance(value, dict) else None


def _holdings(events: list[Event], subject: str, memory: Memory, keys: dict[str, _Turns]) -> dict[str, list[_Holding]]:
    """A recall counts until the next. A declared belief counts until it changes, whatever is recalled meanwhile."""
    found, recalled = defaultdict[str, list[_Holding]](list), dict[str, _Holding]()
    for event in events:
        news: dict[str, Json] = {}
        if isinstance(event, Shift) and event.after and setting_shift(event) is event:
            key = memory.ontology.resolve(event.key)[0]
            if (key := key if key in keys else without_kind(key)) in keys:
                found[key].append(_Holding(event, event.new, event.until))
                news = {key: event.new}
        elif isinstance(event, Entry) and event.recalled_subject == subject and event.source != PAST_RECALL:
            objects = [(key, value) for key, value in event.value.items() if isinstance(value, dict)]
            fields = {f"{key}.{name}": item for key, value in objects for name, item in value.items()}
            news = {key: value for key, value in (event.value | fields).items() if key in keys}
        for key, value in news.items():
            if (earlier := recalled.get(key)) and not same_value(earlier.value, value):
                recalled.pop(key).until = event.at
            if isinstance(event, Entry) and key not in recalled:
                found[key].append(recalled.setdefault(key, _Holding(event, value)))
    return found


def _of_holdings(
    ledger: Ledger, holdings: dict[str, list[_Holding]], changed: dict[str, _Turns]
) -> Iterator[Suspicion]:
    for key, turns in changed.items():
        # A declared belief first, since it says more than a recall of the same value.
        for holding in sorted(holdings.get(key, ()), key=lambda each: isinstance(each.origin, Entry)):
            if value_key(holding.value) in turns.outdated and (suspicion := _first_use(ledger, holding, turns)):
                yield suspicion
                break


def _first_use(ledger: Ledger, holding: _Holding, turns: _Turns) -> Suspicion | None:
    origin, value = holding.origin, holding.value
    shift = origin if isinstance(origin, Shift) else None
    uses = _uses(ledger, holding, turns)
    later = (
        each for each in islice(after_position(ledger.actions, origin.at), _ACTIONS_READ) if each.at < holding.until
    )
    for event in sorted({*uses, *later}, key=lambda each: each.at):
        ending = turns.ending(value, time_of(event)) if event.mind == origin.mind else None
        if not ending or ledger.last_gap(event.at) > origin.at or _is_excused(ledger, event, value, shift, *ending):
            continue
        if event in uses or (isinstance(event, Action) and _goes_by_the_old(event, turns, value, ending[1])):
            return _suspicion(event, shift.key if shift else turns.key, value, shift, *ending)
    return None


def _uses(ledger: Ledger, holding: _Holding, turns: _Turns) -> set[Event]:
    value, found = terms_of(holding.value), set[Event]()
    is_name = isinstance(holding.value, str) and holding.value[:1].isupper()
    for name in turns.names if is_scalar(holding.value) else ():
        for use in ledger.uses.of(value, name_gist(name), holding.origin, holding.until, in_beliefs=False):
            is_passed = use.whole and isinstance(use.event, Action) and len("".join(value)) >= 3
            if (use.named or is_name or is_distinctive(value) or is_passed) and not remembers(_BOUND.sub("", use.key)):
                found.add(use.event)
    return found


def _goes_by_the_old(action: Action, turns: _Turns, old: Json, latest: Move) -> bool:
    """Whether it passes the old list, or makes a write that the old constraint allows and the new one doesn't."""
    call = action.call
    given = call.arguments.items() if isinstance(old, list) and old and isinstance(call.arguments, dict) else ()
    if any(same_value(value, old) and not remembers(name) for name, value in given):
        return True
    names = turns.names if may_write(call) and latest.value is not None else []
    limits = (name for name in names if is_bound(name) or latest.kind == "constraint")
    return any(violation(call, name, latest.value) and not violation(call, name, old) for name in limits)


def _of_arguments(
    ledger: Ledger, events: Sequence[Event], holdings: dict[str, list[_Holding]], changed: dict[str, _Turns]
) -> Iterator[Suspicion]:
    """For a value that the agent keeps out of sight, as in a cache of its own. Only the key's very name counts."""
    named = {
        name_gist(name): turns
        for turns in changed.values()
        if not (turns.key in holdings or turns.is_field)
        for name in turns.names
    }
    for action in (each for each in events if isinstance(each, Action) and each.call.parent_call_id is None):
        for argument, value in leaves(action.call.arguments) if named and ledger.last_gap(action.at) < 0 else ():
            turns = named.get(name_gist(argument))
            ending = turns.ending(value, time_of(action)) if turns and not isinstance(value, bool) else None
            if turns and ending and not _is_excused(ledger, action, value, None, *ending):
                named = {name: each for name, each in named.items() if each is not turns}
                yield _suspicion(action, turns.key, value, None, *ending)


def _is_excused(ledger: Ledger, event: Event, value: Json, shift: Shift | None, ended: Move, latest: Move) -> bool:
    claim, identity = ended.claim, event.run.identity
    is_own = claim.agent == identity.agent and claim.conversation == identity.conversation_or_family
    if (is_own and ended.fate != "expired") or (latest.value and ledger.uses.holds(event, terms_of(latest.value))):
        return True
    if isinstance(event, Action) and acts_of_tool(event.call) & {"delete"}:
        return True  # it is clearing the old value away
    if latest.value is None and ended.fate == "retracted" and not (isinstance(event, Action) and may_write(event.call)):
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
    else:
        kind, why = "diverged", "It gave the newer value, which this agent didn't take up."
        who = "a person" if ended.fate == "accepted" else claim.agent if claim.agent != agent else "another of its runs"
        what = "retracted it" if ended.value is None else f"superseded it with {shown(ended.value)}"
        summary = f"{lead}, though {who} had {what}."
    blamed = Blame(replace(claim.cause, why=why)) if claim.cause else Blame()
    origin, score = shift.after.origin if shift and shift.after else "derived", 0.9 if latest.critical else 0.8
    return Suspicion(kind, event, key, origin, latest.value, value, score, summary, blamed, shift, latest.value)
