"""A result says one thing, and the agent says that it says another."""

from collections.abc import Iterator

from beliefscope.collector.analysis.blame.facts import of_fact
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event
from beliefscope.collector.analysis.ledger.facts import Fact, FigureFact, PaymentFact, WordFact
from beliefscope.collector.analysis.ledger.messages import name_of
from beliefscope.collector.analysis.text.derivations import by_adding, operand, spelled
from beliefscope.schemas.text import parsed


class Misread(Check):
    def see(self, event: Event) -> Iterator[Suspicion]:
        if not isinstance(event, Fact) or event.standing == "contradicted":
            return
        if isinstance(event, FigureFact) and event.counterpart and not event.message.private:
            yield from self._figure(event)
        elif isinstance(event, WordFact) and not event.agrees and event.result:
            field = event.field
            cause = event.result.cause(field.start, field.end, "It gives this field another value.")
            given = f"{field.name} as {shown(field.text)}" if field.name else shown(field.text)
            yield of_fact("misread", event, 0.75, f"but {source_of(cause, event)} gave {given}", cause, field.text)
        elif isinstance(event, PaymentFact):
            yield from _payment(event)

    def _figure(self, fact: FigureFact) -> Iterator[Suspicion]:
        assert fact.counterpart
        right, source = fact.counterpart, fact.mention.source
        if not source and fact.at >= self.ledger.blind_at:
            return  # it may have come from what wasn't recorded
        cause = right.cause("It gives another value in the place that the agent speaks of.")
        named = f" for {right.field.name}" if right.field.name else ""
        but = f"but {source_of(cause, fact)} gave {shown(right.figure.text)}{named}"
        if source and fact.relation == "record":
            but += f"; {fact.mention.figure.text} belongs to {name_of(source.field.record) or 'another record'}"
        elif source and fact.relation == "field":
            but += f"; {fact.mention.figure.text} is its {source.field.name}"
        elif fact.relation == "unit":
            but += ", in another unit"
        yield of_fact(
            "misread", fact, 0.65 if fact.relation in ("name", "field") else 0.75, but, cause, parsed(right.figure.text)
        )


def _payment(fact: PaymentFact) -> Iterator[Suspicion]:
    same_way = [(abs(amount), found) for amount, found in fact.moved if (amount < 0) == fact.refund]
    amount, found = (same_way or fact.moved)[-1]
    cause = found.cause("It is the amount that the call moved.")
    if said := fact.amount:
        terms = [operand(value, each) for value, each in fact.moved]
        own = next((each for value, each in same_way if said.target.fits(value)), None)
        if own or (same_way and by_adding(said.target, terms)):
            fact.stands("observed", own.cause(cause.why) if own else cause)
            return
        if same_way and any(
            each.result is found.result and each.field.path != found.field.path for each in said.sources
        ):
            return  # the price of a part, say
    elif same_way:
        fact.stands("observed", cause)
        return
    if (
        same_way
        or ("charge" if fact.refund else "refund") not in fact.message.roles
        or (not fact.refund and "refund" not in fact.message.roles)
    ):
        what = "refund" if fact.refund == bool(same_way) else "charge"
        yield of_fact(
            "misread",
            fact,
            0.8,
            f"but {source_of(cause, fact)} shows a {what} of {spelled(abs(amount))}",
            cause,
            abs(amount),
        )
