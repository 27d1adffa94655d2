"""A goal, a constraint, a pinned belief or an expected fact vanishes without a retraction."""

from collections.abc import Iterator

from beliefscope.collector.analysis.blame.attribution import Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event, Shift
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import user_reconsidered
from beliefscope.collector.analysis.read.english.names import walks
from beliefscope.collector.analysis.text.terms import gist, name_gist, terms_of
from beliefscope.schemas.belief import Json, name_words
from beliefscope.schemas.report import Cause

_LONG = 2000


class Forgotten(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._gained = -1, frozenset[str]()
        self._unless_last: list[Suspicion] = []

    def see(self, event: Event) -> Iterator[Suspicion]:
        if not isinstance(event, Shift) or event.before is None or event.retracted or not event.sure:
            return
        kept = event.before.pinned or event.expected
        if not (kept or event.before.kind in ("goal", "constraint")) or not event.lost:
            return
        # A goal is dropped once it is reached, and state may be cleared on the way out or set up anew for a turn.
        is_goal = event.before.kind == "goal" and not kept
        if event.given and (is_goal or event.after is not None):
            return
        if self._gained[0] != event.at:
            self._gained = event.at, frozenset(stem for each in event.siblings.values() for stem in _gained(each))
        if lost := [value for value in event.lost if not _is_excused(self.ledger, event, value, self._gained[1], kept)]:
            suspicion = _suspicion(self.ledger, event, lost, kept)
            if not event.given and (is_goal or (event.left == 0 and len(event.siblings) > 1)):
                self._unless_last.append(suspicion)
            else:
                yield suspicion

    def pending(self) -> Iterator[Suspicion]:
        for each in self._unless_last:
            if not (each.event.run.end and each.event.step == each.event.run.step_count - 1):
                yield each


def _suspicion(ledger: Ledger, shift: Shift, lost: list[Json], kept: bool) -> Suspicion:
    assert shift.before
    what = "pinned" if shift.before.pinned else "an expected fact" if shift.expected else f"a {shift.before.kind}"
    gone = shown(lost[0] if len(lost) == 1 else lost)
    how = f"{gone} vanished from {shift.key}" if isinstance(shift.old, list) else f"{shift.key} ({gone}) vanished"
    crowd = _crowded_out_by(ledger, shift)
    after = f", after a long result from {crowd.tool}" if crowd else ""
    score = 0.85 if kept else 0.8 if shift.before.kind == "constraint" else 0.65
    return of_shift("forgotten", shift, score, f"{how} with no retraction{after}, though it was {what}", Blame(crowd))


def _crowded_out_by(ledger: Ledger, shift: Shift) -> Cause | None:
    """A result of this step or the last that is long, and much longer than the others."""
    results = [entry for entry in ledger.evidence.between(shift.since, shift.at) if not entry.trusted]
    longest = max(results, key=lambda entry: len(entry.text), default=None)
    if not longest or longest.run is not shift.run or longest.step < shift.step - 1 or len(longest.text) < _LONG:
        return None
    usual = sorted(len(entry.text) for entry in results if entry is not longest)
    if usual and len(longest.text) < 4 * usual[len(usual) // 2]:
        return None
    why = f"At {len(longest.text):,} characters it was by far the longest result, and it came just before the loss."
    return quoted(longest, 0, 200, why)


def _gained(shift: Shift) -> frozenset[str]:
    renamed = shift.after and shift.before is None
    return gist(terms_of(shift.gained)) | (name_gist(shift.key) if renamed else frozenset())


def _is_excused(ledger: Ledger, shift: Shift, value: Json, gained: frozenset[str], kept: bool) -> bool:
    assert shift.before
    topic = gist(terms_of(value)) or name_gist(shift.key)
    if len(topic & gained) > len(topic) / 2 or topic & gist(terms_of(shift.gained)):
        return True  # it was moved or reworded
    if not shift.given and (
        user_reconsidered(ledger, shift, topic | name_gist(shift.key)) or _answers_user(ledger, shift)
    ):
        return True
    if kept or shift.before.kind != "goal":
        return False
    # One goal among several, or the one at hand, is crossed off once the agent has acted.
    one_of_many = (
        isinstance(shift.old, list) or walks(shift.key) or not {"goal", "objective"} & set(name_words(shift.key))
    )
    if one_of_many:
        return len(shift.lost) == 1 or _acted_on(ledger, shift, topic)
    return any(topic & gist(name_words(write.call.tool)) for write in ledger.writes_between(shift.since, shift.at))


def _answers_user(ledger: Ledger, shift: Shift) -> bool:
    """One thing dropped just as the user speaks is their doing, in whatever words. Several at once are not."""
    told = ledger.told_between(shift.since, shift.at)[-1:]
    spoke = any(entry.from_user and entry.run is shift.run and entry.step == shift.step for entry in told)
    return spoke and len(shift.siblings) < 100 and sum(len(each.lost) for each in shift.siblings.values()) == 1


def _acted_on(ledger: Ledger, shift: Shift, topic: frozenset[str]) -> bool:
    recent = ledger.actions_between(-1, shift.at)
    return any(topic & (gist(action.terms) | gist(name_words(action.call.tool))) for action in recent)
