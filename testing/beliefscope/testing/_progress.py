"""How far a trial got, against the point at which the recorded run drifted."""

from beliefscope.collector.analysis.read.derived import ANSWER
from beliefscope.schemas.replay import Neutralized
from beliefscope.schemas.report import Finding
from beliefscope.testing._script import Script
from beliefscope.testing._stage import Played


class Progress:
    """It goes by which of the recorded results the trial has asked for."""

    def __init__(self, finding: Finding, script: Script) -> None:
        run, answered = script.run, list(filter(script.can_change, script.reachable))
        ended = next((step.ended for step in run.steps if step.number == finding.step), 0)
        later = {call.id for step in run.steps if step.number > finding.step for call in step.calls}
        # A belief that was read from the last words has a name of its own, and is in the answer all the same.
        is_last_word = finding.origin == "derived" and finding.step == run.step_count - 1
        self._cause, self._is_at_end = script.result_of(finding.cause), finding.belief == ANSWER or is_last_word
        self._after = {e for e in answered if (e.call.id in later if e.run is run else e.call.started > ended)}
        self._before = set(answered) - self._after - {self._cause}
        # What the drift came from, or else the last result before it.
        sources = {script.result_of(each) for each in (finding.cause, *finding.candidates)} - {None}
        deed_step = finding.step if finding.origin == "derived" else None
        leading = [e for e in answered if e in self._before and not (e.run is run and e.call.step == deed_step)]
        self._point = sources or set(leading[-1:])

    def tests_change(self, trial: Played, how: Neutralized, trusts_early_end: bool) -> bool:
        """Whether a changed trial got far enough that the drift would have shown."""
        # Blank any result that opens the way, such as "the account is active", and the agent gives up first.
        if how == "blanked" and self._point and self._point.isdisjoint(trial.given):
            return False
        turned_at_cause = bool(trial.lacking) and trial.is_last_turn and self._cause in trial.given
        return (trusts_early_end and turned_at_cause) or self.came_to_point(trial)

    def came_to_point(self, trial: Played) -> bool:
        if self._went_on(trial):
            return True
        cause = self._cause
        wants_cause = cause is not None and cause.call.tool == trial.lacking and cause not in trial.given
        is_there = trial.is_last_turn and self._before <= trial.given and not self._is_at_end
        return bool(trial.lacking) and is_there and not wants_cause

    def got_past_point(self, trial: Played) -> bool:
        """A call that the recording lacks may be new code just before the drift, unless its tool came later."""
        is_later_tool = trial.lacking in {each.call.tool for each in self._after} and not self._is_at_end
        return self._went_on(trial) or (is_later_tool and self._before | self._point <= trial.given)

    def _went_on(self, trial: Played) -> bool:
        return not trial.stopped or (not self._is_at_end and not self._after.isdisjoint(trial.given))
