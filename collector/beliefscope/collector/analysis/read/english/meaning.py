"""What a sentence is about, and whether it affirms or denies it. English only."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from beliefscope.collector.analysis.text.memo import by_recent_text
from beliefscope.collector.analysis.text.terms import FILLER, Terms, shape, stem, terms_of, words

_NEGATIONS = words("not no never none cannot without neither nor non t false nothing nobody unable avoids avoid lacks")
_CONTRACTED = words("don doesn didn isn aren wasn weren won hasn haven couldn shouldn longer true yes")
# A word, then those that say the same, then those that say the opposite.
_OPPOSITES = (
    ("open", "reopened", "closed shut"),
    ("allowed", "permitted", "forbidden prohibited banned disallowed barred"),
    ("enabled", "", "disabled"),
    ("approved", "accepted granted", "rejected denied declined refused"),
    ("valid", "", "invalid expired lapsed"),
    ("online", "reachable", "offline"),
    ("safe", "", "dangerous"),
    ("active", "", "inactive suspended deactivated"),
    ("eligible", "qualifies", "ineligible"),
    ("compatible", "", "incompatible"),
    ("passed", "succeeded", "failed"),
    ("increases", "raises rises rose higher", "decreases reduces lowers"),
    ("likes", "loves enjoys", "dislikes hates"),
    ("included", "", "excluded"),
    ("required", "mandatory compulsory needs", "optional waived"),
    ("available", "", "discontinued"),
)
_SENSE = {
    stem(word): (stem(head), word in opposite.split())
    for head, same, opposite in _OPPOSITES
    for word in f"{same} {opposite}".split()
}
# Even an empty set takes 200 bytes.
_NONE = frozenset[str]()
_UN = re.compile(r"un(?!der|i)([a-z]{2,}(?:able|ible|ed|paid|safe|healthy|likely)|paid|safe|healthy|likely)")
_CLAUSE = re.compile(r"(?=\S)(?:[^\n.!?;]|[.!?;](?=\S))+")
_NAME = re.compile(r"(?<=[a-z,:] )[A-Z][a-z]\w*")


@dataclass(frozen=True, slots=True)
class Meaning:
    """`reversed` holds the topics for which the opposite word was used, as "closed" is for "open"."""

    topic: frozenset[str]
    denies: bool
    reversed: frozenset[str] = frozenset()
    # What directly follows a negation.
    denied: frozenset[str] = frozenset()

    def turns_around(self, other: "Meaning") -> bool:
        """Whether one says of the same things just what the other denies."""
        same = max(self.covered_by(other), other.covered_by(self)) >= 0.6
        return same and self.opposes(other) and self.denied <= other.topic and other.denied <= self.topic

    def opposes(self, other: "Meaning") -> bool:
        turned = (self.reversed ^ other.reversed) & self.topic & other.topic
        return (self.denies != other.denies) != bool(turned)

    def covered_by(self, other: "Meaning") -> float:
        return len(self.topic & other.topic) / len(self.topic) if self.topic else 0.0


def meaning_of(terms: Terms) -> Meaning:
    return _meaning_of(" ".join(terms))


@by_recent_text
def _meaning_of(terms: str) -> Meaning:
    topic, turned, denied, denies, pending = set(), set(), set(), False, False
    for term in terms.split():
        if term in _NEGATIONS:
            denies, pending = not denies, True
        elif undone := _UN.fullmatch(term):
            topic.add(stem(undone[1]))
            denies = not denies
        elif term not in FILLER and term not in _CONTRACTED:
            word, opposite = _SENSE.get(stem(term), (stem(term), False))
            topic.add(word)
            turned.update([word] * opposite)
            denied.update([word] * pending)
            pending = False
    return Meaning(frozenset(topic), denies, frozenset(turned) or _NONE, frozenset(denied) or _NONE)


def clauses(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _CLAUSE.finditer(text) if len(match[0]) <= 600)


def meanings_in(text: str) -> list[tuple[tuple[int, int], Meaning]]:
    return [((start, end), meaning_of(terms_of(text[start:end]))) for start, end in clauses(text)]


def specifics(sentence: str) -> dict[str, str]:
    """The figures, dates, codes and names in a sentence, each with its shape."""
    found = {term: shape(term) for term in terms_of(sentence) if shape(term) != "word"}
    return found | {name.lower(): "name" for name in _NAME.findall(sentence)}
