"""Two agents hold different values for the same belief at a hand-over."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from beliefscope.collector.analysis.blame.attribution import Blame, blame, origins_of_value, setting_shift
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Entry, Event, Mind, Shift
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import own_write
from beliefscope.collector.analysis.ledger.sources import asked_otherwise
from beliefscope.collector.analysis.read.difference import difference, masked_apart
from beliefscope.collector.analysis.read.english.change import PORTIONS
from beliefscope.collector.analysis.read.english.names import counts, is_own_affair, names_thing, walks
from beliefscope.collector.analysis.text.terms import is_blank, is_scalar, name_gist, terms_of


class Held(dict[str, Shift]):
    """An agent's latest shifts by key. `keys_ending` has the keys by their last part."""

    def __init__(self) -> None:
        super().__init__()
        self.keys_ending: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def add(self, shift: Shift) -> None:
        self[shift.key] = shift
        self.keys_ending[shift.key.rpartition(".")[2]][shift.key] = None


@dataclass(slots=True)
class _HandOver:
    """One that hasn't answered yet. `apart` has the two agents' differing beliefs, by the child's key."""

    child: Mind
    parent: Mind | None
    apart: dict[str, tuple[Shift, Shift]] = field(default_factory=dict)


class Diverged(Check):
    """Compares them when the hand-over ends or, until then, as they stand."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._held = defaultdict[Mind, Held](Held)
        self._minds: dict[str, Mind] = {}
        self._open: dict[str, _HandOver] = {}
        self._answered: set[str] = set()
        self._last_child: dict[str, Mind] = {}
        self._found: list[tuple[Shift, Suspicion]] = []

    def see(self, event: Event) -> Iterable[Suspicion]:
        identity = event.run.identity
        if identity.run_id not in self._minds:
            self._minds[identity.run_id] = event.mind
            if identity.parent_run_id and identity.run_id not in self._answered:
                self._open[identity.run_id] = _HandOver(event.mind, self._minds.get(identity.parent_run_id))
        if isinstance(event, Shift):
            self._held[event.mind].add(event)
            for hand_over in self._open.values():
                self._compare(hand_over, event)
        elif isinstance(event, Entry) and event.call and event.call.child_run_id:
            self._answered.add(event.call.child_run_id)
            if ended := self._open.pop(event.call.child_run_id, None):
                self._end(ended.child, event)
        return ()

    def pending(self) -> Iterator[Suspicion]:
        found = list(self._found)
        for each in self._open.values():
            found += (
                _parted(self.ledger, list(each.apart.values()), self._held[each.parent], None) if each.parent else ()
            )
        for theirs, suspicion in found:
            # The parent may take over what the hand-over found out.
            if not (theirs.replacement and terms_of(theirs.replacement.new) == terms_of(suspicion.after)):
                yield suspicion

    def _compare(self, hand_over: _HandOver, shift: Shift) -> None:
        if hand_over.parent is None or shift.mind not in (hand_over.child, hand_over.parent):
            return
        child, parent = self._held[hand_over.child], self._held[hand_over.parent]
        alike = islice(reversed(child.keys_ending[shift.key.rpartition(".")[2]]), 64)
        for key in (shift.key, *(alike if shift.mind == hand_over.parent else ())):
            theirs = _counterpart(child[key], parent) if key in child else None
            if theirs and _differ(self.ledger, child[key], theirs):
                hand_over.apart[key] = child[key], theirs
            else:
                hand_over.apart.pop(key, None)

    def _end(self, child: Mind, answer: Entry) -> None:
        others, parent = [self._held[answer.mind]], answer.run.identity.run_id
        # One agent may hand over to the next through a parent that holds nothing itself.
        if (earlier := self._last_child.get(parent)) and earlier[0] != child[0]:
            others.append(self._held[earlier])
        self._last_child[parent] = child
        left = dict(self._held[child])
        for other in others:
            pairs = [(left.pop(key), theirs) for key in list(left) if (theirs := _counterpart(left[key], other))]
            apart = [(mine, theirs) for mine, theirs in pairs if _differ(self.ledger, mine, theirs)]
            self._found += _parted(self.ledger, apart, other, answer)


def _parted(
    ledger: Ledger, apart: list[tuple[Shift, Shift]], other: Held, answer: Entry | None
) -> Iterator[tuple[Shift, Suspicion]]:
    """Yield each suspicion with the other agent's belief."""
    if len(apart) > 1 and any(names_thing(mine.key) for mine, _ in apart):
        return  # they are working on different things
    for mine, theirs in apart:
        if not _is_explained(ledger, mine, theirs, other, answer):
            yield theirs, _suspicion(ledger, setting_shift(mine), setting_shift(theirs))


def _counterpart(mine: Shift, other: Held) -> Shift | None:
    """By key, or else by its last part where one key is the other's ending: `facts.budget` and `budget`."""
    key = mine.key
    alike = list(islice(other.keys_ending[key.rpartition(".")[2]], 2))
    theirs = other.get(key) or (other[alike[0]] if len(alike) == 1 and _is_same_key(key, alike[0]) else None)
    is_fact = mine.after and mine.after.kind not in ("goal", "plan", "hypothesis", "risk")
    return theirs if theirs and theirs.after and is_fact else None


def _is_same_key(one: str, other: str) -> bool:
    return f".{one}".endswith(f".{other}") or f".{other}".endswith(f".{one}")


def _differ(ledger: Ledger, mine: Shift, theirs: Shift) -> bool:
    if not (is_scalar(mine.new) and is_scalar(theirs.new)) or is_blank(mine.new) or not (mine.sure and theirs.sure):
        return False
    if walks(mine.key) or is_own_affair(mine.key):
        return False
    if counts(mine.key) and not any(each.field == name_gist(mine.key) for each in origins_of_value(ledger, mine)):
        return False
    change = difference(mine.key, theirs.new, mine.new, ledger.entailment)
    return change is not None and not masked_apart(change)


def _is_explained(ledger: Ledger, mine: Shift, theirs: Shift, other: Held, answer: Entry | None) -> bool:
    value = terms_of(mine.new)
    if ledger.last_gap(answer.at if answer else mine.at) > theirs.at:
        return True
    # The parent may know the value as something else.
    name = name_gist(mine.key)
    kin = (
        each
        for key, each in islice(reversed(other.items()), 256)
        if name & name_gist(key) and not key.endswith(f".{mine.key.rpartition('.')[2]}")
    )
    if any(terms_of(each.new) == value for each in kin):
        return True
    found, behind = origins_of_value(ledger, mine)[:1], origins_of_value(ledger, theirs)[:1]
    calls = [each.entry for each in found + behind if each.entry.call]
    if len(calls) == 2 and asked_otherwise(*calls):
        return True
    if any(each.entry.relayed and PORTIONS & set(ledger.evidence.terms(each.entry)) for each in found):
        return True
    looked_up = any(each.entry.call and each.entry.run is mine.run for each in found)
    if looked_up and answer is None:
        return True  # it may yet report what it found
    return bool(mine.previous) and own_write(ledger, mine, terms_of(theirs.new), value, [each.entry for each in found])


def _suspicion(ledger: Ledger, mine: Shift, theirs: Shift) -> Suspicion:
    # They parted where the later of the two values came in.
    later = max(mine, theirs, key=lambda shift: shift.at)
    found = origins_of_value(ledger, later)
    blamed = blame(found, later) if found else _handed_over(ledger, mine)
    at = source_of(blamed.cause, mine).rstrip(",") if blamed.cause and found and not found[0].entry.relayed else None
    parted = f"; they parted at {at or 'the hand-over'}"
    summary = (
        f"{mine.run.identity.agent} held {shown(mine.new)} for {mine.key} "
        f"while {theirs.run.identity.agent} held {shown(theirs.new)}{parted}"
    )
    suspicion = of_shift("diverged", mine, 0.7, summary, blamed)
    suspicion.before = suspicion.right = theirs.new
    return suspicion


def _handed_over(ledger: Ledger, mine: Shift) -> Blame:
    for entry in ledger.evidence.between(-1, mine.at, 256):
        if entry.relayed and entry.run is mine.run:
            return Blame(
                quoted(entry, 0, len(entry.text), "No result gave the value, so they parted at the hand-over.")
            )
    return Blame()
