"""A figure in a statement, and the places that it may have been read from."""

from dataclasses import dataclass, field
from itertools import islice

from beliefscope.collector.analysis.ledger.grounding.messages import Message
from beliefscope.collector.analysis.ledger.grounding.results import Found
from beliefscope.collector.analysis.read.figures import Figure
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.read.units import PERCENT
from beliefscope.collector.analysis.text.derivations import Operand, Target
from beliefscope.collector.analysis.text.memo import once
from beliefscope.collector.analysis.text.words import roots_in

_MOST_SOURCES = 64


@dataclass(eq=False)
class Mention:
    """Where no result holds it, `sum` gives it, or a longer one is `possible`, or `meant` is the one it missed."""

    message: Message
    statement: Statement
    figure: Figure
    sum: Operand[Found] | None = field(default=None, init=False)
    possible: bool = field(default=False, init=False)
    meant: Operand[Found] | None = field(default=None, init=False)

    @once
    def label(self) -> str:
        return self.statement.label(self.figure)

    @once
    def names(self) -> frozenset[str]:
        return roots_in(self.label)

    @once
    def roles(self) -> frozenset[str]:
        """Of its own clause, or its own row."""
        statement = self.statement
        start, end = statement.clause(self.figure.start, self.figure.end)
        return statement.roles if statement.header else statement.roles_between(start, end)

    def is_called(self, *roles: str) -> bool:
        """Whether a word with one of these roles stands shortly before it, in a firm statement."""
        before = self.statement.roles_between(self.figure.start - 28, self.figure.start)
        return self.is_firm and not before.isdisjoint(roles)

    @property
    def is_firm(self) -> bool:
        return self.statement.is_firm_through(self.figure.end)

    @property
    def is_plainly_given(self) -> bool:
        """Whether it is stated as so, and is no limit, end of a range, or place in a text."""
        statement, figure = self.statement, self.figure
        is_limit = statement.follows("bound", figure) or self.is_in_range
        return self.is_firm and not ("denies" in self.roles or is_limit or statement.follows("position", figure))

    @once
    def is_in_range(self) -> bool:
        return self.statement.is_in_range(self.figure)

    @once
    def is_rounded(self) -> bool:
        return self.statement.follows("about", self.figure)

    @once
    def target(self) -> Target:
        """The values that it may stand for."""
        return self.around(self.figure.value) if self.figure.values else Target(1, 0)

    @once
    def exact(self) -> Target:
        """The same, for a search among many sums, where a short whole number has to be met exactly."""
        figure = self.figure
        if self.is_rounded or figure.step != 1 or figure.unit == PERCENT:
            return self.target
        slack = 0.5 if figure.precision > 2 else 1e-6
        return Target(figure.value - slack, figure.value + slack)

    def around(self, value: float) -> Target:
        figure = self.figure
        slack, whole = (
            (figure.step if value == figure.value else 1 if value > figure.value else 0.001) / 2,
            f"{value:.0f}",
        )
        if value and value == int(value):
            slack = max(slack, min(10 ** (len(whole) - len(whole.rstrip("0"))) / 2, value * 0.005))
        if self.is_rounded:
            slack = max(slack * 2, value * (0.06 if figure.precision < 3 else 0.01))
        return Target(value - slack * 1.001, value + slack * 1.001, figure.unit == PERCENT)

    @property
    def is_distinctive(self) -> bool:
        """Whether it is unlikely to stand in a result by chance."""
        return self.figure.kind != "number" or self.figure.precision >= 3

    @once
    def holders(self) -> list[Found]:
        """Every place that has it, if only by chance."""
        figure, known = self.figure, self.message.known
        holding = (each for each in known if not each.records.by_key.keys().isdisjoint(figure.keys))
        found = [each for result in holding for each in result.holding(figure)]
        if figure.is_amount and not any(map(self._is_from, found)):
            targets = map(self.around, figure.values)
            near = (each for target in targets for result in known for each in result.near(target, figure.unit))
            # Many numbers round to a small one.
            is_sure = self.is_distinctive or figure.step > 1 or figure.value >= 1000
            found += [
                each
                for each in islice(near, 32)
                if is_sure
                or (figure.unit and each.figure.unit)
                or figure.unit == PERCENT
                or self.names & each.reading.names
            ]
        return found

    @once
    def sources(self) -> list[Found]:
        """Those where more than the digits say that it was read there, likeliest first."""
        found = list(islice(filter(self._is_from, self.holders), _MOST_SOURCES))
        if len(found) < 2:
            return found
        scopes = list(islice(self.message.scopes(self.statement), 6))

        def fit(each: Found) -> tuple[bool, bool, list[int]]:
            record = next((one for one in each.field.record.lineage() if one.identity), each.field.record)
            is_named = not self.names.isdisjoint(each.reading.names)
            is_record = not (each.result.is_told or each.field.is_prose)
            shared = [len(record.marks & scope) for scope in scopes]
            return is_named and is_record, is_record and self.is_distinctive, [is_named, *shared]

        return sorted(found, key=fit, reverse=True)

    @property
    def source(self) -> Found | None:
        return self.sources[0] if self.sources else None

    def _is_from(self, found: Found) -> bool:
        unit, own = self.figure.unit, found.figure.unit
        if self.is_distinctive or not self.names.isdisjoint(found.reading.names) or (unit and own == unit):
            return True
        if unit and own:
            return unit.dimension == own.dimension or (unit.is_money and own.is_money and self.figure.value >= 100)
        is_small = self.figure.value < 10 and self.figure.step == 1
        return (
            not is_small and (not found.field.is_prose or self.figure.value >= 100) and found.field.number is not None
        ) or (self.figure.value >= 100 and not is_small)
