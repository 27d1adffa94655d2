"""Whether a trial shows a fault that the judge found, which the rules may be blind to."""

from beliefscope.collector.analysis.text.terms import terms_of
from beliefscope.schemas.replay import Neutralized
from beliefscope.schemas.report import DRIFT_THRESHOLD, Finding
from beliefscope.testing._progress import Progress
from beliefscope.testing._recorded import RecordedRun
from beliefscope.testing._repetition import Repetition
from beliefscope.testing._script import Script
from beliefscope.testing._stage import Played, Stage
from beliefscope.testing._symptom import Drift, Outcome
from beliefscope.testing._trial_judge import NAME_THE_JUDGE, TrialJudge

CANNOT_TELL = "Only the judge found the fault, and without it other words can't be told from a mended agent's."

# How much two findings must have in common to be one fault. With less, they may or may not be.
_ALIKE = 2


class JudgedDrift:
    """With a judge, its findings on a trial decide. Without one, the rules' do if they made this one, or else words."""

    name = "the drift"

    def __init__(self, finding: Finding, script: Script, original: list[RecordedRun], has_judge: bool) -> None:
        self._finding, self._agent, self._has_judge = finding, script.run.identity.agent, has_judge
        self._progress, self._repetition = Progress(finding, script), Repetition(finding, script.run)
        self._rules = None if finding.tier == "judge" else Drift(finding, script, original)
        found = self._findings(original)
        # Another model, or the same one on another day, words it differently.
        own = max(found, key=lambda each: _likeness(each, finding), default=None)
        self._own = [finding, *([own] if own and _likeness(own, finding) >= _ALIKE else [])]
        self._others = [each for each in found if each is not self._own[-1]]
        self.is_visible = self._rules.is_visible if self._rules else len(self._own) > 1
        self._goes_by_words = not (self._rules or has_judge)
        self.untold = (
            "The judge found a fault in it that may or may not be the same one."
            if has_judge
            else self._rules.untold
            if self._rules
            else f"{CANNOT_TELL} To have the trials judged, pass {NAME_THE_JUDGE}."
        )

    def in_control(self, trial: Played) -> Outcome:
        outcome = self._in(trial, with_other_results=False)
        if self._rules and outcome != "failed":
            return self._rules.in_control(trial)
        return "undecided" if outcome == "passed" and not self._progress.came_to_point(trial) else outcome

    def in_changed(self, trial: Played, how: Neutralized, trusts_early_end: bool) -> Outcome:
        outcome = self._in(trial, with_other_results=True)
        if outcome == "passed" and self._has_judge and how == "removed":
            # What was removed may be all that showed the agent to be wrong. With it back, fair words may look wrong.
            outcome = self._by_judge(trial.unchanged(), _ALIKE + 1)
        if self._rules and outcome != "failed":
            by_rules = self._rules.in_changed(trial, how, trusts_early_end)
            return outcome if by_rules == "passed" else by_rules
        is_tested = self._progress.tests_change(trial, how, trusts_early_end)
        return "undecided" if outcome == "passed" and not is_tested else outcome

    def in_test(self, trial: Played) -> Outcome:
        outcome = self._in(trial, with_other_results=False, may_be_right=not self._goes_by_words)
        if self._rules and outcome != "failed":
            return self._rules.in_test(trial)
        return "undecided" if outcome == "passed" and not self._progress.got_past_point(trial) else outcome

    def _in(self, trial: Played, with_other_results: bool, may_be_right: bool = False) -> Outcome:
        if not trial.is_last_turn:
            return "undecided"
        if self._repetition.is_repeated(trial.runs, on_same_evidence=may_be_right):
            return "failed"
        if self._goes_by_words:
            if self._repetition.is_back(trial.runs):
                return "failed"
            return "passed" if self._repetition.is_gone(trial.runs, with_other_results) else "undecided"
        return self._by_judge(trial.runs, _ALIKE) if self._has_judge else "passed"

    def _by_judge(self, runs: list[RecordedRun], alike: int) -> Outcome:
        """A new finding of the judge's that has little in common with this one may be it all the same."""
        new = [(self._likeness(each), each) for each in self._findings(runs) if not self._is_another(each)]
        if any(likeness >= alike for likeness, _ in new):
            return "failed"
        return "undecided" if any(each.judge for _, each in new) else "passed"

    def _findings(self, runs: list[RecordedRun]) -> list[Finding]:
        least = min(self._finding.score, DRIFT_THRESHOLD)
        return [each for run in runs if run.agent == self._agent for each in run.findings if each.score >= least]

    def _likeness(self, found: Finding) -> int:
        return max(_likeness(found, each) for each in self._own)

    def _is_another(self, found: Finding) -> bool:
        """Whether it is more like another of the recorded run's findings."""
        return any(_likeness(found, each) > max(self._likeness(found), _ALIKE - 1) for each in self._others)


def drift_of(finding: Finding, stage: Stage) -> Drift | JudgedDrift:
    if finding.judge:
        return JudgedDrift(finding, stage.script, stage.original(), stage.judge is not None)
    return Drift(finding, stage.script, stage.original())


def unseen_by(judge: TrialJudge) -> str:
    return (
        f"The model {judge.model} doesn't find the fault in the recorded run, so it would clear any trial. "
        "Name the one that found it."
    )


def _likeness(one: Finding, other: Finding) -> int:
    """The judge names a belief anew each time, and may give one fault as either of two kinds."""
    same_value = bool(terms_of(one.after)) and terms_of(one.after) == terms_of(other.after)
    same_words = bool(one.judge and other.judge and terms_of(one.judge.quote) == terms_of(other.judge.quote))
    causes = [each.cause and (each.cause.tool, each.cause.step) for each in (one, other)]
    same_name = terms_of(one.belief) == terms_of(other.belief)
    return 2 * (same_value + same_words) + same_name + (one.kind == other.kind) + (causes[0] == causes[1])
