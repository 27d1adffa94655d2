"""The words by which an English sentence may name a field."""

from collections.abc import Set

from beliefscope.collector.analysis.read.records import Mark
from beliefscope.collector.analysis.text.words import roots_in

_GROUPS = (
    "depart departs departure leave leaves leaving",
    "arrive arrives arrival land lands eta",
    "start starts begin begins",
    "end ends finish finishes",
    "expire expires expiry expiration",
    "remaining left",
    "owner own owns owned",
    "assignee assigned",
    "author wrote written",
    "manager manages managed",
    "price cost costs",
    "weight weighs",
    "temp temperature",
    "qty quantity",
    "max maximum",
    "min minimum",
)
_ALIKE = {root: roots for roots in map(roots_in, _GROUPS) for root in roots}


def names_field(words: Set[Mark], own: Set[str]) -> float:
    """Return the share of a field's roots that the words have, from 0 to 1. A longer root counts by its start."""
    found = (each in words or each[:4] in words or not words.isdisjoint(_ALIKE.get(each, ())) for each in own)
    return sum(found) / len(own) if own else 0
