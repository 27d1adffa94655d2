"""What a message says of how long ago a date was."""

from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.facts import WindowFact
from beliefscope.collector.analysis.ledger.grounding.mentions import Mention
from beliefscope.collector.analysis.ledger.grounding.messages import Message, belief_about
from beliefscope.collector.analysis.read.english.quantities import today_in, window_in
from beliefscope.collector.analysis.read.units import DAY
from beliefscope.collector.analysis.readers.facts.made import place


def window_facts(message: Message, mentions: list[Mention]) -> Iterator[WindowFact]:
    windows = [(each, window) for each in message.statements if each.is_firm and (window := window_in(each))]
    told = (today_in(each.entry.plain[:20_000]) for each in message.known)
    if not (windows and (today := next(filter(None, told), None))):
        return
    for statement, (inside, span) in windows:
        said = [each for each in mentions if each.statement is statement and each.figure.kind == "date"]
        dates = [each.source for each in said if each.source and each.figure.keys != today.keys]
        if not said:  # "it was booked within 24 hours" speaks of the one record's day of making
            dates = [found for each in message.fresh[:1] for found in each.made_on]
        if len(dates) == 1 and span.unit:
            yield WindowFact(
                **place(message, statement),
                belief="age"
                if dates[0].field.is_prose
                else belief_about(dates[0].result, dates[0].field, "date") + " · age",
                value=f"{'within' if inside else 'over'} {span.text}",
                result=dates[0].result,
                inside=inside,
                days=span.value * span.unit.size / DAY.size,
                date=dates[0],
                today=today,
            )
