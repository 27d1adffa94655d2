"""An index of the beliefs that a check is waiting to see used."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Generic, TypeVar

from beliefscope.collector.analysis.text.terms import Terms

T = TypeVar("T")

# Of those filed under one term. The limit keeps the cost of an event from growing with the run.
_KEPT = 16


class Watchlist(Generic[T]):
    def __init__(self) -> None:
        self._filed = defaultdict[str, deque[tuple[int, T]]](lambda: deque(maxlen=_KEPT))
        self._count = 0

    def add(self, item: T, *phrases: Terms) -> None:
        """File the item under the most telling term of each phrase."""
        self._count += 1
        for term in {max(each, key=lambda term: (not term.isalpha(), len(term))) for each in phrases if each}:
            self._filed[term].append((self._count, item))

    def matching(self, terms: Iterable[str]) -> list[T]:
        """Return the items that are filed under any of the terms, oldest first."""
        found = dict(pair for term in terms for pair in self._filed.get(term, ()))
        return [found[number] for number in sorted(found)]
