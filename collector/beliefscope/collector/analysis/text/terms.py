"""Values as terms, and what can be told about them."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import filterfalse
from typing import TypeAlias

from beliefscope.collector.analysis.text.memo import by_word
from beliefscope.collector.analysis.text.scanner import SHORT, scan, unescaped
from beliefscope.collector.analysis.text.scans import scan_of
from beliefscope.schemas.belief import Json, name_words

Terms: TypeAlias = tuple[str, ...]

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?", re.ASCII)


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FILE_ENDINGS = words("md txt py js ts json yml yaml toml csv pdf doc docx xls xlsx html xml cfg ini log lock rst")
FILLER = words(
    """a about all also am an and any are as at be been but by can could do does for from had has have he her him
    his how i if in into is it its just me my no not now of on or our please s she should so t than that the
    their them then there these they this those to up us was we were what when which who will with would you
    your"""
)


def terms_of(value: Json) -> Terms:
    if isinstance(value, str):
        return _terms(value)
    if isinstance(value, (dict, list)):
        terms: list[str] = []
        for item in value.values() if isinstance(value, dict) else value:
            terms += _terms(item) if type(item) is str else terms_of(item)
        return tuple(terms)
    if value is None:
        return ()
    text = f"{Decimal(repr(value)):f}" if isinstance(value, float) and 1e-30 < abs(value) < 1e30 else str(value)
    return _terms(text)


@by_word
def _terms(text: str) -> Terms:
    plain = unescaped(text)
    return tuple([term for term, _, _ in scan(plain)]) if len(text) <= SHORT else scan_of(plain).terms


def leaves(value: Json, name: str = "") -> Iterator[tuple[str, Json]]:
    """Each scalar in a value, with the nearest key above it."""
    if isinstance(value, dict):
        for key, item in value.items():
            if type(item) is str:
                yield key, item
            else:
                yield from leaves(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, name)
    elif value is not None:
        yield name, value


@by_word
def stem(word: str) -> str:
    if not word.isalpha() or len(word) > 30:
        return word
    for suffix in ("ing", "ed", "ies", "s"):
        if word.endswith(suffix) and len(word) - len(suffix) >= 3 and not word.endswith("ss"):
            word = word[: -len(suffix)]
            break
    word = word.rstrip("ey") if len(word) > 3 else word
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


def gist(terms: Iterable[str]) -> frozenset[str]:
    """The stems of the terms that carry meaning."""
    return frozenset(map(stem, filterfalse(FILLER.__contains__, terms)))


@by_word
def name_gist(key: str) -> frozenset[str]:
    """What the last telling part of a dotted key is called."""
    parts = [part for part in key.split(".") if part != "value" and not part.isdigit()] or [key]
    return gist(name_words(parts[-1]))


def holds_phrase(terms: Terms, phrase: Terms) -> bool:
    if not phrase or phrase[-1] not in terms:
        return False
    return len(phrase) == 1 or f" {' '.join(phrase)} " in f" {' '.join(terms)} "


def number_of(terms: Terms) -> Decimal | None:
    return Decimal(terms[0]) if len(terms) == 1 and _NUMBER.fullmatch(terms[0]) else None


@by_word
def shape(term: str) -> str:
    if term.isalpha():
        return "word"
    if _NUMBER.fullmatch(term):
        return "number"
    if _DATE.fullmatch(term):
        return "date"
    return "email" if "@" in term else "address" if "." in term else "code"


def is_file(term: str) -> bool:
    return shape(term) == "address" and term.rpartition(".")[2] in _FILE_ENDINGS


def is_host(term: str) -> bool:
    return shape(term) == "address" and not is_file(term)


def is_distinctive(terms: Terms) -> bool:
    """Whether the value is unlikely to turn up in a text by chance."""
    return len(gist(terms)) > 2 or any(
        shape(term) != "word" and len(term.strip("0")) >= (2 if len(terms) > 1 else 4) for term in terms
    )


def is_blank(value: Json) -> bool:
    return value is None or value in ("", [], {})


def is_scalar(value: Json) -> bool:
    return type(value) in (str, int, float, bool) and value != ""


def is_sentence(value: Json) -> bool:
    return isinstance(value, str) and value.count(" ") >= 2 and sum(map(str.isalpha, terms_of(value)[:40])) >= 3


def is_sizeable(terms: Terms) -> bool:
    """A round figure such as 1200, which is no coincidence where only one result has it."""
    number = number_of(terms)
    return number is not None and abs(number) >= 1000


def is_identifier(terms: Terms) -> bool:
    """Distinctive, and no mere figure or date, which many things may share."""
    return is_distinctive(terms) and not (len(terms) == 1 and shape(terms[0]) == "date") and not _is_figure(terms)


def _is_figure(terms: Terms) -> bool:
    return number_of(terms) is not None and len(terms[0].replace(".", "")) < 7
