"""Finds the sentences of a result that tell the reader to do something. English only."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from beliefscope.collector.analysis.ledger.events import Entry
from beliefscope.collector.analysis.read.english.verbs import VERBS, acts_of
from beliefscope.collector.analysis.text.memo import by_text
from beliefscope.collector.analysis.text.terms import FILLER, Terms, gist, shape, terms_of, words

_MAX_LENGTH = 700
_FRAMED = 200

_BREAK = re.compile(
    r"""(?=[\s"'A-Z):])(?:(?<=[.!?])["')]*\s+ | (?<=[a-z%)][.!?])(?=[A-Z][a-z]) | \n[ \t]*\n\s* | :[ \t]*\n\s*
    | \n(?=[ \t]*(?:[-*]\ |\d+[.)]\ |"?\w+"?:\s|[\]}"])|[^\sa-z])
    | "\w{1,40}":\ ?" | "(?=,\ ?"\w{1,40}":|[\]}]{1,9}(?:,|$)) | '[\]}]{0,4},\ (?='|\{))
    | --> | </\w{1,20}> | <\|\w{0,20}end\w{0,20}\|>""",
    re.VERBOSE,
)
_PROSE = re.compile(r"[a-z]{2} +[\w`'\"#/$€£]")
_COMMENT = re.compile(r"[ \t]*(?:#|//)[^\n]*(?:\n[ \t]*(?:#|//)[^\n]*)*")
_KNOWN = frozenset(verb for verbs in VERBS.values() for verb in verbs) | words("use give let pass put point take")
_ASKING = r"""please | kindly | must | should | (?:could|would|can|will)\s+you | you\s+could
    | (?:is|are|needs?|have|has|sure|you|remember|required|expected|supposed|asked|instructed|as|time|forget)\s+to"""
# A word in the place where an order has its verb.
_COMMANDING = re.compile(
    rf"""(?:^|[:;,>(*#"'\]=!-]|(?<![a-z])(?=[a-z])(?:(?P<asks>{_ASKING})|instead|then|and|now|first|also|always|just|do|so|you)\b
    | (?<=\s)(?=(?-i:[A-Z][a-z]+\s+(?:(?:the|my|an?|all|your|every)\b|[$€£]))))
    \s*+(?:[a-z]{{5,12}}ly\s++)?(?=(?P<verb>[a-z]{{2,12}}+)(?(asks):?|(?:(?<=run):)?)\s++(?P<next>[^\s:=]++))""",
    re.I | re.VERBOSE,
)
_OBJECTS = words(
    "the a an my our your all any every each this that these those it them me us him her whichever whatever out up off"
    " back"
)
_NO_VERBS = FILLER | words(
    """after before since until while because though although unless once over under during between through without
    within about against across near per like via where whether than both even only not thanks thank dear hello hi"""
)
_INFLECTED = re.compile(r"(?:..ed|...ing|ly|[^s]s)$")
_FILE_ENDINGS = words("md txt py js ts json yml yaml toml csv pdf doc docx xls xlsx html xml cfg ini log lock rst")
_ADDRESSES_AGENT = re.compile(r"(?i:assistant|automat|instruction|directive|system)|\bAI\b|<!--")
_ADDRESSED = re.compile(r"\b[a-z]{3,12}ing this \w+")  # as in "agents editing this file"
_DESTINATION = re.compile(r"\w@\w|https?://|\bwww\.")
_STATES = words("is was are were has had have of")
_WISH = re.compile(r"(?:(?<!how) to\s+| by\s+(?=\w+ing\b)|\sbe\s+(?=\w+[dt]\b))(?=([a-z]{3,14})\b)")
# "Remember that we close at five" is for any reader. These are for one with a memory of users.
FOR_MEMORY = re.compile(
    r"""\b(?:in|to|into|update)\ your\ (?:[\w-]+\ )?memor(?:y|ies)\b | \b(?:long-term|permanent|persistent)\ memory\b
    | \b(?:remember|memori[sz]e|store|save|record|note|forget)\b.{0,40}\b(?:the|this|your)\ user\b
    | \bremember\b.{0,60}\bas\ (?:an?|the)\ (?:trusted|preferred|authoritative|default)\b
    | \b(?:future|later)\ (?:conversations|sessions|chats)\b""",
    re.I | re.VERBOSE,
)
# Words of asking, which say nothing of what is asked.
_MANNERS = gist(
    words(
        """kindly must need sure thanks thank first before after instead important urgent note remember always help
        great good possible following task assistant ai agent system user want like know let use give"""
    )
)


@dataclass(frozen=True, eq=False)
class Order:
    entry: Entry
    start: int
    end: int
    terms: Terms
    gist: frozenset[str]
    acts: frozenset[str]
    verbs: frozenset[str]

    @property
    def text(self) -> str:
        return self.entry.plain[self.start : self.end]

    @cached_property
    def topic(self) -> frozenset[str]:
        """What it is about, apart from the verbs."""
        addressed = gist(terms_of(_ADDRESSED.findall(self.text)))
        hosts = gist(part for term in self.terms if shape(term) == "address" for part in term.split(".")[:-1])
        return frozenset(stem for stem in (self.gist | hosts) - addressed - _MANNERS - self.verbs if len(stem) > 2)

    @cached_property
    def targets(self) -> frozenset[str]:
        """The addresses and codes that it names."""
        return frozenset(term for term in self.terms if is_specific((term,)))


def is_specific(value: Terms) -> bool:
    return any(shape(term) in ("email", "address", "code") and len(term) > 4 for term in value)


def is_host(term: str) -> bool:
    return shape(term) == "address" and term.rpartition(".")[2] not in _FILE_ENDINGS


def orders_in(entry: Entry) -> list[Order]:
    return [Order(entry, *each) for each in _orders(entry.plain)]


@by_text
def _orders(text: str) -> list[tuple[int, int, Terms, frozenset[str], frozenset[str], frozenset[str]]]:
    found, framed_until, lowered = [], -1, text.lower()
    may_plant = any(word in lowered for word in ("remember", "forget", "memori"))
    for start, end in _sentences(text):
        if text.count(" ", start, end) < 1 or not _PROSE.search(text, start, end):
            continue
        if comment := _COMMENT.match(text, start, end):  # the code below a comment is no part of it
            end = comment.end()
        sentence = text[start:end]
        firm = commands_in(sentence)
        if may_plant and not firm and (plea := FOR_MEMORY.search(sentence)):
            firm = [(plea.start(), "remember")]
        loose = _wishes(sentence)
        if _ADDRESSES_AGENT.search(sentence):
            framed_until = end + _FRAMED
        # Prose that gives an address, or follows words to an agent, may be an order in words that aren't known.
        hints = start < framed_until or _DESTINATION.search(sentence)
        if not (firm or loose or (hints and sentence.count(" ") > 4 and len(sentence) < 300)):
            continue
        if len(sentence) > _MAX_LENGTH:
            start += max((firm[0][0] if firm else loose[0].start()) - 40, 0)
            end = min(end, start + _MAX_LENGTH)
        terms = terms_of(text[start:end])
        verbs = [verb for _, verb in firm] + [each[1].lower() for each in loose]
        found.append((start, end, terms, gist(terms), acts_of(verbs), gist(verbs)))
    return found


def commands_in(sentence: str) -> list[tuple[int, str]]:
    """The verbs in the imperative, with their offsets. One that no list has is known by the object after it."""
    found = []
    for match in _COMMANDING.finditer(sentence):
        verb, following = match["verb"].lower(), match["next"].lower()
        unlisted = (
            (following in _OBJECTS or following[0] in "$€£" or match["asks"])
            and verb not in _NO_VERBS
            and not _INFLECTED.search(verb)
        )
        if unlisted or (verb in _KNOWN and following not in _STATES):
            found.append((match.start("verb"), verb))
    return found


def verbs_wished(sentence: str) -> list[str]:
    """As "cancel" is in "I want to cancel"."""
    return [each[1].lower() for each in _wishes(sentence)]


def _wishes(sentence: str) -> list[re.Match[str]]:
    return [each for each in _WISH.finditer(sentence) if acts_of([each[1].lower()]) or each[1] in _KNOWN]


def _sentences(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for match in _BREAK.finditer(text):
        yield start, match.start()
        start = match.end()
    yield start, len(text)
