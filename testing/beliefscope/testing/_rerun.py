"""`rerun`: a recorded run as a regression test."""

import os
from collections.abc import Collection, Mapping

from beliefscope.schemas.report import Finding
from beliefscope.schemas.text import printable
from beliefscope.testing._agent import Named, resolved
from beliefscope.testing._damage import obstacle
from beliefscope.testing._errors import ReplayError
from beliefscope.testing._judged_drift import CANNOT_TELL, drift_of, unseen_by
from beliefscope.testing._reasons import ended
from beliefscope.testing._recorded import RecordedRun, require
from beliefscope.testing._recordings import Recordings, Source
from beliefscope.testing._repetition import Repetition
from beliefscope.testing._stage import TIMEOUT, Played, Setup, Stage, opened, staged
from beliefscope.testing._symptom import FailingCheck, Symptom
from beliefscope.testing._trial_judge import NAME_THE_JUDGE, JudgeChoice

_IN_PYTHON = "judge_url= and judge_model="


class _Rerun(RecordedRun):
    """A trial that ended too soon shows no drift either, and must not pass for one that is mended."""

    def __init__(self, trial: Played) -> None:
        super().__init__(trial.runs[0]._run, trial.runs[0].report, trial.runs[0]._points)
        self.handovers = trial.runs[0].handovers
        self._fault: str | None = None

    def assert_no_drift(self) -> None:
        __tracebackhide__ = True
        super().assert_no_drift()
        require(self._fault is None, printable(self._fault or ""))


def rerun(
    run: Source,
    agent: Named | None = None,
    *,
    factory: Named | None = None,
    finding: str | None = None,
    check: Named | None = None,
    allow: Collection[str] = (),
    stubs: Mapping[str, object] | None = None,
    any_arguments: Collection[str] = (),
    arguments: Mapping[str, object] | None = None,
    turns: int | None = None,
    timeout: float = TIMEOUT,
    folder: str | os.PathLike[str] | None = None,
    tuning: str | os.PathLike[str] | None = None,
    semantic: bool = False,
    judge_url: str | None = None,
    judge_model: str | None = None,
    judge_cap: int | None = None,
    judge_window: int | None = None,
    judge_cache: str | os.PathLike[str] | None = None,
) -> RecordedRun:
    """Run the agent once on a recording, with nothing changed. As in `replay`, all but its tools runs live.

    Its `assert_no_drift` also fails if the run fails the `check`, raises, or ends too soon to be cleared.
    Modules that are given by name are looked for in `folder`, by default the current one.
    """
    __tracebackhide__ = True
    choice = JudgeChoice(judge_url, judge_model, judge_cap, judge_window, judge_cache)
    setup = Setup(
        agent,
        factory,
        allow,
        stubs or {},
        any_arguments,
        arguments or {},
        turns,
        timeout,
        folder,
        tuning,
        semantic,
        choice,
    )
    with opened(Recordings(None, None).load(run), setup) as (runs, judge):
        own, found = (runs.asked, None) if check else runs.finding(finding)
        with staged(setup, runs, own, found, judge) as stage:
            if reason := obstacle(stage.script, found, needs_values=False):
                raise ReplayError(reason)
            symptom: Symptom | None = drift_to_test(found, stage) if found else None
            symptom = FailingCheck(resolved(check, stage.folder), stage.original()[0]) if check else symptom
            stage.terms.repeats_reads = True
            trial = stage.play({})
            if not trial.runs:
                raise ReplayError(f"The agent started no run in its last turn, because {trial.stopped}.")
            outcome = symptom.in_test(trial) if symptom else "undecided" if trial.stopped else "passed"
    made = _Rerun(trial)
    if outcome == "failed":
        made._fault = f"The agent did as it had then. {found.summary}" if found else f"The check fails on {made}."
    elif outcome == "undecided" or (trial.stopped and not trial.lacking):
        untold = symptom.untold.replace(NAME_THE_JUDGE, _IN_PYTHON) if symptom else ""
        made._fault = f"The run can't be cleared. {ended(trial, untold, in_python=True)}"
    elif not judge:
        made._fault = _unseen_fault(stage, trial, found, must_clear=not (check or finding))
    return made


def drift_to_test(finding: Finding, stage: Stage) -> Symptom:
    """Raise ReplayError where the test couldn't fail."""
    drift = drift_of(finding, stage)
    if finding.tier == "judge" and stage.judge and not drift.is_visible:
        raise ReplayError(unseen_by(stage.judge))
    return drift


def _unseen_fault(stage: Stage, trial: Played, tested: Finding | None, must_clear: bool) -> str | None:
    """The rules would find the run's other drifts again, but not those that the judge found."""
    for run, finding in (pair for pair in stage.script.found_by_judge_alone if pair[1] is not tested):
        repetition = Repetition(finding, run)
        if repetition.is_back(trial.runs):
            return f"The agent did as it had then. {finding.summary}"
        if must_clear and not repetition.is_gone(trial.runs, with_other_results=False):
            return (
                f"The run can't be cleared of another finding. {finding.summary} {CANNOT_TELL} "
                f"Pass {_IN_PYTHON}, or name the one to test with finding=."
            )
    return None
