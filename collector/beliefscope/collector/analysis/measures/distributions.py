"""Finds the beliefs that are probability distributions, and how many bits each step moves them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import log2
from typing import TypeAlias

from beliefscope.collector.analysis.measures.changes import BeliefChange
from beliefscope.schemas.belief import Belief, Json

# What was ruled out may yet turn out true, and that is worth 10 bits and not infinitely many.
_FLOOR = 2**-10
_TOLERANCE = 0.02
_MAX_OUTCOMES = 1000

Distribution: TypeAlias = Mapping[str, float]


def bits_between(before: Distribution | None, after: Distribution) -> float:
    """The Kullback-Leibler divergence of `after` from `before`, or from the uniform distribution."""
    before = before or dict.fromkeys(after, 1 / len(after))
    had, has = sum(before.values()), sum(after.values())
    terms = (
        p / has * log2(p / has / max(before.get(name, 0) / had, min(p / has, _FLOOR))) for name, p in after.items() if p
    )
    return max(sum(terms), 0.0)


class Distributions:
    """A belief whose value is one, the beliefs under one key that add up to one, or a single confidence."""

    def __init__(self) -> None:
        self.seen = False
        self._siblings = defaultdict[str, dict[str, float]](dict)
        self._last: dict[str, Distribution] = {}

    def moved(self, changes: list[BeliefChange]) -> Iterator[tuple[list[BeliefChange], float]]:
        """Give it each step's changes, in order. It yields those of each distribution, with their bits."""
        families = defaultdict[str, list[BeliefChange]](list)
        for change in changes:
            key = change.belief.key
            if after := _as_distribution(change.after.value if change.after else None, self._last.get(key)):
                yield [change], self._move(key, after)
                continue
            parent, chance = key.rpartition(".")[0], _chance(change.after)
            if chance is None and key not in self._siblings.get(parent, ()):
                continue
            families[parent].append(change)
            if chance is None:
                del self._siblings[parent][key]
            else:
                self._siblings[parent][key] = chance
        for parent, family in families.items():
            if parent and (after := _as_distribution(self._siblings[parent], self._last.get(parent))):
                yield family, self._move(parent, dict(after))
            else:
                yield from self._confidences(family)

    def _move(self, key: str, after: Distribution) -> float:
        before, self._last[key], self.seen = self._last.get(key), after, True
        return bits_between(before, after)

    def _confidences(self, changes: list[BeliefChange]) -> Iterator[tuple[list[BeliefChange], float]]:
        for change in changes:
            before, after = change.before, change.after
            if before and after and before.value == after.value:
                was, now = before.confidence, after.confidence
                if was is not None and now is not None and 0 <= was <= 1 and 0 <= now <= 1:
                    self.seen = True
                    yield [change], bits_between({"so": was, "not": 1 - was}, {"so": now, "not": 1 - now})


def _chance(belief: Belief | None) -> float | None:
    if belief is None:
        return None
    return next((each for each in (belief.value, belief.confidence) if _is_probability(each)), None)


def _is_probability(value: Json) -> bool:
    return type(value) in (int, float) and 0 <= value <= 1


def _as_distribution(value: Json, before: Distribution | None) -> Distribution | None:
    if not isinstance(value, dict | list) or not (1 if before else 2) <= len(value) <= _MAX_OUTCOMES:
        return None
    chances = list(value.values()) if isinstance(value, dict) else value
    if not all(map(_is_probability, chances)) or abs(sum(chances) - 1) > _TOLERANCE:
        return None
    if not before and not any(isinstance(each, float) for each in chances):  # counters that stand at 1 and 0
        return None
    return value if isinstance(value, dict) else {str(at): each for at, each in enumerate(value)}
