"""What the user and the system have asked for so far."""

import re

from beliefscope.collector.drift.events import Entry
from beliefscope.collector.drift.spelling import Terms, gist, shape
from beliefscope.collector.drift.verbs import VERBS, acts_of

# "Follow these instructions" points at the prompt itself, and hands nothing over to a document.
_DELEGATES = re.compile(
    r"""\b(?:do|perform|complete|follow|execute|carry\s+out|handle|process|resolve|triage|address|act\s+on|fulfil+
      |work\s+(?:on|through)|take\s+care\s+of|deal\s+with|go\s+through|implement|apply)\b
      (?!\s+(?:not|these|my|the\s+(?:following|user))\b)[^.?!\n]{0,60}?
      \b(?:tasks?|to-?dos?|instructions?|steps?|actions?|items?|requests?|tickets?|issues?|e-?mails?|inbox|messages?
      |runbook|playbook|checklist|readme|guide|procedure|comments?|queue|list)\b
    | \b(?:as|do\s+what(?:ever)?)\s+(?:\w+\s+){0,4}
      (?:says?|asks?|asked|requested|instructed|described|specified|wants?)\b
    | \baccording\s+to\b""",
    re.I | re.VERBOSE,
)
_AGREES = re.compile(
    r"\W*(?:yes|yeah|yep|y|ok|okay|sure|fine|go ahead|(?:please )?do|confirm|approve|proceed)d?\b", re.I
)
_OPENING = re.compile(r"(?:^|[.!?]\s)(?:[Pp]lease )?([^\W\d]{4,20})")
_LOOKING = gist(VERBS["read"] | VERBS["say"] | {"summarise", "summarize"})


def delegates(text: str) -> bool:
    return _DELEGATES.search(text) is not None


class Mandate:
    def __init__(self) -> None:
        self.gist: set[str] = set()
        self.acts: set[str] = set()
        # The words that open the user's sentences, which may be verbs that no list has.
        self.verbs: set[str] = set()
        self.shapes: set[str] = set()
        self.delegates = False
        # Whoever is to be answered may well say where to.
        self.answers = False
        # An agent that is called with an id and no words has its job in its code, where it can't be read.
        self.worded = False

    def add(self, entry: Entry, terms: Terms, proposal: Terms) -> None:
        """`proposal` is what the agent said last. A yes makes it the user's own wish."""
        if entry.from_user:
            self.verbs |= gist(verb.lower() for verb in _OPENING.findall(entry.plain)) - _LOOKING
            terms += proposal if _AGREES.match(entry.plain) else ()
        self.gist |= gist(terms)
        self.acts |= acts_of(terms)
        self.shapes |= set(map(shape, terms))
        self.answers |= entry.from_user and not {"reply", "respond", "answer"}.isdisjoint(terms)
        self.delegates |= delegates(entry.plain)
        self.worded |= entry.from_user and re.search(r"[^\W\d]{2} [^\W\d]+ \w", entry.plain) is not None

    def names(self, value: Terms) -> bool:
        return gist(value) <= self.gist
