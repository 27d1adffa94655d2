"""The values in words that a message gives to the records that it speaks of: states, names, traits and flags."""

from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.facts import WordFact
from beliefscope.collector.analysis.ledger.grounding.messages import Message, Thing
from beliefscope.collector.analysis.read.english.proper_names import names_in
from beliefscope.collector.analysis.read.english.states import AUXILIARY, STATUS_FIELDS, state_of
from beliefscope.collector.analysis.read.english.synonyms import names_field
from beliefscope.collector.analysis.read.records import Field
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.readers.facts.made import word_fact
from beliefscope.collector.analysis.readers.facts.states import state_facts
from beliefscope.collector.analysis.text.words import is_short_for, roots_in


def word_facts(message: Message) -> Iterator[WordFact]:
    subjects: list[Thing] = []
    for statement in (each for each in message.statements if each.is_firm):
        named = message.picked_out(statement.marks)
        found, subjects = list(state_facts(message, statement, named, subjects)), named or subjects
        is_plain = statement.roles.isdisjoint({"denies", "earlier", "changed"})
        for thing in named or _latest(message):
            is_alone = sum(each.record.path == thing.record.path for each in named) == 1
            found += _repeated(message, statement, thing)
            found += _of_a_peer(message, statement, thing) if is_plain and is_alone else ()
        about = named or _latest(message)
        if is_plain and len(about) == 1 and not message.may_have_changed(about[0]):
            found += [*_flags(message, statement, about[0]), *_names(message, statement, about[0])]
        yield from {each.field: each for each in found[::-1]}.values()


def _latest(message: Message) -> list[Thing]:
    """Return the records of the latest result, where they are few."""
    for result in message.fresh[:1]:
        rows = [each for each in result.records.all[:8] if each.path[-1:] == ("*",) and each.fields[1:]]
        return [Thing(result, each) for each in rows or [result.records.root]]
    return []


def _traits(thing: Thing) -> list[Field]:
    fields = (each for each in thing.record.own_fields() if each.name and each is not thing.record.identity)
    worded = (each for each in fields if not (each.is_prose or each.readings or each.flag) and roots_in(each.text))
    return [each for each in worded if not state_of(each.name, each.text)]


def _repeated(message: Message, statement: Statement, thing: Thing) -> Iterator[WordFact]:
    """Yield the record's values that the statement has, unless it gives one as another field's."""
    traits = [each for each in _traits(thing) if each.flag is None]
    for field in (each for each in traits if roots_in(each.text) <= statement.marks):
        is_labelled = not roots_in(field.name).isdisjoint(statement.marks)
        rivals = [
            each for each in traits if _is_alike(each, field) and names_field(statement.marks, roots_in(each.name)) == 1
        ]
        rivals = [each for each in rivals if roots_in(each.text).isdisjoint(message.marks)]
        if (
            len(rivals) == 1
            and not is_labelled
            and not statement.roles & {"denies", "later"}
            and len(statement.words) < 10
        ):
            yield word_fact(message, statement, thing, rivals[0], field.text, agrees=False)
        elif is_labelled or field.text[0].isupper():
            yield word_fact(message, statement, thing, field, field.text, agrees=True)


def _is_alike(one: Field, other: Field) -> bool:
    """Whether both are people's names."""
    return all(each.text.istitle() and each.text.count(" ") == 1 for each in (one, other))


def _of_a_peer(message: Message, statement: Statement, thing: Thing) -> Iterator[WordFact]:
    """Yield the values that the statement gives this record, and that are a like record's."""
    result, record = thing
    precise = [each for each in statement.figures if each.is_identifier or (each.is_amount and each.precision > 3)]
    is_certain = precise and all(each.keys[0] in record.marks for each in precise) and result in message.results[:16]
    is_current = result in message.fresh and record.identity and not message.may_have_changed(thing)
    is_simple = is_current and "later" not in statement.roles and not statement.figures[2:]
    for field in (each for each in _traits(thing) if roots_in(each.text).isdisjoint(statement.marks)):
        is_named = roots_in(field.name) & (statement.marks | STATUS_FIELDS) and field.name.isalpha()
        peers = result.records.by_path[record.path][:100] if is_certain or (is_simple and is_named) else []
        values = {each.text for peer in peers for each in peer.at(field.path) if not each.readings and each.text[3:]}
        said = [each for each in values if frozenset() < roots_in(each) <= statement.marks - record.marks]
        if len(said) == 1:
            yield word_fact(message, statement, thing, field, said[0], agrees=False)


def _flags(message: Message, statement: Statement, thing: Thing) -> Iterator[WordFact]:
    """To speak of what a flag denies, with no word of denial, is to affirm it."""
    flags = [each for each in thing.record.own_fields() if each.flag is not None and not state_of(each.name, each.text)]
    for flag in flags if "later" not in statement.roles and ":" not in statement.plain else ():
        names = roots_in(flag.name).difference(AUXILIARY, *(roots_in(each.name) for each in flags if each is not flag))
        is_asked = "denies" not in message.roles and not names.isdisjoint(message.asked)
        if frozenset() < names <= statement.marks and not names <= thing.result.marks and (flag.flag or is_asked):
            yield word_fact(message, statement, thing, flag, "yes", agrees=bool(flag.flag))


def _names(message: Message, statement: Statement, thing: Thing) -> Iterator[WordFact]:
    """Yield each name that nothing gave, where the record has another in its place."""
    fields = [
        each for each in thing.record.own_fields() if each.text[:1].isupper() and not (each.readings or each.is_prose)
    ]
    for name in (each for each in names_in(statement) if len(each.text) == 1 or not message.has_seen(each.roots)):
        places = [
            each
            for each in fields
            if names_field(name.lead, roots_in(each.name)) or name.title in each.text.split()[:1]
        ]
        for field in places if len(places) == 1 else ():
            is_missing = (roots_in(field.text) - roots_in(name.title)).isdisjoint(message.marks)
            if (
                is_missing
                and (len(field.text) == 1) == (len(name.text) == 1)
                and not is_short_for(field.text, name.text)
            ):
                yield word_fact(message, statement, thing, field, name.text, agrees=False)
