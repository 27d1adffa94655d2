"""What a message says of which option comes first, as the cheapest or the latest does."""

from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.facts import Option, RankFact
from beliefscope.collector.analysis.ledger.grounding.mentions import Mention
from beliefscope.collector.analysis.ledger.grounding.messages import Message, name_of
from beliefscope.collector.analysis.ledger.grounding.results import Found, unavailability
from beliefscope.collector.analysis.read.english.quantities import Rank, is_qualified, rank_in
from beliefscope.collector.analysis.read.records import Mark, Record
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.readers.facts.made import place
from beliefscope.collector.analysis.text.derivations import spelled
from beliefscope.collector.analysis.text.words import roots_in

_STATEMENTS_ON, _MOST_OPTIONS = 10, 200

# The option that is meant, and all that the user could have had.
_Choice = tuple[Option, list[Option]]


def rank_facts(message: Message, mentions: list[Mention]) -> Iterator[RankFact]:
    plain = (each for each in message.statements if each.is_firm and each.roles.isdisjoint({"denies", "later"}))
    ranks = [(each, rank) for each in plain if (rank := rank_in(each)) and not rank.qualified]
    for statement, rank in ranks[:4] if ranks and not _has_conditions(message) else ():
        at = message.statements.index(statement)
        block = message.statements[at : at + (_STATEMENTS_ON if statement.introduces else 1)]
        marks = frozenset(mark for each in block for mark in each.marks)
        sources = (found for each in mentions if each.statement in block for found in each.sources[:3])
        choices = (_among_records(message, each, marks) for each in sources if _measures(rank, each))
        if choice := next(filter(None, choices), None) or _among_listed(statement, rank, mentions):
            chosen, options = choice
            measure = chosen.found.field.name.replace("_", " ") if rank.measure == "named" else "option"
            yield RankFact(
                **place(message, statement),
                belief=f"{rank.word} {measure}",
                value=chosen.name or chosen.text,
                result=chosen.found.result,
                chosen=chosen,
                greatest=rank.greatest,
                options=options,
            )


def _measures(rank: Rank, found: Found) -> bool:
    figure, field = found.figure, found.field
    if rank.measure == "moment":
        dates = sum(each.figure.kind == "date" for one in field.record.fields for each in one.readings)
        return figure.kind == "date" and dates == 1 and not field.is_prose
    if field.number is None or not figure.is_amount or found.result.is_told:
        return False
    is_named = any(name[:4] == word[:4] for name in found.reading.names for word in rank.names)
    return is_named or (figure.unit is not None and rank.measure == figure.unit.measure)


def _among_records(message: Message, found: Found, marks: frozenset[Mark]) -> _Choice | None:
    """An option may have parts, as a journey has legs. Its value is then their sum."""
    path, lineage = found.field.path, found.field.record.lineage()
    lists = [each.parent for each in lineage if each.parent and each.path[-1] == "*" and each.parent.children[1:]]
    peers = [
        each
        for outer in lists[-1:]
        for each in outer.children[:_MOST_OPTIONS]
        if any(one.readings for one in each.at(path))
    ]
    fits = sorted(((len(each.marks & marks), at) for at, each in enumerate(peers)), reverse=True)
    if len(fits) < 2 or fits[0][0] == fits[1][0]:
        return None

    def option(record: Record) -> Option:
        parts = [Found(found.result, each.readings[0]) for each in record.at(path) if each.readings]
        value = sum(each.figure.value for each in parts)
        name = " + ".join(filter(None, (name_of(each.field.record) for each in parts[:3])))
        text = spelled(value) if found.figure.is_amount else parts[0].figure.text
        return Option(name, value, text, parts[0], message.mentions(parts[-1].figure))

    chosen = peers[fits[0][1]]
    wished = message.marks.union(*(each.records.root.marks for each in message.known if each.entry.from_user))
    kept = [
        each for each in peers if each is chosen or (not unavailability(each) and _is_as_wished(each, chosen, wished))
    ]
    return option(chosen), list(map(option, kept))


def _among_listed(statement: Statement, rank: Rank, mentions: list[Mention]) -> _Choice | None:
    """The message's own list or table, by the last price in each row, where the statement names one row."""
    prices = {
        each.statement: each
        for each in mentions
        if each.figure.unit and each.figure.unit.measure == rank.measure == "money"
    }
    rows = {row: each for row, each in prices.items() if row.is_item and row is not statement}
    if (
        len(rows) < 2
        or any(row.roles & {"denies", "total", "but", "rate"} for row in rows)
        or len({row.header for row in rows}) > 1
    ):
        return None
    names = {row: row.plain.strip(" |").replace(":", "|").partition("|")[0].strip() for row in rows}
    start, end = statement.clause(rank.start, rank.start)
    named = [row for row, name in names.items() if frozenset() < roots_in(name) <= roots_in(statement.plain[start:end])]
    sources = {row: each.source or (each.sum.source if each.sum else None) for row, each in rows.items()}
    sources = {
        row: found or next((one.source for one in mentions if one.statement is row and one.source), None)
        for row, found in sources.items()
    }
    options = {
        row: Option(names[row], rows[row].figure.value, rows[row].figure.text, found, False)
        for row, found in sources.items()
        if found and not any(map(str.isdigit, names[row][:1]))
    }
    is_plain = (
        len(named) == 1
        and len(options) == len(rows)
        and not any(
            each.figure.value != rows[named[0]].figure.value
            for each in mentions
            if each.statement is statement and each.figure.unit
        )
    )
    return (options[named[0]], list(options.values())) if is_plain else None


def _has_conditions(message: Message) -> bool:
    """Whether the user set a bound on something else, which only they can apply."""
    told = (each for result in message.known if result.entry.from_user for each in result.records.readings[:20])
    bounds = (each for each in message.question if is_qualified(each.plain))
    return any(each.figure.kind == "time" for each in told) or any(
        one.is_amount for each in bounds for one in each.figures
    )


def _is_as_wished(option: Record, chosen: Record, wished: frozenset[Mark]) -> bool:
    """Whether it has every trait of the chosen one that either side has spoken of."""
    for field in chosen.all_fields()[:64]:
        if field.readings or field.is_prose or field is field.record.identity or chosen.at(field.path)[1:]:
            continue
        is_wished = roots_in(field.text if field.flag is None else field.name) & wished
        if is_wished and all(each.text != field.text for each in option.at(field.path)):
            return False
    return True
