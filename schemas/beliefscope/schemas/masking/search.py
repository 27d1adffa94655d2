"""Finds the secrets in a text."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from beliefscope.schemas.masking.assignments import ASSIGNMENT_HINTS, assigned_at, may_be_named_at
from beliefscope.schemas.masking.places import PLACE_HINTS, in_files, placed_at
from beliefscope.schemas.masking.tokens import tokens_in

_Finder = Callable[[str, int], tuple[int, int] | None]

_FINDERS: dict[str, _Finder] = {hint: partial(placed_at, hint=hint) for hint in sorted(PLACE_HINTS)}
_FINDERS |= dict.fromkeys(ASSIGNMENT_HINTS, assigned_at)
# A hint that holds another, as "key=" does, is looked for only where that one is.
_BY_ROOT: dict[str, list[str]] = {}
for _hint in _FINDERS:
    _BY_ROOT.setdefault(min((each for each in _FINDERS if each in _hint), key=len), []).append(_hint)
# JSON may spell any character of a hint so.
_HIDING_ESCAPE = re.compile(r"\\[u/]")
# In a text that is shorter, one search for all hints is quicker than one for each.
_ANY_HINT, _SHORT = re.compile("|".join(map(re.escape, _FINDERS))), 100


def has_hint(text: str) -> bool:
    """Whether it is worth searching. Many short texts are best asked about as one."""
    if _HIDING_ESCAPE.search(text):
        return True
    lowered = _lowered(text)
    for hint in _hints_in(lowered):
        at = -1
        while (at := lowered.find(hint, at + 1)) >= 0:
            if hint in PLACE_HINTS or may_be_named_at(text, at):
                return True
    return any(tokens_in(text)) or any(in_files(text))


def secrets_in(text: str) -> list[tuple[int, int]]:
    """Return where the secrets in a text are, in order and without overlaps."""
    lowered = _lowered(text)
    hinted = (span for hint in _hints_in(lowered) for span in _near(text, lowered, hint))
    spans: list[tuple[int, int]] = []
    for start, end in sorted(chain(tokens_in(text), in_files(text), hinted)):
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        elif text.find("[masked:", max(start - 24, 0), start + 8) < 0:  # it is no digest, nor part of one
            spans.append((start, end))
    return spans


def _lowered(text: str) -> str:
    """With every character in its place. Only the dotted I would become two."""
    return text.replace("İ", "I").lower()


def _hints_in(lowered: str) -> Iterator[str]:
    is_plain = len(lowered) < _SHORT and not _ANY_HINT.search(lowered)
    for root in filter(lowered.__contains__, () if is_plain else _BY_ROOT):
        yield from filter(lowered.__contains__, _BY_ROOT[root])


def _near(text: str, lowered: str, hint: str) -> Iterator[tuple[int, int]]:
    at = 0
    while (at := lowered.find(hint, at)) >= 0:
        if span := _FINDERS[hint](text, at):
            yield span
        at = max(span[1], at + 1) if span else at + 1
