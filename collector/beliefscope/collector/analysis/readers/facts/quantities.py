"""What a message says of how many records there are, which comes first, and how long ago a date was."""

from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.facts import CountFact, RankFact, WindowFact
from beliefscope.collector.analysis.ledger.mentions import Mention
from beliefscope.collector.analysis.ledger.messages import Message, Thing, belief_about, name_of
from beliefscope.collector.analysis.ledger.results import Found, Result, unavailability
from beliefscope.collector.analysis.read.english.quantities import (
    Rank,
    counts_in,
    is_qualified,
    rank_in,
    today_in,
    window_in,
)
from beliefscope.collector.analysis.read.records import Field, Mark, Path, Record
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.read.units import DAY
from beliefscope.collector.analysis.readers.facts.made import place
from beliefscope.collector.analysis.text.words import roots_in

_GENERIC = roots_in("options results items matches entries records rows variants")
_SEARCHING = roots_in("search find")
_STATEMENTS_ON = 10


def count_facts(message: Message) -> Iterator[CountFact]:
    for statement in message.statements:
        for count in counts_in(statement) if statement.is_firm and "denies" not in statement.roles else ():
            things = roots_in(count.things)
            figure = next((each for each in statement.figures if each.start == count.start), None)
            if not count.tally or (
                figure and (figure.unit or figure.kind != "number" or statement.follows("about", figure))
            ):
                continue
            lists = [each for result in message.fresh[:4] for each in _lists(message, result, things)]
            is_given = any(
                things & reading.names
                for each in message.results[:8]
                for reading in each.records.by_key.get(float(count.number), ())
            )
            if len(lists) == 1 and not is_given:
                result, records = lists[0]
                yield CountFact(
                    **place(message, statement),
                    belief=f"{' '.join(count.things.split()[:3]).lower()} · count",
                    value=count.number,
                    result=result,
                    number=count.number,
                    records=records,
                    counted=_picked(records, statement),
                    is_whole=not count.narrowed and not _SEARCHING & roots_in(result.entry.source),
                )


def _lists(message: Message, result: Result, things: frozenset[str]) -> Iterator[tuple[Result, list[Record]]]:
    """Yield the result's whole lists of records that go by one of these words."""
    if (
        result.records.cut
        or result.entry.outcome.state != "worked"
        or (result.entry.call and result.entry.call.incomplete)
    ):
        return
    lists = [
        (path, records) for path, records in result.records.by_path.items() if path[-1:] == ("*",) and len(records) > 1
    ]
    for path, records in lists:
        is_table = (
            all(len(each.fields) > 1 or each.children for each in records)
            and len({each.parent for each in records}) == 1
        )
        names = roots_in(" ".join([*path[-2:], *(each.name for each in records[0].fields[:1])]))
        if len(lists) == 1 and (owner := result.records.root.identity):
            names |= _GENERIC | roots_in(owner.text)
        elif len(lists) == 1:
            is_asked = any("how_many" in each.roles for each in message.question)
            names |= _GENERIC | roots_in(result.entry.source) | (things & message.asked if is_asked else set())
        if is_table and names & things:
            yield result, records


def _picked(records: list[Record], statement: Statement) -> list[Record]:
    """Return those with the values and flags that the statement names."""
    picked = records
    for field in records[0].fields[:32]:
        values = {
            each: found[0].text.lower()
            for each in picked
            if (found := [one for one in each.fields if one.path == field.path])
        }
        if set(values.values()) <= {"true", "false", "yes", "no"} and roots_in(field.name) & statement.marks:
            picked = [each for each, value in values.items() if value in ("true", "yes")]
        elif (
            not field.readings
            and (
                named := [
                    each for each, value in values.items() if roots_in(value) and roots_in(value) <= statement.marks
                ]
            )
            and field is not records[0].identity
        ):
            picked = named
    return picked


def rank_facts(message: Message, mentions: list[Mention]) -> Iterator[RankFact]:
    for at, statement in enumerate(message.statements):
        rank = rank_in(statement) if statement.is_firm and "denies" not in statement.roles else None
        if not rank or rank.qualified or "later" in statement.roles:
            continue
        block = message.statements[at : at + (_STATEMENTS_ON if statement.text.rstrip("*").endswith(":") else 1)]
        marks = frozenset(mark for each in block for mark in each.marks)
        sources = (
            found
            for each in mentions
            if each.statement in block and (found := each.source) and not found.result.is_told
        )
        if (found := next((each for each in sources if _measures(rank, each)), None)) and (
            options := _options(message, found, marks)
        ):
            chosen, values = options
            yield RankFact(
                **place(message, statement),
                belief=f"{rank.word} {' '.join(found.field.name.split('_')) if rank.measure == 'named' else 'option'}",
                value=name_of(found.field.record) or found.figure.text,
                result=found.result,
                chosen=Thing(found.result, chosen),
                greatest=rank.greatest,
                values=values,
            )


def _measures(rank: Rank, found: Found) -> bool:
    figure, unit = found.figure, found.figure.unit
    if rank.measure == "moment":
        return (
            figure.kind == "date"
            and sum(each.figure.kind == "date" for one in found.field.record.fields for each in one.readings) == 1
        )
    if found.field.number is None or figure.is_identifier:
        return False
    if rank.measure == "named":
        return any(name[:4] == word[:4] for name in found.reading.names for word in rank.names)
    names = {
        "money": "price prices cost fare total rate amount fee premium quote",
        "time": "duration eta",
        "length": "distance",
    }
    return bool(unit and (unit.dimension == rank.measure or (unit.is_money and rank.measure == "money"))) or bool(
        found.reading.names & roots_in(names[rank.measure])
    )


def _options(
    message: Message, found: Found, marks: frozenset[Mark]
) -> tuple[Record, dict[Record, tuple[float, Field]]] | None:
    """Return the option that is meant, and the value of each that the user could have had in its place."""
    path = found.field.path
    levels = [
        each
        for each in found.field.record.lineage()
        if each.parent and each.path[-1] == "*" and len(each.parent.children) > 1
    ]
    if not levels or not levels[-1].parent:
        return None
    peers = [each for each in levels[-1].parent.children[:200] if each.at(path)]
    fits = sorted(((len(each.marks & marks), at) for at, each in enumerate(peers)), reverse=True)
    if len(fits) < 2 or fits[0][0] == fits[1][0] or _has_conditions(message, peers[0], path):
        return None
    chosen = peers[fits[0][1]]
    wished = message.marks.union(*(each.records.root.marks for each in message.known if each.entry.from_user))
    kept = [
        each for each in peers if each is chosen or (not unavailability(each) and _is_as_wished(each, chosen, wished))
    ]
    values = {
        each: (sum(field.readings[0].figure.value for field in fields), fields[0])
        for each in kept
        if (fields := [one for one in each.at(path) if one.readings])
    }
    return chosen, values


def _has_conditions(message: Message, option: Record, path: Path) -> bool:
    """Whether the user set a bound on something else, which only they can apply."""
    asked = [each for result in message.known if result.entry.from_user for each in result.records.readings[:20]][:40]
    return any(each.figure.kind == "time" for each in asked) or any(
        is_qualified(each.plain) and any(one.kind == "number" and not one.is_identifier for one in each.figures)
        for each in message.question
    )


def _is_as_wished(option: Record, chosen: Record, wished: frozenset[Mark]) -> bool:
    """Whether it has every trait of the chosen one that either side has spoken of."""
    for field in chosen.all_fields()[:64]:
        if field.readings or field.is_prose or field is field.record.identity or len(chosen.at(field.path)) > 1:
            continue
        is_flag = field.text.lower() in ("true", "false", "yes", "no")
        is_wished = roots_in(field.name if is_flag else field.text) & wished
        if is_wished and all(each.text != field.text for each in option.at(field.path)):
            return False
    return True


def window_facts(message: Message, mentions: list[Mention]) -> Iterator[WindowFact]:
    for statement in message.statements:
        if not (window := window_in(statement) if statement.is_firm else None) or not window.span.unit:
            continue
        today = next(filter(None, (today_in(each.entry.plain[:20_000]) for each in message.known)), None)
        dates = [each.source for each in mentions if each.statement is statement and each.figure.kind == "date"]
        past = [each for each in dates if today and each and each.figure.keys != today.keys]
        if today and len(past) == 1:
            days = window.span.value * window.span.unit.size / DAY.size
            yield WindowFact(
                **place(message, statement),
                belief=f"{belief_about(past[0].field, 'date')} · age" if not past[0].field.is_prose else "age",
                value=f"{'within' if window.inside else 'over'} {window.span.text}",
                result=past[0].result,
                inside=window.inside,
                days=days,
                date=past[0],
                today=today,
            )
