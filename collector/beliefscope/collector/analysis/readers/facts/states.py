"""The states and other values in words that a message gives to the records that it speaks of."""

from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.facts import WordFact
from beliefscope.collector.analysis.ledger.mentions import Mention
from beliefscope.collector.analysis.ledger.messages import Message, Thing, belief_about
from beliefscope.collector.analysis.ledger.results import unavailability
from beliefscope.collector.analysis.read.english.proper_names import names_in
from beliefscope.collector.analysis.read.english.states import Said, bears_on, refutes, speaks_of, state_of, states_in
from beliefscope.collector.analysis.read.records import Field, Record
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.readers.facts.made import place
from beliefscope.collector.analysis.text.words import is_short_for, roots_in

_AUXILIARY = roots_in("included includes enabled allowed required flag")
_STATUS = roots_in("status state estado état stato")


def word_facts(message: Message, mentions: list[Mention]) -> Iterator[WordFact]:
    subjects: list[Thing] = []
    for statement in (each for each in message.statements if each.is_firm):
        named = message.picked_out(statement.marks)
        subjects = named or subjects
        found = [each for said in states_in(statement) for each in _of_state(message, statement, said, named, subjects)]
        for thing in named or [Thing(each, each.records.root) for each in message.fresh[:2]]:
            found += _of_values(message, statement, thing, thing in named and _is_alone(thing, named))
        found += (each for thing in named for each in _of_offer(message, statement, thing, named))
        if len(about := named or _sole(message)) == 1 and not _has_changed(message, about[0]):
            found += [*_of_flags(message, statement, about[0]), *_of_names(message, statement, about[0])]
        yield from {each.field: each for each in found[::-1]}.values()


def _is_alone(thing: Thing, named: list[Thing]) -> bool:
    return sum(each.record.path == thing.record.path for each in named) == 1


def _of_state(
    message: Message, statement: Statement, said: Said, named: list[Thing], earlier: list[Thing]
) -> Iterator[WordFact]:
    start, end = statement.clause(said.start, said.end)
    clause = Statement(statement.text[start:end]).marks
    others = [each for each in states_in(statement) if each.state != said.state]
    things = message.picked_out(clause) or ([] if others else named)
    is_labelled = not statement.plain[: said.start].rpartition(":")[2].strip()
    things = things or (earlier if is_labelled and len(earlier) == 1 else _implied(message, statement, said))
    for result, record in things:
        fields = [(each, state) for each in _own_fields(record) if (state := state_of(each.name, each.text))]
        field = next((each for each, state in fields if state == said.state), None)
        refuting = next((each for each, state in fields if refutes(state, said.state)), None)
        if not field and refuting:
            actual = state_of(refuting.name, refuting.text) or ""
            is_told = any(
                speaks_of(actual, each.text)
                or (refuting.text.lower() not in ("true", "false") and refuting.text in each.text)
                for each in ([statement] if named else message.statements)
            )
            if is_told or "earlier" in statement.roles or _has_changed(message, Thing(result, record)):
                continue
            if any(
                state_of(each.name, each.text) == said.state for each in record.all_fields()[:200]
            ) or _is_of_another(statement, said, start, Thing(result, record)):
                continue
        if field := field or refuting:
            value = statement.plain[said.start : said.end].lower()
            yield _fact(message, statement, Thing(result, record), field, value, field is not refuting)


def _is_of_another(statement: Statement, said: Said, start: int, thing: Thing) -> bool:
    """Whether the clause is about something else of the record's, as "the refund for order 7 is pending" is."""
    subject = [word.root for word in statement.words_between(start, said.start)][:1]
    if said.state.startswith("tier") or not subject or statement.plain[start : said.start].rstrip().endswith(":"):
        return False
    record = thing.record
    names = roots_in(" ".join([thing.result.entry.source, *record.path, *(each.name for each in record.fields[:3])]))
    return names.union(record.marks, thing.result.asked).isdisjoint(
        word.root for word in statement.words_between(start, said.start)[:3]
    )


def _implied(message: Message, statement: Statement, said: Said) -> list[Thing]:
    """The one record with such a state, or the one that the user asked about."""
    results = message.results if said.state.startswith("tier") else message.fresh

    def bears(record: Record) -> bool:
        return any(
            (state := state_of(each.name, each.text)) and bears_on(state, said.state) for each in record.fields[:64]
        )

    things = [Thing(each, record) for each in results for record in each.records.all[:100] if bears(record)]
    asked = [each for each in message.picked_out(message.asked) if each in things] if len(things) > 1 else things
    is_same = len({each.result.asked for each in things}) == 1 and all(not each.record.parent for each in things)
    return things[:1] if is_same else asked if len(asked) == 1 else []


def _has_changed(message: Message, thing: Thing) -> bool:
    """Whether a later call may have changed the record."""
    later = (each for each in message.results if each.entry.at > thing.result.entry.at)
    identity = thing.record.identity
    writes = (each for each in later if not each.entry.effect.looks and each.entry.outcome.state != "failed")
    return any(not identity or not each.asked or identity.marks & each.asked for each in writes)


def _of_values(message: Message, statement: Statement, thing: Thing, is_alone: bool) -> Iterator[WordFact]:
    """Yield the record's values that the statement repeats, and those for which it gives a like record's."""
    result, record = thing
    precise = [each for each in statement.figures if each.is_identifier or (each.is_amount and each.precision > 3)]
    is_plain = is_alone and statement.roles.isdisjoint({"denies", "earlier", "changed"})
    is_sure = is_plain and precise and all(each.keys[0] in record.marks for each in precise)
    peers = result.records.by_path[record.path][:100] if is_plain else []
    for field in _own_fields(record):
        roots = roots_in(field.text)
        if (
            field.is_prose
            or field.readings
            or not (roots and field.name)
            or field is record.identity
            or state_of(field.name, field.text)
        ):
            continue
        if roots <= statement.marks:
            is_value = field.text[0].isupper() or not roots_in(field.name).isdisjoint(statement.marks)
            said = [field.text] * (is_value and field.text.lower() not in ("true", "false", "yes"))
        elif not (
            is_sure
            or (
                roots_in(field.name) & (statement.marks | _STATUS)
                and _is_about_it_alone(message, statement, thing, field)
            )
        ):
            continue
        else:
            values = {
                each.text for peer in peers for each in peer.at(field.path) if not each.readings and len(each.text) > 3
            }
            said = [each for each in values if frozenset() < roots_in(each) <= statement.marks - record.marks]
        if len(said) == 1 and (said[0] == field.text or roots.isdisjoint(statement.marks)):
            yield _fact(message, statement, Thing(result, record), field, said[0], said[0] == field.text)


def _is_about_it_alone(message: Message, statement: Statement, thing: Thing, field: Field) -> bool:
    """Whether the record is the latest word on what the statement speaks of, and its field tells it from others."""
    is_fresh = thing.result in message.fresh and thing.record.identity is not None and not _has_changed(message, thing)
    return (
        is_fresh
        and "later" not in statement.roles
        and not statement.figures[2:]
        and not any(map(str.isdigit, field.name))
    )


def _sole(message: Message) -> list[Thing]:
    """The one record that the latest result gave."""
    for result in message.fresh[:1]:
        rows = [each for each in result.records.all[:8] if each.path[-1:] == ("*",) and len(each.fields) > 1]
        return [Thing(result, each) for each in rows or [result.records.root]]
    return []


def _of_flags(message: Message, statement: Statement, thing: Thing) -> Iterator[WordFact]:
    """To speak of what a flag denies, with no word of denial, is to affirm it."""
    flags = [
        each
        for each in _own_fields(thing.record)
        if each.text.lower() in ("true", "false") and not state_of(each.name, each.text)
    ]
    for flag in (
        flags if statement.roles.isdisjoint({"denies", "later", "earlier"}) and ":" not in statement.plain else ()
    ):
        names = (
            roots_in(flag.name).difference(*(roots_in(each.name) for each in flags if each is not flag)) - _AUXILIARY
        )
        is_said = names and names <= statement.marks and not names <= thing.result.marks
        is_true = flag.text.lower() == "true"
        if is_said and (is_true or ("denies" not in message.roles and not names.isdisjoint(message.asked))):
            yield _fact(message, statement, thing, flag, "yes", is_true)


def _of_names(message: Message, statement: Statement, thing: Thing) -> Iterator[WordFact]:
    """Yield each name that nothing gave, where the record has another in its place."""
    for name in names_in(statement) if statement.roles.isdisjoint({"denies", "earlier"}) else ():
        if any(not name.roots.isdisjoint(each.marks) for each in message.known if len(name.text) > 1):
            continue
        fields = _own_fields(thing.record)
        for field in fields if sum(not name.lead.isdisjoint(roots_in(each.name)) for each in fields) < 2 else ():
            is_alike = (
                field.text[:1].isupper() and not field.readings and (len(field.text) == 1) == (len(name.text) == 1)
            )
            is_its_place = name.lead & roots_in(field.name) or name.title in field.text.split()[:1]
            own = roots_in(field.text) - roots_in(name.title)
            if (
                is_alike
                and not field.is_prose
                and is_its_place
                and own.isdisjoint(message.marks)
                and not is_short_for(field.text, name.text)
            ):
                yield _fact(message, statement, thing, field, name.text, agrees=False)


def _fact(message: Message, statement: Statement, thing: Thing, field: Field, value: str, agrees: bool) -> WordFact:
    belief = belief_about(field, "status")
    return WordFact(
        **place(message, statement), belief=belief, value=value, result=thing.result, field=field, agrees=agrees
    )


def _of_offer(message: Message, statement: Statement, thing: Thing, named: list[Thing]) -> Iterator[WordFact]:
    """To list a thing among others that can be had is to say that it can."""
    result, record = thing
    if not (field := unavailability(record)) or message.private:
        return
    at = message.statements.index(statement)
    around = [*message.statements[max(at - 1, 0) : at + 4], *filter(None, [statement.lead])]
    is_warned = any(
        each.roles & {"denies", "unavailable", "earlier", "but"} or roots_in(field.text) & each.marks for each in around
    )
    identity = record.identity
    is_known = identity and any(
        identity.marks <= each.records.root.marks
        for each in message.known
        if each.entry.source != result.entry.source and not each.is_told
    )
    is_offered = (
        statement.is_item
        or "available" in statement.roles
        or (bool(statement.figures) and ("available" in message.roles or "later" in statement.roles))
    )
    if is_offered and not is_warned and not is_known and not any(sign in statement.text for sign in "❌✗✘"):
        yield _fact(message, statement, thing, field, "available", agrees=False)


def _own_fields(record: Record) -> list[Field]:
    """With those of the objects in it, but not of its lists."""
    inner = (each for child in record.children[:16] if child.path[-1] != "*" for each in child.fields[:32])
    return [*record.fields[:64], *inner]
