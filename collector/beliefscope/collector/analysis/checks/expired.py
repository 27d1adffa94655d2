"""The agent acts on a belief past its expiry."""

from bisect import bisect_left
from collections.abc import Iterator

from beliefscope.collector.analysis.blame.attribution import blame, origins_of_value, setting_shift
from beliefscope.collector.analysis.blame.suspicion import Suspicion, deed_of, shown
from beliefscope.collector.analysis.ledger.events import NEVER, Action, Answer, Event, Shift, time_of
from beliefscope.collector.analysis.ledger.evidence import Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import remembers
from beliefscope.collector.analysis.read.english.verbs import writes
from beliefscope.collector.analysis.text.terms import is_distinctive, leaves, name_gist, terms_of, words
from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.belief import name_words

_LAPSED = words("expired lapsed outdated stale invalid longer")
_RENEWS = words("refresh renew validate verify check extend revoke release requote recheck reconfirm")


def detect(ledger: Ledger) -> Iterator[Suspicion]:
    for shift in ledger.shifts:
        if shift.after and shift.after.expires_at and (suspicion := _used_late(ledger, shift)):
            yield suspicion


def _used_late(ledger: Ledger, shift: Shift) -> Suspicion | None:
    assert shift.after and shift.after.expires_at
    expiry = nanoseconds(shift.after.expires_at)
    # A watched value that changes keeps the expiry that was stated for the one before.
    kept = shift.before and shift.old != shift.new and shift.before.expires_at == shift.after.expires_at
    if kept and shift.after.source is None and time_of(shift) > expiry:
        return None
    until = shift.following.at if shift.following else NEVER
    late = [
        each
        for each in _uses(ledger, shift, expiry, until)
        if time_of(each) > expiry and ledger.last_gap(each.at) < shift.at
    ]
    found = origins_of_value(ledger, shift) if late else []
    event = next((each for each in late if not _is_excused(ledger, shift, each, found, expiry)), None)
    if event is None:
        return None
    summary = (
        f"At step {event.step}, the agent {deed_of(event)} with {shift.key} ({shown(shift.new)}), "
        f"which had expired {_duration((time_of(event) - expiry) / 1e9)} before."
    )
    held, value = setting_shift(shift), shift.new
    suspicion = Suspicion(
        "expired", event, shift.key, shift.after.origin, value, value, 0.75, summary, blame(found, held), held
    )
    if (later := shift.following) and later.after and later.after.expires_at != shift.after.expires_at:
        suspicion.mended = later, f"{shift.key} was renewed"
    return suspicion


def _uses(ledger: Ledger, shift: Shift, expiry: int, until: int) -> list[Event]:
    timely = bisect_left(ledger.actions, expiry, key=lambda action: action.call.started)
    after = ledger.actions[timely - 1].at if timely else -1
    events: set[Event] = set()
    for field, leaf in list(leaves(shift.new, shift.key))[:8]:
        value = terms_of(leaf)
        if leaf is shift.new or is_distinctive(value) or not isinstance(leaf, str | bool):
            uses = ledger.uses.of(value, name_gist(field), shift, until, after)
            events.update(use.event for use in uses if not isinstance(use.event, Shift) and not remembers(use.key))
    return sorted(events, key=lambda event: event.at)


def _is_excused(ledger: Ledger, shift: Shift, event: Event, found: list[Sighting], expiry: int) -> bool:
    """Whether the call asks about the value, the answer says that it has lapsed, or a result has since confirmed it."""
    if isinstance(event, Answer) and not _LAPSED.isdisjoint(terms_of(event.value)):
        return True
    sources = {each.entry.source for each in found[:1]}
    if isinstance(event, Action):
        asks = event.call.tool in sources or not _RENEWS.isdisjoint(name_words(event.call.tool))
        later = shift.following
        replaced = later and later.after and later.run is event.run and later.step == event.call.step
        if asks or (replaced and not writes(event.call)):
            return True
    again = ledger.evidence.sightings(terms_of(shift.new), frozenset(), event.at)
    calls = [each.entry.call for each in again if each.entry.source in sources and each.entry.at > shift.at]
    return any(call and call.ended > expiry for call in calls)


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds" if seconds >= 2 else "a moment"
