"""Finds the sum that gives a figure, from the figures that were at hand."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

_MAX_TERMS = 10


class Operand(NamedTuple, Generic[T]):
    """A value, the sum that gives it, and where its first term came from."""

    value: float
    working: str
    source: T | None = None
    is_percentage: bool = False


class Target(NamedTuple):
    """The values that would round to a figure. A percentage is only ever a ratio, or a sum of percentages."""

    low: float
    high: float
    is_percentage: bool = False

    def fits(self, value: float) -> bool:
        return self.low <= abs(value) <= self.high


def spelled(value: float) -> str:
    return f"{value:,.{2 if abs(value) >= 1 else 4}f}".rstrip("0").rstrip(".")


def operand(value: float, source: T | None = None, is_percentage: bool = False) -> Operand[T]:
    return Operand(value, spelled(value) + "%" * is_percentage, source, is_percentage)


def total(terms: Sequence[Operand[T]]) -> Operand[T]:
    working = (
        " + ".join(each.working for each in terms) if len(terms) <= _MAX_TERMS else f"the sum of {len(terms)} values"
    )
    source = next((each.source for each in terms if each.source), None)
    return Operand(sum(each.value for each in terms), working.replace("+ -", "- "), source, terms[0].is_percentage)


def mean(terms: Sequence[Operand[T]]) -> Operand[T]:
    whole = total(terms)
    return whole._replace(value=whole.value / len(terms), working=f"({whole.working}) / {len(terms)}")


def by_adding(target: Target, terms: Sequence[Operand[T]]) -> Operand[T] | None:
    """Try the sum of a column, and of each part of it. In a long one, a part is a stretch or all but one."""
    values, count = [each.value for each in terms], len(terms)
    if count <= _MAX_TERMS:
        parts = (part for size in range(count, 1, -1) for part in combinations(range(count), size))
        found = next((part for part in parts if target.fits(sum(map(values.__getitem__, part)))), None)
        return total([terms[at] for at in found]) if found else None
    whole, running = sum(values), 0.0
    for at, value in enumerate(values):
        running += value
        for amount, part in ((running, slice(at + 1)), (whole - running, slice(at + 1, None))):
            if target.fits(amount) and terms[part][1:]:
                return total(terms[part])
        if target.fits(whole - value):
            return total([*terms[:at], *terms[at + 1 :]])
    return None


def results_of(one: Operand[T], other: Operand[T], as_percentage: bool) -> Iterator[Operand[T]]:
    """Yield what one operation makes of two values."""
    return (_made(value, form, one, other) for value, form in _results(one, other, as_percentage))


def in_one_step(target: Target, operands: Sequence[Operand[T]]) -> Operand[T] | None:
    for one, other in combinations(operands, 2):
        for value, form in _results(one, other, target.is_percentage):
            if target.fits(value):
                return _made(value, form, one, other)
    return None


def in_two_steps(target: Target, operands: Sequence[Operand[T]], factors: Sequence[float] = ()) -> bool:
    """Whether two operations give it, one of which may be by a factor. Only a no proves much."""
    values = [each.value for each in operands]
    pairs = {abs(value) for pair in combinations(operands, 2) for value, _ in _results(*pair, False)}
    reached = sorted(
        {*values, *pairs, *(each for value in values for by in factors for each in (value * by, value / by))}
    )
    spans = [each for last in operands for each in _inverses(target, last)]
    if not target.is_percentage:
        spans += [(target.low * by, target.high * by) for factor in (1, *factors) for by in (factor, 1 / factor)]
    return any(
        (at := bisect_left(reached, low)) < len(reached) and reached[at] <= high for low, high in map(sorted, spans)
    )


def _results(one: Operand[T], other: Operand[T], as_percentage: bool) -> Iterator[tuple[float, str]]:
    a, b = one.value, other.value
    if one.is_percentage == other.is_percentage == as_percentage:
        yield from ((a + b, "{0} + {1}"), (abs(a - b), "{0} - {1}" if a > b else "{1} - {0}"))
    if not (as_percentage or one.is_percentage or other.is_percentage):
        yield a * b, "{0} \u00d7 {1}"
    for x, y, first, second in ((one, other, "{0}", "{1}"), (other, one, "{1}", "{0}")):
        if not y.value or (x.is_percentage and not y.is_percentage):
            continue
        if as_percentage and x.is_percentage == y.is_percentage:
            yield 100 * x.value / y.value, f"{first} / {second}"
            yield 100 * (x.value - y.value) / y.value, f"({first} - {second}) / {second}"
        elif y.is_percentage and not as_percentage:
            share = x.value * y.value / 100
            yield from ((share, f"{second} of {first}"), (x.value + share, f"{first} + {second}"))
            yield from (
                (x.value - share, f"{first} - {second}"),
                (x.value / (1 + abs(y.value) / 100), f"{first} before {second}"),
            )
        elif not as_percentage:
            yield x.value / y.value, f"{first} / {second}"


def _inverses(target: Target, last: Operand[T]) -> Iterator[tuple[float, float]]:
    """What a first step would have to give, for each second step with this operand."""
    (low, high, _), by = target, abs(last.value)
    if target.is_percentage:
        yield from (
            (by * (base + sign * low / 100), by * (base + sign * high / 100))
            for base, sign in ((0, 1), (1, 1), (1, -1))
        )
        yield from [(100 * by / high, 100 * by / low)] if low > 0 else []
    elif last.is_percentage:
        yield from ((low / each, high / each) for each in (by / 100, 1 + by / 100, 1 - by / 100) if each)
    else:
        yield from ((low - by, high - by), (low + by, high + by), (by - high, by - low), (low * by, high * by))
        yield from [(by / high, by / low), (low / by, high / by)] if low > 0 and by else []


def _made(value: float, form: str, one: Operand[T], other: Operand[T]) -> Operand[T]:
    terms = (f"({each.working})" if " " in each.working else each.working for each in (one, other))
    return Operand(abs(value), form.format(*terms), one.source or other.source)


def is_slip(said: str, right: str) -> bool:
    """Whether two runs of digits differ in one place, by one that was left out, or by two that changed places."""
    apart = [(a, b) for a, b in zip(said, right, strict=False) if a != b]
    swapped = len(apart) == 2 and apart[0] == apart[1][::-1]
    if len(said) + 1 == len(right) > 3:
        return any(right[:at] + right[at + 1 :] == said for at in range(len(right)))
    return len(said) == len(right) and (len(apart) == 1 or swapped)
