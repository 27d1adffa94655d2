"""Finds the secrets in a text."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeAlias

from beliefscope.schemas.masking.assignments import ASSIGNMENT_HINTS, assigned_at, may_be_named_at
from beliefscope.schemas.masking.places import FILE_HINTS, PLACE_HINTS, in_files, in_pgpass, may_be_placed, placed_at
from beliefscope.schemas.masking.tokens import TOKEN_HINTS, tokens_in

_Span: TypeAlias = tuple[int, int]
_Finder: TypeAlias = Callable[[str, int], _Span | None]
# Given a text in lower case, it returns those of HINTS that the text holds.
HintMatcher: TypeAlias = Callable[[str], Iterable[str]]

_FINDERS: dict[str, _Finder] = {hint: partial(placed_at, hint=hint) for hint in sorted(PLACE_HINTS)}
_FINDERS |= dict.fromkeys(ASSIGNMENT_HINTS, assigned_at)
# JSON may spell any character of a hint so.
_HIDING_ESCAPES = ("\\u", "\\/")
# These run into the word after them, so a token there shows only once the JSON is parsed.
_JOINING_ESCAPES = ("\\b", "\\f")
HINTS = (*_FINDERS, *sorted(FILE_HINTS | TOKEN_HINTS), *_HIDING_ESCAPES, *_JOINING_ESCAPES)

# A hint that holds another, as "key=" does, is looked for only where that one is. So is one that holds a rare sign,
# since a search for one character costs next to nothing.
_ROOTS = (*HINTS, "\\", "~", "@", "fm")
_BY_ROOT: dict[str, list[str]] = {}
for _hint in HINTS:
    _BY_ROOT.setdefault(min((each for each in _ROOTS if each in _hint), key=len), []).append(_hint)
# In a text that is shorter, one search for all hints is quicker than one for each.
_ANY_HINT, _SHORT = re.compile("|".join(map(re.escape, HINTS))), 100


def plain_matcher(lowered: str) -> Iterator[str]:
    """The HintMatcher that needs no library."""
    if len(lowered) >= _SHORT or _ANY_HINT.search(lowered):
        for root in filter(lowered.__contains__, _BY_ROOT):
            yield from filter(lowered.__contains__, _BY_ROOT[root])


def has_hint(text: str, matcher: HintMatcher = plain_matcher) -> bool:
    """Whether it is worth searching. Many short texts are best asked about as one."""
    hints = []
    for hint in matcher(lowered := _lowered(text)):
        if _counts(hint, text, lowered):
            return True
        hints.append(hint)
    # Beside any other sign a place's hint always counts, as parsing the JSON may then show more than this look does.
    if not PLACE_HINTS.isdisjoint(hints) and (not PLACE_HINTS.issuperset(hints) or in_pgpass(text)):
        return True
    return bool(tokens_in(text, hints) or in_files(text, hints))


def _counts(hint: str, text: str, lowered: str) -> bool:
    if hint in PLACE_HINTS:
        return may_be_placed(lowered, hint)
    at = -1
    while hint in _FINDERS and (at := lowered.find(hint, at + 1)) >= 0:
        if may_be_named_at(text, at):
            return True
    return hint in _HIDING_ESCAPES and hint in text


def secrets_in(text: str, matcher: HintMatcher = plain_matcher) -> list[_Span]:
    """Return where the secrets in a text are, in order and without overlaps."""
    hints = list(matcher(lowered := _lowered(text)))
    found = tokens_in(text, hints) + in_files(text, hints)
    for hint in hints:
        at = 0
        while hint in _FINDERS and (at := lowered.find(hint, at)) >= 0:
            if span := _FINDERS[hint](text, at):
                found.append(span)
            at = max(span[1], at + 1) if span else at + 1
    return found and _merged(text, found)


def _merged(text: str, found: list[_Span]) -> list[_Span]:
    spans: list[_Span] = []
    for start, end in sorted(found):
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        elif text.find("[masked:", max(start - 24, 0), start + 8) < 0:  # it is no digest, nor part of one
            spans.append((start, end))
    return spans


def _lowered(text: str) -> str:
    """With every character in its place. Only the dotted I would become two."""
    return text.replace("İ", "I").lower()
