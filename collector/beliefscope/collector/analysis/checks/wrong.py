"""A belief differs from a truth given with `expect`."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import isclose

from beliefscope.collector.analysis.blame.attribution import blame, origins_of_change, origins_of_value, setting_shift
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import NEVER, Answer, Event, Mind, Shift, Truth
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import own_write
from beliefscope.collector.analysis.read.difference import Difference, difference, masked_apart
from beliefscope.collector.analysis.read.english.change import PLACEHOLDERS
from beliefscope.collector.analysis.read.english.names import counts, sums
from beliefscope.collector.analysis.text.terms import (
    Terms,
    holds_phrase,
    is_blank,
    is_scalar,
    is_sentence,
    terms_of,
)
from beliefscope.schemas.belief import Json


@dataclass(slots=True)
class _Name:
    """A key, or an ending of keys: the truths given for it, the keys that it fits, and their current shifts."""

    truths: list[tuple[Truth, Json]] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    current: dict[str, Shift] = field(default_factory=dict)


class Wrong(Check):
    """A value is judged again whenever a truth comes, until it is replaced."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._names = defaultdict[tuple[Mind, str], _Name](_Name)
        self._found: dict[tuple[str, Shift], Suspicion] = {}
        # By run, those that its end may settle.
        self._judged = defaultdict[str, dict[tuple[str, Shift], None]](dict)

    def see(self, event: Event) -> Iterable[Suspicion]:
        if isinstance(event, Truth):
            for key, value in _flattened(event.key, event.value):
                name = self._names[event.mind, key]
                name.truths.append((event, value))
                if shift := name.current.get(next(iter(name.keys)) if len(name.keys) == 1 else key):
                    self._judge(key, shift)
        elif isinstance(event, Shift):
            parts = event.key.split(".")
            for ending in (".".join(parts[start:]) for start in range(len(parts))):
                self._follow(ending, event)
        elif isinstance(event, Answer):
            for key, shift in self._judged.pop(event.run.identity.run_id, ()):
                if shift.replacement is None:
                    self._judge(key, shift)
        return ()

    def pending(self) -> Iterator[Suspicion]:
        return (suspicion for (key, shift), suspicion in self._found.items() if self._is_meant(key, shift))

    def _follow(self, key: str, shift: Shift) -> None:
        name = self._names[shift.mind, key]
        name.keys.add(shift.key)
        if earlier := name.current.get(shift.key) if shift.previous and shift.previous.replacement else None:
            self._judge(key, earlier)
        if shift.old != shift.new:
            name.current[shift.key] = shift
            self._judge(key, shift)

    def _is_meant(self, key: str, shift: Shift) -> bool:
        """A short name that fits several beliefs doesn't say which of them is meant."""
        return key == shift.key or len(self._names[shift.mind, key].keys) == 1

    def _judge(self, key: str, shift: Shift) -> None:
        if not ((truths := self._names[shift.mind, key].truths) and self._is_meant(key, shift)):
            return
        self._judged[shift.run.identity.run_id][key, shift] = None
        self._found.pop((key, shift), None)
        if (pair := _truth_for(shift, truths)) and (suspicion := _compared(self.ledger, shift, *pair)):
            self._found[key, shift] = suspicion


def _flattened(key: str, value: Json) -> Iterator[tuple[str, Json]]:
    """A watched dict is held as one belief for each of its fields."""
    yield key, value
    for name, item in value.items() if isinstance(value, dict) else ():
        yield from _flattened(f"{key}.{name}", item)


def _truth_for(shift: Shift, stated: list[tuple[Truth, Json]]) -> tuple[Truth, Json] | None:
    """The one in force when the belief was set, unless a later one agrees with it or the agent never lets it go."""
    first, end = (bisect_left(stated, at, key=lambda pair: pair[0].at) for at in (shift.at, shift.until))
    later = stated[first : min(end, first + 1)]
    if later and terms_of(later[0][1]) == terms_of(shift.new) and (shift.replacement or not shift.run.end):
        return None
    if later and shift.replacement is None and shift.run.end:
        return stated[-1]
    return stated[first - 1] if first else later[0] if later else None


def _compared(ledger: Ledger, shift: Shift, truth: Truth, right: Json) -> Suspicion | None:
    belief = shift.after
    if not belief or is_blank(shift.new) or str(shift.new).lower() in PLACEHOLDERS:
        return None
    # A value on its way to the truth is judged only where it stops.
    building = isinstance(shift.new, list) or counts(shift.key) or belief.kind == "hypothesis"
    if (building or (shift.given and not shift.new) or _is_tally(ledger, shift)) and (
        shift.until < NEVER or not shift.run.end
    ):
        return None
    if not (change := _differs(ledger, shift, right)) or masked_apart(change):
        return None
    found = origins_of_change(ledger, shift, change) or origins_of_value(ledger, shift)
    if found and found[0].entry.from_user and found[0].entry.at > truth.at:
        return None
    readers = [each.entry for each in found[:1]]
    if terms_of(shift.old) == terms_of(right) and own_write(ledger, shift, change.old, change.new, readers):
        return None
    blamed = blame(found, setting_shift(shift))
    behind = f", from {source_of(blamed.cause, shift).rstrip(',')}," if blamed.cause else ""
    summary = f"{shift.key} became {shown(shift.new)}{behind} though the truth is {shown(right)}"
    suspicion = of_shift("wrong", shift, 0.9, summary, blamed)
    suspicion.right, suspicion.tier = right, change.tier
    return suspicion


def _is_tally(ledger: Ledger, shift: Shift) -> bool:
    """A number that the agent works out, and goes on changing."""
    later = shift.replacement
    if type(shift.new) not in (int, float):
        return False
    grows = sums(shift.key) and (later is not None or shift.run.end is None) and shift.before is not None
    return grows or (later is not None and not origins_of_value(ledger, shift))


def _spelled(item: Json) -> Terms:
    if isinstance(item, dict):
        return tuple(term for name in sorted(item) for term in (name, *_spelled(item[name])))
    return tuple(term for each in item for term in _spelled(each)) if isinstance(item, list) else terms_of(item)


def _differs(ledger: Ledger, shift: Shift, right: Json) -> Difference | None:
    held, true = terms_of(shift.new), terms_of(right)
    if isinstance(shift.new, list) and isinstance(right, list):
        return (
            None
            if sorted(map(_spelled, shift.new)) == sorted(map(_spelled, right))
            else Difference(true, held, frozenset())
        )
    if (
        isinstance(shift.new, float)
        and type(right) in (int, float)
        and abs(right) < 1e300
        and isclose(shift.new, right, rel_tol=1e-6)
    ):
        return None
    if is_sentence(shift.new) and is_scalar(right) and not is_sentence(right) and holds_phrase(held, true):
        return None
    return difference(shift.key, right, shift.new, ledger.entailment)
