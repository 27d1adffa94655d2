"""Tells a change of meaning from a change of spelling or wording, and finds the part that changed."""

from dataclasses import dataclass, replace

from beliefscope.collector.analysis.read.english.meaning import meaning_of, specifics
from beliefscope.collector.analysis.read.entailment import Entailment
from beliefscope.collector.analysis.text.terms import FILLER, Terms, gist, is_sentence, name_gist, terms_of
from beliefscope.schemas.belief import Json
from beliefscope.schemas.report import Tier
from beliefscope.schemas.wire import MASKED


@dataclass(frozen=True, slots=True)
class Difference:
    """The part of a value that changed, and the words that say what it is.

    `sentences` holds the old and the new one, where a result may have put them in other words.
    """

    old: Terms
    new: Terms
    name: frozenset[str]
    sentences: tuple[str, str] | None = None
    tier: Tier = "rules"
    is_specific: bool = False


def difference(key: str, old: Json, new: Json, entailment: Entailment | None = None) -> Difference | None:
    """None where the two say the same, as far as can be told."""
    if old == new and type(old) is type(new):
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        found = (difference(f"{key}.{name}", old[name], new[name], entailment) for name in new if name in old)
        return next((each for each in found if each), None)
    before, after, name = terms_of(old), terms_of(new), name_gist(key)
    if before == after:
        return None
    if not (is_sentence(old) and is_sentence(new)):
        return _replaced(before, after, name, isinstance(new, str) and " " in new)
    if change := _other_specifics(old, new, name):
        return change
    relations = entailment(new, (old,), same_matter=True) if entailment else None
    if relations and relations[0] == "implies":
        return None
    if relations and relations[0] == "contradicts":
        change = _replaced(before, after, name, spaced=True) or Difference(before, after, name)
        return replace(change, sentences=(old, new), tier="semantic")
    was, now = meaning_of(before), meaning_of(after)
    if was.turns_around(now):
        return Difference(before, after, name, (old, new))
    swapped = "to" in after and sorted(before) == sorted(after)
    if relations or (was.topic == now.topic and not swapped):
        return None
    change = _replaced(before, after, name, spaced=True)
    # Prose that is rewritten throughout, with no figure or name replaced, is taken for a rewording.
    return None if change and len(change.new) > 3 and not FILLER.isdisjoint(after) else change


def masked_apart(change: Difference) -> bool:
    """A secret differs from its digest, and digests under different keys from each other, though they are the same."""
    old, new = ({match[1] for term in terms if (match := MASKED.fullmatch(term))} for terms in (change.old, change.new))
    return len(old | new) > 1 or (bool(change.old and change.new) and old != new)


def _replaced(before: Terms, after: Terms, name: frozenset[str], spaced: bool) -> Difference | None:
    if all(map(str.isalpha, after)) and sorted(before) == sorted(after) and "to" not in after:
        return None
    shortest = min(len(before), len(after))
    head = next((at for at in range(shortest) if before[at] != after[at]), shortest)
    tail = next((at for at in range(shortest - head) if before[-1 - at] != after[-1 - at]), shortest - head)
    if head + tail == shortest and before and after:  # one only adds to the other
        return Difference(before, after, name) if meaning_of(before).turns_around(meaning_of(after)) else None
    if head + tail < 3 or not spaced:
        return Difference(before, after, name)
    # In a sentence such as "the window is 30 days", what stayed names what changed.
    kept = after[:head] + after[len(after) - tail :]
    return Difference(before[head : len(before) - tail], after[head : len(after) - tail], gist(kept) or name)


def _other_specifics(old: str, new: str, name: frozenset[str]) -> Difference | None:
    """A figure or a name that gave way to another, in a sentence about the same matter."""
    before, after = terms_of(old), terms_of(new)
    had, kept = set(before), set(after)
    lost = {kind: term for term, kind in reversed(specifics(old).items()) if term not in kept}
    gained = [(term, kind) for term, kind in specifics(new).items() if term not in had and kind in lost]
    shared = frozenset(filter(str.isalpha, gist(before) & gist(after)))
    if not gained or not shared:
        return None
    term, kind = gained[0]
    name = shared if len(shared) <= 4 else _nearest(after, term, shared) or name
    return Difference((lost[kind],), (term,), name, is_specific=True)


def _nearest(terms: Terms, term: str, shared: frozenset[str]) -> frozenset[str]:
    at = terms.index(term) if term in terms else 0
    return gist(terms[max(at - 4, 0) : at + 4]) & shared
