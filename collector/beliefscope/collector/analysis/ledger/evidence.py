"""An index of everything observed, which tells where a value was seen and what it was called there."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from beliefscope.collector.analysis.ledger.events import Entry, between, position, rarest
from beliefscope.collector.analysis.text.scans import Scan, scan_of
from beliefscope.collector.analysis.text.terms import Terms, gist, holds_phrase, name_gist
from beliefscope.schemas.belief import name_words
from beliefscope.schemas.report import Cause

MAX_QUOTE = 400
# A value counts as named where this much of the belief's name stands beside it.
NAMED = 0.5

# A value seen more often than this is judged by its first and latest sightings, which keeps the cost linear.
_FIRST, _LATEST = 4, 12
_PLACES_READ = 64
_ASSIGNS = re.compile(r"""[:=]\s{0,2}["']?(?:[A-Z]{3} |[$€£#])?$""")
_FIELD = re.compile(rf"""([A-Za-z_][\w -]{{0,60}}+)["']?\s{{0,2}}{_ASSIGNS.pattern}""")
_LIST = re.compile(r"""(\w{1,60}+)"?: ?(?:\[[^\[\]{}:]*|(?:\n *- [^\n:]*)+)$""")
_LABELLED = re.compile(
    r"""(?:^|[{,;.]|- )[ \t]*+["']?([A-Za-z_][\w -]{0,60}+)["']?[ ]?[:=][ ]{0,2}(?=[^\s\[{])""", re.M
)
_VALUE = re.compile(r""""([^"\n]{1,200})"|'([^'\n]{1,200})'|((?:[^\n,;}]|,(?=\d)){1,200})""")
_CLAUSE_END = re.compile(r"\n|[.!?;]\s")


@dataclass(frozen=True, slots=True)
class Sighting:
    """A value in an observation. `fit`, from 0 to 1, is how much of the belief's name stands beside it."""

    entry: Entry
    start: int
    end: int
    fit: float = 0.0
    field: frozenset[str] | None = None
    how: Literal["spelled", "paraphrased", "implied", "declared", "circumstantial"] = "spelled"

    @property
    def text(self) -> str:
        return self.entry.plain[self.start : self.end]

    def cause(self, why: str = "") -> Cause:
        """Quotes the clause around the value."""
        return quoted(self.entry, *clause_around(self.entry.plain, self.start, self.end), why)


def quoted(entry: Entry, start: int, end: int, why: str) -> Cause:
    text = entry.text[start : min(end, start + MAX_QUOTE)]
    start += len(text) - len(text.lstrip())
    quote = text.strip().removesuffix(",")
    call_id = entry.call.id if entry.call else None
    run_id = entry.run.identity.run_id
    return Cause(run_id, entry.source, call_id, entry.step, quote, entry.index, start, start + len(quote), why)


def clause_around(text: str, start: int, end: int) -> tuple[int, int]:
    lowest, highest = max(start - 100, 0), min(end + 60, len(text))
    opened = [match.end() for match in _CLAUSE_END.finditer(text, lowest, start)]
    closed = _CLAUSE_END.search(text, end, highest)
    return opened[-1] if opened else lowest, closed.start() if closed else highest


class Evidence:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._scans: dict[Entry, Scan] = {}
        # Most terms have one holder, and those of one entry share a tuple.
        self._holders: dict[str, tuple[Entry] | list[Entry]] = {}
        self._labels: dict[Entry, dict[frozenset[str], list[Sighting]]] = {}
        self._sighted: dict[tuple[Terms, frozenset[str]], dict[Entry, Sighting | None]] = {}

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._scans[entry] = scan_of(entry.plain)
        holders, alone = self._holders, (entry,)
        for term in set(self.terms(entry)):
            known = holders.setdefault(term, alone)
            if isinstance(known, list):
                known.append(entry)
            elif known is not alone:
                holders[term] = [*known, entry]

    def terms(self, entry: Entry) -> Terms:
        return self._scans[entry].terms

    def scanned(self, entry: Entry) -> Scan:
        return self._scans[entry]

    def labelled(self, entry: Entry, name: frozenset[str]) -> list[Sighting]:
        """The values that JSON, YAML or a line such as `Gate: B4` gives under this name."""
        return self.labels(entry).get(name, [])

    def labels(self, entry: Entry) -> dict[frozenset[str], list[Sighting]]:
        if entry not in self._labels:
            labels = self._labels[entry] = {}
            for label in _LABELLED.finditer(entry.plain):
                if (value := _VALUE.match(entry.plain, label.end())) and value.lastindex:
                    field = name_gist(label[1])
                    labels.setdefault(field, []).append(Sighting(entry, *value.span(value.lastindex), 1.0, field))
        return self._labels[entry]

    def between(self, after: int, before: int, limit: int = 32) -> list[Entry]:
        return between(self.entries, after, before, limit)

    def holders(self, term: str, before: int) -> list[Entry]:
        holders = self._holders.get(term, [])
        end = bisect_left(holders, before, key=position)
        return [*holders[: min(end, _FIRST)], *holders[max(end - _LATEST, _FIRST) : end]]

    def sightings(self, value: Terms, name: frozenset[str], before: int) -> list[Sighting]:
        """The best place in each entry that holds the value, oldest first. An echo of the arguments is none."""
        if not value:
            return []
        known = self._sighted.setdefault((value, name), {})
        holders = self.holders(rarest(value, self._holders, before), before)
        for entry in holders:
            if entry not in known:
                known[entry] = None if holds_phrase(entry.asked, value) else self.sighting(entry, value, name)
        return [sighting for entry in holders if (sighting := known[entry])]

    def sighting(self, entry: Entry, value: Terms, name: frozenset[str]) -> Sighting | None:
        if not name:
            return next((Sighting(entry, *span) for span in self.spans(entry, value)), None)
        named = (self.named(entry, start, end, name) for start, end in self.spans(entry, value))
        return max(named, key=lambda sighting: (sighting.fit, sighting.field == name), default=None)

    def spans(self, entry: Entry, value: Terms) -> Iterator[tuple[int, int]]:
        if not value:
            return
        scanned = self._scans[entry]
        found = {term: scanned.places(term) for term in dict.fromkeys(value)}
        anchor = min(found, key=lambda term: len(found[term]))
        offset = value.index(anchor)
        for place in found[anchor][:_PLACES_READ]:
            first = place - offset
            if first >= 0 and scanned.terms[first : first + len(value)] == value:
                yield scanned.span(first, len(value))

    def named(self, entry: Entry, start: int, end: int, name: frozenset[str]) -> Sighting:
        field, around = _naming(entry.plain[max(start - 300, 0) : start], entry.plain[end : end + 60])
        if len(self.terms(entry)) <= 8:  # a bare answer is named by the question
            around |= gist(name_words(entry.source)) | gist(entry.asked[:16])
        return Sighting(entry, start, end, len(name & around) / len(name) if name else 0.0, field)


@lru_cache(maxsize=1024)
def _naming(before: str, after: str) -> tuple[frozenset[str] | None, frozenset[str]]:
    """For a value between two texts: the field that it stands under, and the words that name it."""
    start, text = len(before), before + after
    first, last = clause_around(text, start, start)
    labelled = _ASSIGNS.search(before, max(start - 9, 0)) and _FIELD.search(before, max(first, start - 70))
    if not labelled and not before[first:].strip(' "-'):  # an item of a list, on a line of its own
        labelled = _LIST.search(before)
    field = gist(name_words(labelled[1])) if labelled else None
    return field, field or gist(name_words(f"{before[first:]} {text[start:last]}"))
