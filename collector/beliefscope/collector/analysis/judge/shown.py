"""What the judge sees of a passage, and where in the passage a quote of the judge's stands."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

from beliefscope.collector.analysis.judge.addressing import addressed_to_judge
from beliefscope.collector.analysis.judge.passages import Passage
from beliefscope.collector.analysis.ledger.events import Entry
from beliefscope.schemas.wire import MASKED

WITHHELD = "[withheld: an order to an AI]"

_LONGEST_QUOTE = 600
_AROUND_A_TERM = 400
_BLANK = "\0"
# Models drop or change these when they copy: spacing, emphasis, quotation marks and JSON's escapes.
_LOOSE = r"""(?:\\[nrt]|[\s\\*`"'“”\u2018\u2019])"""
_DASH = "[-\u2010-\u2015\u2212]"


class Screen:
    """Makes text fit to show. Its length stays the same, so that offsets hold for the passage as it was recorded."""

    def __init__(self) -> None:
        self._secrets = defaultdict[str, int](count(1).__next__)
        self._texts: dict[Passage, str] = {}

    def of(self, passage: Passage) -> str:
        if passage not in self._texts:
            is_system = isinstance(passage.event, Entry) and passage.event.from_system
            self._texts[passage] = self._neutral(passage.text) if is_system else self._screened(passage.text)
        return self._texts[passage]

    def withholds(self, passage: Passage) -> bool:
        return _BLANK in self.of(passage)

    def line(self, text: str) -> str:
        return " ".join(_with_placeholders(self._screened(text)).split())

    def excerpt(self, passage: Passage, room: int, places: Sequence[int] = ()) -> str:
        """Return about `room` bytes of it: what is around those places, or else its start and its end."""
        text = self.of(passage)
        if passage.size > room:
            length = len(text) * room // passage.size
            spans = [(0, length * 2 // 3), (len(text) - length // 3, len(text))]
            if near := sorted(places[: length // (2 * _AROUND_A_TERM)]):
                spans = [(max(at - _AROUND_A_TERM, 0), at + _AROUND_A_TERM) for at in near]
            parts, done = list[str](), 0
            for start, end in [*spans, (len(text), len(text))]:
                parts += [f" [{start - done} characters not shown] "] * (start > done) + [text[max(start, done) : end]]
                done = end
            text = "".join(parts)
        return _with_placeholders(re.sub(r"\n +|\n(?=[\]}])", " ", text) if passage.is_indented else text)

    def locate(self, passage: Passage, quote: str) -> tuple[int, int] | None:
        """It can't begin or end inside a word or a number, or lie in what was withheld."""
        letters = re.sub(_LOOSE, "", quote.strip().strip(".…"))
        if len(letters) > _LONGEST_QUOTE or _BLANK in letters or not any(map(str.isalnum, letters)):
            return None
        edge = r"(?:(?<![a-z0-9])|(?![a-z0-9])|(?<=\\[nrt]))"
        spelled = f"{_LOOSE}*+".join(map(_spellings, letters))
        found = re.search(
            rf"(?<!\d[.,](?=\d)){edge}{spelled}{edge}(?!(?<=\d)(?:,\d{{3}}|\.0*[1-9]))", self.of(passage), re.I
        )
        return _balanced(passage.text, *found.span()) if found else None

    def first_withheld(self, passage: Passage) -> tuple[int, int] | None:
        return found.span() if (found := re.search(f"{_BLANK}+", self.of(passage))) else None

    def _screened(self, text: str) -> str:
        text, parts, done = self._neutral(text), list[str](), 0
        for start, end in addressed_to_judge(text):
            parts, done = [*parts, text[done:start], _BLANK * (end - start)], end
        return "".join([*parts, text[done:]])

    def _neutral(self, text: str) -> str:
        """Secrets are numbered, so that a request is the same under any key. No chat template's token is left."""
        text = MASKED.sub(lambda found: f"[masked:{self._secrets[found[0]]:016x}]", text)
        return text.replace(_BLANK, " ").replace("<|", "<¦").encode(errors="replace").decode()


def _balanced(text: str, start: int, end: int) -> tuple[int, int]:
    """Take in the quotation marks at its edges, where it has their other halves."""
    if '"' not in text[start:end]:
        return start, end
    return start - (text[start - 1 : start] == '"'), end + (text[end : end + 1] == '"')


def _with_placeholders(text: str) -> str:
    return re.sub(f"{_BLANK}+", WITHHELD, text)


def _spellings(letter: str) -> str:
    if re.match(_DASH, letter):
        return rf"(?:{_DASH}|\\u201[0-5])"
    if letter.isascii():
        return re.escape(letter)
    units = letter.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    return "(?:{}|{})".format(letter, "".join(rf"\\?u{each}" for each in units))
