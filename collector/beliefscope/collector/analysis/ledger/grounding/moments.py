"""Sums with dates and times."""

from collections.abc import Iterator
from datetime import date
from itertools import combinations
from math import copysign

from beliefscope.collector.analysis.ledger.grounding.mentions import Mention
from beliefscope.collector.analysis.ledger.grounding.operands import Operands, Term
from beliefscope.collector.analysis.ledger.grounding.results import Found
from beliefscope.collector.analysis.read.figures import Figure, days_between
from beliefscope.collector.analysis.read.units import DAY, MINUTE, conversions
from beliefscope.collector.analysis.text.derivations import Operand

_MOMENTS = 16


def spans(mention: Mention, at_hand: Operands, with_unsaid: bool = False) -> list[Term]:
    """Return the lengths of time between the moments of its statement, in its unit."""
    unit = mention.figure.unit
    if not unit or unit.dimension != "time":
        return []
    known = [(each.figure, each.source) for each in at_hand.mentions if each.statement is mention.statement]
    known += [(each.figure, each) for each in at_hand.readings if with_unsaid]
    moments = [each for each in known if each[0].kind in ("date", "time")][:_MOMENTS]
    return [
        Operand(
            conversions(length, DAY if one.kind == "date" else MINUTE, unit)[0], f"{one.text} to {other.text}", source
        )
        for (one, source), (other, _) in combinations(moments, 2)
        if one.kind == other.kind and one.keys != other.keys
        for length in _lengths(one, other)
    ]


def _lengths(one: Figure, other: Figure) -> tuple[float, ...]:
    """Days may be counted with both ends, and hours across midnight."""
    if one.kind == "date":
        return abs(days_between(one, other)), abs(days_between(one, other)) + 1
    apart = abs(other.values[-1] - one.values[-1])
    return apart, 1440 - apart, abs(other.value - one.value)


def shifted(mention: Mention, at_hand: Operands) -> Iterator[Term]:
    """Yield a date or a time as one at hand, moved by a length of time at hand."""
    figure, own = mention.figure, DAY if mention.figure.kind == "date" else MINUTE
    known: list[tuple[Figure, Found | None]] = [(each.figure, each.source) for each in at_hand.mentions if each.source]
    known += [(each.figure, each) for each in at_hand.readings]
    amounts = (each for each, _ in known if each.is_amount)
    lengths = [(each, length) for each in amounts for length in conversions(each.value, each.unit or own, own)[:1]]
    for start, source in [each for each in known if each[0].kind == figure.kind][:_MOMENTS]:
        apart = abs(days_between(start, figure) if own == DAY else figure.value - start.value)
        for span, length in lengths:
            in_months = own == DAY and span.unit and span.unit.size > 27 * DAY.size
            if abs(length - apart) <= (2 + length / 120 if in_months else 0):
                yield Operand(figure.value, f"{span.text} from {start.text}", source)


def missed_shift(mention: Mention, at_hand: Operands) -> Term | None:
    """Return the right moment, where there is one moment to start from and one length of time, and it gives another."""
    figure, message, own = mention.figure, mention.message, DAY if mention.figure.kind == "date" else MINUTE
    read = [each for each in at_hand.readings if not each.result.entry.from_system]
    alike = [each for each in read if each.figure.kind == figure.kind]
    starts = {each.figure.keys[-1]: each for each in [one for one in alike if not one.result.is_told] or alike}
    timed = (each for each in read if each.figure.unit and each.figure.unit.dimension == "time")
    spans = {each.figure.value: each for each in timed if message.mentions(each.figure)}
    if len(starts) != 1 or len(spans) != 1 or mention.is_rounded or message.roles & {"zone", "working"}:
        return None
    (start,), (span,) = starts.values(), spans.values()
    assert span.figure.unit
    length = conversions(span.figure.value, span.figure.unit, own)[0]
    apart = days_between(start.figure, figure) if own == DAY else figure.values[-1] - start.figure.values[-1]
    is_counted = span.figure.unit.size < 27 * DAY.size and "working" not in span.result.roles and length == int(length)
    # Whether the first day counts is a matter of custom, and people round a time.
    is_off = (1 if own == DAY else 5) < abs(abs(apart) - length) <= length / 2
    if not (is_counted and is_off and (apart > 0 or own == DAY)):
        return None
    value = start.figure.values[-1] + copysign(length, apart)
    working = (
        f"{length:.0f} {'days' if own == DAY else 'minutes'} from {start.figure.text} is {_spelled(value, figure.kind)}"
    )
    return Operand(value, working, span if start.result.is_told else start)


def _spelled(value: float, kind: str) -> str:
    if kind == "date":
        return f"{date.fromordinal(int(value)):%d %B}".lstrip("0")
    return f"{value // 60 % 24:.0f}:{value % 60:02.0f}"


def is_a_length(mention: Mention, at_hand: Operands) -> bool:
    """Whether what looks like a time of day, such as 01:30, is the gap between two."""
    times = [each.figure.value for each in at_hand.readings if each.figure.kind == "time"][:_MOMENTS]
    return any(abs(one - other) in mention.figure.values for one, other in combinations(times, 2))
