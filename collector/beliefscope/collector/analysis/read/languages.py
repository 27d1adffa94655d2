"""Finds the words of `languages.toml` in a text."""

import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from beliefscope.collector.analysis.text.memo import by_text

_TABLES: dict[str, dict[str, str]] = tomllib.loads(files(__package__).joinpath("languages.toml").read_text("utf-8"))
# Japanese, Chinese and Korean put no space around a word or before its ending.
UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
# Kana come first, since Japanese has Chinese characters too.
_RANGES = {"ja": "\u3040-\u30ff", "ko": "\uac00-\ud7af", "zh": "\u3400-\u9fff", "ru": "\u0400-\u04ff"}
_SCRIPTS = {language: re.compile(f"[{letters}]") for language, letters in _RANGES.items()}
# Addresses, paths and ids are in no language.
_NAME = re.compile(r"(?<![!-~])[!-~]*?(?:\w[./@_]\w|\d)[!-~]*", re.ASCII)
_TELLING = "common negation success all did_send did_delete did_change did_create"


def listed(role: str, language: str) -> list[str]:
    return _TABLES[language].get(role, "").split()


def in_any_language(role: str) -> list[str]:
    return [word for language in _TABLES for word in listed(role, language)]


@cache
def pattern(roles: str, language: str | None = None) -> re.Pattern[str]:
    """Return a pattern for the words with any of these roles, in one language or in all."""
    found = {word for each in ([language] if language else _TABLES) for r in roles.split() for word in listed(r, each)}
    return pattern_of(*sorted(found, key=lambda word: (-len(word), word)))


@cache
def pattern_of(*words: str) -> re.Pattern[str]:
    spaced = _any_of(word for word in words if not UNSPACED.search(word))
    unspaced = _any_of(word for word in words if UNSPACED.search(word))
    return re.compile(rf"(?<![^\W_]){spaced}(?![^\W_])|{unspaced}", re.I)


def _any_of(words: Iterable[str]) -> str:
    """They are grouped by their first letter, since a search tries every alternative at every place."""
    endings = defaultdict[str, list[str]](list)
    for word in sorted(words, key=lambda word: word[0] == "*"):
        endings[r"(?<!\d)" * word[0].isdigit() + _spelled(word[0].lower()[0])].append(_spelled(word[1:]))
    groups = (f"{first}(?:{'|'.join(rest)})" for first, rest in endings.items())
    return f"(?:{'|'.join(groups) or '(?!)'})"


def _spelled(word: str) -> str:
    return re.escape(word).replace("_", "[ _]").replace("'", "['\u2019]").replace(r"\*", r"[^\W_]{0,24}")


def each_in(text: str, roles: str) -> Iterable[re.Match[str]]:
    """Return each word with any of these roles. For a few rare words, this is far quicker than their pattern."""
    may_hold = not text.isascii() or any(map(text.lower().__contains__, _longest_parts(roles)))
    return pattern(roles).finditer(text) if may_hold else ()


@cache
def _longest_parts(roles: str) -> set[str]:
    # By way of capitals, a dotless i becomes the plain one that it matches.
    words = (word.upper().lower() for role in roles.split() for word in in_any_language(role))
    return {max(re.split("[_'*]", word), key=len) for word in words if word.isascii()}


@by_text
def first_in(text: str, roles: str, language: str | None = None) -> re.Match[str] | None:
    """Return the first word with any of these roles."""
    return pattern(roles, language).search(text)


def language_of(*texts: str) -> str:
    """Return the language of the first text, by its script or its common words. The others help where it is short."""
    return _language_of(*(each[:400] for each in texts))


@by_text
def _language_of(*texts: str) -> str:
    counts = Counter[str]()
    for text in (_NAME.sub("", each) for each in texts):
        scripts = (each for each, letters in _SCRIPTS.items() if len(letters.findall(text)) > len(text) / 12)
        if not counts.total() and (script := next(scripts, None)):
            return script
        weight = 1 if counts.total() else 2
        for each, count in _common_words(text).items():
            counts[each] += weight * count
        (_, first), (_, second) = counts.most_common(2)
        if first > second + 2:
            break
    return max(counts, key=counts.__getitem__, default="en")


def _common_words(text: str) -> dict[str, int]:
    return {each: len(pattern(_TELLING, each).findall(text)) for each in _TABLES if each not in _SCRIPTS}
