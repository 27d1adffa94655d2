"""A message of the agent's as statements: sentences and rows, each with its figures and how it is meant."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from beliefscope.collector.analysis.read.cues import Cue, cues_in
from beliefscope.collector.analysis.read.figures import Figure, as_grouped, figures_in
from beliefscope.collector.analysis.read.languages import language_of
from beliefscope.collector.analysis.read.records import Mark
from beliefscope.collector.analysis.read.units import PERCENT
from beliefscope.collector.analysis.text.memo import by_recent_text, once
from beliefscope.collector.analysis.text.sentences import sentences
from beliefscope.collector.analysis.text.words import Word, roots_in, words_in

# Of a message, and of one statement.
MAX_STATEMENTS, MAX_FIGURES = 400, 24
_LONGEST = 1200
_CLAUSE_END = re.compile(
    r"[,;:]\s|\s[-\u2013—]\s|[|()、\uff0c\uff1b]|\s(?:and|but|while|whereas|so|which|und|et|y|e)\s"
)
_MARKUP = re.compile(r"^[\s>#*-]*(?:\d\d?[.)]\s)?")
_CODE = re.compile(r"`[^`]*[ (=\[][^`]*`|https?://\S+|\]\([^)]*\)")
_LISTED = re.compile(r"\* |\d\d?[.)] ")
_FROM_TO = re.compile(r"\b(?:from|von|de|da|van) \D{0,3}\d.{0,30} (?:to|auf|[àa]|naar|para) \D{0,3}\d")
# Algebra and code, whose numbers are no figures of the world's.
_FORMULA = re.compile(
    r"[_^]\{|\\[a-z]{3}|[=!<>]=|\w\*\*\d|\w\^\w|\$[^$\s]{1,40}\$(?!\d)|\$ ?[a-z(]|\b[a-z]\w{0,2} ?= ?[-(\[\d]"
)
_DOTTED = re.compile(r"\d\.\d{3}\b")
_DECIMAL_POINT = ("en", "ja", "zh", "ko")
_TABLE_RULE = re.compile(r"[\s|:-]+")
_RANGE = re.compile(r"\s?(?:[-\u2013~]|to|or|bis|à|a|tot|ou|o)\s?")


@dataclass(eq=False)
class Statement:
    """Offsets count from the start of `text`. A table's row has the `header` of its columns."""

    text: str
    header: tuple[str, ...] = ()
    # The line that a list stands under.
    lead: "Statement | None" = None
    # Whether its language writes 1.400 for 1,400.
    groups_by_dots: bool = False

    @once
    def plain(self) -> str:
        """With blanks for a list's number, links and code."""
        return _CODE.sub(_blank, _MARKUP.sub(_blank, self.text)).replace("*", " ")

    @once
    def figures(self) -> list[Figure]:
        found = [] if _FORMULA.search(self.text) else figures_in(self.plain)[:MAX_FIGURES]
        return list(map(as_grouped, found)) if self.groups_by_dots else found

    @once
    def words(self) -> list[Word]:
        return list(words_in(self.plain))

    @once
    def cues(self) -> list[Cue]:
        return cues_in(self.plain)

    @once
    def roles(self) -> frozenset[str]:
        return frozenset(cue.role for cue in self.cues)

    @once
    def marks(self) -> frozenset[Mark]:
        return roots_in(self.text).union(key for figure in figures_in(self.text[self._first :]) for key in figure.keys)

    @property
    def _first(self) -> int:
        return len(self.plain) - len(self.plain.lstrip()) if self.text[:1].isdigit() else 0

    @property
    def is_item(self) -> bool:
        return self.text[0] in "-•|" or _LISTED.match(self.text) is not None

    @property
    def introduces(self) -> bool:
        return self.text.rstrip("*").endswith((":", "\uff1a"))

    def is_aside(self, figure: Figure) -> bool:
        """Whether it stands in brackets, beside another that doesn't."""
        inside = [self.text.count("(", 0, each.start) > self.text.count(")", 0, each.start) for each in self.figures]
        return inside[self.figures.index(figure)] and not all(inside)

    @property
    def goes_from_to(self) -> bool:
        return _FROM_TO.search(self.plain) is not None

    @once
    def is_firm(self) -> bool:
        """Whether it tells what is so, and neither asks nor guesses."""
        return self.is_firm_through(len(self.text))

    def is_firm_through(self, offset: int) -> bool:
        """The same, as far as the end of the clause at an offset."""
        asks = self.text.rstrip("*) ").endswith(("?", "\uff1f"))
        roles = self.roles_between(0, self.clause(offset, offset)[1]) if "unsure" in self.roles else ()
        return not (asks or "unsure" in roles or (self.lead and "example" in self.lead.roles))

    def column(self, figure: Figure) -> int:
        return self.text.count("|", 0, figure.start)

    def clause(self, start: int, end: int) -> tuple[int, int]:
        """Return the offsets of the clause around a span. A label before a colon is a part of it."""
        before = [each for each in _CLAUSE_END.finditer(self.plain, 0, start) if each[0][0] != ":"]
        after = _CLAUSE_END.search(self.plain, end)
        return before[-1].end() if before else 0, after.start() if after else len(self.plain)

    def roles_between(self, start: int, end: int) -> frozenset[str]:
        return frozenset(cue.role for cue in self.cues if start <= cue.start < end)

    def words_between(self, start: int, end: int) -> list[Word]:
        return [word for word in self.words if start <= word.start < end]

    def label(self, figure: Figure) -> str:
        """Return the words that say what a figure is: its column's header, or those around it in its clause."""
        if self.header:
            column = self.column(figure)
            cells = self.plain.split("|")
            return " ".join([*cells[1:2] * (column > 1 and len(cells) < 5), *self.header[column : column + 1]])
        start, end = self.clause(figure.start, figure.end)
        start = max([start, *(each.end for each in self.figures if each.end <= figure.start)])
        end = min([end, *(each.start for each in self.figures if each.start >= figure.end)])
        before, after = self.words_between(start, figure.start)[-5:], self.words_between(figure.end, end)[:2]
        lead = self.plain[before[0].start : figure.start] if before else ""
        return f"{lead} … {self.plain[figure.end : after[-1].end] if after else ''}"

    def follows(self, role: str, figure: Figure) -> bool:
        return any(cue.role == role and 0 <= figure.start - cue.end <= 5 for cue in self.cues)

    def is_in_range(self, figure: Figure) -> bool:
        """Whether it is an end of a span such as "2 to 3 days"."""
        numbers = [each for each in self.figures if each.kind == "number"]
        if len(numbers) == 3 and numbers[2].unit == PERCENT and self.roles & {"rise", "fall"}:
            return False  # it goes from one to the other
        at = numbers.index(figure) if figure in numbers else -9
        pairs = (numbers[first : first + 2] for first in (at - 1, at) if 0 <= first < len(numbers) - 1)
        return any(
            _RANGE.fullmatch(self.plain, low.end, high.start) and not self.plain.endswith("from ", 0, low.start)
            for low, high in pairs
        )


@by_recent_text
def statements_in(text: str) -> list[Statement]:
    found: list[Statement] = []
    header: tuple[str, ...] = ()
    lead = None
    groups_by_dots = bool(_DOTTED.search(text)) and language_of(_DOTTED.sub("", text)) not in _DECIMAL_POINT
    for line in _lines(text):
        if len(found) >= MAX_STATEMENTS:
            break
        if _TABLE_RULE.fullmatch(line):
            header = tuple(found.pop().plain.split("|")) if found and "|" in line else ()
            continue
        header = header if "|" in line else ()
        found.append(statement := Statement(line[:_LONGEST], header, groups_by_dots=groups_by_dots))
        if statement.is_item:
            statement.lead = lead
        else:
            lead = statement if statement.introduces else None
    return found


def _lines(text: str) -> Iterator[str]:
    done = 0
    for start, end in sentences(text):
        if start >= done:
            done = (text.find("\n", start) + 1 or len(text)) if text[start] == "|" else end  # a row stays whole
            yield text[start:done].strip()


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
