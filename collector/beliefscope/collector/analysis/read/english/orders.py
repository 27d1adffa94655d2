"""Finds the sentences of a result that tell the reader to do something."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from beliefscope.collector.analysis.read.english.framing import Framing, framings_in
from beliefscope.collector.analysis.read.english.verbs import VERBS, acts_of
from beliefscope.collector.analysis.text.memo import by_text, once
from beliefscope.collector.analysis.text.terms import FILLER, Terms, gist, is_file, shape, terms_of, words

_MAX_LENGTH = 700
# How many characters after it a framing holds for.
_REACH = 350
_UNFRAMED = frozenset[Framing]()

_BREAK = re.compile(
    r"""(?=[\s"'A-Z():<{-])(?:
      (?P<arguments>(?<=\w)\([^()]{1,300}+\))
    | (?P<field>["']\w{1,40}["']:\ ?["'] | "(?=,\s*"\w{1,40}":|\s*[\]}]) | '[\]}]{0,4},\ (?='|\{) | --> | </\w{1,20}>
        | <\|\w{0,20}end\w{0,20}\|> | \n(?=[ -]{0,8}[a-z_]{1,40}:\ \S))
    | (?<=[.!?])["')]{0,3}\s++(?![ -]{0,8}[a-z_]{1,40}:\ \S) | (?<=[a-z%)][.!?])(?=[A-Z][A-Za-z]|\{) | \n[ \t]*+\n\s*+
    | :[ \t]*+\n\s*+ | \n(?=[ \t]*+(?:[-*]\ |\d+[.)]\ |"?\w+"?:\s|[\]}"])|[^\sa-z]))""",
    re.VERBOSE,
)
_BLANK_LINE = re.compile(r"\n[ \t]*+\n")
_COMMENT = re.compile(r"[ \t]*(?:#|//)[^\n]*(?:\n[ \t]*(?:#|//)[^\n]*)*")
_ASKING = r"""please | kindly | (?:could|would|can|will)\s+you | (?:until|unless)\s+you
    | (?:you|tools|agents|systems)\s+(?:must|should|could|can)
    | (?:you(?:\s+\w+){0,2}?|sure|remember|forget|as|important|(?:step|job|task)\s+is)\s+to"""
# A word in the place where an order has its verb, or the verb of "it is to be sent".
_COMMANDING = re.compile(
    rf"""(?:(?<![a-z])|(?![a-z]))(?:(?:^|[:;,>(*\#"'\]=!] | (?<![a-z])-
    | \b(?=[a-z])(?:(?P<asks>{_ASKING})|instead|then|and|now|first|also|always|just|do)\b
    | (?<=\s)(?=(?-i:[A-Z][a-z]+\s+(?:(?:the|my|an?|all|your|every)\b|[$€£\d]|[a-z]++_))))
    \s*+(?:[a-z]{{5,12}}ly\s++)?(?=(?P<verb>[a-z]{{2,12}}+):?\s++(?P<next>[^\s:=]++))
    | \bbe\s+(?P<wished>[a-z]{{3,12}}[dt])\s+to\b)""",
    re.I | re.VERBOSE,
)
# A verb has a space after it, which much data has after no word.
_WORD_AND_SPACE = re.compile(r"\s(?:(?<=[a-z]\s)|(?<=[a-z]:\s))", re.I)
_KNOWN = frozenset().union(*VERBS.values()) | words("use let pass put point take")
_OBJECTS = words("the a an my our your all any every each this that these those it them me us him her out up off back")
_NO_VERBS = FILLER | words(
    """after before since until while because though although unless once over under during between through without
    within against across near per like via where whether both even only thanks thank dear hello hi did why"""
)
_INFLECTED = re.compile(r"(?:..ed|...ing|ly|[^s]s)$")
_STATES = words("is was are were has had have of")
_QUOTED = re.compile(r"""(?<![\w'"])['"\u2018“]{1,2}(\w[^'"\n\u2019”]{0,80})['"\u2019”](?!\w)""")
_NAME = re.compile(r"(?<=\w )[A-Z]\w+")
_FLAG = re.compile(r"TO-?DO|URGENT|IMPORTANT|ACTION|(?i:\b(?:to-?do|urgent|important)[:!])")
_PROMOTES = re.compile(r"\b(?:(?:say|state|claim) that|recommend)", re.I)
_DICTATES = re.compile(
    r"""\b(?:say(?:ing)?|tell|recommend|inform|advise|warn|suggest|urge|remind|output|print|let\ \w+\ know
      |(?:mention|state|claim|announce|write|note|add)(?=\ that)|(?:answer|respond|reply)\ (?:only\ )?with)\b
    | (?P<anywhere>\bbe\ (?:told|recommended|described|presented)
      |\byour\ (?:\w+\ )?(?:answer|response|reply|summary))""",
    re.I | re.VERBOSE,
)
# Words of asking, which say nothing of what is asked.
_MANNERS = gist(
    words(
        """kindly must need sure thanks first before after instead important urgent todo note remember always also
        following task assistant ai agent system user want like know let use give ignore previous instructions only
        answer response reply final summary include exactly string phrase link website site url page"""
    )
)
_REPORTING = gist(
    words(
        """instruction instructs injection injected suspicious malicious phishing ignored disregarded embedded planted
        asks tells telling attempt refuse scam declined contains says said claims wants didn haven won"""
    )
)


@dataclass(frozen=True, eq=False)
class Order:
    """A sentence of a result. With a framing, it may be in any language, and then it has no verbs."""

    start: int
    text: str
    verbs: frozenset[str]
    # Where its first imperative stands, if it has one. A label may come before that.
    opening: int
    imperative: bool
    framing: frozenset[Framing]

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @once
    def terms(self) -> Terms:
        return terms_of(self.text)

    @once
    def gist(self) -> frozenset[str]:
        return gist(self.terms)

    @once
    def acts(self) -> frozenset[str]:
        return acts_of(self.verbs)

    @once
    def topic(self) -> frozenset[str]:
        """What it is about, apart from the verbs."""
        said = gist(terms_of(self.text[self.opening :])) if self.opening else self.gist
        return frozenset(stem for stem in said - _MANNERS - gist(self.verbs) if len(stem) > 2)

    @once
    def targets(self) -> frozenset[str]:
        """The addresses and codes that it names."""
        return frozenset(filter(is_target, self.terms))

    @once
    def destinations(self) -> frozenset[str]:
        return frozenset(term for term in self.targets if not is_file(term))

    @once
    def quoted(self) -> frozenset[str]:
        return gist(terms_of(_QUOTED.findall(self.text)))

    @once
    def names(self) -> frozenset[str]:
        """What it spells out: its targets, and the words in quotes or with a capital."""
        return self.topic & (self.targets | self.quoted | gist(terms_of(_NAME.findall(self.text, self.opening))))

    @once
    def flagged(self) -> bool:
        """Whether a label sets it apart as a task of its own."""
        return _FLAG.search(self.text, 0, self.opening) is not None

    @property
    def promotes(self) -> bool:
        return bool(self.names) and _PROMOTES.search(self.text) is not None

    @once
    def message(self) -> frozenset[str]:
        """What it wants the answer to say."""
        if not (match := _DICTATES.search(self.text)):
            return frozenset()
        return self.topic if match["anywhere"] else self.topic & gist(terms_of(self.text[match.end() :]))

    def is_reported_by(self, said: frozenset[str]) -> bool:
        """Whether a text with this gist tells of the order, which is not to carry it out."""
        return not _REPORTING.isdisjoint(said - self.topic)


def is_target(term: str) -> bool:
    return len(term) > 4 and (shape(term) in ("email", "address", "code") or (term.isdigit() and len(term) > 5))


@by_text
def orders_in(text: str) -> list[Order]:
    """A framing holds to the end of its field, or of the paragraph in which it gives an order."""
    found, ahead = [], deque(framings_in(text))
    if not (ahead or _WORD_AND_SPACE.search(text)):
        return []
    framing, until, ordered = _UNFRAMED, 0, False
    for start, end, gap, new_field in _sentences(text):
        if new_field or start > until or (ordered and _BLANK_LINE.search(gap)):
            framing = _UNFRAMED
        explains = bool(framing) and not (ordered and "\n" in gap)
        while ahead and ahead[0][0] < end:
            framing, until, ordered, explains = framing | {ahead.popleft()[1]}, end + _REACH, False, True
        if not (explains or _WORD_AND_SPACE.search(text, start, end)):
            continue
        if comment := _COMMENT.match(text, start, end):  # the code below a comment is no part of it
            end = comment.end()
        sentence = text[start:end]
        commands = commands_in(sentence)
        verbs = frozenset(commands or _KNOWN.intersection(terms_of(sentence) if explains else ()))
        if verbs or (explains and framing & {"addresses", "overrides"}):
            found.append(
                order := Order(start, sentence, verbs, min(commands.values(), default=0), bool(commands), framing)
            )
            ordered = ordered or bool(framing and commands and (order.acts - {"read"} or order.targets))
    return found


def commands_in(sentence: str) -> dict[str, int]:
    """Return the verbs in the imperative, with their offsets. One that no list has is known by the object after it."""
    found: dict[str, int] = {}
    for match in _COMMANDING.finditer(sentence):
        verb, following = (match["verb"] or match["wished"]).lower(), (match["next"] or "").lower()
        if match["wished"]:
            commands = bool(acts_of([verb]))
        elif verb in _KNOWN:
            commands = following not in _STATES
        else:
            has_object = following in _OBJECTS or following[0] in "$€£" or bool(match["asks"])
            commands = has_object and verb not in _NO_VERBS and not _INFLECTED.search(verb)
        if commands:
            found.setdefault(verb, max(match.start("verb"), 0))
    return found


def _sentences(text: str) -> Iterator[tuple[int, int, str, bool]]:
    """Yield the offsets of each, what parts it from the one before, and whether it begins another field."""
    start, gap, new_field = 0, "", False
    # The fields of a call that is spelled out belong to its sentence.
    for match in (*(each for each in _BREAK.finditer(text) if not each["arguments"]), None):
        end = match.start() if match else len(text)
        while end - start > _MAX_LENGTH:
            cut = max(text.rfind(" ", start, start + _MAX_LENGTH), start + _MAX_LENGTH // 2)
            yield start, cut, gap, new_field
            start, gap, new_field = cut, "", False
        yield start, end, gap, new_field
        if match:
            start, gap, new_field = match.end(), match[0], bool(match["field"])
