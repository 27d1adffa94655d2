"""The states that a message gives to the records that it speaks of, such as delivered or available."""

from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.facts import WordFact
from beliefscope.collector.analysis.ledger.grounding.messages import Message, Thing
from beliefscope.collector.analysis.ledger.grounding.results import unavailability
from beliefscope.collector.analysis.read.english.states import Said, bears_on, refutes, speaks_of, state_of, states_in
from beliefscope.collector.analysis.read.records import Field, Record
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.readers.facts.made import word_fact
from beliefscope.collector.analysis.text.words import roots_in

_MOST_STATES = 4
_CROSSES = "❌✗✘"


def state_facts(message: Message, statement: Statement, named: list[Thing], earlier: list[Thing]) -> Iterator[WordFact]:
    """`named` are the records that the statement picks out, and `earlier` those of the last one that did."""
    states = states_in(statement)[:_MOST_STATES]
    for said in states:
        start, end = statement.clause(said.start, said.end)
        things = message.picked_out(Statement(statement.text[start:end] or " ").marks)
        things = things or (named if len({each.state for each in states}) == 1 else [])
        is_labelled = not statement.plain[: said.start].rpartition(":")[2].strip()
        for thing in things or (earlier if is_labelled and len(earlier) == 1 else _implied(message, said)):
            fields = {each: state for each in thing.record.own_fields() if (state := state_of(each.name, each.text))}
            agreeing = next((each for each, state in fields.items() if state == said.state), None)
            refuting = next((each for each, state in fields.items() if refutes(state, said.state)), None)
            value = statement.plain[said.start : said.end].lower()
            if agreeing:
                yield word_fact(message, statement, thing, agreeing, value, agrees=True)
            elif refuting and not _is_excused(message, statement, said, thing, refuting, bool(named)):
                yield word_fact(message, statement, thing, refuting, value, agrees=False)
    for thing in named:
        if (field := unavailability(thing.record)) and _is_offered(message, statement, thing, field):
            yield word_fact(message, statement, thing, field, "available", agrees=False)


def _implied(message: Message, said: Said) -> list[Thing]:
    """Return the one record with such a state, or the one that the user asked about."""

    def bears(record: Record) -> bool:
        states = (state_of(each.name, each.text) for each in record.fields[:64])
        return any(each and bears_on(each, said.state) for each in states)

    results = message.results if said.is_tier else message.fresh
    things = [Thing(each, record) for each in results for record in each.records.all[:100] if bears(record)]
    if len({each.result.asked for each in things}) == 1 and not any(each.record.parent for each in things):
        return things[:1]  # one thing, read more than once
    if (
        len(things) == 2
        and things[0].result is not things[1].result
        and things[0].result.entry.source != things[1].result.entry.source
    ):
        # Of two sources on one thing, it has taken the one that agrees.
        return [
            each
            for each in things
            if any(state_of(one.name, one.text) == said.state for one in each.record.fields[:64])
        ][:1]
    asked = [each for each in message.picked_out(message.asked) if each in things] if things[1:] else things
    return asked if len(asked) == 1 else []


def _is_excused(message: Message, statement: Statement, said: Said, thing: Thing, field: Field, is_named: bool) -> bool:
    actual = state_of(field.name, field.text) or ""
    nearby = [statement] if is_named else message.statements
    if any(speaks_of(actual, each.text) or (field.flag is None and field.text in each.text) for each in nearby):
        return True  # it gives the true state too
    if field.flag is None and frozenset() < roots_in(field.text) <= statement.marks:
        return True  # as in "the cancellation is completed"
    is_of_a_part = any(state_of(each.name, each.text) == said.state for each in thing.record.all_fields()[:200])
    return (
        is_of_a_part
        or "earlier" in statement.roles
        or message.may_have_changed(thing)
        or _is_of_another(statement, said, thing)
    )


def _is_of_another(statement: Statement, said: Said, thing: Thing) -> bool:
    """Whether the clause is about something else of the record's, as "the refund for it is pending" is."""
    start, record = statement.clause(said.start, said.end)[0], thing.record
    subject = [word.root for word in statement.words_between(start, said.start)[:3]]
    if said.is_tier or not subject or statement.plain[start : said.start].rstrip().endswith(":"):
        return False
    names = roots_in(" ".join([thing.result.entry.source, *record.path, *(each.name for each in record.fields[:3])]))
    return names.union(record.marks, thing.result.asked).isdisjoint(subject)


def _is_offered(message: Message, statement: Statement, thing: Thing, field: Field) -> bool:
    """To list a thing with no warning, or to give its price as one that can be had, is to say that it can."""
    at, identity = message.statements.index(statement), thing.record.identity
    around = [*message.statements[max(at - 1, 0) : at + 4], *filter(None, [statement.lead])]
    warnings = {"denies", "unavailable", "earlier", "but"}
    if message.private or any(each.roles & warnings or roots_in(field.text) & each.marks for each in around):
        return False
    # What another tool knows of may be the user's own already.
    others = (each for each in message.results if each.entry.source != thing.result.entry.source)
    if any(identity and identity.marks <= each.records.root.marks for each in others):
        return False
    is_priced = bool(statement.figures) and ("available" in message.roles or "later" in statement.roles)
    is_listed = statement.is_item and not any(sign in statement.text for sign in _CROSSES)
    return is_listed or is_priced or "available" in statement.roles
