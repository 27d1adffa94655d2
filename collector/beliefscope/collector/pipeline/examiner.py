"""Analyses runs that have no stored verdict to read, such as a replay's trial, in an analysis process."""

from collections.abc import Sequence

from beliefscope.collector.analysis import Examined
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.engine import Engine
from beliefscope.collector.pipeline.news import Urgency
from beliefscope.collector.pipeline.pool import Pool
from beliefscope.collector.pipeline.process.job import Lane
from beliefscope.collector.pipeline.process.jobs import Examine
from beliefscope.schemas.run import Run


class Examiner:
    def __init__(self, engine: Engine, pool: Pool) -> None:
        self._engine, self._pool = engine, pool

    def examine(self, runs: Sequence[Run], whole: bool, wait: float, memories: Memories | None = None) -> Examined:
        """The arguments are those of `Engine.examine`."""
        lane = Lane(runs[0].identity.project if runs else "", Urgency.LIVE)
        return self._engine.examine(
            runs, whole, wait, memories, run_with=lambda asked: self._pool.submit(lane, Examine(asked)).result()
        )
