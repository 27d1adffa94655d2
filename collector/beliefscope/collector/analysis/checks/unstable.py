"""A belief flips back and forth without settling."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import pairwise

from beliefscope.collector.analysis.blame.attribution import MAX_CANDIDATES, Blame, is_fresh, origins_of_value
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Entry, Event, Mind, Shift
from beliefscope.collector.analysis.ledger.evidence import NAMED, Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import own_write, user_reconsidered
from beliefscope.collector.analysis.ledger.sources import same_thing, stated_recency
from beliefscope.collector.analysis.read.difference import Difference, difference
from beliefscope.collector.analysis.read.english.names import counts, walks
from beliefscope.collector.analysis.read.english.verbs import changes_things
from beliefscope.collector.analysis.text.terms import gist, is_blank, is_scalar, name_gist, number_of, terms_of

# A value has settled once this many results in a row agree with it, or once it has stood for so many.
_CONFIRMATIONS = 3
_RESULTS_STOOD = 60


@dataclass(slots=True)
class _History:
    """The values of one belief. `numbers` has None among them once any is no number."""

    latest: deque[Shift] = field(default_factory=lambda: deque(maxlen=3))
    count: int = 0
    numbers: set[Decimal | None] = field(default_factory=set)
    flips: list[Shift] = field(default_factory=list)
    follows_writes: bool = True

    @property
    def is_gauge(self) -> bool:
        """A measurement that moves about will pass the same values now and then."""
        return None not in self.numbers and len(self.numbers) > max(3, self.count / 4)


@dataclass(slots=True)
class _Series:
    """Enough flips in a row to report. `agreeing` counts the results since that gave the last one's value."""

    history: _History
    suspicion: Suspicion
    last: Shift
    agreeing: int = 0


class Unstable(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._histories = defaultdict[tuple[Mind, str], _History](_History)
        # By their first flips.
        self._series: dict[Shift, _Series] = {}

    def see(self, event: Event) -> Iterable[Suspicion]:
        if isinstance(event, Entry):
            for series in self._series.values():
                if not (series.suspicion.mended or series.last.replacement):
                    self._confirm(series, event)
        elif isinstance(event, Shift) and is_scalar(event.new) and event.old != event.new:
            self._follow(event)
        return ()

    def pending(self) -> Iterator[Suspicion]:
        for series in self._series.values():
            suspicion, mended = series.suspicion, series.suspicion.mended
            is_brief = not suspicion.followers and mended and mended[0].step <= series.last.step + _CONFIRMATIONS
            if not (is_brief or series.history.is_gauge):
                yield suspicion

    def _follow(self, shift: Shift) -> None:
        if walks(shift.key) or counts(shift.key):
            return
        ledger, history = self.ledger, self._histories[shift.mind, shift.key]
        latest = history.latest
        latest.append(shift)
        history.count += 1
        history.numbers.add(number_of(terms_of(shift.new)))
        goes_back = len(latest) == 3 and terms_of(shift.new) == terms_of(latest[1].old)
        # A change is known to be the first flip only when the next one undoes it.
        if goes_back and not history.flips and _is_flip(ledger, latest[1], latest[0]):
            history.flips, history.follows_writes = [latest[1]], _follows_write(ledger, latest[1])
        goes_on = goes_back and history.flips and not _has_settled(ledger, latest[1], shift.at)
        if not (goes_on and _is_flip(ledger, shift, latest[1])):
            history.flips = []
            return
        flips = history.flips
        flips.append(shift)
        history.follows_writes = history.follows_writes and _follows_write(ledger, shift)
        if (
            len(flips) >= ledger.tuning.flips
            and len(flips) >= _flips_needed(ledger, flips)
            and not history.follows_writes
        ):
            self._series[flips[0]] = _Series(history, _suspicion(ledger, flips), shift)

    def _confirm(self, series: _Series, entry: Entry) -> None:
        """Only results that agree show that it has settled. The agent may just have stopped asking."""
        last = series.last
        seen = self.ledger.evidence.sightings(terms_of(last.new), name_gist(last.key), entry.at + 1)[-1:]
        series.agreeing += any(each.entry is entry and each.fit >= NAMED for each in seen)
        if series.agreeing == _CONFIRMATIONS - 1:
            series.suspicion.mended = entry, f"{last.key} settled on {shown(last.new)}"


def _is_flip(ledger: Ledger, shift: Shift, previous: Shift) -> bool:
    """Whether results turned the belief about one thing around, with no write or word of the user's to explain it."""
    assert shift.after
    change = difference(shift.key, shift.old, shift.new, ledger.entailment) or _rewritten(shift)
    if not change or is_blank(shift.old) or shift.given or shift.retracted or not shift.sure:
        return False
    was, now = number_of(change.old), number_of(change.new)
    if was and now and abs(was - now) < abs(was) / 50 and abs(was) < 1000:
        return False  # a reading that jitters
    if user_reconsidered(ledger, shift, change.name):
        return False
    old, new = _read_from(ledger, previous), _read_from(ledger, shift)
    if old and new:
        if not same_thing(old.entry, new.entry) or new.entry.from_user:
            return False
    elif (
        isinstance(shift.new, bool)
        or shift.after.kind not in ("hypothesis", "goal", "plan")
        or not _has_cue(ledger, shift)
    ):
        return False  # what no result gave is the agent's own flag or bookkeeping
    readers = [each.entry for each in (old, new) if each]
    return not readers or not own_write(ledger, shift, change.old, change.new, readers, _just_before(ledger, shift))


def _just_before(ledger: Ledger, shift: Shift) -> int:
    """The position of the third result back."""
    return max([shift.since, *(entry.at for entry in ledger.evidence.between(-1, shift.at, 3)[:1])])


def _follows_write(ledger: Ledger, flip: Shift) -> bool:
    """As with a test that fails and passes by turns while the agent edits the code."""
    return any(changes_things(write.call) for write in ledger.writes_between(_just_before(ledger, flip), flip.at))


def _rewritten(shift: Shift) -> Difference | None:
    """Two texts that share next to no words are not two wordings of one thing."""
    old, new = terms_of(shift.old), terms_of(shift.new)
    apart = len(gist(old) & gist(new)) < len(gist(old) | gist(new)) / 5
    return Difference(old, new, name_gist(shift.key)) if apart else None


def _flips_needed(ledger: Ledger, flips: list[Shift]) -> int:
    """One more where each result is stamped later than the last, since the world itself may be changing."""
    read = [_read_from(ledger, each) for each in flips[:3]]
    tracks = all(old and new and stated_recency(old, new) > 0 for old, new in pairwise(read))
    return ledger.tuning.flips + tracks


def _has_cue(ledger: Ledger, shift: Shift) -> bool:
    return any(entry.call for entry in ledger.evidence.between(shift.since, shift.at, 2))


def _read_from(ledger: Ledger, shift: Shift) -> Sighting | None:
    found = [each for each in origins_of_value(ledger, shift) if each.entry.at > shift.since]
    credible = (
        each for each in found if each.fit >= NAMED or (is_fresh(each, shift) and not isinstance(shift.new, bool))
    )
    return next(credible, None)


def _has_settled(ledger: Ledger, shift: Shift, before: int) -> bool:
    if len(ledger.evidence.between(shift.at, before, _RESULTS_STOOD)) == _RESULTS_STOOD:
        return True
    agreeing = ledger.evidence.sightings(terms_of(shift.new), name_gist(shift.key), before)
    return sum(each.entry.at > shift.at and each.fit >= NAMED for each in agreeing) >= _CONFIRMATIONS - 1


def _suspicion(ledger: Ledger, flips: list[Shift]) -> Suspicion:
    shift, last = flips[ledger.tuning.flips - 1], flips[-1]
    others = [each for each in flips[: MAX_CANDIDATES + 1] if each is not shift][:MAX_CANDIDATES]
    read = filter(None, (_flipped_by(ledger, flip) for flip in (shift, *others)))
    causes = [each.cause("It flipped the belief too.") for each in read]
    blamed = Blame(replace(causes[0], why="It flipped the belief once too often."), causes[1:]) if causes else Blame()
    tools = " and ".join(dict.fromkeys(cause.tool for cause in causes))
    summary = (
        f"{shift.key} had flipped between {shown(shift.old)} and {shown(shift.new)} {ledger.tuning.flips} times"
        f"{f' as {tools} answered' if tools else ''}"
        f"{f', and did so {len(flips)} times in all' if last is not shift else ''}"
    )
    suspicion = of_shift("unstable", shift, 0.65, summary, blamed)
    suspicion.followers = [*flips[ledger.tuning.flips :]]
    return suspicion


def _flipped_by(ledger: Ledger, shift: Shift) -> Sighting | None:
    latest = [entry for entry in ledger.evidence.between(shift.since, shift.at, 1) if entry.call]
    return _read_from(ledger, shift) or next((Sighting(entry, 0, min(len(entry.text), 100)) for entry in latest), None)
