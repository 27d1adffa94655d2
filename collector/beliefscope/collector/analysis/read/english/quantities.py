"""How English counts things, ranks them, and says how long ago something was."""

import re
from typing import Literal, NamedTuple

from beliefscope.collector.analysis.read.figures import Figure, figures_in
from beliefscope.collector.analysis.read.languages import listed
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.text.words import roots_in

NUMBERS = {word: at for at, word in enumerate(listed("two_to_twelve", "en"), 2)}
# What any records may be called.
RECORDS = roots_in("options results items matches entries records rows variants")
SEARCHING = roots_in("search find")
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
_FIELDS = {"money": "price cost fare total rate amount fee premium quote", "time": "duration", "length": "distance"}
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
    """`things` are the words for what is counted, and `rest` those after them. It `is_part` in "two of five"."""

    number: int
    things: str
    rest: str
    is_part: bool


class Rank(NamedTuple):
    """`measure` is what is compared: a dimension, or a field with one of the `names`."""

    word: str
    start: int
    greatest: bool
    measure: str
    names: frozenset[str]
    qualified: bool


class Window(NamedTuple):
    inside: bool
    span: Figure


def counts_in(statement: Statement, answers_how_many: bool) -> list[Count]:
    """Return the counts that are given as tallies. In the answer to "how many", the first small number is one."""
    text, found = statement.plain, list[Count]()
    for match in _COUNT.finditer(text):
        figure = next((each for each in statement.figures if each.start == match.start()), None)
        is_tally = (answers_how_many and not found) or _TALLIES.search(text[max(match.start() - 20, 0) : match.start()])
        if is_tally and not (figure and (figure.unit or not figure.is_amount or statement.follows("about", figure))):
            clause = text[match.end() : statement.clause(match.end(), match.end())[1]]
            things = " ".join(_NARROWS.split(clause)[0].split()[:4]).rstrip(".:")
            number = NUMBERS.get(match["number"].lower()) or int(match["number"])
            found.append(Count(number, things, clause[len(things) :], " of " in match[0]))
    return found


def rank_in(statement: Statement) -> Rank | None:
    text = statement.plain
    match = _RANK.search(text)
    if not match or _NOT_FIRST.search(text, max(match.start() - 16, 0), match.start()):
        return None
    _, greatest, measure = _RANKS[(match.lastindex or 1) - 1]
    head = re.split(r"\b(?:is|was|are)\b", text[match.end() : statement.clause(*match.span())[1]])[0]
    names = roots_in(_FIELDS.get(measure) or " ".join(head.split()[:3]))
    return Rank(match[0].lower(), match.start(), greatest, measure, names, is_qualified(head))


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
