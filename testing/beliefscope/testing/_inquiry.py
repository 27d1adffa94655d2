"""Takes a replay from its question to its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from beliefscope.schemas.replay import Arm as ArmName
from beliefscope.schemas.replay import Replay
from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import counted
from beliefscope.testing import _reasons, _suspects
from beliefscope.testing._damage import damage_note, damaged_suspect, obstacle
from beliefscope.testing._experiment import Arm, Experiment
from beliefscope.testing._judged_drift import JudgedDrift, drift_of, unseen_by
from beliefscope.testing._plans import Plan, Planner, Way
from beliefscope.testing._request import history_argument
from beliefscope.testing._script import Result
from beliefscope.testing._stage import Played, Stage
from beliefscope.testing._symptom import Check, FailingCheck, Symptom

_MAX_SUSPECTS = 100


@dataclass(frozen=True, slots=True)
class Question:
    suspects: Sequence[int | str]
    way: Way | None
    replacement: object
    search: bool
    repeat: int | None
    max_trials: int


class _Inconclusive(Exception):
    """Its message is the reason."""


class Inquiry:
    def __init__(
        self, stage: Stage, question: Question, replay: Replay, finding: Finding | None, check: Check | None
    ) -> None:
        self._stage, self._script, self._question = stage, stage.script, question
        self._replay, self._finding, self._check = replay, finding, check
        # What a check's run has drifted in says what to try first.
        findings = [finding] if finding else stage.script.findings
        self._planner = Planner(stage.script, findings, question.way, question.replacement, stage.terms.spare)
        self._shown: dict[ArmName, Played] = {}

    def conclude(self) -> dict[ArmName, list[Run]]:
        """Fills in the replay, and returns the runs of one trial from each arm."""
        replay = self._replay
        try:
            self._conclude()
        except _Inconclusive as reason:
            replay.verdict, replay.reason = "inconclusive", str(reason)
        replay.trials = self._stage.trials
        if replay.trials and (note := damage_note(self._script)):
            replay.notes.append(note)
        if unknown := self._stage.unknown_tools():
            replay.notes.append(f"Neither the recording nor the agent has a tool named {', '.join(unknown)}.")
        if replay.trials and history_argument(self._script.turns[-1]):
            replay.notes.append("The chat history was rebuilt from its texts, without earlier turns' tool calls.")
        if (judge := self._stage.judge) and judge.requests:
            replay.notes.append(f"The judge took {judge.tokens:,} tokens in {counted(judge.requests, 'request')}.")
        return {arm: [each._run for each in trial.runs] for arm, trial in self._shown.items() if trial.runs}

    def _conclude(self) -> None:
        replay, script = self._replay, self._script
        _unless(obstacle(script, self._finding))
        symptom, plans = self._symptom(), self._plans()
        experiment = Experiment(self._stage, symptom, self._question.repeat, self._question.max_trials)
        reproduces = experiment.reproduces()
        replay.control, self._shown["control"] = experiment.control.rate, experiment.control.example("failed")
        _unless(not reproduces and _reasons.not_reproduced(symptom, experiment.control))
        others: list[Arm] = []
        if replay.method == "search":
            verdict, arm = experiment.compare(self._found(experiment, plans, symptom))
            verdict = "inconclusive" if verdict == "refuted" else verdict  # it had passed by chance
        else:
            verdict, arm, others = experiment.test(plans, is_cause=replay.method == "cause")
        if verdict == "refuted" and (untold := _untold_arm(symptom, others)):
            verdict, arm, others = "inconclusive", untold, [each for each in (*others, arm) if each is not untold]
        assert arm.plan
        replay.verdict, replay.reason = verdict, _reasons.compared(symptom, verdict, experiment.control, arm)
        replay.control, replay.changed = experiment.control.rate, arm.rate
        replay.chance = arm.chance
        replay.suspects = arm.plan.suspects()[:_MAX_SUSPECTS]
        replay.notes += _reasons.notes_on(symptom, arm, others)
        if experiment.search.was_cut_short:
            replay.notes.append("The search ran out of trials (--max-trials), so fewer results may be enough.")
        if verdict == "confirmed" and experiment.search.has_other_way:
            replay.reason += " Changing other results instead works too, so the fault may lie in those."
        if verdict == "confirmed" and replay.method == "search" and arm.plan.how == "blanked":
            replay.notes.append("A blank shows that the outcome rests on a result, and not that the result is wrong.")
        self._shown["changed"] = arm.example("passed" if verdict == "confirmed" else "failed")
        changed = list(arm.plan.changed)
        _unless(
            verdict == "confirmed"
            and damaged_suspect(changed, arm.plan.how in ("restored", "removed") or replay.method == "cause")
        )
        if verdict == "refuted":
            self._doubt_refutation(changed)

    def _doubt_refutation(self, changed: list[Result]) -> None:
        """The drift may have come back by another way than the results."""
        replay, cause = self._replay, self._finding.cause if self._finding else None
        if _suspects.is_carried(self._script, self._finding, changed):
            raise _Inconclusive(
                f"{replay.reason} But the recorded request may carry over what the earlier turn made of it."
            )
        if self._stage.agent.has_kept_state():
            raise _Inconclusive(f"{replay.reason} But the agent's object keeps state between trials; use --factory.")
        echoes = [each for each in _suspects.saying(self._script, cause) if each not in changed]
        if echoes and replay.method == "cause":
            replay.notes.append(f"{echoes[0]} says the same, and was left as it was. --search tries them together.")

    def _symptom(self) -> Symptom:
        if self._finding:
            drift = drift_of(self._finding, self._stage)
            if self._finding.tier == "judge" and self._stage.judge:
                _unless(not drift.is_visible and unseen_by(self._stage.judge))
            elif self._finding.tier == "judge":
                self._replay.notes.append(
                    "Only the judge found this, and it read no trial, so trials go by the wrong words, figure or call."
                )
            elif not drift.is_visible:
                self._replay.notes.append(
                    "Without the server's tuning, models or ledger the finding isn't made, so trials go by its value."
                )
            return drift
        assert self._check
        check = FailingCheck(self._check, self._stage.original()[0])
        _unless(
            not check.fails_on_recording and "The check passes on the recorded run, so there is nothing to explain."
        )
        return check

    def _plans(self) -> list[Plan]:
        """Raises before any trial where there is nothing that could be changed."""
        script, replay, cause = self._script, self._replay, self._finding.cause if self._finding else None
        results: list[Result] = script.reachable
        of_cause = _suspects.with_repeats(script, cause)
        if replay.method == "suspect":
            results = _suspects.named(script, self._question.suspects)
            replay.method = "cause" if script.result_of(cause) in results and {*results} <= {*of_cause} else "suspect"
        if replay.method == "cause":
            assert cause
            _unless(_suspects.out_of_reach(script, cause))
            results = of_cause
        _unless(not results and "The run has no result of a tool to change.")
        _unless(_suspects.unchangeable(script, results))
        replay.notes += _suspects.left_alone(script, results)
        results = self._planner.oddest_first(filter(script.can_change, results))
        if replay.method != "search":
            _unless(damaged_suspect(results, is_quoted=True))
        plans = self._planner.plans(results, is_cause=replay.method == "cause")
        if not plans and self._stage.terms.spare:
            raise _Inconclusive("The other run has no different result for any of the same calls.")
        _unless(not plans and "Neutralising in that way changes no result. Give --replace a value that differs.")
        return plans

    def _found(self, experiment: Experiment, plans: list[Plan], symptom: Symptom) -> Plan:
        if found := experiment.search.among(plans):
            return found
        among = counted(len({each for plan in plans for each in plan.changed}), "result")
        cut_short = experiment.cut_short
        untold = f"Not every trial could be decided. {_reasons.ended(cut_short, symptom.untold)} " if cut_short else ""
        raise _Inconclusive(
            f"No change to the run's {among} that was tried kept {symptom.name} away. "
            + "The search ran out of trials (--max-trials). " * experiment.search.was_cut_short
            + untold
            + "With --against and a run that went well, the search has that run's results to try."
        )


def _untold_arm(symptom: Symptom, arms: Sequence[Arm]) -> Arm | None:
    """Return one in which the agent said something else. That may have been right, so no other arm can refute."""
    is_judges = isinstance(symptom, JudgedDrift)
    untold = (each for each in arms if (trial := each.shown.get("undecided")) and not trial.stopped)
    return next((each for each in untold if each.rate.undecided > each.rate.trials), None) if is_judges else None


def _unless(reason: str | bool | None) -> None:
    if reason:
        raise _Inconclusive(reason)
