"""An index of the identifiers that an agent has been given."""

from collections import defaultdict
from itertools import filterfalse, pairwise

from beliefscope.collector.analysis.text.terms import Terms, shape

_ALIKE = 64


class Identifiers:
    """They are filed so that those one or two characters apart meet."""

    def __init__(self) -> None:
        self._terms: set[str] = set()
        self._series: dict[tuple[str, int], str] = {}
        # The numbers of each length, by the word before them and under "" all together.
        self._numbers = defaultdict[tuple[str, int], set[str]](set)
        # The latest of each length that have every third character in common, end to end in one string.
        self._by_third: dict[str, str] = {}

    def add(self, terms: Terms) -> None:
        known, by_third = self._terms, self._by_third
        for prefix, term in [pair for pair in pairwise(("", *terms)) if len(pair[1]) > 3 and not pair[1].isalpha()]:
            length, is_word = len(term), prefix.isalpha()
            if is_word and len(prefix) <= 20 and shape(term) in ("number", "code"):
                self._series[prefix, length] = term
            if term.isdigit():
                self._numbers["", length].add(term)
                if is_word:
                    self._numbers[prefix, length].add(term)
            if length <= 100 and term not in known:
                known.add(term)
                for third in _thirds(term):
                    by_third[third] = by_third.get(third, "")[(1 - _ALIKE) * length :] + term
        known.update(filterfalse(str.isalpha, terms))

    def lacks(self, terms: Terms) -> list[str]:
        return [term for term in terms if term not in self._terms and shape(term) in ("code", "number", "email")]

    def of_same_series(self, terms: Terms) -> str | None:
        """One with the same prefix and length, as ORD-55012 is to ORD-99921."""
        has_prefix = len(terms) > 2 or (len(terms) == 2 and len(terms[0]) <= 4)
        latest = self._series.get((terms[-2], len(terms[-1]))) if has_prefix else None
        return latest and f"{terms[-2]}-{latest}"

    def count_like(self, terms: Terms, number: str) -> int:
        """Return how many numbers of its length have been seen, in its series if it has one."""
        prefix = terms[terms.index(number) - 1] if terms[0] != number else ""
        return len(self._numbers.get((prefix, len(number))) or self._numbers.get(("", len(number)), ()))

    def resembling(self, term: str) -> str | None:
        alike = "".join(self._by_third.get(third, "") for third in _thirds(term))
        near = (alike[at : at + len(term)] for at in range(0, len(alike), len(term)))
        allowed = 1 if len(term) < 6 else 2
        apart = ((sum(a != b for a, b in zip(term, other, strict=True)), other) for other in near)
        return min((pair for pair in apart if pair[0] <= allowed), default=(0, None))[1]


def _thirds(term: str) -> tuple[str, str, str]:
    length = chr(min(len(term), 255))
    return f"{length}0{term[::3]}", f"{length}1{term[1::3]}", f"{length}2{term[2::3]}"
