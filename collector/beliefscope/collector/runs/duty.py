"""Which verdicts a process has to store."""

from collections.abc import Sequence

from beliefscope.collector.analysis.measures import MEASURES_VERSION
from beliefscope.collector.engine import Engine
from beliefscope.collector.runs.reading import Analyzed
from beliefscope.collector.store import RunKey, Store
from beliefscope.collector.store.notices import Notice
from beliefscope.collector.store.shares import WHOLE, Share


class Duty:
    """That of the owner: the runs in its share, if it has one, and those that workers have left to it."""

    def __init__(self, store: Store, engine: Engine, share: Share | None = WHOLE) -> None:
        self._store, self._engine, self._share = store, engine, share

    def left_behind(self) -> list[RunKey]:
        """By a crash or an older engine."""
        return self._store.unanalyzed(*self._engine.versions(), MEASURES_VERSION, self._share) if self._share else []

    def kept(self, results: Sequence[Analyzed], news: set[RunKey]) -> set[RunKey]:
        own = {each.head.key for each in results if self._share and self._share.holds(each.head.context)}
        return own | self._store.notices.referred({each.head.key for each in results} - own)


class WorkersDuty(Duty):
    """A run that could raise an alert is the owner's from then on, so that alerting sees it before its verdict."""

    def kept(self, results: Sequence[Analyzed], news: set[RunKey]) -> set[RunKey]:
        runs = {each.head.key for each in results if not self._store.is_erased(each.head.key)}
        alarming = {each.head.key for each in results if each.report.findings and not each.run.identity.imported}
        referred = self._store.notices.referred(runs) | (runs & alarming & news)
        self._store.notices.send([Notice("owner", "judge" if run in news else "redo", *run) for run in referred])
        return runs - referred
