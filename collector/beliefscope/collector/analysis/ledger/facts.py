"""The assertions that say what a result holds, or what follows from it."""

from dataclasses import dataclass, fields
from typing import NamedTuple

from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.grounding.counterparts import Counterpart
from beliefscope.collector.analysis.ledger.grounding.mentions import Mention
from beliefscope.collector.analysis.ledger.grounding.messages import Message
from beliefscope.collector.analysis.ledger.grounding.operands import Operands, Term
from beliefscope.collector.analysis.ledger.grounding.results import Found, Result
from beliefscope.collector.analysis.read.figures import Figure
from beliefscope.collector.analysis.read.records import Field, Record
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.schemas.report import Cause
from beliefscope.schemas.standing import Standing

_KEPT = [each.name for each in fields(Assertion) if each.init]


@dataclass(eq=False, kw_only=True)
class Fact(Assertion):
    """`result` is the one that it speaks of, where that is known."""

    message: Message
    statement: Statement
    result: Result | None = None

    def __post_init__(self) -> None:
        self._kept = Assertion(**{name: getattr(self, name) for name in _KEPT})

    def kept(self) -> Assertion:
        """Return a copy that follows its standing, without the message, which holds every result of its time."""
        return self._kept

    def stands(self, standing: Standing, evidence: Cause | None = None, working: str | None = None) -> None:
        super().stands(standing, evidence, working)
        self._kept.stands(standing, evidence, working)


@dataclass(eq=False, kw_only=True)
class FigureFact(Fact):
    """A number, a date, a time or an id. `counterpart` is another value in the place that it speaks of."""

    mention: Mention
    at_hand: Operands
    counterpart: Counterpart | None = None

    def drawn_from(self, term: Term) -> Found | None:
        """Return where a sum's figures came from: a tool's result, if any did."""
        sources = [each.source for each in (term, *self.at_hand.said(self.mention)) if each.source]
        return next((each for each in sources if not each.result.is_told), term.source)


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
    """How many of some records there are. Its words pick out `counted` of them, and may mean one of `other_counts`."""

    number: int
    records: list[Record]
    counted: int
    other_counts: set[int]


class Option(NamedTuple):
    """One of the things that were ranked. It `is_told_of` where the agent may have passed it over on purpose."""

    name: str
    value: float
    text: str
    found: Found
    is_told_of: bool


@dataclass(eq=False, kw_only=True)
class RankFact(Fact):
    """That one option comes first."""

    chosen: Option
    greatest: bool
    options: list[Option]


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
