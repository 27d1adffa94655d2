"""How English counts things, ranks them, and says how long ago something was."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from beliefscope.collector.analysis.read.figures import Figure, figures_in
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.text.words import roots_in

_SMALL = "two three four five six seven eight nine ten eleven twelve"
NUMBERS = {word: at for at, word in enumerate(_SMALL.split(), 2)}
_COUNT = re.compile(
    rf"(?<![\w$€£#.,/:-])(?P<number>\d{{1,3}}|{'|'.join(NUMBERS)})\s+"
    r"(?:(?:out )?of (?:the |your )?(?:\w+ )?)?(?=[a-z])",
    re.I,
)
_TALLIES = re.compile(
    r"\b(?:there (?:are|were)|has|have|found|shows?|lists?|contains?|total of|currently|only)\s+$|^\W*$", re.I
)
_NARROWS = re.compile(
    r"\b(?:about|regarding|related|relevant|from|that|which|who|with|for|on|in|at|to|of|across|matching|under|over|and|or)\b"
)
_RANKS: tuple[tuple[str, bool, Literal["money", "moment", "time", "length", "named"]], ...] = (
    ("cheapest|least expensive|lowest[- ](?:price|cost|fare|quote)d?|most affordable", False, "money"),
    ("most expensive|priciest|dearest|highest[- ]priced?", True, "money"),
    ("earliest|soonest", False, "moment"),
    ("latest|most recent|newest", True, "moment"),
    ("fastest|quickest|shortest", False, "time"),
    ("slowest|longest", True, "time"),
    ("nearest|closest", False, "length"),
    ("lowest|smallest|fewest", False, "named"),
    ("highest|largest|biggest|the most(?! (?:recent|expensive|affordable))|best[- ](?=rated)", True, "named"),
)
_RANK = re.compile("|".join(rf"\b({words})\b" for words, _, _ in _RANKS), re.I)
_NOT_FIRST = re.compile(
    r"\b(?:second|third|next|two|three|\d|one of|some of|among|find|for|identify|check|want|at)[- ](?:the )?$", re.I
)
_QUALIFIED = re.compile(
    r"\b(?:that|which|with|without|meets?|meeting|matching|among|other|except|excluding|per|after|before|under|over|least"
    r"|within|between|fits?|still|must|needs?|only|same|no)\b",
    re.I,
)
_WINDOW = re.compile(
    r"\b(?:(?P<inside>within|inside|less than|under)|outside(?: of)?|beyond|more than|past)\s+(?:\w+\s+){0,3}?(?=\d)",
    re.I,
)
_OF_THE_PAST = re.compile(
    r"\b(?:was|were|ago|created|booked|made|placed|purchased|bought|delivered|still|window|period)\b", re.I
)
_FUTURE = re.compile(r"\b(?:will|can only|must|only if|whether|receive|expect)\b|'ll\b", re.I)
_NOW = re.compile(
    r"""\b(?:today(?:['\u2019]s date)?|now|current[_ ](?:date|time|date and time))"""
    r"""["']?\s?(?:is|[:=,])\s?["']?(?:\w+day,? )?""",
    re.I,
)


class Count(NamedTuple):
    """`things` are the roots of the words that follow. It is a `tally` where it claims that there are no more."""

    number: int
    start: int
    end: int
    things: str
    tally: bool
    narrowed: bool


class Rank(NamedTuple):
    """`measure` is what is compared: a dimension, or whatever the words after it name."""

    word: str
    greatest: bool
    measure: str
    names: frozenset[str]
    qualified: bool


class Window(NamedTuple):
    inside: bool
    span: Figure


def numbers_in_words(text: str) -> list[int]:
    return [NUMBERS[word] for word in re.findall(r"[a-z]+", text.lower()) if word in NUMBERS]


def counts_in(statement: Statement) -> Iterator[Count]:
    text = statement.plain
    for match in _COUNT.finditer(text):
        number = NUMBERS.get(match["number"].lower()) or int(match["number"])
        rest = text[match.end() : statement.clause(match.end(), match.end())[1]]
        things = " ".join(_NARROWS.split(rest)[0].split()[:4])
        yield Count(
            number,
            *match.span("number"),
            things.rstrip(".:"),
            _TALLIES.search(text[max(match.start() - 20, 0) : match.start()]) is not None,
            _NARROWS.search(rest) is not None,
        )


def rank_in(statement: Statement) -> Rank | None:
    text = statement.plain
    match = _RANK.search(text)
    if not match or _NOT_FIRST.search(text, max(match.start() - 16, 0), match.start()):
        return None
    _, greatest, measure = _RANKS[(match.lastindex or 1) - 1]
    following = text[match.end() : statement.clause(*match.span())[1]]
    head = re.split(r"\b(?:is|was|are)\b", following)[0]
    return Rank(match[0].lower(), greatest, measure, roots_in(" ".join(head.split()[:3])), is_qualified(head))


def is_qualified(text: str) -> bool:
    """Whether it narrows a choice in a way that may rule out a better one."""
    return _QUALIFIED.search(text) is not None


def window_in(statement: Statement) -> Window | None:
    """Return the span of time that it says a past event lies inside, or outside."""
    text = statement.plain
    for match in _WINDOW.finditer(text):
        span = next((each for each in statement.figures if each.start == match.end()), None)
        if span and span.unit and span.unit.dimension == "time" and _OF_THE_PAST.search(text):
            first = statement.clause(*match.span())[0]
            if not _FUTURE.search(text, first, match.start()):
                return Window(
                    bool(match["inside"]) != ("denies" in statement.roles_between(first, match.start())), span
                )
    return None


def today_in(text: str) -> Figure | None:
    for match in _NOW.finditer(text):
        for figure in figures_in(text[match.end() : match.end() + 40], match.end())[:1]:
            if figure.kind == "date" and figure.start == match.end():
                return figure
    return None
