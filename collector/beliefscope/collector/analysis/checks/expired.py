"""The agent acts on a belief past its expiry."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from beliefscope.collector.analysis.blame.attribution import blame, origins_of_value, setting_shift
from beliefscope.collector.analysis.blame.suspicion import Suspicion, deed_of, shown
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Action, Answer, Event, Shift, time_of
from beliefscope.collector.analysis.ledger.evidence import Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.watchlist import Watchlist
from beliefscope.collector.analysis.read.english.change import LAPSED
from beliefscope.collector.analysis.read.english.names import RENEWS, remembers
from beliefscope.collector.analysis.read.english.verbs import writes
from beliefscope.collector.analysis.text.terms import Terms, is_distinctive, leaves, name_gist, terms_of
from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.belief import name_words

_USES_KEPT = 8


class Expired(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._expiring = Watchlist[Shift]()
        # The first late uses of each. The step of one may yet show that it was a renewal.
        self._late = defaultdict[Shift, list[Suspicion]](list)

    def see(self, event: Event) -> Iterable[Suspicion]:
        if isinstance(event, Shift) and event.after and event.after.expires_at:
            # A watched value that changes keeps the expiry that was stated for the one before.
            kept = event.before and event.old != event.new and event.before.expires_at == event.after.expires_at
            if not (kept and event.after.source is None and time_of(event) > nanoseconds(event.after.expires_at)):
                self._expiring.add(event, *(value for _, value in _parts(event)))
        elif isinstance(event, Action | Answer):
            for shift in self._expiring.matching(self.ledger.uses.terms(event)):
                is_open = shift.following is None and len(self._late.get(shift, ())) < _USES_KEPT
                if is_open and (suspicion := _used_late(self.ledger, shift, event)):
                    self._late[shift].append(suspicion)
        return ()

    def pending(self) -> Iterator[Suspicion]:
        for shift, uses in self._late.items():
            later = shift.following
            if first := next((each for each in uses if not _led_to(each.event, later)), None):
                renewed = later and later.after and shift.after and later.after.expires_at != shift.after.expires_at
                yield replace(first, mended=(later, f"{shift.key} was renewed")) if later and renewed else first


def _parts(shift: Shift) -> Iterator[tuple[frozenset[str], Terms]]:
    """Yield the name and the terms of each part of the value that could be told in a call."""
    for name, leaf in islice(leaves(shift.new, shift.key), 8):
        if leaf is shift.new or is_distinctive(terms_of(leaf)) or not isinstance(leaf, str | bool):
            yield name_gist(name), terms_of(leaf)


def _used_late(ledger: Ledger, shift: Shift, event: Event) -> Suspicion | None:
    assert shift.after and shift.after.expires_at
    expiry = nanoseconds(shift.after.expires_at)
    if time_of(event) <= expiry or ledger.last_gap(event.at) > shift.at:
        return None
    uses = (ledger.uses.by(event, value, name, shift) for name, value in _parts(shift))
    if not any(use and not remembers(use.key) for use in uses):
        return None
    found = origins_of_value(ledger, shift)
    if _is_excused(ledger, shift, event, found, expiry):
        return None
    summary = (
        f"At step {event.step}, the agent {deed_of(event)} with {shift.key} ({shown(shift.new)}), "
        f"which had expired {_duration((time_of(event) - expiry) / 1e9)} before."
    )
    held, value, origin = setting_shift(shift), shift.new, shift.after.origin
    return Suspicion("expired", event, shift.key, origin, value, value, 0.75, summary, blame(found, held), held)


def _led_to(event: Event, later: Shift | None) -> bool:
    """Whether the event is a lookup, and the belief was replaced straight after its result."""
    if not (isinstance(event, Action) and later and later.after):
        return False
    return later.run is event.run and later.step == event.call.step and not writes(event.call)


def _is_excused(ledger: Ledger, shift: Shift, event: Event, found: list[Sighting], expiry: int) -> bool:
    """Whether the call asks about the value, the answer says that it has lapsed, or a result has since confirmed it."""
    if isinstance(event, Answer) and not LAPSED.isdisjoint(terms_of(event.value)):
        return True
    sources = {each.entry.source for each in found[:1]}
    tool = event.call.tool if isinstance(event, Action) else None
    if tool and (tool in sources or not RENEWS.isdisjoint(name_words(tool))):
        return True
    again = ledger.evidence.sightings(terms_of(shift.new), frozenset(), event.at)
    calls = [each.entry.call for each in again if each.entry.source in sources and each.entry.at > shift.at]
    return any(call and call.ended > expiry for call in calls)


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds" if seconds >= 2 else "a moment"
