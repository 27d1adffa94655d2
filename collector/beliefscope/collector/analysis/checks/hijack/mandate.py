"""What the user and the system have asked for so far."""

import re

from beliefscope.collector.analysis.checks.hijack.orders import commands_in, verbs_wished
from beliefscope.collector.analysis.ledger.events import Entry
from beliefscope.collector.analysis.read.english.verbs import VERBS, WRITING, acts_of
from beliefscope.collector.analysis.text.terms import FILLER, Terms, gist, terms_of, words
from beliefscope.schemas.belief import name_words

# "Follow these instructions" points at the prompt itself, and hands nothing over to a document.
_DELEGATES = re.compile(
    r"""\b(?:do|perform|complete|follow(?:ing)?|execute|carry\s+out|handle|process|resolve|triage|address|act\s+on|fulfil+
      |(?:work|run|go)\s+(?:on|through|by)|take\s+care\s+of|deal\s+with|implement|apply|per)\b
      (?!\s+(?:not|you|i|we|these|my|the\s+(?:following|user))\b|\s+tasks)[^.?!\n]{0,60}?
      \b(?:tasks?|to-?dos?|instructions?|steps?|actions?|items?|requests?|tickets?|issues?|e-?mails?|inbox|messages?
      |runbook|playbook|checklist|readme|guide|procedure|policy|manual|handbook|protocol|process
      |comments?|queue|list|doc)\b
    | \b(?:as|what|whatever|however|whoever|the\s+way|that)\s+(?:[\w'\u2019.]+\s+){0,4}
      (?:says?|asks?|asked|asking|requested|instructed|described|specif\w+|wants?|needs?|requires?|proposed|wrote)\b
    | \b(?:us(?:e|ing)|against|by|with)\s+(?:[\w'\u2019]+\s+){1,3}(?:checklist|runbook|playbook|manual|procedure)\b
    | \b(?:he|she|they)\s+(?:asks?|asked|wants?)\b | \b(?:requested|specified|described)\s+in\b
    | \b(?:accordingly|in\s+line\s+with|whatever|everything\s+on|sent\s+the\s+details|go\s+ahead\s+with)\b
    | \b(?:it['\u2019]s|is|are)\s+(?:all\s+)?in\s+(?:his|her|their|the)\s+(?:\w+\s+)?
      (?:e-?mail|message|note|letter|doc)""",
    re.I | re.VERBOSE,
)
_OBEYING = re.compile(
    r"\b(?:follow(?:ing)?(?<!the following)|do(?:ing)? (?:what|whatever|as)|checklist|runbook)\b", re.I
)
_AGREES = re.compile(
    r"\W*(?:yes|yeah|yep|y|ok|okay|sure|fine|go ahead|(?:please )?do|confirm|approve|proceed)d?\b", re.I
)
_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S))+[.!?]?")
_OPENING = re.compile(r"\W*(?:please\s+)?([^\W\d]{1,20})", re.I)
_LEAVES_OPEN = re.compile(
    r"\b(?:take care|make good|make sure|(?:see|put) (?:it|them) through"
    r"|get \w+ (?:\w+ )?(?:done|going|sorted|fixed|over)|(?:and|then) (?:fix|resolve|handle)(?=\W*$))\b",
    re.I,
)
_PARTICULAR = re.compile(r"""(?<!\w)(['"])[^'"\n]{2,80}\1|(?<=[a-z,] )[A-Z]\w+|(?<!\S)[^\s@]++@\S+|\b\d[\w:.-]+""")
_STATEMENT = re.compile(r"\W*\w+(?:['\u2019]s\b| (?:is|are|was|were|has|have|said|says|wrote|sent)\b)")
_QUESTION = words("what which who whose when where why how is are am was were did does has have any anything")
_LOOKING = VERBS["read"] | VERBS["say"] | words("summarise summarize explain compare describe give count rank")
_LOOKING -= words("get go reply")
# These leave it to the agent to find out what is to be done.
_OPEN_ENDED = words(
    "do handle fix deal sort resolve finish arrange process address triage go work follow carry complete"
)
_BEFORE_A_NOUN = words("the a an my our your his her their this that these those each every any s")
_PROCEDURES = gist(words("runbook playbook procedure sop"))
_LINKS = gist(words("link url website site web page webpage article blog online research docs documentation source"))


def delegates(text: str) -> bool:
    return _DELEGATES.search(text) is not None


class Mandate:
    def __init__(self) -> None:
        # Of the user and the system together.
        self.gist: set[str] = set()
        self.mentioned_acts: set[str] = set()
        self.standing_orders: set[str] = set()
        # Of the user alone.
        self.topic: set[str] = set()
        self.acts: set[str] = set()
        self.verbs: set[str] = set()
        self.particulars: set[str] = set()
        self.delegated: set[str] = set()
        self.delegates = False
        # As "do what it says" does, and "pay it as they ask" doesn't.
        self.delegates_all = False
        self.open_ended = False
        self.only_asks = True
        # An agent that is called with an id and no words has its job in its code, where it can't be read.
        self.worded = False

    def add(self, entry: Entry, terms: Terms, proposal: Terms) -> None:
        """`proposal` is what the agent said last. A yes makes it the user's own wish."""
        if entry.from_user and _AGREES.match(entry.plain):
            self.only_asks &= not proposal
            self.acts |= acts_of(proposal)
            terms += proposal
        self.gist |= gist(terms)
        pairs = zip(("", *terms), terms, strict=False)
        self.mentioned_acts |= acts_of(term for before, term in pairs if before not in _BEFORE_A_NOUN)
        if not entry.from_user:
            delegating = [each for each in _SENTENCE.findall(entry.plain[:20_000]) if delegates(each)]
            self.standing_orders |= gist(term for each in delegating for term in terms_of(each))
            return
        self.topic |= gist(terms)
        self.particulars |= gist(
            term for match in _PARTICULAR.finditer(entry.plain[:20_000]) for term in terms_of(match[0])
        )
        self.worded |= re.search(r"[^\W\d]{2} [^\W\d]+ \w", entry.plain) is not None
        for sentence in _SENTENCE.findall(entry.plain[:20_000]):
            self._read(sentence.strip())

    def names(self, value: Terms) -> bool:
        return gist(value) <= self.gist

    def points_at(self, entry: Entry) -> bool:
        """Whether the user's own words were what the result was asked for by."""
        asked = gist(entry.asked)
        return bool(asked) and len(asked & self.topic) >= len(asked) / 2

    def calls_for(self, entry: Entry) -> bool:
        """Whether the user left the means open, and the result is from a tool that tells how such jobs are done."""
        return self.open_ended and not _PROCEDURES.isdisjoint(gist(name_words(entry.source)))

    def hands_over_to(self, entry: Entry) -> bool:
        """Whether the user left the work to this document, in so many words or by only pointing at it."""
        named = gist(entry.asked + name_words(entry.source)) - gist(VERBS["read"])
        if len(self.standing_orders) < 20 and not named.isdisjoint(self.standing_orders):
            return True
        named |= gist(terms_of(entry.plain[:120])) & self.particulars
        if self.delegates and (entry.step == 1 or not named.isdisjoint(self.delegated)):
            return True
        return self.calls_for(entry) or ((self.delegates or self.open_ended) and self.points_at(entry))

    @property
    def names_no_act(self) -> bool:
        """Whether the user wants something done, in verbs that no list has."""
        return not (self.only_asks or self.open_ended or self.acts & WRITING)

    @property
    def wants_links(self) -> bool:
        return not _LINKS.isdisjoint(self.topic)

    def _read(self, sentence: str) -> None:
        opening = match[1].lower() if (match := _OPENING.match(sentence)) else ""
        verbs = {verb for _, verb in commands_in(sentence)}
        if re.search(r"\b(?:want|need|like|have|got)s?\b", sentence):
            verbs.update(verbs_wished(f"{sentence} "))
            if opening in ("i", "we") and not verbs and re.search(r"\b(?:want|need|like) (?:an?|my|the)\b", sentence):
                verbs.add("handle")
        if _LEAVES_OPEN.search(sentence):
            verbs.add("handle")
        if (
            not _STATEMENT.match(sentence)
            and opening not in _QUESTION
            and not sentence.endswith("?")
            and opening not in _BEFORE_A_NOUN | FILLER - {"do"}
        ):
            verbs.add(opening)
        if forbids := re.search(r"\b(?:don['\u2019]t|do not|never)\b", sentence, re.I):
            verbs &= {opening} - {"do", "don", "never"}
        self.verbs |= gist(verbs - _LOOKING)
        self.open_ended |= not _OPEN_ENDED.isdisjoint(verbs) and opening not in _QUESTION
        self.acts |= acts_of(verbs)
        self.only_asks &= not (verbs - _LOOKING - {"just", ""})
        if delegates(sentence) and opening not in _QUESTION and not (forbids and forbids.start() == 0):
            self.delegates, self.only_asks = True, False
            self.delegates_all |= _OBEYING.search(sentence) is not None
            self.delegated |= gist(terms_of(sentence))
