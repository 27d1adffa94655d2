"""Finds the words of `cues.toml` in a text."""

import re
import tomllib
from collections import defaultdict
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_TOKEN = re.compile(r"[^\W\d_]+(?:(?:['\u2019-]|\.(?=g\b))[^\W\d_]+)*|~|≈")

_ROLES = defaultdict[str, set[str]](set, {"~": {"about"}, "≈": {"about"}})
for _table in tomllib.loads(files(__package__).joinpath("cues.toml").read_text("utf-8")).values():
    for _role, _words in _table.items():
        for _word in _words.split():
            _ROLES[_word].add(_role)
_OPENERS = {word.partition("_")[0] for word in _ROLES}
_IN_UNSPACED = re.compile("|".join(word for word in _ROLES if _UNSPACED.match(word)))


class Cue(NamedTuple):
    role: str
    start: int
    end: int


def cues_in(text: str) -> list[Cue]:
    found = []
    if _UNSPACED.search(text):
        found += [Cue(role, *match.span()) for match in _IN_UNSPACED.finditer(text) for role in _ROLES[match[0]]]
    tokens = [(match[0].lower().replace("\u2019", "'"), *match.span()) for match in _TOKEN.finditer(text)]
    for at, (word, start, end) in enumerate(tokens):
        if word.endswith("n't"):
            found.append(Cue("denies", start, end))
        elif word in _OPENERS and not (word == "may" and text[start] == "M"):
            for last in range(at, min(at + 3, len(tokens))):
                phrase = "_".join(each for each, _, _ in tokens[at : last + 1])
                found += [Cue(role, start, tokens[last][2]) for role in _ROLES.get(phrase, ())]
    return found


@lru_cache(maxsize=4096)
def roles_in(text: str) -> frozenset[str]:
    """For short texts, such as the name of a field."""
    return frozenset(cue.role for cue in cues_in(text))
