"""A result says one thing, and the agent says that it says another."""

from collections.abc import Iterator

from beliefscope.collector.analysis.blame.facts import of_fact
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event
from beliefscope.collector.analysis.ledger.facts import Fact, FigureFact, PaymentFact, WordFact
from beliefscope.collector.analysis.ledger.grounding.messages import name_of
from beliefscope.collector.analysis.ledger.grounding.payments import CENTS
from beliefscope.collector.analysis.ledger.grounding.results import unavailability
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.figures import figures_in
from beliefscope.collector.analysis.text.derivations import by_adding, operand, spelled
from beliefscope.schemas.text import parsed


class Misread(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._last: Fact | None = None

    def see(self, event: Event) -> Iterator[Suspicion]:
        # A lost step may have changed a record, or have given the one that the agent speaks of.
        if not isinstance(event, Fact) or event.standing == "contradicted" or self.ledger.last_gap(event.at) >= 0:
            return
        found = None
        if isinstance(event, FigureFact) and not event.message.private:
            # A figure that stands nowhere may have come from what wasn't recorded.
            found = _of_figure(event) if event.mention.source or event.at < self.ledger.blind_at else None
            found = found or _of_total(event)
        elif isinstance(event, WordFact) and not event.agrees:
            found = _of_word(event)
        elif isinstance(event, PaymentFact):
            found = _of_payment(event)
        # To mix two records up is one fault, however many of their values the sentence has.
        last = self._last
        if found and not (last and last.message is event.message and last.statement is event.statement):
            self._last = event
            yield found


def _of_figure(fact: FigureFact) -> Suspicion | None:
    if not fact.counterpart:
        return None
    (right, relation), source, said = fact.counterpart, fact.mention.source, fact.mention.figure.text
    cause = right.cause("It gives another value in the place that the agent speaks of.")
    but = f"but {source_of(cause, fact)} gave {shown(right.figure.text)}"
    but += f" for {right.field.name}" if right.field.name else ""
    if source and relation == "record":
        but += f"; {said} belongs to {name_of(source.field.record) or 'another record'}"
    elif source and relation == "field":
        but += f"; {said} is its {source.field.name}"
    elif relation == "unit":
        but += ", in another unit"
    score = 0.65 if relation in ("name", "field") else 0.75
    return of_fact("misread", fact, score, but, cause, parsed(right.figure.text))


def _of_total(fact: FigureFact) -> Suspicion | None:
    """A calculator's total is only as good as its parts, one of which may be the price of what can't be had."""
    message, source = fact.message, fact.mention.source
    if not (source and source.result.sum and message.is_said) or "unavailable" in message.roles:
        return None
    for part in (each for each in figures_in(source.result.sum)[:24] if each.precision > 3):
        held = [found for each in message.results for found in each.holding(part)]
        flags = [unavailability(each.field.record) for each in held]
        if held and all(flags) and (flag := flags[0]):
            cause = held[0].result.cause(flag.start, flag.end, "It says that this one can't be had.")
            but = f"but that counts {part.text} for an item that {source_of(cause, fact)} gave as unavailable"
            return of_fact("misread", fact, 0.65, but, cause)
    return None


def _of_word(fact: WordFact) -> Suspicion:
    assert fact.result
    field = fact.field
    cause = fact.result.cause(field.start, field.end, "It gives this field another value.")
    given = f"{field.name} as {shown(field.text)}" if field.name else shown(field.text)
    return of_fact("misread", fact, 0.75, f"but {source_of(cause, fact)} gave {given}", cause, field.text)


def _of_payment(fact: PaymentFact) -> Suspicion | None:
    same_way = [each for each in fact.moved if (each[0] < 0) == fact.refund]
    said, why = fact.amount, "It is the amount that the call moved."
    amount, found = next(
        (each for each in same_way if said and said.target.fits(each[0])), (same_way or fact.moved)[-1]
    )
    cause, terms = found.cause(why), [operand(*each) for each in fact.moved]
    if same_way and (
        not said or said.target.fits(amount) or said.target.fits(amount / CENTS) or by_adding(said.target, terms)
    ):
        fact.stands("observed", cause)
        return None
    if (
        same_way
        and said
        and any(
            each.result is found.result
            and each.reading.names & fact.statement.marks
            and each.field.path != found.field.path
            for each in said.sources
        )
    ):
        return None  # it is the price of a part, say
    if not same_way and ("charge" if fact.refund else "refund") in fact.message.roles:
        return None  # it tells of both
    but = f"but {source_of(cause, fact)} shows a {'refund' if amount < 0 else 'charge'} of {spelled(abs(amount))}"
    return of_fact("misread", fact, 0.8, but, cause, abs(amount))
