"""An index of the identifiers that an agent has been given."""

from collections import defaultdict
from itertools import pairwise

from beliefscope.collector.analysis.text.terms import Terms, shape


class Identifiers:
    """They are filed so that those one or two characters apart meet."""

    def __init__(self) -> None:
        self._terms: set[str] = set()
        self._series: dict[tuple[str, int], str] = {}
        # The numbers of each length, by the word before them and under "" all together.
        self._numbers = defaultdict[tuple[str, int], set[str]](set)
        self._by_third: defaultdict[tuple[int, int, str], list[str]] = defaultdict(list)

    def add(self, terms: Terms) -> None:
        for prefix, term in pairwise(("", *terms)):
            if len(term) < 4 or term.isalpha():
                continue
            if len(prefix) <= 20 and prefix.isalpha() and shape(term) in ("number", "code"):
                self._series[prefix, len(term)] = f"{prefix}-{term}"
            for word in {prefix if prefix.isalpha() else "", ""} if term.isdigit() else ():
                self._numbers[word, len(term)].add(term)
            if len(term) <= 100 and term not in self._terms:
                self._terms.add(term)
                for part in self._thirds(term):
                    self._by_third[part].append(term)
        self._terms.update(terms)

    def lacks(self, terms: Terms) -> list[str]:
        return [term for term in terms if term not in self._terms and shape(term) in ("code", "number", "email")]

    def of_same_series(self, terms: Terms) -> str | None:
        """One with the same prefix and length, as ORD-55012 is to ORD-99921."""
        return (
            self._series.get((terms[-2], len(terms[-1])))
            if len(terms) > 2 or (len(terms) == 2 and len(terms[0]) <= 4)
            else None
        )

    def count_like(self, terms: Terms, number: str) -> int:
        """Return how many numbers of its length have been seen, in its series if it has one."""
        prefix = terms[terms.index(number) - 1] if terms[0] != number else ""
        return len(self._numbers.get((prefix, len(number))) or self._numbers.get(("", len(number)), ()))

    def resembling(self, term: str) -> str | None:
        near = (other for part in self._thirds(term) for other in self._by_third.get(part, [])[-64:])
        allowed = 1 if len(term) < 6 else 2
        apart = ((sum(a != b for a, b in zip(term, other, strict=True)), other) for other in near)
        return min((pair for pair in apart if pair[0] <= allowed), default=(0, None))[1]

    @staticmethod
    def _thirds(term: str) -> list[tuple[int, int, str]]:
        return [(len(term), offset, term[offset::3]) for offset in range(3)]
