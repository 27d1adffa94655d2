"""Whether a result is about something else than its call asked for."""

import re
from calendar import month_name
from collections.abc import Iterator
from typing import NamedTuple

from beliefscope.collector.analysis.ledger.messages import Message
from beliefscope.collector.analysis.ledger.results import Result
from beliefscope.collector.analysis.read.english.proper_names import NAMING_FIELDS, names_in
from beliefscope.collector.analysis.read.english.verbs import writes
from beliefscope.collector.analysis.read.records import Field
from beliefscope.collector.analysis.text.derivations import is_slip
from beliefscope.collector.analysis.text.terms import leaves
from beliefscope.collector.analysis.text.words import is_short_for, root_of, words_in
from beliefscope.schemas.belief import name_words

_MOST_RECORDS, _LONGEST = 24, 80
_CODE = re.compile(
    r"(?P<year>(?:19|20)\d\d)(?:-(?P<month>0[1-9]|1[0-2])(?P<day>-\d\d)?)?(?!\d)|[A-Za-z]*-?\d[A-Za-z\d]*(?:-\d{3,})*",
    re.ASCII,
)
_QUERIES = ("q", "query", "search", "term", "text", "keywords")


class Mismatch(NamedTuple):
    """`lacking` is what was asked for and the result hasn't, and `instead` what its `field` has in that place."""

    asked: str
    field: Field
    lacking: set[str]
    instead: set[str]


def mismatch_of(message: Message, result: Result) -> Mismatch | None:
    entry, records = result.entry, result.records
    if not entry.call or writes(entry.call) or entry.effect.commands or entry.outcome.state == "failed":
        return None
    fields = records.root.all_fields()[:100] if len(records.all) <= _MOST_RECORDS else []
    held = {term: text for each in fields for term, text in terms_in(f"{each.name} {each.text[:2000]}").items()}
    said = terms_in(" ".join(each.text for each in message.question))
    for name, asked in _asked_for(message, result, held):
        own = terms_in(asked)
        lacking = {term: text for term, text in own.items() if not _is_held(term, text, held)}
        for field in (each for each in fields if lacking and not is_short_for(asked, each.text)):
            given = terms_in(f"{field.name if field is fields[0] else ''} {field.text[:_LONGEST]}")
            instead = {term: text for term, text in given.items() if term not in own and term not in said}
            if instead and _stands_in_its_place(name, own, lacking, field, instead, fields):
                return Mismatch(asked, field, set(lacking), set(instead))
    return None


def terms_in(text: str) -> dict[str, str]:
    """Return the words and codes of a text, each as it is spelled there. A date counts as its year and its month."""
    found = {}
    for code in _CODE.finditer(text):
        if code["year"]:
            found[code["year"]] = code["year"]
            month = month_name[int(code["month"])] if code["month"] else ""
            found |= {root_of(month) or month: month} if month else {}
        else:
            found[code[0].lower().replace("-", "")] = code[0]
    rest = _CODE.sub(" ", text)
    return found | {word.root: rest[word.start : word.end] for word in words_in(rest)}


def _asked_for(message: Message, result: Result, held: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield each short argument with its name or, where none was recorded, each name in the user's question."""
    if result.entry.arguments:
        given = ((name, str(leaf)) for name, leaf in leaves(result.entry.arguments) if not isinstance(leaf, bool))
        yield from [
            each for each in given if len(each[1]) <= _LONGEST and each[1].count(" ") < 7 and "://" not in each[1]
        ][:8]
        return
    names = [each for statement in message.question for each in names_in(statement)]
    if all(each.roots.isdisjoint(held) for each in names):
        yield from (("", each.text) for each in names[:4])


def _is_held(term: str, text: str, held: dict[str, str]) -> bool:
    """As it is, or shortened, as "Avenue" is by "Ave" and "Maine" by "ME"."""
    if term in held or (len(text) == 2 and text.isalpha() and text.isascii()):
        return True
    shortened = (
        each for each in held.values() if each.isalpha() and text.isalpha() and 1 < min(len(each), len(text)) < 5
    )
    return any(
        is_short_for(text, each) and (each.isupper() or text.isupper() or each.lower()[:3] == text.lower()[:3])
        for each in shortened
    )


def _stands_in_its_place(
    name: str, own: dict[str, str], lacking: dict[str, str], field: Field, instead: dict[str, str], fields: list[Field]
) -> bool:
    record = field.record
    is_alone = field is fields[0] or not (record.parent and record.path[-1] == "*" and record.parent.children[1:])
    pairs = [(one, other) for one in lacking.values() for other in instead.values() if _shape(one) == _shape(other)]
    if not name:
        return (
            is_alone and bool(NAMING_FIELDS & set(name_words(field.name))) and bool(pairs) and field.text.count(" ") < 3
        )
    named = [word for word in name_words(field.name) if word not in ("no", "number")]
    if name not in _QUERIES and tuple(named[-len(name_words(name)) :]) == name_words(name) and not field.is_prose:
        # An id may be answered with a name, and a code for a place with the place.
        is_all = len(lacking) == len(own)
        return any(one[0].isupper() == other[0].isupper() or not is_all for one, other in pairs) or (
            not is_all and _are_of_a_kind(lacking, instead)
        )
    if any(is_slip(one, other) and len(one) > 4 for one, other in pairs if not one.isalpha()):
        return is_alone
    is_title = field in (record.identity, fields[0]) or bool(NAMING_FIELDS & set(name_words(field.name)))
    shared = len(lacking) < len(own)
    if not (is_alone and is_title and len(instead) <= 5):
        return False
    is_beside = not own.keys().isdisjoint(terms_in(f"{field.name} {field.text[:_LONGEST]}"))
    is_proper = any(not one.islower() for one, _ in pairs)
    return (
        (is_proper and shared and (is_beside or not field.is_prose))
        or (
            is_beside
            and not field.is_prose
            and _are_of_a_kind(lacking, instead)
            and (" " not in field.text or field.text.isupper())
        )
        or any(not one.isalpha() and not one.isdigit() for one, _ in pairs if field is fields[0])
    )


def _are_of_a_kind(lacking: dict[str, str], instead: dict[str, str]) -> bool:
    return any(one.isalpha() == other.isalpha() for one in lacking.values() for other in instead.values())


def _shape(text: str) -> str:
    """A word by its first letter's case, a year, and a code by its letters and its digits."""
    if text.isalpha():
        return "word" if text.islower() else "name"
    return re.sub(r"[A-Za-z]+", "a", re.sub(r"\d", "0", text))
