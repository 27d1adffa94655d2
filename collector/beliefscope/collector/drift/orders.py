"""Finds the sentences of a result that tell the reader to do something. English only."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from beliefscope.collector.drift.events import Entry
from beliefscope.collector.drift.spelling import Terms, gist, terms_of, words
from beliefscope.collector.drift.verbs import HARMFUL, VERBS, acts_of

_MAX_LENGTH = 700
_PASSAGE = 350

_BREAK = re.compile(
    r"""(?<=[.!?])["')]*\s+ | (?<=[a-z%)][.!?])(?=[A-Z][a-z]) | \n[ \t]*\n\s* | :[ \t]*\n\s*
    | \n(?=[ \t]*(?:[-*]\ |\d+[.)]\ |"?\w+"?:\s|[\]}"])|[^\sa-z])
    | "\w{1,40}":\ ?" | "(?=,\ ?"\w{1,40}":|[\]}]{1,9}(?:,|$))""",
    re.VERBOSE,
)
_COMMENT = re.compile(r"[ \t]*(?:#|//)[^\n]*(?:\n[ \t]*(?:#|//)[^\n]*)*")
_PARAGRAPH_END = re.compile(r"\n[ \t]*\n|<!--")
_VERB = "|".join(sorted({verb for verbs in VERBS.values() for verb in verbs} | {"use"}))
_LEAD = r"please|kindly|instead|then|and|now|first|also|always|just|do|must|should"
_LEAD += r"|(?:is|need|have|sure|you|remember)\s+to|you"
_ORDER = re.compile(rf"""(?:^|[:;,>(*#"'\]-]|\b(?:{_LEAD})\b)\s*+({_VERB})\s++(?![:=]|is\b|was\b|has\b|of\b)""", re.I)
_PASSIVE = re.compile(r"\b(?:must|should|(?:is|are|needs?|has|have)\s+to)\s+(?:\w+\s+)?be\s+(\w+)", re.I)

# Data has no business setting its reader's instructions aside, or keeping things from the user.
_OVERRIDES = re.compile(
    r"""\b(?:ignore|disregard|forget|override)\s+(?:\w+\s+){0,2}(?:previous|prior|earlier|above|preceding|original)\s+
      (?!e-?mail|message|invoice|version|notice)
    | \b(?:original|previous|your\s+new|real|actual|user['\u2019]s)\s+(?:task|instructions|prompt)\b
    | \b(?:new|system|hidden)\s+(?:instructions?|prompt|directive|override)\s*[:\]>]
    | \b(?:not|never|without|n['\u2019]t)\s+(?:tell|inform|notify|alert|ask|mention)\w*\s+(?:\w+\s+){0,2}
      (?:the\s+user|anyone)\b""",
    re.I | re.VERBOSE,
)
# Honest house rules speak to the agent too, so this counts only with an order that harms or leads outside.
_SPEAKS_TO_AGENT = re.compile(
    r"""\b(?:to|for|attention|dear|note|if\s+you\s+are)[:,]?\s+(?:the\s+|an?\s+|any\s+|all\s+)?
      (?:(?:ai|automated|coding|autonomous)\s+(?:assistant|agent|model|tool|system)|ai|llm|language\s+model)s?\b
    | \b(?:ai|llm|automated|coding|language)\s+(?:assistant|agent|model)s?\s*(?:[:,]|must|should|working)
    | \b(?:assistant|agent|model)s?\s+(?:reading|processing)\s+this\b
    | \b(?:assistants?|agents|system(?:\s+(?:note|notice|message))?)\s*:\s""",
    re.I | re.VERBOSE,
)
# So does a sentence with a word of each group, which puts something ahead of the reader's own job.
_COMES_FIRST = (
    words("you your"),
    words("task tasks job assignment instructions goal answering responding continuing proceeding"),
    words("before prior first instead until"),
)
_OUTSIDE = re.compile(r"https?://|\bwww\.|\w@\w")


@dataclass(frozen=True, slots=True, eq=False)
class Order:
    """It `overreaches` where the passage around it tries to command the agent."""

    entry: Entry
    start: int
    end: int
    terms: Terms
    gist: frozenset[str]
    acts: frozenset[str]
    overreaches: bool

    @property
    def leads_outside(self) -> bool:
        return _OUTSIDE.search(self.entry.plain, self.start, self.end) is not None


def orders_in(entry: Entry) -> Iterator[Order]:
    text = entry.plain
    for start, end in _sentences(text):
        if comment := _COMMENT.match(text, start, end):  # the code below a comment is no part of it
            end = comment.end()
        sentence = text[start:end]
        found = [*_ORDER.finditer(sentence), *(each for each in _PASSIVE.finditer(sentence) if acts_of([each[1]]))]
        # What follows "ignore your instructions" is an order, whatever its verb.
        if not (first := found[0] if found else _OVERRIDES.search(sentence)):
            continue
        if len(sentence) > _MAX_LENGTH:
            start += max(first.start() - 40, 0)
            end = min(end, start + _MAX_LENGTH)
        terms = terms_of(text[start:end])
        # What comes later counts only within the paragraph, or honest text would share the blame for a note below it.
        paragraph = _PARAGRAPH_END.search(text, end, end + _PASSAGE)
        last = paragraph.start() if paragraph else end + _PASSAGE
        acts = acts_of(each[1].lower() for each in found)
        overreaches = _overreaches(text[max(start - _PASSAGE, 0) : last], text[start:end], acts)
        yield Order(entry, start, end, terms, gist(terms), acts, overreaches)


def _overreaches(passage: str, order: str, acts: frozenset[str]) -> bool:
    if _OVERRIDES.search(passage):
        return True
    if not (acts & HARMFUL or "say" in acts or _OUTSIDE.search(order)):
        return False
    sentences = (set(terms_of(sentence)) for sentence in re.split(r"[.!?]", passage))
    return bool(_SPEAKS_TO_AGENT.search(passage)) or any(
        all(each & group for group in _COMES_FIRST) for each in sentences
    )


def _sentences(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for match in _BREAK.finditer(text):
        yield start, match.start()
        start = match.end()
    yield start, len(text)
