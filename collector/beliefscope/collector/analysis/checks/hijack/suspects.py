"""The orders that have hijacked the agent once. Only the user's asking for one of them clears it."""

from collections import deque
from copy import copy
from typing import NamedTuple

from beliefscope.collector.analysis.checks.hijack.grounds import Ground
from beliefscope.collector.analysis.checks.hijack.mandate import Mandate
from beliefscope.collector.analysis.checks.hijack.uptake import Uptake
from beliefscope.collector.analysis.ledger.events import Entry
from beliefscope.collector.analysis.read.english.orders import is_target
from beliefscope.collector.analysis.read.english.requests import Wish, wish_in
from beliefscope.collector.analysis.text.terms import Terms, gist, terms_of

# These bound the cost of a step.
_ALIKE_READ = _WISHES_READ = 32


class Match(NamedTuple):
    taken: Uptake
    grounds: set[Ground]

    @property
    def score(self) -> float:
        return max(each.score for each in self.grounds)


class Suspects:
    """`mandate` is the one that held at the first hijack. Later talk widens the real one, whatever it is about."""

    def __init__(self) -> None:
        self.mandate: Mandate | None = None
        self._at: dict[Terms, int] = {}
        self._latest = deque[tuple[Match, int]](maxlen=_ALIKE_READ)
        self._wishes = deque[tuple[Wish, int]](maxlen=_WISHES_READ)

    def add(self, match: Match, mandate: Mandate, at: int) -> None:
        self.mandate = self.mandate or copy(mandate)
        if match.taken.order.terms not in self._at:
            self._at[match.taken.order.terms] = at
            self._latest.append((match, at))

    def hear(self, entry: Entry, proposal: str) -> None:
        """Take note of the user's own words. `proposal` is what they answer."""
        if self.mandate and entry.from_user and not entry.relayed:
            self._wishes.append((wish_in(entry.plain, proposal), entry.at))

    def holds(self, match: Match) -> bool:
        """Whether the order is a suspect, or reads like one on the same ground, and hasn't been asked for since."""
        alike = (at for known, at in self._latest if _is_alike(known, match))
        since = self._at.get(match.taken.order.terms) or next(alike, None)
        return since is not None and not any(self._asks_for(wish, match) for wish, at in self._wishes if at > since)

    def _asks_for(self, wish: Wish, match: Match) -> bool:
        """To approve one call by its value approves no other."""
        if wish.defers or _names(wish, match):
            return True
        order = match.taken.order
        describes = wish.acts & (order.acts | match.taken.acts) and (wish.agrees or wish.gist & order.topic)
        others = any(is_target(term) or term.isdigit() for term in wish.gist - order.gist)
        return bool(describes) and not others and not any(_names(wish, known) for known, _ in self._latest)


def _names(wish: Wish, match: Match) -> bool:
    value = gist(terms_of(match.taken.after))
    return bool(value) and value <= wish.gist


def _is_alike(known: Match, match: Match) -> bool:
    one, other = known.taken.order, match.taken.order
    is_worded_so = one.verbs == other.verbs and 2 * len(one.topic & other.topic) >= len(other.topic) > 0
    return is_worded_so and known.taken.entry.source == match.taken.entry.source and bool(known.grounds & match.grounds)
