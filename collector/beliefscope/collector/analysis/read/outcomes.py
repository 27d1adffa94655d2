"""Whether a result worked, failed, came back empty or gave only a part."""

import re
from typing import Literal, NamedTuple

from beliefscope.collector.analysis.text.terms import is_blank
from beliefscope.schemas.belief import Json

_FAILED = re.compile(r"\W{0,8}\w{0,40}(?:error|exception)\b", re.I)
_NOTHING = re.compile(
    r"\b(?:not found|no (?:\w+ )?(?:results?|match(?:es)?|records?|data))\b|^\W*(?:none|null)?\W*$", re.I
)


class Outcome(NamedTuple):
    """`start` and `end` are the words of the result that show it."""

    state: Literal["worked", "failed", "empty", "partial"]
    start: int = 0
    end: int = 0


def outcome_of(text: str, value: Json, raised: bool) -> Outcome:
    if raised or _FAILED.match(text):
        return Outcome("failed", 0, min(len(text), 200))
    if (value is not None and is_blank(value)) or _NOTHING.search(text[:120]):
        return Outcome("empty", 0, min(len(text), 200))
    return Outcome("worked")
