"""All that one server keeps of its runs in memory: in its analysis processes, and the spans that came last."""

from collections.abc import Collection
from typing import Final

from beliefscope.collector.pipeline.backlog import Backlog
from beliefscope.collector.pipeline.pool import Pool
from beliefscope.collector.pipeline.recent import RecentSpans
from beliefscope.collector.pipeline.residents import Residents

MEMORY: Final = 2**30


class Live:
    """`memory` is in bytes. It `is_alone` if no other process stores spans."""

    def __init__(self, backlog: Backlog, pool: Pool, memory: int, is_alone: bool) -> None:
        self.backlog, self.pool = backlog, pool
        self.residents, self.recent = Residents(pool, memory), RecentSpans(is_alone)

    def forget(self, project: str, names: Collection[str]) -> None:
        """Return once nothing is left of what was read of these runs, traces or subjects, nor will be stored."""
        self.recent.clear()
        self.backlog.wait_for_current(project)
        self.residents.forget(project, names)
        # Those that began meanwhile may have built on what is now dropped.
        self.backlog.wait_for_current(project)
        self.backlog.forget_later(project, set(names))

    def tidy(self, retention: float | None) -> None:
        self.recent.expire()
        self.residents.drop_idle(retention)
