"""The drift engine, for runs that no collector has seen."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from beliefscope.collector.analysis import Examined
from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.collector.engine import Engine
from beliefscope.schemas.report import DRIFT_THRESHOLD, Finding, Report
from beliefscope.schemas.run import Run


class Examiner:
    """`past` is what came before the runs that it is shown. Unless that is `whole`, more came before it.

    `cleared` are findings that the judge has cleared in a recording, which the rules would make again in each trial.
    """

    def __init__(self, tuning: str | os.PathLike[str] | None, semantic: bool) -> None:
        path = tuning or os.environ.get("BELIEFSCOPE_TUNING")
        self._engine = Engine(Path(path) if path else None, semantic)
        self.past: Sequence[Run] = ()
        self.whole = True
        self.cleared: Sequence[Finding] = ()

    def examine(self, runs: Sequence[Run], afresh: bool = False) -> Examined:
        if self._engine.models:
            self._engine.models.wait_until_loaded()
        groups = defaultdict[object, list[Run]](list)
        for run in runs:
            groups[None if self.past else run.identity.context].append(run)
        found = [self._engine.examine([*self.past, *group], self.whole, afresh=afresh) for group in groups.values()]
        by_id = {report.run_id: self._without_cleared(report) for each in found for report in each.reports}
        beliefs = {run_id: points for each in found for run_id, points in each.beliefs.items()}
        return Examined([by_id[run.identity.run_id] for run in runs], beliefs)

    def tuning(self, run: Run) -> Tuning:
        return self._engine.tuning(run.identity.project)

    def close(self) -> None:
        self._engine.close()

    def _without_cleared(self, report: Report) -> Report:
        cleared = [(each.kind, each.belief, each.after) for each in self.cleared]
        kept = [e for e in report.findings if not (e.is_doubtful and (e.kind, e.belief, e.after) in cleared)]
        if len(kept) == len(report.findings):
            return report
        score = max((each.score for each in kept), default=0.0)
        drifted = score >= DRIFT_THRESHOLD or (None if report.coverage.unchecked else False)
        return replace(report, findings=kept, score=score, drifted=drifted)
