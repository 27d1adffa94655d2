"""A belief differs from a truth given with `expect`."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from math import isclose

from beliefscope.collector.analysis.blame.attribution import blame, origins_of_change, origins_of_value, setting_shift
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown, source_of
from beliefscope.collector.analysis.ledger.events import NEVER, Mind, Shift, Truth
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import counts, own_write, sums
from beliefscope.collector.analysis.read.difference import Difference, difference, masked_apart
from beliefscope.collector.analysis.text.terms import (
    Terms,
    holds_phrase,
    is_blank,
    is_scalar,
    is_sentence,
    terms_of,
    words,
)
from beliefscope.schemas.belief import Json

_PLACEHOLDERS = words("unknown tbd pending none null")


def detect(ledger: Ledger) -> Iterator[Suspicion]:
    if not ledger.truths:
        return
    shifts: defaultdict[tuple[Mind, str], list[Shift]] = defaultdict(list)
    for shift in ledger.shifts:
        parts = shift.key.split(".")
        for start in range(len(parts)):
            shifts[shift.mind, ".".join(parts[start:])].append(shift)
    truths: defaultdict[tuple[Mind, str], list[tuple[Truth, Json]]] = defaultdict(list)
    for truth in ledger.truths:
        for key, value in _flattened(truth.key, truth.value):
            truths[truth.mind, key].append((truth, value))
    for (mind, key), stated in truths.items():
        named = shifts[mind, key]
        keys = {shift.key for shift in named}
        # A short name that fits several beliefs doesn't say which of them is meant.
        for shift in named if len(keys) == 1 else [each for each in named if each.key == key]:
            if shift.old != shift.new and (pair := _truth_for(shift, stated)):
                yield from _compared(ledger, shift, *pair)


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


def _compared(ledger: Ledger, shift: Shift, truth: Truth, right: Json) -> Iterator[Suspicion]:
    belief = shift.after
    if not belief or is_blank(shift.new) or str(shift.new).lower() in _PLACEHOLDERS:
        return
    # A value on its way to the truth is judged only where it stops.
    building = isinstance(shift.new, list) or counts(shift.key) or belief.kind == "hypothesis"
    if (building or (shift.given and not shift.new) or _is_tally(ledger, shift)) and (
        shift.until < NEVER or not shift.run.end
    ):
        return
    if not (change := _differs(ledger, shift, right)) or masked_apart(change):
        return
    found = origins_of_change(ledger, shift, change) or origins_of_value(ledger, shift)
    if found and found[0].entry.from_user and found[0].entry.at > truth.at:
        return
    readers = [each.entry for each in found[:1]]
    if terms_of(shift.old) == terms_of(right) and own_write(ledger, shift, change.old, change.new, readers):
        return
    blamed = blame(found, setting_shift(shift))
    behind = f", from {source_of(blamed.cause, shift).rstrip(',')}," if blamed.cause else ""
    summary = f"{shift.key} became {shown(shift.new)}{behind} though the truth is {shown(right)}"
    suspicion = of_shift("wrong", shift, 0.9, summary, blamed)
    suspicion.right, suspicion.tier = right, change.tier
    yield suspicion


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
    return difference(shift.key, right, shift.new, ledger.judge)
