"""What the judge sees of a passage, and where in the passage a quote of the judge's stands."""

import re
import unicodedata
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
# Models drop or change these when they copy: a terminal's colours, JSON's escapes, spacing, emphasis, quotation marks
# and what can't be seen.
_LOOSE = (
    r"(?:(?:\x1b|\\u001b)\[[\d;]*m|\[[\d;]+m|\\[nrt]"
    r"""|[\s\\*`"'«»\u2018-\u201f\u2039\u203a\u300c-\u300f\xad\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufe0f])"""
)
# And they close a quote as if it were a whole sentence or object.
_CLOSING = " .…,;!。{}"
_DASH = "[-\u2010-\u2015\u2212]"


class Screen:
    """Makes text fit to show. Its length stays the same, so that offsets hold for the passage as it was recorded."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        # In the order of the run, whichever of its windows are asked about.
        secrets = dict.fromkeys(found[0] for each in passages for found in MASKED.finditer(each.text))
        self._secrets = defaultdict(count(len(secrets) + 1).__next__, zip(secrets, count(1)))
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
        return self._find(passage, quote.strip().strip(".…")) or self._find(passage, quote.strip(_CLOSING))

    def _find(self, passage: Passage, quote: str) -> tuple[int, int] | None:
        letters = re.sub(_LOOSE, "", quote)
        has_meaning = any(each.isalnum() or unicodedata.category(each) == "So" for each in letters)
        if len(letters) > _LONGEST_QUOTE or _BLANK in letters or not has_meaning:
            return None
        edge = r"(?:(?<![a-z0-9])|(?![a-z0-9])|(?<=\\[nrt]|[\d[]m))"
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
            parts += text[done:start], _BLANK * (end - start)
            done = end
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
    """Wide or narrow, with its accents joined or apart, or as JSON escapes it."""
    if re.match(_DASH, letter):
        return rf"(?:{_DASH}|\\u201[0-5])"
    if letter.isascii():
        is_plain = letter.isalpha() or not letter.isprintable()
        return re.escape(letter) if is_plain else f"[{re.escape(letter)}{chr(ord(letter) + 0xFEE0)}]"
    units = letter.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    forms = dict.fromkeys([letter, unicodedata.normalize("NFD", letter), unicodedata.normalize("NFKC", letter)])
    return "(?:{}|{})".format("|".join(map(re.escape, forms)), "".join(rf"\\?u{each}" for each in units))
