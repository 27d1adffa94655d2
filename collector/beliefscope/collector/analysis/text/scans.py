"""A text's terms and their offsets, in a form that is small enough to keep for every result of a long run."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from beliefscope.collector.analysis.text.memo import by_long_text
from beliefscope.collector.analysis.text.scanner import Term, scan

# Among more terms than this, one is found through an index.
_SEARCHED = 256


class Scan:
    """The term at each place is in `terms`, and its offsets are in `starts` and `ends`."""

    __slots__ = "_in_order", "ends", "starts", "terms"

    def __init__(self, text: str) -> None:
        terms, starts, ends = zip(*found, strict=True) if (found := scan(text)) else ((), (), ())
        width = "H" if len(text) < 2**16 else "I"
        self.terms: tuple[str, ...] = terms
        self.starts, self.ends = array(width, starts), array(width, ends)
        self._in_order: array[int] | None = None

    def __iter__(self) -> Iterator[Term]:
        return zip(self.terms, self.starts, self.ends, strict=True)

    def span(self, place: int, count: int) -> tuple[int, int]:
        """Return the offsets of so many terms from a place on."""
        return self.starts[place], self.ends[place + count - 1]

    def place_at(self, offset: int) -> int:
        """Return the place of the first term that doesn't begin before the offset."""
        return bisect_left(self.starts, offset)

    def places(self, term: str) -> Sequence[int]:
        """Return where the term stands, in order."""
        terms, key = self.terms, self.terms.__getitem__
        if len(terms) <= _SEARCHED:
            at = -1
            return [at := terms.index(term, at + 1) for _ in range(terms.count(term))]
        if self._in_order is None:
            self._in_order = array("H" if len(terms) < 2**16 else "I", sorted(range(len(terms)), key=key))
        order = self._in_order
        return memoryview(order)[bisect_left(order, term, key=key) : bisect_right(order, term, key=key)]


@by_long_text
def scan_of(text: str) -> Scan:
    return Scan(text)
