"""A total, a difference, a count, a ranking or a span of time that the figures don't give."""

from collections import Counter, deque
from collections.abc import Iterator

from beliefscope.collector.analysis.blame.facts import of_fact
from beliefscope.collector.analysis.blame.suspicion import Suspicion, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Entry, Event
from beliefscope.collector.analysis.ledger.facts import CountFact, FigureFact, RankFact, WindowFact
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.messages import name_of
from beliefscope.collector.analysis.ledger.results import Found, Result
from beliefscope.collector.analysis.read.cues import roles_in
from beliefscope.collector.analysis.read.figures import days_between
from beliefscope.collector.analysis.text.derivations import (
    Operand,
    is_slip,
    spelled,
)
from beliefscope.schemas.text import counted


class Miscomputed(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._totals = deque[FigureFact](maxlen=8)

    def see(self, event: Event) -> Iterator[Suspicion]:
        if isinstance(event, FigureFact) and event.mention.figure.kind == "number" and event.standing != "contradicted":
            if "total" in event.mention.roles:
                self._totals.append(event)
            if event.at < self.ledger.blind_at and not event.message.private:
                yield from _sum(event)
        elif isinstance(event, CountFact):
            yield from _count(event)
        elif isinstance(event, RankFact):
            yield from _rank(event)
        elif isinstance(event, WindowFact):
            yield from _window(event)
        elif isinstance(event, Entry) and self._totals and event.outcome.state == "failed":
            yield from self._rejected(Result(event))

    def _rejected(self, result: Result) -> Iterator[Suspicion]:
        """A call is refused because the total is another than the agent made it."""
        for reading in result.records.readings[:8]:
            lead = result.entry.plain[max(reading.figure.start - 24, 0) : reading.figure.start]
            if "total" in roles_in(lead.rpartition(",")[2]) and not any(
                each.mention.figure.keys == reading.figure.keys for each in self._totals
            ):
                held = (
                    each
                    for each in reversed(self._totals)
                    if result.holding(each.mention.figure) and each.standing != "contradicted"
                )
                if fact := next(held, None):
                    cause = Found(result, reading).cause("It refused the call, and gave the right total.")
                    found = of_fact(
                        "miscomputed",
                        fact,
                        0.7,
                        f"but {source_of(cause, fact)} put the total at {reading.figure.text}",
                        cause,
                        reading.figure.value,
                    )
                    yield found


def _sum(fact: FigureFact) -> Iterator[Suspicion]:
    mention, figure = fact.mention, fact.mention.figure
    if (
        not (figure.is_amount and mention.is_firm)
        or "denies" in mention.roles
        or mention.statement.follows("bound", figure)
    ):
        return
    if (
        mention.holders
        or mention.sum
        or mention.possible
        or (figure.value < 10 and not figure.unit)
        or not (right := _what_was_meant(fact))
    ):
        return
    source = right.source if right.source and not right.source.result.is_told else fact.sums.first_source(mention)
    if source := source or right.source:
        working = f"{right.working} = {spelled(abs(right.value))}"
        cause = source.cause("The sum begins with this figure.")
        yield of_fact("miscomputed", fact, 0.7, f"but the figures give {working}", cause, round(abs(right.value), 2))
        fact.working = working


def _what_was_meant(fact: FigureFact) -> Operand[Found] | None:
    """Return the plain sum that the figure is nearest to, if it is near enough to be a try at that one."""
    mention, figure = fact.mention, fact.mention.figure
    named, tries = fact.sums.named(mention), []
    # Among many sums, one is a digit away by chance. So the fewer its digits, the fewer figures there may be.
    crowd = sum(each.is_amount for statement in fact.message.statements for each in statement.figures)
    for each in [*named, *fact.sums.plain(mention)]:
        said, right = (f"{value / figure.step:.0f}" for value in (figure.value, abs(each.value)))
        ratio = abs(each.value) / figure.value if figure.value else 0
        is_whole = abs(abs(each.value) - float(right) * figure.step) < 1e-6 or each in named
        is_slipped = (
            is_slip(said, right)
            and is_whole
            and crowd <= 2 * len(said.rstrip("0")) + (len(said) > 2) * 2
            and len(said) > 1
        )
        is_rounding = figure.step < 1 and abs(ratio - 1) < 0.005
        if (
            (is_slipped or (each in named and 0.5 <= ratio <= 2))
            and not is_rounding
            and round(abs(each.value), 2) not in fact.message.marks
        ):
            tries.append((not is_slipped, abs(ratio - 1), each))
    return min(tries, key=lambda each: each[:2])[2] if tries else None


def _count(fact: CountFact) -> Iterator[Suspicion]:
    assert fact.result
    records, right = fact.records, len(fact.counted)
    cause = fact.result.cause(records[0].start, records[0].end, f"It lists {counted(len(records), 'record')}.")
    of_all = f"{right} of {len(records)} records" if right < len(records) else counted(right, "record")
    if fact.number == right:
        fact.stands("computed", cause, of_all)
    elif (
        (fact.number > right or fact.is_whole)
        and fact.number not in _other_counts(fact)
        and abs(fact.number - right) <= max(2, right / 4)
    ):
        yield of_fact("miscomputed", fact, 0.7, f"but {source_of(cause, fact)} has {of_all}", cause, right)


def _other_counts(fact: CountFact) -> set[int]:
    """Return what the agent would get by counting only the records with some value, or within some bound."""
    records = fact.counted
    figures = [
        each.value
        for one in (fact.statement, *fact.message.question)
        for each in one.figures
        if each.values and each.value != fact.number
    ]
    columns = [
        [field for each in records for field in each.at(path)[:1]]
        for path in dict.fromkeys(each.path for each in (records or fact.records)[0].all_fields()[:24])
    ]
    numbers = [
        [each.readings[0].figure.value for each in column if each.readings and each.readings[0].figure.values]
        for column in columns
    ]
    found = set()
    for column in columns:
        tally = Counter(each.text for each in column)
        if len(tally) < len(column) - 1 or (not any(each.readings for each in column) and len(tally) < len(column)):
            found |= {len(tally), *(size for count in tally.values() for size in (count, len(column) - count))}
    for values in filter(None, numbers):
        others = [each for each in numbers if each is not values and len(each) == len(values)]
        for bounds in [*([each] * len(values) for each in figures), *others]:
            pairs = list(zip(values, bounds, strict=True))
            for count in (sum(a < b for a, b in pairs), sum(a <= b for a, b in pairs)):
                found |= {count, len(values) - count}
    listed = sum(each.lead is fact.statement and each.text[0].isdigit() for each in fact.message.statements) or sum(
        each.lead is fact.statement for each in fact.message.statements
    )
    return found | {listed}


def _rank(fact: RankFact) -> Iterator[Suspicion]:
    result, chosen = fact.chosen
    best = (max if fact.greatest else min)(fact.values, key=lambda each: fact.values[each][0])
    (value, field), (own, own_field) = fact.values[best], fact.values[chosen]
    if value == own:
        fact.stands(
            "computed",
            result.cause(own_field.start, own_field.end, "No other option beats it."),
            f"the first of {len(fact.values)} by {field.name or 'value'}",
        )
    elif not any(fact.message.mentions(each.figure) for one in best.at(field.path)[-1:] for each in one.readings):
        cause = result.cause(field.start, field.end, "This option beats the one that the agent named.")
        figures = [
            each.text if each.number is None else spelled(number) for number, each in ((value, field), (own, own_field))
        ]
        name = " + ".join(name_of(each.record) for each in best.at(field.path)[:3]).strip(" +") or "another"
        yield of_fact(
            "miscomputed",
            fact,
            0.7,
            f"but {source_of(cause, fact)} has {name} at {figures[0]}, against {figures[1]}",
            cause,
            name,
        )


def _window(fact: WindowFact) -> Iterator[Suspicion]:
    age = days_between(fact.date.figure, fact.today)
    cause, working = (
        fact.date.cause("It gives the date."),
        f"{fact.date.figure.text} to {fact.today.text} is {counted(round(age), 'day')}",
    )
    if age < 0 or abs(age - fact.days) < 1 + (fact.days > 27) * fact.days / 30 - 1e-9:
        return  # the hour, or the length of a month, would decide it
    if (age < fact.days) == fact.inside:
        fact.stands("computed", cause, working)
    else:
        yield of_fact("miscomputed", fact, 0.75, f"but {working}", cause, counted(round(age), "day"))
