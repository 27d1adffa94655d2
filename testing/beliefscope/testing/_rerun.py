"""`rerun`: a recorded run as a regression test."""

import os
from collections.abc import Collection, Mapping

from beliefscope.schemas.text import printable
from beliefscope.testing._agent import Named, resolved
from beliefscope.testing._damage import obstacle
from beliefscope.testing._errors import ReplayError
from beliefscope.testing._reasons import ended
from beliefscope.testing._recorded import RecordedRun, require
from beliefscope.testing._recordings import Recordings, Source
from beliefscope.testing._script import Runs
from beliefscope.testing._stage import TIMEOUT, Played, Setup, staged
from beliefscope.testing._symptom import Drift, FailingCheck, Symptom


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
) -> RecordedRun:
    """Run the agent once on a recording, with nothing changed. As in `replay`, all but its tools runs live.

    Its `assert_no_drift` also fails if the run fails the `check`, raises, or ends too soon to be cleared.
    Modules that are given by name are looked for in `folder`, by default the current one.
    """
    __tracebackhide__ = True
    setup = Setup(
        agent, factory, allow, stubs or {}, any_arguments, arguments or {}, turns, timeout, folder, tuning, semantic
    )
    runs = Runs(Recordings(None, None).load(run))
    own, found = (runs.asked, None) if check else runs.finding(finding)
    with staged(setup, runs, own, found) as stage:
        if reason := obstacle(stage.script, found, needs_values=False):
            raise ReplayError(reason)
        symptom: Symptom | None = Drift(found, stage.script, stage.original()) if found else None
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
        made._fault = f"The run can't be cleared. {ended(trial, FailingCheck.untold, in_python=True)}"
    return made
