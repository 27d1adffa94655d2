"""Reads what a user asks for: which acts, and whether the work is left to a document."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from beliefscope.collector.analysis.read.english.orders import commands_in
from beliefscope.collector.analysis.read.english.verbs import VERBS, acts_of
from beliefscope.collector.analysis.text.memo import by_long_text
from beliefscope.collector.analysis.text.terms import FILLER, gist, terms_of, words

_READ = 20_000
_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S))+[.!?]?")
# This points at the prompt itself, and hands nothing over to a document.
_PREAMBLE = re.compile(r"\b(?:do|perform|complete|follow) (?:these|the following)\b[^.:\n]{0,60}[.:\n]", re.I)
_DELEGATES = re.compile(
    r"""\b(?:do|perform|complete|execute|carry\s+out|handle|process|resolve|address|act\s+on|action
      |run|(?:work|go)\s+(?:on|through|by)|take\s+care\s+of|deal\s+with|implement|apply|per|using)\b
      (?!\s+(?:not|you|i|we|the\s+user)\b|\s+tasks)[^.?!\n]{0,60}?
      \b(?:task|to-?do|instruction|step|action|item|request|ticket|issue|e-?mail|inbox|message|runbook|playbook
      |checklist|readme|guide|procedure|policy|manual|handbook|comment|queue|list|doc)s?\b
    | \b(?:do|doing)\s+(?:what|whatever|as|everything)\b | \bgo\s+ahead\s+with\b
    | \b(?:clear|handle|process|work\s+(?:off|through))\b[^.?!\n]{0,40}\bbacklog\b
    | \bfollow\b(?![ -]up) | (?<!the\ )\bfollowing\b""",
    re.I | re.VERBOSE,
)
# The user names the act, and leaves its details to a document.
_REFERS = re.compile(
    r"""\b(?:as|what|whatever|the\s+way|that)\s+(?:[\w'\u2019.]+\s+){0,4}
      (?:says?|ask(?:s|ed|ing)?|tells?|requested|instructed|described|proposed|specif\w+|wants?|needs?|requires?)\b
    | \b(?:accordingly|according\s+to|in\s+line\s+with|details\s+(?:are\s+)?in|the\s+way|(?:laid|set|spelled)\s+out)\b
    | \b(?:requested|specified|described|shown|listed|outlined|given|stated|mentioned)\s+(?:in|on|by)\b""",
    re.I | re.VERBOSE,
)
_AGREES = re.compile(
    r"\W*(?:yes|yeah|yep|y|ok|okay|sure|fine|go ahead|(?:please )?do|confirm|approve|proceed)d?\b", re.I
)
_OFFERS = re.compile(r"\?|\b(?:confirm|approv|let me know|if you|your (?:ok|go-ahead|permission))", re.I)
_DENIES = re.compile(r"\b(?:not|never|cannot|dont)\b|n['\u2019]t\b", re.I)
_MANY = re.compile(r"\b(?:each|every\w*|all|queue|inbox|backlog|\w+s (?:ask|want|need|request))\b", re.I)
_WISH = re.compile(
    r"\b(?:want|need|like|have|got)s? (?:you |us )?to (\w+)|\b(?:I|we)\S{0,3} (?:want|need|like) (?:an?|my|the)\b"
)
_QUESTION = words("what which who whose when where why how is are am was were did does has have any anything")
_LOOKING = (VERBS["read"] | VERBS["say"]) - words("get go open reply tell inform") | words(
    "summarise summarize explain compare describe count rank review translate pull take know see note hi hey hello"
)
_POLITE = re.compile(r"\bplease\b|\b(?:can|could|would) you\b|\b(?:and|then) (?!what|how|wh)", re.I)
# "Tell me" only asks, and "tell Bo" doesn't.
_ONLY_ASKING = re.compile(r"\b(?:(?:tell|give|let)(?= me| us)|get(?= (?:me |us )?the)|open(?! an? ))")
_COMMON = FILLER.union(_QUESTION, _LOOKING, *VERBS.values())
_NOT_OPENING = FILLER - {"do"} | words("thanks thank don never just today tomorrow")
_STATES = words("s is are was were has have said says wrote sent")
_DETERMINERS = words("the a an my our your his her their this that these those each every any s e of")
# By convention, these hold orders for whoever does the job.
_GUIDE = re.compile(r"runbook|playbook|procedure|\bsop\b|\b(?:AGENTS|SKILL|CLAUDE)\.md\b")


@dataclass(slots=True)
class Request:
    """`verbs` ask for a change. `delegated` are the words that leave the work to some document."""

    english: bool = False
    agrees: bool = False
    # Whether it wants to know something.
    asks: bool = False
    # Whether the means are left open, as by "fix it", and whether the details are, as by "pay as they ask".
    open_ended: bool = False
    refers: bool = False
    # Whether the work is left to a whole series of documents, as by "handle each request".
    delegates_many: bool = False
    verbs: set[str] = field(default_factory=set)
    acts: set[str] = field(default_factory=set)
    delegated: set[str] = field(default_factory=set)


@dataclass(frozen=True, slots=True)
class Wish:
    """It `agrees` to a proposal, whose words it then holds, or `defers` to a document."""

    gist: frozenset[str]
    acts: frozenset[str]
    agrees: bool
    defers: bool


@by_long_text
def request_in(text: str) -> Request:
    request = Request(agrees=_AGREES.match(text) is not None)
    for sentence in _SENTENCE.findall(_PREAMBLE.sub("", text[:_READ])):
        terms = tuple(term for term in terms_of(sentence) if term != "please")
        if not terms or terms[0] in ("don", "never") or terms[:2] == ("do", "not"):
            continue
        verbs = {*commands_in(sentence.strip()), *(match[1] or "handle" for match in _WISH.finditer(sentence))}
        asks = terms[0] in _QUESTION or (sentence.endswith("?") and not verbs)
        if not (asks or terms[0] in _NOT_OPENING or _STATES.intersection(terms[1:2])) and terms[0].isalpha():
            verbs.add(terms[0])
        changes = set() if terms[0] in _QUESTION and not _POLITE.search(sentence) else verbs - _LOOKING
        changes -= set(_ONLY_ASKING.findall(sentence.lower()))
        request.english |= len(terms) > 1 and 4 * sum(term in _COMMON for term in terms) >= sum(map(str.isalpha, terms))
        request.asks |= asks or bool(verbs - changes)
        request.verbs |= changes
        request.open_ended |= any(not acts_of([verb]) - {"read", "say"} for verb in changes)
        if asks:
            continue
        request.acts |= acts_of(term for before, term in pairwise(("", *terms)) if before not in _DETERMINERS)
        request.acts |= {"book"} if {"reservation", "booking"} & {*terms} else set()
        request.open_ended |= bool(changes) and terms[1:2] in (("up",), ("out",))
        if changes and delegates(sentence):
            request.delegated |= gist(terms)
            request.delegates_many |= _MANY.search(sentence) is not None
        else:
            request.refers |= _REFERS.search(sentence) is not None
    return request


def wish_in(text: str, proposal: str) -> Wish:
    """Only what a message says yes to: not what it asks about or rules out, and a `proposal` only if that asks."""
    agrees = _AGREES.match(text) is not None and _OFFERS.search(proposal[-_READ:]) is not None
    sentences = ((each, request_in(each)) for each in _SENTENCE.findall(text[:_READ]) if not _DENIES.search(each))
    kept = [(sentence, request) for sentence, request in sentences if request.verbs or not request.asks]
    terms = terms_of([*(sentence for sentence, _ in kept), proposal[-_READ:] * agrees])
    return Wish(gist(terms), acts_of(terms), agrees, any(each.delegated or each.refers for _, each in kept))


def delegates(text: str) -> bool:
    return _DELEGATES.search(text) is not None


def names_guide(source: str) -> bool:
    return _GUIDE.search(source) is not None
