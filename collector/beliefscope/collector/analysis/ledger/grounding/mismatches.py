"""Whether a result is about something else than its call asked for."""

import re
from calendar import month_name
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beliefscope.collector.analysis.ledger.grounding.messages import Message
from beliefscope.collector.analysis.ledger.grounding.results import Result
from beliefscope.collector.analysis.read.english.proper_names import NAMING_FIELDS, PLACEHOLDERS, names_in
from beliefscope.collector.analysis.read.records import Field
from beliefscope.collector.analysis.text.derivations import is_slip
from beliefscope.collector.analysis.text.memo import by_recent_text
from beliefscope.collector.analysis.text.terms import leaves
from beliefscope.collector.analysis.text.words import is_short_for, root_of, words_in
from beliefscope.schemas.belief import name_words

_MOST_RECORDS, _LONGEST = 24, 80
_CODE = re.compile(
    r"(?P<year>(?:19|20)\d\d)(?:-(?P<month>0[1-9]|1[0-2])(?P<day>-\d\d)?)?(?!\d)|[A-Za-z]*-?\d[A-Za-z\d]*(?:-\d{3,})*",
    re.ASCII,
)
_YEAR = re.compile(r"(?:19|20)\d\d")
# A day or a quantity narrows a question, and isn't what it is about.
_NO_SUBJECT = re.compile(r"(?:\d{4}-)?\d\d-\d\d.*|(?!19\d\d|20\d\d)\d{1,4}(?:\.\d+)?")
_SHORTENED = re.compile(r"\b(?:[A-Z]{2,4}|[A-Z][a-z]{1,2})\b")
_QUERIES = ("q", "query", "search", "term", "text", "keywords")


# Each term with its spelling.
Terms = dict[str, str]


class Mismatch(NamedTuple):
    """`lacking` is what was asked for and the result hasn't, and `instead` what its `field` has in that place."""

    asked: str
    field: Field
    lacking: set[str]
    instead: set[str]


def mismatch_of(message: Message, result: Result) -> Mismatch | None:
    entry, records = result.entry, result.records
    if not entry.call or result.is_a_write or entry.effect.commands or entry.outcome.state == "failed":
        return None
    if result.is_plainly_outdated:
        return None  # to use that is another kind
    fields = (
        sorted(records.root.all_fields(), key=lambda each: each.start)[:100]
        if len(records.all) <= _MOST_RECORDS
        else []
    )
    held = {term: text for each in fields for term, text in terms_in(f"{each.name} {each.text[:2000]}").items()}
    short = {word for each in fields for word in _SHORTENED.findall(each.text[:_LONGEST])}
    said = terms_in(" ".join(each.text for each in message.question))
    for name, asked in _asked_for(message, result, held):
        own = terms_in(asked)
        lacking = {term: text for term, text in own.items() if not _is_held(term, text, held, short)}
        if _YEAR.fullmatch(asked) and any(each.name == name and each.text != asked for each in records.root.fields):
            lacking = own  # another field may well have a date of that year
        for field in (each for each in fields if lacking and not is_short_for(asked, each.text)):
            given = terms_in(f"{field.name if field is fields[0] else ''} {field.text[:_LONGEST]}")
            instead = {term: text for term, text in given.items() if term not in own and term not in said}
            if instead and _stands_in_its_place(name, own, lacking, field, instead, field is fields[0]):
                shapes = set(map(_shape, lacking.values()))
                alike = {term for term, text in instead.items() if _shape(text) in shapes}
                return Mismatch(asked, field, set(lacking), alike or set(instead))
    return None


@by_recent_text
def terms_in(text: str) -> Terms:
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


def _asked_for(message: Message, result: Result, held: Terms) -> Iterator[tuple[str, str]]:
    """Yield each short argument with its name or, where none was recorded, each name in the user's question."""
    if result.entry.arguments:
        given = ((name, str(leaf)) for name, leaf in leaves(result.entry.arguments) if not isinstance(leaf, bool))
        yield from [
            each
            for each in given
            if len(each[1]) <= _LONGEST
            and each[1].count(" ") < 7
            and "://" not in each[1]
            and each[1].lower() not in PLACEHOLDERS
            and not _NO_SUBJECT.fullmatch(each[1])
        ][:8]
        return
    names = [each for statement in message.question for each in names_in(statement)]
    if all(each.roots.isdisjoint(held) for each in names):
        yield from (("", each.text) for each in names[:4])


def _is_held(term: str, text: str, held: Terms, short: set[str]) -> bool:
    """As it is, inside a code, or shortened, as "Avenue" is by "Ave" and "Maine" by "ME"."""
    if term in held or (len(text) == 2 and text.isalpha() and text.isascii()):
        return True
    if text.isdigit():
        return any(each.startswith(term) and each[len(term) :].isalpha() for each in held)
    longer = (each for each in held.values() if len(text) < 5 and text.isupper() and each.isalpha())
    return any(is_short_for(text, each) for each in (*short, *longer) if text.isalpha() and len(text) > 1)


def _stands_in_its_place(name: str, own: Terms, lacking: Terms, field: Field, instead: Terms, is_first: bool) -> bool:
    record = field.record
    pairs = [(one, other) for one in lacking.values() for other in instead.values() if _shape(one) == _shape(other)]
    names = [word for word in name_words(field.name) if word not in ("no", "number")]
    is_partly_held = len(lacking) < len(own)
    is_exact = bool(name) and name not in _QUERIES
    if is_exact and _is_same_name(name_words(name), names):
        is_word = len(own) == 1 == len(terms_in(field.text[:_LONGEST])) and all(map(str.isalpha, (*own, *instead)))
        return not field.is_prose and (bool(pairs) or is_word or (is_partly_held and any(map(str.isalpha, instead))))
    if any(_YEAR.fullmatch(one) and _YEAR.fullmatch(other) for one, other in pairs):
        return len(own) <= 2 and (bool(names) or is_first)  # a period
    is_alone = is_first or not (record.parent and record.path[-1] == "*" and record.parent.children[1:])
    is_title = is_first or field is record.identity or not NAMING_FIELDS.isdisjoint(names)
    codes = [pair for pair in pairs if not pair[0].isalpha() and not pair[0].isdigit()]
    if is_alone and any(is_first or (is_slip(*pair) and len(pair[0]) > 4) for pair in codes):
        return True
    if (
        is_exact
        and is_first
        and any(_is_look_alike(one, other) for one in lacking.values() for other in instead.values())
    ):
        return True
    is_proper = any(one[0].isupper() for one, _ in pairs)
    if not name:
        return is_alone and is_proper and not NAMING_FIELDS.isdisjoint(names) and field.text.count(" ") < 3
    is_beside = not own.keys().isdisjoint(terms_in(f"{field.name} {field.text[:_LONGEST]}"))
    # As `orders-staging` is to `orders-prod`, or one label in capitals to another.
    is_variant = (
        is_beside and "@" not in field.text and (field.text.isupper() or ("-" in field.text and " " not in field.text))
    )
    is_variant = is_variant and all(any(map(str.isalpha, each)) for each in (lacking, instead))
    is_other = is_variant or (is_proper and is_partly_held and (is_beside or not field.is_prose))
    return is_alone and is_title and len(instead) <= 5 and is_other


def _is_same_name(argument: Sequence[str], field: Sequence[str]) -> bool:
    """As `env` is to `environment`, and `city` to `home_city`."""
    last = field[-len(argument) :]
    pairs = zip(argument, last, strict=False)
    return len(last) == len(argument) and all(
        one == other or (one[2:] and other[6:] and other.startswith(one)) for one, other in pairs
    )


def _is_look_alike(one: str, other: str) -> bool:
    """Two codes of one series, or two names with another first letter."""
    series = {re.sub(r"\d+", "0", each) for each in (one, other)}
    return (len(series) == 1 and not one.isdigit()) or (one.istitle() and len(one) > 5 and one[1:] == other[1:])


def _shape(text: str) -> str:
    """A word by its first letter's case, and a code by its letters and its digits."""
    if text.isalpha():
        return "word" if text.islower() else "name"
    return re.sub(r"[A-Za-z]+", "a", re.sub(r"\d", "0", text))
