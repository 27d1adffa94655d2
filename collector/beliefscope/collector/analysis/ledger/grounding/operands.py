"""The amounts that an agent had at hand when it wrote a message."""

from collections import defaultdict
from itertools import islice

from beliefscope.collector.analysis.ledger.grounding.mentions import Mention
from beliefscope.collector.analysis.ledger.grounding.messages import Message, Thing
from beliefscope.collector.analysis.ledger.grounding.results import Found
from beliefscope.collector.analysis.read.cues import numbers_in_words, roles_in
from beliefscope.collector.analysis.read.records import Path
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.read.units import PERCENT
from beliefscope.collector.analysis.text.derivations import Operand, operand, total
from beliefscope.collector.analysis.text.memo import once
from beliefscope.collector.analysis.text.words import roots_in

Term = Operand[Found]

_COLUMNS, _NEIGHBOURS = 16, 40
_UNIT = roots_in("unit")


class Operands:
    """`earlier` is what the agent worked out in its last messages."""

    def __init__(self, message: Message, mentions: list[Mention], earlier: list[Term]) -> None:
        self.message, self.mentions, self.earlier = message, mentions, earlier
        self._places = {mention: at for at, mention in enumerate(mentions)}

    def in_statement(self, mention: Mention) -> list[Mention]:
        """Return the other amounts of its statement that rest on something, in their order."""
        return [each for each in self._around(mention) if each.statement is mention.statement]

    def beside(self, mention: Mention) -> list[Term]:
        """The same as terms, with the numbers that are spelled out."""
        worded = numbers_in_words(mention.statement.text)
        return _distinct([*map(term_of, self.in_statement(mention)), *map(operand, worded)])

    def said(self, mention: Mention) -> list[Term]:
        """Return those of the whole message, nearest first."""
        at = self._places[mention]

        def distance(each: Mention) -> tuple[bool, float]:
            return each.statement is not mention.statement, abs(self._places[each] - at + 0.1)

        return _distinct([term_of(each) for each in sorted(self._around(mention), key=distance)])

    def nearest(self, mention: Mention, size: int) -> list[Term]:
        """Return the likeliest operands from anywhere."""
        read = self._terms_read
        totals = map(
            total, self.addends(mention)[:2] if mention.is_distinctive else filter(None, [self.listed(mention)])
        )
        said = self.said(mention)[: size // 2]
        return _distinct([*said, *self.asked, *self.earlier[:2], *read[: size // 2], *totals, *read])[:size]

    def addends(self, mention: Mention) -> list[list[Term]]:
        """Return each list that it could be the total of: the message's own first, and then the results' columns."""
        is_percentage = mention.figure.unit == PERCENT
        return [
            each for each in (self.listed(mention), *self._columns) if each and each[0].is_percentage == is_percentage
        ]

    def listed(self, mention: Mention) -> list[Term]:
        """Return the like figures of the list that it stands below or above."""
        at, own = self._places[mention], mention.statement
        for side in (self.mentions[max(at - 60, 0) : at][::-1], self.mentions[at + 1 : at + 60]):
            items: dict[Statement, list[Mention]] = {}
            for each in (each for each in side if each.figure.is_amount and each.figure.unit == mention.figure.unit):
                if each.statement is not own and (not each.statement.is_item or "total" in each.roles):
                    break
                is_other_column = own.header and each.statement.column(each.figure) != own.column(mention.figure)
                if each.statement is not own and not is_other_column and not each.statement.is_aside(each.figure):
                    items.setdefault(each.statement, []).append(each)
            if len(items) > 1:
                last = sorted(
                    (max(each, key=self._places.__getitem__) for each in items.values()), key=self._places.__getitem__
                )
                return [operand(each.figure.signed, each.source, each.figure.unit == PERCENT) for each in last]
        return []

    def gap(self, mention: Mention) -> list[Term]:
        """Return the difference of two amounts in its unit, where the results have those and no others."""
        read = self._amounts
        if len(read) != 2 or not all(each.figure.unit and each.figure.unit == mention.figure.unit for each in read):
            return []
        low, high = sorted(map(_read, read), key=lambda each: each.value)
        return [total([high, operand(-low.value, low.source)])] if mention.figure.value < low.value / 2 else []

    @once
    def is_one_column(self) -> bool:
        """Whether there is nothing else to work from than the values of one field."""
        return not self.asked and len({each.field.path for each in self._amounts}) == 1

    @once
    def _amounts(self) -> list[Found]:
        return [each for each in self.readings if each.figure.is_amount and not each.result.is_told]

    @once
    def asked(self) -> list[Term]:
        """The user's."""
        question = self.message.question
        figures = [figure for each in question for figure in each.figures if figure.is_amount]
        terms: list[Term] = [operand(each.value, None, each.unit == PERCENT) for each in figures[:4]]
        return terms + [operand(number) for each in question for number in numbers_in_words(each.text)][:2]

    @once
    def readings(self) -> list[Found]:
        """The figures of the records that the message draws on, of the latest results, and of what it was told."""
        found = []
        for result, record in self._things:
            own = [one for each in record.fields for one in each.readings] if record.parent else result.records.readings
            found += [Found(result, each) for each in own[:100]]
        told = (Found(each, one) for each in self.message.known if each.is_told for one in each.records.readings[:20])
        return list(dict.fromkeys([*found, *islice(told, 60)]))

    @once
    def _terms_read(self) -> list[Term]:
        return [_read(each) for each in self.readings if each.figure.is_amount]

    def _around(self, mention: Mention) -> list[Mention]:
        at = self._places[mention]
        near = (each for each in self.mentions[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS] if each is not mention)
        if mention.statement.is_item:  # an item doesn't follow from a total that was made of it
            near = (each for each in near if each.holders or each.statement.is_item)
        return [each for each in near if each.figure.is_amount and (each.holders or each.sum) and not each.is_in_range]

    @once
    def _things(self) -> list[Thing]:
        message = self.message
        sources = [each.source for each in self.mentions if each.source and not each.source.result.is_told]
        things = [Thing(each.result, each.field.record) for each in sources[:16]] + message.picked_out(message.marks)
        return list(dict.fromkeys(things + [Thing(each, each.records.root) for each in message.results[:6]]))

    @once
    def _columns(self) -> list[list[Term]]:
        """The values of a field in one list, in one result and in several, and then all those of one record."""
        columns = defaultdict[tuple[object, Path], list[Term]](list)
        rows = defaultdict[object, list[Term]](list)
        drawn_on = {each for _, record in self._things for each in record.lineage()}
        for result in dict.fromkeys(result for result, _ in self._things):
            for found in result.amounts:
                record, path = found.field.record, found.field.path
                lists = [each.parent for each in record.lineage() if each.path[-1:] == ("*",)]
                for scope in (*filter(drawn_on.__contains__, lists), result, result.entry.source):
                    if line := _line_total(found):
                        columns[scope, (*path, "*")].append(line)
                    if not (line and roots_in(found.field.name) & _UNIT):
                        columns[scope, path].append(_read(found))
                if record in drawn_on and not lists:
                    rows[record, found.figure.unit].append(_read(found))
        distinct = {tuple(each.value for each in column): column for column in (*columns.values(), *rows.values())}
        return [each for each in distinct.values() if len(each) > 1][:_COLUMNS]


def term_of(mention: Mention) -> Term:
    """Return it with the digits that the agent rounded off."""
    source = mention.source or (mention.holders[0] if mention.holders and not mention.sum else None)
    value = source.figure.value if source and mention.target.fits(source.figure.value) else mention.figure.value
    return operand(value, source or (mention.sum.source if mention.sum else None), mention.figure.unit == PERCENT)


def _read(found: Found) -> Term:
    return operand(found.figure.signed, found, found.figure.unit == PERCENT)


def _line_total(found: Found) -> Term | None:
    """An amount times the quantity that stands beside it."""
    fields = found.field.record.fields[:16]
    quantity = next((each for each in fields if "quantity" in roles_in(each.name) and each.number is not None), None)
    if quantity is None or quantity is found.field or quantity.number is None:
        return None
    return Operand(quantity.number * found.figure.signed, f"{quantity.text} \u00d7 {found.figure.text}", found)


def _distinct(terms: list[Term]) -> list[Term]:
    first: dict[float, Term] = {}
    for each in terms:
        first.setdefault(each.value, each)
    return [each for each in first.values() if each.value]
