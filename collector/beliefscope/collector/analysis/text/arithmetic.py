"""Whether a number or a date could have been computed from others."""

from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import combinations

from beliefscope.collector.analysis.text.terms import Terms, number_of, shape

_UNITS = tuple(map(Decimal, ("7", "12", "24", "60", "100", "1000", "1024", "3600")))
_CENT = Decimal("0.011")


def quantity_of(terms: Terms) -> Decimal | None:
    """A number, or a date as a count of days."""
    if len(terms) == 1 and shape(terms[0]) == "date":
        try:
            return Decimal(date.fromisoformat(terms[0]).toordinal())
        except ValueError:
            return None
    return number_of(terms)


def follows_from(result: Decimal, one: Decimal, others: Sequence[Decimal]) -> bool:
    """By one operation on `one` and a unit or one of the others."""
    return any(abs(each - result) < _CENT for each in _one_step(one, others))


def is_computable(result: Decimal, old: Decimal, seen: list[Decimal]) -> bool:
    """By up to two operations on the old value and what was seen."""
    if len(seen) > 200:
        return True  # among so many numbers, anything is
    results = [old + 1, old - 1, -old, old + sum(seen), sum(seen, -old)]
    results += [Decimal(str(round(float(old), digits))) for digits in range(3)]
    for a, b in combinations([old, *seen[-40:]], 2):
        results += [a + b, abs(a - b), a * b, old + a * b, old - a * b, old + a + b, old - a - b]
    return follows_from(result, old, seen) or any(abs(each - result) < _CENT for each in results)


def _one_step(one: Decimal, others: Sequence[Decimal]) -> Iterator[Decimal]:
    for unit in _UNITS:
        yield from (one * unit, one / unit)
    for other in filter(None, others):
        yield from (one + other, one - other, other - one, one * other, one / other)
        for base, rate in ((one, other), (other, one)):
            yield from (base * (1 + rate), base * (1 - rate), base * rate / 100)
            yield from (base * (1 + rate / 100), base * (1 - rate / 100))
        if one:
            yield other / one
