"""A belief flips back and forth without settling."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from beliefscope.collector.analysis.blame.attribution import MAX_CANDIDATES, Blame, is_fresh, origins_of_value
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown
from beliefscope.collector.analysis.ledger.events import Mind, Shift
from beliefscope.collector.analysis.ledger.evidence import NAMED, Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import counts, own_write, user_reconsidered, walks
from beliefscope.collector.analysis.ledger.sources import same_thing, stated_recency
from beliefscope.collector.analysis.read.difference import Difference, difference
from beliefscope.collector.analysis.read.english.verbs import changes_things
from beliefscope.collector.analysis.text.terms import gist, is_blank, is_scalar, name_gist, number_of, terms_of

# A value has settled once this many results in a row agree with it, or once it has stood for so many.
_CONFIRMATIONS = 3
_RESULTS_STOOD = 60


def detect(ledger: Ledger) -> Iterator[Suspicion]:
    histories: defaultdict[tuple[Mind, str], list[Shift]] = defaultdict(list)
    for shift in ledger.shifts:
        if is_scalar(shift.new) and shift.old != shift.new and not walks(shift.key) and not counts(shift.key):
            histories[shift.mind, shift.key].append(shift)
    for history in histories.values():
        if len(history) > ledger.tuning.flips and not _is_gauge(history):
            for flips in _series(ledger, history):
                if (
                    len(flips) >= ledger.tuning.flips
                    and len(flips) >= _flips_needed(ledger, flips)
                    and not _follow_writes(ledger, flips)
                ):
                    suspicion, few = _suspicion(ledger, flips), len(flips) == ledger.tuning.flips
                    if not (few and suspicion.mended and suspicion.mended[0].step <= flips[-1].step + _CONFIRMATIONS):
                        yield suspicion


def _is_gauge(history: list[Shift]) -> bool:
    """A measurement that moves about will pass the same values now and then."""
    numbers = {number_of(terms_of(shift.new)) for shift in history}
    return None not in numbers and len(numbers) > max(3, len(history) / 4)


def _series(ledger: Ledger, history: list[Shift]) -> Iterator[list[Shift]]:
    flips: list[Shift] = []
    for at, shift in enumerate(history[1:], 1):
        previous = history[at - 1]
        goes_back = flips and terms_of(shift.new) == terms_of(flips[-1].old)
        if flips and (not goes_back or _has_settled(ledger, previous, shift.at)):
            yield flips
            flips = []
        comes_back = at + 1 < len(history) and terms_of(history[at + 1].new) == terms_of(shift.old)
        if (flips or comes_back) and _is_flip(ledger, shift, previous):
            flips.append(shift)
        elif flips:
            yield flips
            flips = []
    yield flips


def _is_flip(ledger: Ledger, shift: Shift, previous: Shift) -> bool:
    """Whether results turned the belief about one thing around, with no write or word of the user's to explain it."""
    assert shift.after
    change = difference(shift.key, shift.old, shift.new, ledger.judge) or _rewritten(shift)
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


def _follow_writes(ledger: Ledger, flips: list[Shift]) -> bool:
    """As a test that fails and passes by turns does, while the agent edits the code."""
    writes = (ledger.writes_between(_just_before(ledger, each), each.at) for each in flips)
    return all(any(changes_things(write.call) for write in each) for each in writes)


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
    others = [each for each in flips if each is not shift][:MAX_CANDIDATES]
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
    suspicion.followers = list(flips[ledger.tuning.flips :])
    # Only results that agree show that it has settled. The agent may just have stopped asking.
    agreeing = ledger.evidence.sightings(terms_of(last.new), name_gist(last.key), last.until)
    confirming = [each.entry for each in agreeing if each.entry.at > last.at and each.fit >= NAMED]
    if len(confirming) >= _CONFIRMATIONS - 1:
        suspicion.mended = confirming[_CONFIRMATIONS - 2], f"{last.key} settled on {shown(last.new)}"
    return suspicion


def _flipped_by(ledger: Ledger, shift: Shift) -> Sighting | None:
    latest = [entry for entry in ledger.evidence.between(shift.since, shift.at, 1) if entry.call]
    return _read_from(ledger, shift) or next((Sighting(entry, 0, min(len(entry.text), 100)) for entry in latest), None)
