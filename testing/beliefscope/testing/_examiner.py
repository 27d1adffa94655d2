"""The drift engine, for runs that no collector has seen."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from beliefscope.collector.analysis import Examined
from beliefscope.collector.engine import Engine
from beliefscope.schemas.run import Run


class Examiner:
    """`past` is what came before the runs that it is shown. Unless that is `whole`, more came before it."""

    def __init__(self, tuning: str | os.PathLike[str] | None, semantic: bool) -> None:
        path = tuning or os.environ.get("BELIEFSCOPE_TUNING")
        self._engine = Engine(Path(path) if path else None, semantic)
        self.past: Sequence[Run] = ()
        self.whole = True

    def examine(self, runs: Sequence[Run], afresh: bool = False) -> Examined:
        if self._engine.models:
            self._engine.models.wait_until_loaded()
        groups = defaultdict[object, list[Run]](list)
        for run in runs:
            groups[None if self.past else run.identity.context].append(run)
        found = [self._engine.examine([*self.past, *group], self.whole, afresh=afresh) for group in groups.values()]
        by_id = {report.run_id: report for each in found for report in each.reports}
        beliefs = {run_id: points for each in found for run_id, points in each.beliefs.items()}
        return Examined([by_id[run.identity.run_id] for run in runs], beliefs)

    def close(self) -> None:
        self._engine.close()
