"""The assertions that say what a result holds, or what follows from it."""

from dataclasses import dataclass

from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.counterparts import Counterpart
from beliefscope.collector.analysis.ledger.mentions import Mention
from beliefscope.collector.analysis.ledger.messages import Message, Thing
from beliefscope.collector.analysis.ledger.results import Found, Result
from beliefscope.collector.analysis.ledger.sums import Sums
from beliefscope.collector.analysis.read.figures import Figure
from beliefscope.collector.analysis.read.records import Field, Record
from beliefscope.collector.analysis.read.statements import Statement


@dataclass(eq=False, kw_only=True)
class Fact(Assertion):
    """`result` is the one that it speaks of, where that is known."""

    message: Message
    statement: Statement
    result: Result | None = None


@dataclass(eq=False, kw_only=True)
class FigureFact(Fact):
    """A number, a date, a time or an id. `counterpart` is another value in the place that it speaks of."""

    mention: Mention
    sums: Sums
    counterpart: Counterpart | None = None


@dataclass(eq=False, kw_only=True)
class WordFact(Fact):
    """A state or another value in words, and the field that it speaks of."""

    field: Field
    agrees: bool


@dataclass(eq=False, kw_only=True)
class NameFact(Fact):
    """A proper name that nothing gave, straight after a lookup found nothing."""


@dataclass(eq=False, kw_only=True)
class CountFact(Fact):
    """How many of some records there are. `counted` are those that the statement's words pick out."""

    number: int
    records: list[Record]
    counted: list[Record]
    # False where it may have counted only those that it found relevant.
    is_whole: bool


@dataclass(eq=False, kw_only=True)
class RankFact(Fact):
    """That one option comes first. `values` has each option that it could be compared with."""

    chosen: Thing
    greatest: bool
    values: dict[Record, tuple[float, Field]]


@dataclass(eq=False, kw_only=True)
class WindowFact(Fact):
    """That a date lies inside, or outside, so many days before today."""

    inside: bool
    days: float
    date: Found
    today: Figure


@dataclass(eq=False, kw_only=True)
class PaymentFact(Fact):
    """That a call took money or gave it back. `moved` are the amounts that its result added, refunds below zero."""

    refund: bool
    amount: Mention | None
    moved: list[tuple[float, Found]]
