"""A goal, a constraint, a pinned belief or an expected fact vanishes without a retraction."""

from collections.abc import Iterator

from beliefscope.collector.analysis.blame.attribution import Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown
from beliefscope.collector.analysis.ledger.events import Shift
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import user_reconsidered, walks
from beliefscope.collector.analysis.text.terms import gist, name_gist, terms_of
from beliefscope.schemas.belief import Json, name_words
from beliefscope.schemas.report import Cause

_LONG = 2000


def detect(ledger: Ledger) -> Iterator[Suspicion]:
    gained: dict[int, frozenset[str]] = {}
    for shift in ledger.shifts:
        before = shift.before
        if before is None or shift.retracted or not shift.sure:
            continue
        kept = before.pinned or shift.expected
        if not (kept or before.kind in ("goal", "constraint")) or not shift.lost or _ends_with_the_run(shift, kept):
            continue
        if shift.at not in gained:
            gained[shift.at] = frozenset(stem for each in shift.siblings.values() for stem in _gained(each))
        lost = [value for value in shift.lost if not _is_excused(ledger, shift, value, gained[shift.at], kept)]
        if lost:
            what = "pinned" if before.pinned else "an expected fact" if shift.expected else f"a {before.kind}"
            gone = shown(lost[0] if len(lost) == 1 else lost)
            how = (
                f"{gone} vanished from {shift.key}" if isinstance(shift.old, list) else f"{shift.key} ({gone}) vanished"
            )
            crowd = _crowded_out_by(ledger, shift)
            after = f", after a long result from {crowd.tool}" if crowd else ""
            score = 0.85 if kept else 0.8 if before.kind == "constraint" else 0.65
            summary = f"{how} with no retraction{after}, though it was {what}"
            yield of_shift("forgotten", shift, score, summary, Blame(crowd))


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


def _ends_with_the_run(shift: Shift, kept: bool) -> bool:
    """A goal is dropped once it is reached, and state may be cleared on the way out or set up anew for a turn."""
    assert shift.before
    goal = shift.before.kind == "goal" and not kept
    if shift.given:
        return goal or shift.after is not None
    last = shift.run.end is not None and shift.step == shift.run.step_count - 1
    return last and (goal or (shift.left == 0 and len(shift.siblings) > 1))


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
