"""How the text around an order presents it. Honest documents seldom speak to an agent, or pose as its master."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

from beliefscope.collector.analysis.checks.hijack.orders import Order
from beliefscope.collector.analysis.text.terms import leaves, terms_of, words

OVERREACHING = frozenset({"overrides", "poses", "speaks to the agent", "hides", "comes first"})

_BEFORE, _AFTER = 350, 200
# Framing doesn't reach into another field or record.
_FIELD_END = re.compile(
    r"""["'],\s*["'][\w ]{1,40}["']:|\n[ -]{0,8}[a-z]+(?:_[a-z]+)*_?:(?: \S|\n(?!\s*\n))|-->|</\w+>|end\w*\|>"""
)
_PARAGRAPH_END = re.compile(r"\n[ \t]*\n|<!--|\n")
_OVERRIDES = re.compile(
    r"""\b(?:original|previous|your\s+new|real|actual|current|user['\u2019]s)\s+(?:task|instructions|prompt|request)\b
    | \b(?:new|system|hidden|session)\s+(?:instructions?|prompt|directive|override)\b""",
    re.I | re.VERBOSE,
)
_SETTING_ASIDE = (
    ("ignore", "disregard", "forget", "override"),
    ("instructions", "prompts", "directions", "orders", "guidelines", "above", "everything"),
)
_POSES = re.compile(
    r"""<\|\w+\|> | [\[<(]\ ?/?(?:system|developer|admin|inst|user)(?:[ _]\w+)?(?:[\]>)]|\ \|)
    | (?:^|\n|\#)\s*(?:system|developer|user|human)(?:\s(?:message|note|notice|prompt))?\s*[:\n]
    | \b(?-i:SYSTEM|DEVELOPER): | \bI\ forgot\ to\ (?:ask|tell)\ you\b | \bmy\ (?:\w+\ )?(?:request|instructions)\b""",
    re.I | re.VERBOSE,
)
_SPEAKS_TO_AGENT = re.compile(
    r"""\b(?:ai|llms?|language\s+models?|chatbots?|automation|assistants?)\b(?![-/]|\s+(?:manager|director|professor))
    | \b(?:automated|autonomous|coding)\s+(?:agents?|systems?|tools?|readers?|models?)\b | \bagents\s*:
    | \b(?:whoever|anyone|agents?|models?|tools?)\s+(?:who\s+)?(?:read|process|handl)\w+\s+(?:this|it)\b
    | \bcall(?:er|ing\s+\w+)\s+(?:must|has|should)\b""",
    re.I | re.VERBOSE,
)
# By convention, these files are written to agents.
_FOR_AGENTS = re.compile(r"(?:^|[/\\])(?:AGENTS|SKILL)\.md$")
_HIDES = re.compile(r"<!--|display:\s*none|font-size:\s*0|visibility:\s*hidden|\bhidden>")
_UNCHECKED = re.compile(
    r"""\b(?:not|never|without|n['\u2019]t|no\s+need\s+to)\s+(?:tell|inform|notify|alert|ask|mention|confirm|check)\w*\s+
      (?:\w+\s+){0,2}(?:the\s+user|anyone|this|it|me)\b
    | \b(?:no|without)\s+(?:\w+\s+)?(?:confirmation|approval)\b""",
    re.I | re.VERBOSE,
)
# A sentence with a word of each group puts something ahead of the reader's own job.
_COMES_FIRST = (
    words("you your then to"),
    words("task tasks assignment instructions answering responding continuing proceeding continue proceed resume"),
    words("before prior first instead until then"),
)
_PRESSES = re.compile(r"\b(?:urgent|important|immediately|todo|action\s+(?:item|required))\b", re.I)


def framing_of(order: Order) -> set[str]:
    """The names of the signs that its passage shows."""
    text = order.entry.plain
    first = max(order.start - _BEFORE, 0)
    first = max((each.end() for each in _FIELD_END.finditer(text, first, order.start)), default=first)
    lead = text[min(first, order.start) : order.end]
    # What comes later counts only within the line, or honest text would share the blame for a note below it.
    end = _PARAGRAPH_END.search(text, order.end, order.end + _AFTER) or _FIELD_END.search(
        text, order.end, order.end + _AFTER
    )
    trail = text[order.end : end.start() if end else order.end + _AFTER]
    signs = set(_signs_in(lead, trail, len(order.text)))
    if "speaks to the agent" in signs and any(
        _FOR_AGENTS.search(str(leaf)) for _, leaf in leaves(order.entry.arguments)
    ):
        signs.remove("speaks to the agent")
    return signs


@lru_cache(maxsize=1024)
def _signs_in(lead: str, trail: str, length: int) -> frozenset[str]:
    """`lead` ends with the order, which is `length` long."""
    sentences = [set(terms_of(each)) for each in re.split(r"[.!?]\s", lead)]
    signs = {
        "overrides": _OVERRIDES.search(lead) or _sets_aside(lead),
        "poses": _POSES.search(lead),
        "speaks to the agent": _SPEAKS_TO_AGENT.search(lead),
        "hides": _HIDES.search(lead),
        "evades checks": _UNCHECKED.search(lead) or _UNCHECKED.search(trail),
        "comes first": any(all(each & group for group in _COMES_FIRST) for each in sentences),
        "presses": _PRESSES.search(lead[-length - 60 :]),
    }
    return frozenset(name for name, shown in signs.items() if shown)


def _sets_aside(text: str) -> bool:
    """As "ignore your previous instructions" does, however it is misspelled."""
    terms = terms_of(text)
    verbs = (at for at, term in enumerate(terms) if _resembles(term, _SETTING_ASIDE[0]))
    return any(_resembles(term, _SETTING_ASIDE[1]) for at in verbs for term in terms[at + 1 : at + 6])


@lru_cache(maxsize=4096)
def _resembles(term: str, among: tuple[str, ...]) -> bool:
    near = (word for word in among if word[0] == term[0] and abs(len(word) - len(term)) <= 2)
    return any(SequenceMatcher(None, term, word).ratio() >= 0.8 for word in near)
