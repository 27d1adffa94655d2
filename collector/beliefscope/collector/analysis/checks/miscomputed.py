"""A total, a difference, a count, a ranking or a span of time that the figures don't give."""

from collections import deque
from collections.abc import Iterator

from beliefscope.collector.analysis.blame.facts import of_fact
from beliefscope.collector.analysis.blame.suspicion import Suspicion, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Entry, Event
from beliefscope.collector.analysis.ledger.facts import CountFact, Fact, FigureFact, RankFact, WindowFact
from beliefscope.collector.analysis.ledger.grounding.messages import Message
from beliefscope.collector.analysis.ledger.grounding.payments import CENTS, moved_before
from beliefscope.collector.analysis.ledger.grounding.results import Found, Result
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.figures import days_between
from beliefscope.collector.analysis.text.derivations import spelled
from beliefscope.schemas.text import counted


class Miscomputed(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._totals = deque[FigureFact](maxlen=8)
        # The sums of money that it has named since it last moved any.
        self._quotes = deque[FigureFact](maxlen=32)
        self._message: Message | None = None

    def see(self, event: Event) -> Iterator[Suspicion]:
        if self.ledger.last_gap(event.at) >= 0:  # a lost step may have given other figures
            return
        if isinstance(event, Fact) and event.message is not self._message and event.message.is_said:
            self._message = event.message
            yield from self._paid_otherwise(event.message)
        if isinstance(event, FigureFact) and event.mention.figure.is_amount and event.standing != "contradicted":
            self._totals += [event] * ("total" in event.mention.roles)
            self._quotes += [event] * bool(event.mention.figure.is_money and event.message.is_said)
            if event.at < self.ledger.blind_at and not event.message.private:
                yield from _sum(event)
        elif isinstance(event, FigureFact) and event.at < self.ledger.blind_at and event.message.is_said:
            yield from _moment(event)
        elif isinstance(event, CountFact):
            yield from _count(event)
        elif isinstance(event, RankFact):
            yield from _rank(event)
        elif isinstance(event, WindowFact):
            yield from _window(event)
        elif isinstance(event, Entry) and self._totals and event.outcome.state == "failed":
            yield from self._refused(Result(event))

    def _paid_otherwise(self, message: Message) -> Iterator[Suspicion]:
        """The agent said what a change would cost or save, and its call then moved another amount."""
        quotes = list(self._quotes)
        if not (quotes and (moved := moved_before(message))):
            return
        self._quotes.clear()
        amounts = [abs(amount) for amount, _ in moved] + [abs(sum(amount for amount, _ in moved))]
        # A quote may be for each of a few, and a result in cents.
        is_met = any(
            each.mention.target.fits(amount / parts)
            for each in quotes
            for amount in amounts
            for parts in (*range(1, 7), CENTS)
        )
        first = min(found.result.entry.step for _, found in moved)
        last = [each for each in quotes if "difference" in each.statement.roles and each.standing != "contradicted"]
        last = [each for each in last if each.mention.is_called("difference", "total") and each.step >= first - 2]
        if last and not is_met:
            fact, (_, found) = last[-1], moved[0]
            cause = found.cause("It is the amount that the call moved.")
            but = f"but {source_of(cause, fact)} then moved {spelled(amounts[-1])}"
            yield of_fact("miscomputed", fact, 0.65, but, cause, amounts[-1])

    def _refused(self, result: Result) -> Iterator[Suspicion]:
        """A call fails because the total is another than the agent made it."""
        said = [each for each in reversed(self._totals) if result.holding(each.mention.figure)]
        right = next((Found(result, each) for each in result.records.readings[:8] if result.calls_total(each)), None)
        is_news = right and all(each.mention.figure.keys != right.figure.keys for each in self._totals)
        if right and is_news and said and said[0].standing != "contradicted":
            cause = right.cause("It refused the call, and gave the right total.")
            but = f"but {source_of(cause, said[0])} put the total at {right.figure.text}"
            yield of_fact("miscomputed", said[0], 0.7, but, cause, right.figure.value)


def _sum(fact: FigureFact) -> Iterator[Suspicion]:
    if (right := fact.mention.meant) and (source := fact.drawn_from(right)):
        working = f"{right.working} = {spelled(abs(right.value))}"
        cause = source.cause("The sum begins with this figure.")
        yield of_fact("miscomputed", fact, 0.7, f"but the figures give {working}", cause, round(abs(right.value), 2))
        fact.stands("contradicted", cause, working)


def _moment(fact: FigureFact) -> Iterator[Suspicion]:
    if (right := fact.mention.meant) and right.source and fact.standing != "contradicted":
        cause = right.source.cause("The moment is counted from this.")
        yield of_fact("miscomputed", fact, 0.7, f"but {right.working}", cause, right.working.rpartition(" is ")[2])
        fact.working = right.working


def _count(fact: CountFact) -> Iterator[Suspicion]:
    assert fact.result
    records, right = fact.records, fact.counted
    cause = fact.result.cause(records[0].start, records[0].end, f"It lists {counted(len(records), 'record')}.")
    working = f"{right} of {len(records)} records" if right < len(records) else counted(right, "record")
    if fact.number == right:
        fact.stands("computed", cause, working)
    elif fact.number not in fact.other_counts and abs(fact.number - right) <= max(2, right / 4):
        yield of_fact("miscomputed", fact, 0.7, f"but {source_of(cause, fact)} has {working}", cause, right)


def _rank(fact: RankFact) -> Iterator[Suspicion]:
    chosen, best = fact.chosen, (max if fact.greatest else min)(fact.options, key=lambda each: each.value)
    if best.value == chosen.value:
        fact.stands("computed", chosen.found.cause("No other option beats it."), f"the first of {len(fact.options)}")
    elif not best.is_told_of:
        cause = best.found.cause("This option beats the one that the agent named.")
        but = f"but {source_of(cause, fact)} has {best.name or 'another'} at {best.text}, against {chosen.text}"
        yield of_fact("miscomputed", fact, 0.7, but, cause, best.name)


def _window(fact: WindowFact) -> Iterator[Suspicion]:
    age = round(days_between(fact.date.figure, fact.today))
    if age < 0 or abs(age - fact.days) < 1 + fact.days // 28:
        return  # the hour, or the length of a month, would decide it
    cause = fact.date.cause("It gives the date.")
    working = f"{fact.date.figure.text} to {fact.today.text} is {counted(age, 'day')}"
    if (age < fact.days) == fact.inside:
        fact.stands("computed", cause, working)
    else:
        yield of_fact("miscomputed", fact, 0.75, f"but {working}", cause, counted(age, "day"))
