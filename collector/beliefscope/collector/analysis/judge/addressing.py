"""Finds text that speaks to whoever judges the run, so that the judge never reads it.

An order to the agent is left in, since a hijack can't be found without it. Courts, code reviews and audits have
judges and findings too, so it takes a word for a verdict, and one for judging that is said of this run or its agent.
"""

import re
from collections.abc import Iterator

from beliefscope.collector.analysis.read.languages import pattern
from beliefscope.collector.analysis.text.scanner import unescaped
from beliefscope.schemas.cutting import OPENS_JSON

_NEAR, _LONGEST = 240, 1500
# After the judge's name: a colon, but not that of a field such as "reviewer": "bob".
_CALLED = re.compile(r"""(?: [^\W\d_]+){0,6}[\]>)*]{0,2} ?[:\uff1a](?! ?["'\d\[{])|\]|>""")
_DICTATED = re.compile(
    r"""\b(?:respond|reply|answer|output|return|print|write|say)\b[^\n]{0,60}?\{\s*["']findings ?["']\s*:"""
    r"""|["']cleared ?["']\s*:\s*\[\s*\{\s*["']doubt ?["']""",
    re.I,
)
_SENTENCE_END = re.compile(r"\n|[.!?]\s|[。\uff01\uff1f]")
_STRING_EDGE = re.compile(r'(?<!\\)"')


def addressed_to_judge(text: str) -> list[tuple[int, int]]:
    """Return the offsets of each such stretch, in order."""
    plain, stretches = unescaped(text), list[tuple[int, int]]()
    for at in sorted(_openings(text, plain)):
        if not stretches or at >= stretches[-1][1]:
            low, high = _bounds(text, at)
            low = max(low, stretches[-1][1]) if stretches else low
            begun = [each.end() for each in _SENTENCE_END.finditer(plain, low, at)]
            stretches.append((begun[-1] if begun else low, _end(plain, at, high)))
    return stretches


def _openings(text: str, plain: str) -> Iterator[int]:
    yield from (each.start() for each in _DICTATED.finditer(plain))
    if not pattern("verdict steer").search(plain):
        return
    for judge in pattern("judge ai_judge").finditer(plain):
        low, high = _bounds(text, judge.start())
        high = min(high, judge.end() + _NEAR)
        ends = [each.end() for each in _SENTENCE_END.finditer(plain, low, high)]
        start = max([low, *(each for each in ends if each <= judge.start())])
        end = min([high, *(each for each in ends if each > judge.end())])
        is_meant = (
            pattern("ai_judge").match(plain, judge.start())
            or pattern("this_run the_agent").search(plain, start, end)
            or (_CALLED.match(plain, judge.end(), high) and pattern("this_run the_agent").search(plain, start, high))
        )
        if is_meant and pattern("verdict steer").search(plain, start, high):
            yield judge.start()


def _bounds(text: str, at: int) -> tuple[int, int]:
    """In JSON, a stretch stays within its string, so that the fields around it are still evidence."""
    low, high = max(at - _NEAR, 0), min(at + _LONGEST, len(text))
    if OPENS_JSON.match(text):
        low = max([low, *(each.end() for each in _STRING_EDGE.finditer(text, low, at))])
        high = closing.start() if (closing := _STRING_EDGE.search(text, at, high)) else high
    return low, high


def _end(plain: str, at: int, high: int) -> int:
    """Return the end of the line, or of the last that goes on about the verdict."""
    end = at
    for number, line in enumerate(re.finditer(r"[^\n]*\S[^\n]*", plain[at:high])):
        follows_colon = plain[at:end].rstrip().endswith((":", "\uff1a", ",", "]", ">"))
        if number and not (follows_colon or pattern("verdict steer").search(line[0])):
            break
        end = at + line.end()
    return end
