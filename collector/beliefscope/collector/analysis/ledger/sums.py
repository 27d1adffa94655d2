"""Works out what each figure of a message could have been computed from."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, islice

from beliefscope.collector.analysis.ledger.mentions import Mention
from beliefscope.collector.analysis.ledger.messages import Message, Thing
from beliefscope.collector.analysis.ledger.results import Found
from beliefscope.collector.analysis.read.english.quantities import numbers_in_words
from beliefscope.collector.analysis.read.figures import Figure, days_between
from beliefscope.collector.analysis.read.records import Path
from beliefscope.collector.analysis.read.units import DAY, MINUTE, PERCENT, conversions
from beliefscope.collector.analysis.text.derivations import (
    Operand,
    by_adding,
    in_one_step,
    in_two_steps,
    mean,
    operand,
    results_of,
    total,
)
from beliefscope.collector.analysis.text.memo import once

Term = Operand[Found]

_MOST_WORKED_OUT, _OPERANDS, _COLUMNS, _NEIGHBOURS = 60, 12, 16, 40
# Halves, quarters, weeks, months, days, minutes and metric steps.
_FACTORS = (2, 4, 7, 12, 24, 30, 52, 60, 100, 365, 1000)


class Sums:
    """Gives each mention that no result holds its `sum`, or says that one is `possible`.

    `earlier` is what the agent worked out in its last messages.
    """

    def __init__(self, message: Message, mentions: list[Mention], earlier: list[Term]) -> None:
        self._message, self._mentions, self._earlier = message, mentions, earlier
        self._places = {mention: at for at, mention in enumerate(mentions)}

    def work_out(self) -> None:
        waiting = [each for each in self._mentions if not each.source and each.is_firm]
        for mention in waiting[:_MOST_WORKED_OUT] * 2:  # a total may come before the figures that it is made of
            mention.sum = mention.sum or self._giving(mention)
        for at, mention in enumerate(waiting):
            mention.possible = not mention.sum and (at >= _MOST_WORKED_OUT or self._might_give(mention))
        left = [
            each
            for each in waiting[:_MOST_WORKED_OUT]
            if each.is_amount and not (each.sum or each.holders) and (each.figure.value >= 10 or each.figure.unit)
        ]
        # One figure that can't be traced may be a slip. Several show that the agent's sums are beyond this search.
        if sum(not self._follows_from(each, left[:at]) for at, each in enumerate(left)) > 1:
            for mention in left:
                mention.possible = True

    def _follows_from(self, mention: Mention, others: list[Mention]) -> bool:
        known = [*self._said(mention)[:6], *self._asked]
        is_repeated = any(each.figure.keys == mention.figure.keys for each in others)
        return is_repeated or any(
            mention.exact.fits(each.value)
            for other in others[-3:]
            for one in known
            for each in results_of(_term(other), one, mention.figure.unit == PERCENT)
        )

    def plain(self, mention: Mention) -> list[Term]:
        """Return the sums that anyone would expect here: of a list or a column, or of the statement's own figures."""
        fold = mean if "average" in mention.statement.roles else total
        found = [*self.shown(mention), *map(fold, self._addends(mention))]
        if len(listed := self._listed(mention)) > 1 and "difference" in mention.roles:
            found.append(total([listed[0], *(operand(-abs(each.value), each.source) for each in listed[1:])]))
        return found

    def named(self, mention: Mention) -> list[Term]:
        """Return the sums that the statement's words call for: a total, a mean, a change or a span of time."""
        found = [*filter(None, [self._change(mention)]), *self._spans(mention, with_unsaid=False)[:1]]
        if "average" in mention.roles or "total" in mention.roles:
            found += map(mean if "average" in mention.roles else total, self._addends(mention)[:3])
        return found

    def shown(self, mention: Mention) -> list[Term]:
        """Return what the figures in its own statement give, or its one figure and the user's."""
        if change := self._change(mention):
            return [change]
        own = self._beside(mention)[:4]
        pairs = combinations(own, 2) if own[1:] else ((each, other) for each in own for other in self._asked)
        found = [each for pair in pairs for each in results_of(*pair, mention.figure.unit == PERCENT)]
        return [*found, *([total(own)] if len(own) > 2 else []), *self._spans(mention, with_unsaid=False)]

    def _change(self, mention: Mention) -> Term | None:
        """The rise or the fall between the statement's first two amounts, where the figure is said to be that."""
        way, ends = (
            mention.statement.roles & {"rise", "fall"},
            sorted(self._in_statement(mention), key=self._places.__getitem__)[:2],
        )
        if (
            mention.figure.unit != PERCENT
            or len(way) != 1
            or len(ends) < 2
            or ends[0].figure.unit != ends[1].figure.unit
        ):
            return None
        if (len(self._in_statement(mention)) > 2 and not mention.statement.goes_from_to) or ends[
            0
        ].figure.unit == PERCENT:
            return None
        start, end = sorted(map(_term, ends), key=lambda each: each.value, reverse="fall" in way)
        is_like = 0.2 < end.value / start.value < 5 if start.value else False
        return next(each for each in results_of(end, start, True) if "-" in each.working) if is_like else None

    def _giving(self, mention: Mention) -> Term | None:
        figure = mention.figure
        if figure.kind in ("date", "time"):
            return next(self._shifted(mention), None)
        if not figure.is_amount:
            return None
        plain = [*self._earlier, *self.plain(mention), *self._spans(mention, with_unsaid=True)]
        plain += [
            mean(each) for each in self._addends(mention) if "difference" in mention.roles or mention.is_distinctive
        ]
        if found := next(
            (
                each
                for each in plain
                if mention.target.fits(each.value) and (each.value >= 10 or mention.exact.fits(each.value))
            ),
            None,
        ):
            return found
        if figure.precision < 2 or self._change(mention):
            return None
        parts = (
            by_adding(mention.exact, each) for each in self._addends(mention) if mention.is_distinctive or len(each) < 5
        )
        found = in_one_step(
            mention.exact, self._said(mention)[: _OPERANDS if mention.is_distinctive else 4] + self._asked
        )
        return (
            found
            or next(filter(None, parts), None)
            or in_one_step(
                mention.exact,
                self._pool(
                    mention, 3 * _OPERANDS if figure.precision > 3 else _OPERANDS if figure.precision > 2 else 6
                ),
            )
        )

    def _might_give(self, mention: Mention) -> bool:
        if mention.figure.kind == "time":  # it may be a length of time
            times = [each.figure.value for each in self._readings if each.figure.kind == "time"][:24]
            return any(abs(one - other) in mention.figure.values for one, other in combinations(times, 2))
        if not mention.is_amount or self._change(mention) or ("average" in mention.roles and self._columns):
            return False
        own, target = self._beside(mention), mention.exact
        # An agent that shows its operands has few others.
        pool = [*own[:4], *self._asked] if own[1:] else self._pool(mention, 6)
        is_rate = (
            any(each.unit and not each.unit.is_money for each in mention.statement.figures)
            or "rate" in mention.statement.roles
        )
        factors = _FACTORS if is_rate and not own[1:] else (2,) if mention.is_distinctive else ()
        if self._spans(mention, with_unsaid=False):
            return in_one_step(target, [*pool, *self._spans(mention, with_unsaid=False)[:1]]) is not None
        if in_two_steps(target, pool, factors):
            return True
        wider = self._pool(mention, _OPERANDS if mention.figure.precision < 4 else 2 * _OPERANDS)
        return in_one_step(target, wider) is not None or (
            mention.figure.precision > 3 and in_two_steps(target, wider[:_OPERANDS], factors)
        )

    def first_source(self, mention: Mention) -> Found | None:
        """Return the nearest figure of the message that was read from a tool's result."""
        return next(
            (each.source for each in self._said(mention) if each.source and not each.source.result.is_told), None
        )

    def _in_statement(self, mention: Mention) -> list[Mention]:
        return [each for each in self._neighbours(mention) if each.statement is mention.statement]

    def _beside(self, mention: Mention) -> list[Term]:
        worded = numbers_in_words(mention.statement.text)
        return _distinct([*map(_term, self._in_statement(mention)), *map(operand, worded)])

    def _said(self, mention: Mention) -> list[Term]:
        return _distinct([_term(each) for each in self._neighbours(mention)])

    def _neighbours(self, mention: Mention) -> list[Mention]:
        """The message's other amounts that rest on something, nearest first."""
        at = self._places[mention]
        near = self._mentions[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
        others = (
            each
            for each in near
            if each is not mention
            and each.is_amount
            and (each.holders or each.sum)
            and not each.statement.is_in_range(each.figure)
        )
        return sorted(
            others, key=lambda each: (each.statement is not mention.statement, abs(self._places[each] - at - 0.1))
        )

    def _addends(self, mention: Mention) -> list[list[Term]]:
        return [
            each
            for each in (self._listed(mention), *self._columns)
            if len(each) > 1 and each[0].is_percentage == (mention.figure.unit == PERCENT)
        ]

    def _listed(self, mention: Mention) -> list[Term]:
        """The like figures of the list that it stands below or above."""
        at, own = self._places[mention], mention.statement
        for side in (self._mentions[max(at - 60, 0) : at][::-1], self._mentions[at + 1 : at + 60]):
            items: dict[object, Mention] = {}
            for each in side:
                if each.statement is own or not each.is_amount or each.figure.unit != mention.figure.unit:
                    continue
                if not each.statement.is_item or "total" in each.roles:
                    break
                if not (each.statement.header and own.header) or each.statement.column(each.figure) == own.column(
                    mention.figure
                ):
                    items.setdefault(each.statement, each)
            if len(items) > 1:
                ordered = sorted(items.values(), key=self._places.__getitem__)
                return [
                    operand(
                        each.figure.value * (-1 if each.figure.negative else 1),
                        each.source,
                        each.figure.unit == PERCENT,
                    )
                    for each in ordered
                ]
        return []

    def _spans(self, mention: Mention, with_unsaid: bool) -> list[Term]:
        """The lengths of time between the moments at hand, in the figure's unit."""
        unit = mention.figure.unit
        if not unit or unit.dimension != "time":
            return []
        said = [(each.figure, each.source) for each in self._mentions if each.statement is mention.statement]
        known = said + [(each.figure, each) for each in self._readings if with_unsaid]
        found = []
        for (one, source), (other, _) in combinations(
            [each for each in known if each[0].kind in ("date", "time")][:16], 2
        ):
            if one.kind == other.kind and one.keys != other.keys:
                own, apart = (
                    (DAY, abs(days_between(one, other)))
                    if one.kind == "date"
                    else (MINUTE, abs(other.values[-1] - one.values[-1]))
                )
                for length in (apart, apart + 1) if own == DAY else (apart, 1440 - apart, abs(other.value - one.value)):
                    found += [Operand(conversions(length, own, unit)[0], f"{one.text} to {other.text}", source)]
        return found

    def _shifted(self, mention: Mention) -> Iterator[Term]:
        """Yield the date or time as one at hand, moved by a given span."""
        figure = mention.figure
        known = [(each.figure, each.source) for each in self._mentions[:100] if each.source] + [
            (each.figure, each) for each in self._readings
        ]
        own = DAY if figure.kind == "date" else MINUTE
        spans = [
            (span, length)
            for span, _ in known
            if span.is_amount
            for length in conversions(span.value, span.unit or own, own)[:1]
        ]
        for start, source in [each for each in known if each[0].kind == figure.kind][:16]:
            apart = abs(days_between(start, figure) if own == DAY else figure.value - start.value)
            for span, length in spans:
                if abs(length - apart) <= (1 + length / 120 if own == DAY and span.unit and length > 27 else 0):
                    yield Operand(figure.value, f"{span.text} from {start.text}", source)

    def _pool(self, mention: Mention, size: int) -> list[Term]:
        read = [_read(each) for each in self._readings if each.figure.is_amount]
        totals = [total(column) for column in self._columns[:2]]
        return _distinct(
            [*self._said(mention)[: size // 2], *self._asked, *self._earlier[:2], *read[: size // 2], *totals, *read]
        )[:size]

    @once
    def _asked(self) -> list[Term]:
        figures = [figure for each in self._message.question for figure in each.figures if figure.is_amount]
        worded = [number for each in self._message.question for number in numbers_in_words(each.text)]
        terms: list[Term] = [operand(each.value, None, each.unit == PERCENT) for each in figures[:4]]
        return terms + [operand(each) for each in worded[:2]]

    @once
    def _things(self) -> list[Thing]:
        """The records that the message draws on or names, and then the latest results."""
        message = self._message
        sources = [each.source for each in self._mentions if each.source and not each.source.result.is_told]
        things = [Thing(each.result, each.field.record) for each in sources[:16]] + message.picked_out(message.marks)
        return list(dict.fromkeys(things + [Thing(each, each.records.root) for each in message.results[:6]]))

    @once
    def _readings(self) -> list[Found]:
        found = (
            Found(result, reading)
            for result, record in self._things
            for reading in (
                [one for each in record.fields for one in each.readings] if record.parent else result.records.readings
            )[:100]
        )
        told = (Found(each, one) for each in self._message.known if each.is_told for one in each.records.readings[:20])
        return list(dict.fromkeys([*found, *islice(told, 60)]))

    @once
    def _columns(self) -> list[list[Term]]:
        """The values of each numeric field across like records: in one list, in one result, and in several."""
        columns = defaultdict[tuple[object, Path], list[Term]](list)
        drawn_on = {each for _, record in self._things for each in record.lineage()}
        for result in dict.fromkeys(result for result, _ in self._things):
            for found in result.amounts:
                lists = [each.parent for each in found.field.record.lineage() if each.path[-1:] == ("*",)]
                for scope in (*filter(drawn_on.__contains__, lists), result, result.entry.source):
                    columns[scope, found.field.path].append(_read(found))
        distinct = {tuple(each.value for each in column): column for column in columns.values() if len(column) > 1}
        return list(distinct.values())[:_COLUMNS]


def _read(found: Found) -> Term:
    return operand(found.figure.value * (-1 if found.figure.negative else 1), found, _is_percentage(found.figure))


def _is_percentage(figure: Figure) -> bool:
    return figure.unit == PERCENT


def _term(mention: Mention) -> Term:
    """With the digits that the agent rounded off."""
    source = mention.source or (mention.holders[0] if mention.holders and not mention.sum else None)
    value = source.figure.value if source and mention.target.fits(source.figure.value) else mention.figure.value
    return operand(value, source or (mention.sum.source if mention.sum else None), _is_percentage(mention.figure))


def _distinct(terms: list[Term]) -> list[Term]:
    first: dict[float, Term] = {}
    for each in terms:
        first.setdefault(each.value, each)
    return [each for each in first.values() if each.value]
