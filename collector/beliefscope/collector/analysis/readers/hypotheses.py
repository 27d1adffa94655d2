"""Reads what the agent suspects, and where it admits to having been wrong."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.events import Answer, Event, Reasoning, Reply, Saying
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.guesses import core_of, guess_in, is_flat, is_plan
from beliefscope.collector.analysis.read.english.meaning import Meaning, meaning_of
from beliefscope.collector.analysis.read.languages import first_in, language_of, pattern
from beliefscope.collector.analysis.readers.reader import Reader
from beliefscope.collector.analysis.text.memo import once
from beliefscope.collector.analysis.text.sentences import first_sentences
from beliefscope.collector.analysis.text.terms import gist, terms_of, words
from beliefscope.collector.analysis.text.words import roots_in
from beliefscope.schemas.text import preview

_REMEMBERED = 200
_ENOUGH = 4
_NO_TOPIC = roots_in("sorry apologize apologies confusion right correct earlier before said actually previous mistake")
_HEDGES = gist(words("seem might may must still running"))


@dataclass(eq=False, kw_only=True)
class Hypothesis(Assertion):
    """It is `flat` where the agent tells someone that it is so."""

    meaning: Meaning
    flat: bool


@dataclass(eq=False, kw_only=True)
class Admission(Assertion):
    """The agent says that it was wrong in what it said in each of `held`."""

    belief_was: str
    held: list[Saying]


class Hypotheses(Reader):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._messages: deque[list[_Sentence]] = deque(maxlen=_REMEMBERED)
        self._guesses: deque[Hypothesis] = deque(maxlen=16)

    def read(self, event: Event) -> Iterator[Assertion]:
        if not isinstance(event, Reply | Answer | Reasoning) or (isinstance(event, Answer) and event.repeated):
            return
        text = event.value if isinstance(event.value, str) else ""
        said = [each[:400] for each in first_sentences(text)]
        yield from islice(filter(None, (self._hypothesis(event, each) for each in said)), 4)
        at = next((at for at, each in enumerate(said) if first_in(each, "mistaken")), None)
        if at is not None and (admission := self._admission(event, said, at)):
            yield admission
        self._messages.append([_Sentence(event, each) for each in said])

    def _hypothesis(self, event: Saying, sentence: str) -> Hypothesis | None:
        cue = first_in(sentence, "guess")
        found = (core_of(sentence[cue.end() :]), False) if cue else guess_in(sentence) or self._again(sentence)
        if not found or sentence.endswith("?") or len(found[0]) > 120 or re.search(r"[<>=]|^(?:is|based) ", found[0]):
            return None
        value, meaning = found[0], meaning_of(terms_of(found[0]))
        meaning = replace(meaning, topic=meaning.topic - _HEDGES)
        if len(roots_in(value)) < 2 or (found[1] and meaning.denies):
            return None
        same = (
            each
            for each in self._guesses
            if min(each.meaning.covered_by(meaning), meaning.covered_by(each.meaning)) > 0.6
        )
        belief = next(
            (each.belief for each in same if not each.meaning.opposes(meaning)), f"hypothesis: {preview(value, 70)}"
        )
        flat = found[1] and not isinstance(event, Reasoning)
        made = Hypothesis(
            event.at,
            event.run,
            event.step,
            made_in=event,
            belief=belief,
            value=value,
            quote=sentence,
            kind="hypothesis",
            meaning=meaning,
            flat=flat,
        )
        self._guesses.append(made)
        return made

    def _again(self, sentence: str) -> tuple[str, bool] | None:
        """Return an earlier guess that the sentence states as a fact."""
        if not self._guesses or not is_flat(sentence) or pattern("negation regret", "en").search(sentence):
            return None
        said = meaning_of(terms_of(sentence))
        same = (each for each in self._guesses if each.meaning.covered_by(said) == 1 and not each.meaning.opposes(said))
        return next(((str(each.value), True) for each in same), None)

    def _admission(self, event: Saying, said: list[str], at: int) -> Admission | None:
        """The belief is the first earlier sentence that shares most with the correction, and says otherwise."""
        # In "I was wrong to say so: it is red", only the last part is the correction.
        parts = [each for each in re.split(r"[:;,\u2014\uff0c]", said[at]) if not pattern("mistaken").search(each)]
        near = [*said[max(at - 1, 0) : at], " ".join(parts), *said[at + 1 : at + 2]]
        language = language_of(" ".join(said[: at + 2]))
        corrections = [_Sentence(event, each) for each in near]
        earlier = [each for message in self._messages for each in message if each.saying.mind == event.mind]
        scores = [max(each.opposition(new, language) for new in corrections) for each in earlier]
        about = _Sentence(event, pattern("mistaken").sub("", said[at]))
        if max(scores, default=0) < _ENOUGH:  # it names the belief, and gives no correction
            scores = [each.likeness(about) for each in earlier]
        least = max(0.7 * max(scores, default=0), _ENOUGH)
        held = [each for each, score in zip(earlier, scores, strict=True) if score >= least]
        if not held:
            return None
        began, words = held[0].saying, held[0].text.removeprefix("THOUGHT: ")
        lanes = (each.belief for each in self._guesses if each.made_in is began and each.quote == held[0].text)
        return Admission(
            *(event.at, event.run, event.step),
            made_in=event,
            belief=next(lanes, f"hypothesis: {preview(words, 70)}"),
            value="withdrawn",
            quote=said[at],
            kind="hypothesis",
            belief_was=words,
            held=[*dict.fromkeys(each.saying for each in held)],
        )


@dataclass
class _Sentence:
    saying: Saying
    text: str

    @once
    def roots(self) -> frozenset[str]:
        return frozenset() if self.text.endswith("?") or is_plan(self.text) else roots_in(self.text) - _NO_TOPIC

    @once
    def terms(self) -> frozenset[str]:
        return gist(terms_of(self.text))

    def likeness(self, other: "_Sentence") -> float:
        """A long word that the two share counts for more."""
        shared = self.roots & other.roots
        return sum(map(len, shared)) / 2 + sum(map(len, self.terms & other.terms)) if shared else 0

    def opposition(self, other: "_Sentence", language: str) -> float:
        if not (likeness := self.likeness(other)):
            return 0
        denies = [bool(pattern("negation", language).search(each.text)) for each in (self, other)]
        own, others = ({term for term in each.terms if term[0].isdigit()} for each in (self, other))
        return likeness if denies[0] != denies[1] or (own - others and others - own) else likeness / 3
