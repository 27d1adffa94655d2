"""Finds the words of `languages.toml` that say how a statement is meant."""

import re
from collections import defaultdict
from typing import NamedTuple

from beliefscope.collector.analysis.read.languages import UNSPACED, in_any_language
from beliefscope.collector.analysis.text.memo import by_text

_TOKEN = re.compile(r"[^\W\d_]+(?:(?:['\u2019-]|\.(?=g\b))[^\W\d_]+)*|~|≈")

_MEANINGS = """amount copy made quantity
about available average bound but changed charge denies difference earlier example fall how_many
identifier later means outdated position rate refund replaced rise stamp total unavailable unsure
instead void working zone"""
_ROLES = defaultdict[str, set[str]](set, {"~": {"about"}, "≈": {"about"}})
for _role in _MEANINGS.split():
    for _word in in_any_language(_role):
        _ROLES[_word].add(_role)
NUMBERS = {word: at % 11 + 2 for at, word in enumerate(in_any_language("two_to_twelve")) if word != "-"}
_OPENERS = {word.partition("_")[0] for word in _ROLES}
_IN_UNSPACED = re.compile("|".join(word for word in _ROLES if UNSPACED.match(word)))


class Cue(NamedTuple):
    role: str
    start: int
    end: int


def numbers_in_words(text: str) -> list[int]:
    return [NUMBERS[word] for word in re.findall(r"[^\W\d]+", text.lower()) if word in NUMBERS]


def cues_in(text: str) -> list[Cue]:
    found = []
    if UNSPACED.search(text):
        found += [Cue(role, *match.span()) for match in _IN_UNSPACED.finditer(text) for role in _ROLES[match[0]]]
    tokens = list(_TOKEN.finditer(text))
    words = [match[0].lower().replace("\u2019", "'") for match in tokens]
    for at, word in enumerate(words):
        if word.endswith("n't") or word.startswith("non-"):
            found.append(Cue("denies", *tokens[at].span()))
        elif word in _OPENERS and not (word == "may" and tokens[at][0][0] == "M"):
            for last in range(at, min(at + 3, len(tokens))):
                for role in _ROLES.get("_".join(words[at : last + 1]), ()):
                    found.append(Cue(role, tokens[at].start(), tokens[last].end()))
    return found


@by_text
def roles_in(text: str) -> frozenset[str]:
    return frozenset(cue.role for cue in cues_in(text))
