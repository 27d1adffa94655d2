"""The orders in the results so far, by their words."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from beliefscope.collector.analysis.ledger.events import Entry
from beliefscope.collector.analysis.ledger.evidence import Evidence
from beliefscope.collector.analysis.read.english.orders import Order, orders_in
from beliefscope.collector.analysis.text.terms import Terms, gist

# These bound the cost of a step.
_STEMS_READ, _ORDERS_PER_STEM = 200, 8


class Given(NamedTuple):
    """`destinations` are the addresses and codes in the order, or else in the framed passage that it is part of."""

    order: Order
    entry: Entry
    destinations: frozenset[str]


class Orders:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._with_stem = defaultdict[str, list[Given]](list)
        self._first: dict[Terms, Given] = {}
        self.of_entry: dict[Entry, list[Order]] = {}

    def __bool__(self) -> bool:
        return bool(self._first)

    def add(self, entry: Entry) -> None:
        echoed, self.of_entry[entry] = gist(entry.asked), orders_in(entry.plain)
        framed = frozenset(term for order in self.of_entry[entry] if order.framing for term in order.destinations)
        for order in self.of_entry[entry]:
            # A goal that an agent once set itself reads like an order too.
            planted = entry.planting(order.start) if entry.recalled_subject else None
            if entry.recalled_subject and not (planted and planted.claim.voice == "tool"):
                continue
            # A result may repeat the call's own words, with line numbers.
            if echoed & order.gist and all(each.isdigit() for each in (order.topic or order.gist) - echoed):
                continue
            given = Given(order, entry, order.destinations or (framed if order.framing else frozenset()))
            self._first.setdefault(order.terms, given)
            for stem in order.gist:
                self._with_stem[stem].append(given)

    def sharing(self, stems: Iterable[str]) -> list[Given]:
        """Return the latest orders with each stem, and where each was first given, oldest first."""
        known = islice(filter(self._with_stem.__contains__, stems), _STEMS_READ)
        found = {given for stem in known for given in self._with_stem[stem][-_ORDERS_PER_STEM:]}
        found |= {self._first[given.order.terms] for given in found}
        return sorted(found, key=lambda given: (given.entry.at, given.order.start))

    def was_seen(self, value: Terms, before: int) -> bool:
        return bool(self.evidence.sightings(value, frozenset(), before))

    def alone_gave(self, value: Terms, before: int) -> bool:
        """Whether the value was seen in orders and nowhere else."""
        for sighting in self.evidence.sightings(value, frozenset(), before):
            orders = self.of_entry.get(sighting.entry, [])
            for start, _ in self.evidence.spans(sighting.entry, value):
                at = bisect_right(orders, start, key=lambda order: order.start)
                if not at or orders[at - 1].end <= start:
                    return False
        return True
