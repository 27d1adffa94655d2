"""The words of a text, cut short so that inflected forms meet in most languages."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from beliefscope.collector.analysis.text.memo import by_text, by_word
from beliefscope.collector.analysis.text.terms import FILLER, stem

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"
_WORD = re.compile(rf"(?P<unspaced>[{_UNSPACED}]+)|[A-Z]+(?![a-zß-ÿ])|[A-Z]?[^\W\dA-Z_{_UNSPACED}]+")


class Word(NamedTuple):
    root: str
    start: int
    end: int


def words_in(text: str) -> Iterator[Word]:
    """Yield those that carry meaning. In a script with no spaces, each pair of characters counts as a word."""
    for match in _WORD.finditer(text):
        start, end = match.span()
        if match.lastgroup:
            yield from (Word(text[at : at + 2], at, at + 2) for at in range(start, max(end - 1, start + 1)))
        elif end - start == 1 and match[0] not in "AI" and match[0].isupper() and not text[end : end + 1].isdigit():
            yield Word(match[0], start, end)  # as in "plan B"
        elif root := root_of(match[0]):
            yield Word(root, start, end)


@by_word
def roots_in(text: str) -> frozenset[str]:
    return _roots(text) if len(text) < 100 else _roots_of_long(text)


def _roots(text: str) -> frozenset[str]:
    return frozenset([word.root for word in words_in(text)])


_roots_of_long = by_text(_roots)


@by_word
def root_of(word: str) -> str:
    word = word.lower()
    if word in FILLER or len(word) < 2:
        return ""
    return stem("".join(each for each in unicodedata.normalize("NFD", word) if not unicodedata.combining(each)))[:6]


def is_short_for(one: str, other: str) -> bool:
    """Whether either abbreviates the other, as NYC does New York City, or only ends otherwise, as Lisboa does."""
    short, long = sorted((re.sub(r"[\W_]", "", each).lower() for each in (one, other)), key=len)
    letters = iter(long)
    if short[:1] != long[:1] or any(map(str.isdigit, short)):
        return False
    is_respelled = len(long) - len(short) < 2 and len(short) > 4 and short[:-1] == long[: len(short) - 1]
    return is_respelled or long.startswith(short) or (len(short) < 6 and all(each in letters for each in short))
