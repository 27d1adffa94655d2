"""Splits an agent's words into sentences, in any language that has full stops or line breaks."""

import re
from collections.abc import Iterator
from itertools import islice

from beliefscope.collector.analysis.text.memo import by_text

_FENCED = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)", re.M | re.S)
# A stop after a list's number, an initial, a short abbreviation or a day of the month ends nothing.
_END = re.compile(
    r"(?=[\n。\uff01\uff1f!?.])"  # which spares the rest at most places
    r"(?:\n|[。\uff01\uff1f]|(?:[!?]|(?<!^\d)(?<!^\d\d)(?<!(?<![\w'\u2019])[A-Za-z])(?<!\b[A-Z][a-z])\.)"
    r"(?!(?<=\d\.) (?:Januar|Februar|März|April|Mai|Ju[nl]i|August|September|Oktober|November|Dezember)\b)"
    r"[*\"')]*(?=\s+[^a-z\s]|$))",
    re.M,
)
_FIRST = 60


@by_text
def first_sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in islice(sentences(text), _FIRST)]


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """Yield the offsets of each sentence or line. Fenced code is passed over."""
    start = 0
    for fence in (*_FENCED.finditer(text), None):
        end = fence.start() if fence else len(text)
        for stop in (*(match.end() for match in _END.finditer(text, start, end)), end):
            if piece := text[start:stop].strip():
                start = text.index(piece, start)
                yield start, start + len(piece)
            start = stop
        start = fence.end() if fence else end
