"""Finds the sum behind each figure that no result holds, or else the sum that it was a try at.

The more digits a figure has, the wider the search, since a short one is soon met by chance.
"""

from itertools import combinations

from beliefscope.collector.analysis.ledger.grounding.mentions import Mention
from beliefscope.collector.analysis.ledger.grounding.moments import is_a_length, missed_shift, shifted, spans
from beliefscope.collector.analysis.ledger.grounding.operands import Operands, Term, term_of
from beliefscope.collector.analysis.read.units import PERCENT
from beliefscope.collector.analysis.text.derivations import (
    by_adding,
    in_one_step,
    in_two_steps,
    is_slip,
    mean,
    operand,
    results_of,
    total,
)

MAX_WORKED_OUT = 60
_OPERANDS = 12
# Halves, quarters, weeks, months, days, minutes and metric steps.
_FACTORS = (2, 4, 7, 12, 24, 30, 52, 60, 100, 365, 1000)


def work_out(at_hand: Operands) -> None:
    """Give each mention that no result holds its `sum`, or say that one is `possible`, or what was `meant`."""
    waiting = [each for each in at_hand.mentions if not each.source and each.is_firm]
    for mention in waiting[MAX_WORKED_OUT:]:
        mention.possible = True
    del waiting[MAX_WORKED_OUT:]
    for mention in waiting * 2:  # a total may come before the figures that it is made of
        mention.sum = mention.sum or _giving(mention, at_hand)
    left = [each for each in waiting if not each.sum]
    amounts = [each for each in left if each.figure.is_amount and not each.holders]
    amounts = [each for each in amounts if each.figure.value >= 10 or each.figure.unit]
    # One amount that can't be traced may be a slip. Several show that the agent's sums are beyond this search.
    is_beyond = sum(not _follows_from(each, amounts[:at], at_hand) for at, each in enumerate(amounts)) > 1
    for mention in left:
        mention.possible = (is_beyond and mention in amounts) or _might_give(mention, at_hand)
        if mention in amounts and mention.is_plainly_given:
            mention.meant = _meant(mention, at_hand)
        elif mention.figure.kind in ("date", "time") and mention.is_plainly_given and not mention.holders:
            mention.meant = missed_shift(mention, at_hand)


def _giving(mention: Mention, at_hand: Operands) -> Term | None:
    """Return the simplest sum that gives it."""
    figure, exact = mention.figure, mention.exact
    if not figure.is_amount:
        return next(shifted(mention, at_hand), None) if figure.kind in ("date", "time") else None
    addends = at_hand.addends(mention)
    for each in (*at_hand.earlier, *_plain(mention, at_hand), *spans(mention, at_hand, with_unsaid=True)):
        if mention.target.fits(each.value) and (each.value >= 10 or exact.fits(each.value)):
            return each
    if figure.precision < 2 or _change(mention, at_hand):
        return None
    said = at_hand.said(mention)[: _OPERANDS if mention.is_distinctive else 4]
    parts = (by_adding(exact, each) for each in addends if mention.is_distinctive or len(each) < 5)
    means = (each for each in map(mean, addends) if mention.is_distinctive and exact.fits(each.value))
    found = in_one_step(exact, said + at_hand.asked) or next(filter(None, parts), None) or next(means, None)
    size = 3 * _OPERANDS if figure.precision > 3 else _OPERANDS if figure.precision > 2 else 6
    return found or in_one_step(exact, at_hand.nearest(mention, size))


def _might_give(mention: Mention, at_hand: Operands) -> bool:
    figure, exact = mention.figure, mention.exact
    if not figure.is_amount:
        return figure.kind == "time" and is_a_length(mention, at_hand)
    own = at_hand.beside(mention)
    # An agent that shows its operands has few others.
    pool = [*own[:4], *at_hand.asked] if own[1:] else at_hand.nearest(mention, 6)
    if lengths := spans(mention, at_hand):
        return in_one_step(exact, [*pool, lengths[0]]) is not None
    statement = mention.statement
    is_rate = "rate" in statement.roles or any(each.unit and not each.unit.is_money for each in statement.figures)
    factors = _FACTORS if is_rate and not own[1:] else (2,) if mention.is_distinctive else ()
    wider = at_hand.nearest(mention, _OPERANDS if figure.precision < 4 else 2 * _OPERANDS)
    if in_two_steps(exact, pool, factors) or in_one_step(exact, wider):
        return True
    return figure.precision > 3 and in_two_steps(exact, wider[:_OPERANDS], factors)


def _follows_from(mention: Mention, others: list[Mention], at_hand: Operands) -> bool:
    known = [*at_hand.said(mention)[:6], *at_hand.asked]
    pairs = ((term_of(other), one) for other in others[-3:] for one in known)
    results = (each for pair in pairs for each in results_of(*pair, mention.figure.unit == PERCENT))
    is_repeated = any(each.figure.keys == mention.figure.keys for each in others)
    return is_repeated or any(mention.exact.fits(each.value) for each in results)


def _meant(mention: Mention, at_hand: Operands) -> Term | None:
    """Return the plain sum that it is nearest to, if it is near enough to be a try at that one."""
    if change := _change(mention, at_hand):
        return change
    figure, named, tries = mention.figure, _named(mention, at_hand), []
    # Among many sums, one is a digit away by chance. So the fewer its digits, the fewer figures there may be.
    crowd = sum(each.figure.is_amount for each in at_hand.mentions)
    is_sure = not mention.possible or (at_hand.listed(mention) and "total" in mention.roles) or crowd < 4
    for each in [*named, *([] if mention.possible else _plain(mention, at_hand))]:
        value = abs(each.value)
        said, right = (f"{number / figure.step:.0f}" for number in (figure.value, value))
        ratio, is_slipped = value / (figure.value or 1), is_slip(said, right) and len(said) > 1
        if each in named:
            is_near = (is_slipped and each is named[0] and is_sure) or (not mention.possible and 0.5 <= ratio <= 2)
            is_near |= crowd == 1 and "total" in mention.roles and at_hand.is_one_column and 0.8 <= ratio <= 1.25
        else:
            is_whole = abs(value - float(right) * figure.step) < 1e-6
            is_own = mention.is_distinctive or figure.unit or at_hand.beside(mention)
            is_near = (
                is_slipped and is_whole and bool(is_own) and crowd <= 2 * len(said.rstrip("0")) + 2 * (len(said) > 2)
            )
            # A share with its decimal point in the wrong place.
            is_near |= figure.unit == PERCENT and crowd < 4 and any(abs(ratio / by - 1) < 1e-6 for by in (0.1, 10))
        is_rounding = figure.step < 1 and abs(value - figure.value) < 1.5 * figure.step
        if is_near and not is_rounding and round(value, 2) not in mention.message.marks:
            tries.append((not is_slipped, abs(ratio - 1), each))
    return min(tries, key=lambda each: each[:2])[2] if tries else None


def _named(mention: Mention, at_hand: Operands) -> list[Term]:
    """Return the sums that its words call for: a span of time, a mean, a total, or the gap between two readings."""
    fold = mean if "average" in mention.roles else total if "total" in mention.roles else None
    folded = map(fold, at_hand.addends(mention)[:3]) if fold else at_hand.gap(mention)
    return [*spans(mention, at_hand)[:1], *folded]


def _plain(mention: Mention, at_hand: Operands) -> list[Term]:
    """Return the sums that anyone would expect here: of the statement's own figures, or of a list or a column."""
    if change := _change(mention, at_hand):
        return [change]
    own, listed = at_hand.beside(mention)[:4], at_hand.listed(mention)
    pairs = combinations(own, 2) if own[1:] else ((each, other) for each in own for other in at_hand.asked)
    found = [each for pair in pairs for each in results_of(*pair, mention.figure.unit == PERCENT)]
    found += [total(own)] if own[2:] else []
    found += map(mean if "average" in mention.statement.roles else total, at_hand.addends(mention))
    if listed and "difference" in mention.roles:
        found.append(total([listed[0], *(operand(-abs(each.value), each.source) for each in listed[1:])]))
    return found + spans(mention, at_hand)


def _change(mention: Mention, at_hand: Operands) -> Term | None:
    """Return the rise or the fall between the statement's first two amounts, where the figure is said to be that."""
    statement = mention.statement
    way = statement.roles & {"rise", "fall"}
    ends = at_hand.in_statement(mention) if mention.figure.unit == PERCENT and len(way) == 1 else []
    if len(ends) < 2 or (ends[2:] and not statement.goes_from_to) or statement.follows("bound", mention.figure):
        return None
    start, end = sorted(map(term_of, ends[:2]), key=lambda each: each.value, reverse="fall" in way)
    is_like = ends[0].figure.unit == ends[1].figure.unit != PERCENT and start.value / 5 < end.value < start.value * 5
    # "Up $20 to $100" gives the change itself, and not where it began.
    is_plain = not any(statement.follows(min(way), each.figure) for each in ends[:2])
    return next(each for each in results_of(end, start, True) if "-" in each.working) if is_like and is_plain else None
