"""What a message says of how many records there are."""

from collections import Counter
from collections.abc import Iterator
from itertools import permutations

from beliefscope.collector.analysis.ledger.facts import CountFact
from beliefscope.collector.analysis.ledger.grounding.messages import Message
from beliefscope.collector.analysis.ledger.grounding.results import Result
from beliefscope.collector.analysis.read.english.quantities import RECORDS, SEARCHING, Count, counts_in
from beliefscope.collector.analysis.read.records import Field, Record
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.readers.facts.made import place
from beliefscope.collector.analysis.text.words import roots_in

_MOST_RECORDS = 500


def count_facts(message: Message) -> Iterator[CountFact]:
    is_asked = any("how_many" in each.roles for each in message.question)
    for statement in (each for each in message.statements[:20] if each.is_firm and "denies" not in each.roles):
        for count in counts_in(statement, is_asked and statement is message.statements[0])[:2]:
            things = roots_in(count.things)
            lists = [each for result in message.fresh[:4] for each in _lists(message, result, things, is_asked)]
            given = (one for each in message.results[:8] for one in each.records.by_key.get(float(count.number), ()))
            if (
                len(lists) == 1
                and count.number <= 2 * len(lists[0][1])
                and float(count.number) not in message.asked
                and not any(things & each.names or not each.field.record.parent for each in given)
            ):
                yield _fact(message, statement, count, *lists[0])


def _fact(message: Message, statement: Statement, count: Count, result: Result, records: list[Record]) -> CountFact:
    picked = _picked(records, statement)
    others = {sum(each.lead is statement and each.text[0].isdigit() for each in message.statements)}
    others.add(sum(each.lead is statement for each in message.statements))
    known = result.marks | roots_in(" ".join([count.things, *(each.name for each in records[0].fields)]))
    if not roots_in(count.rest) <= known or roots_in(result.entry.source) & SEARCHING:
        others.update(range(len(picked)))  # it may have counted only those that it found relevant
    elif len(picked) == len(records) or statement.figures[2:]:
        others.update(_partial_counts(message, statement, picked, count.number))
    if len(statement.figures) > 1 or count.is_part:
        others.add(len(records))
    return CountFact(
        **place(message, statement),
        belief=f"{' '.join(count.things.split()[:3]).lower()} · count",
        value=count.number,
        result=result,
        number=count.number,
        records=records,
        counted=len(picked),
        other_counts=others,
    )


def _lists(
    message: Message, result: Result, things: frozenset[str], is_asked: bool
) -> Iterator[tuple[Result, list[Record]]]:
    """Yield the result's whole lists of records that go by one of these words."""
    entry = result.entry
    if result.records.cut or entry.outcome.state != "worked" or (entry.call and entry.call.incomplete):
        return
    lists = {path: each for path, each in result.records.by_path.items() if path[-1:] == ("*",) and len(each) > 1}
    for path, records in lists.items():
        is_table = (
            all(each.fields[1:] or each.children for each in records) and len({each.parent for each in records}) == 1
        )
        names = roots_in(" ".join([*path[-2:], *(each.name for each in records[0].fields[:1])]))
        if len(lists) == 1 and (owner := result.records.root.identity):
            names |= RECORDS | roots_in(owner.text)
        elif len(lists) == 1:
            names |= RECORDS | roots_in(entry.source) | (things & message.asked if is_asked else set())
        if is_table and names & things and len(records) <= _MOST_RECORDS:
            yield result, records


def _picked(records: list[Record], statement: Statement) -> list[Record]:
    """Return those with the values and flags that the statement names."""
    picked = records
    for first in records[0].fields[:32]:
        fields = [one for each in picked for one in each.fields if one.path == first.path]
        if all(each.flag is not None for each in fields) and roots_in(first.name) & statement.marks:
            picked = [each.record for each in fields if each.flag]
        elif not first.readings and first is not first.record.identity:
            picked = [each.record for each in fields if frozenset() < roots_in(each.text) <= statement.marks] or picked
    return picked


def _partial_counts(message: Message, statement: Statement, records: list[Record], said: int) -> Iterator[int]:
    """Yield what the agent would get by counting only the records with some value, or within some bound."""
    paths = dict.fromkeys(each.path for record in records[:1] for each in record.all_fields()[:24])
    columns = [[field for each in records for field in each.at(path)[:1]] for path in paths]
    for column in columns:
        tally = Counter(each.text for each in column)
        if len(tally) < len(column) - any(each.readings for each in column):
            yield from (len(tally), *(size for count in tally.values() for size in (count, len(column) - count)))
    numbers = [values for column in columns if len(values := _values(column)) == len(records)]
    figures = [each for one in (statement, *message.question) for each in one.figures if each.value not in (0, said)]
    bounds = [(values, [each.value] * len(records)) for values in numbers for each in figures[:8]]
    for values, limits in (*bounds, *permutations(numbers, 2)):
        for count in (sum(map(float.__lt__, values, limits)), sum(map(float.__le__, values, limits))):
            yield from (count, len(records) - count)


def _values(column: list[Field]) -> list[float]:
    return [each.readings[0].figure.value for each in column if each.readings and each.readings[0].figure.values]
