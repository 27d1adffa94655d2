"""How a process and its store are doing, for the metrics and the doctor."""

import asyncio
from dataclasses import dataclass

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.service.collector import Collector
from beliefscope.collector.store.health import Condition, condition, deliveries_waiting, runs_behind
from beliefscope.collector.upkeep.probe import Probe
from beliefscope.collector.upkeep.readiness import Readiness

# Prometheus waits for 10.
_SECONDS = 4


@dataclass(frozen=True, slots=True)
class Stored:
    """Only the process that sends alerts counts `deliveries`, so that a sum over processes is right."""

    condition: Condition
    deliveries: tuple[int, int] | None
    concerns: list[str]


@dataclass(frozen=True, slots=True)
class Vitals:
    """`obstacle` is why it isn't ready, and `backlog` is in runs."""

    role: str
    obstacle: str | None
    store: Stored | StoreUnavailable
    backlog: int


class Monitor:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self.readiness = Readiness(collector.store, collector.writer)
        self._probe = Probe(self._ask_store, _SECONDS)
        self._counting = Probe(lambda: runs_behind(collector.store.sql), _SECONDS)

    async def runs_behind(self) -> int | None:
        """Too costly for every scrape. None if the store doesn't say."""
        try:
            return await self._counting.answer()
        except StoreUnavailable:
            return None

    async def vitals(self) -> Vitals:
        obstacle, store = await asyncio.gather(self.readiness.obstacle(), self._store())
        return Vitals(self._collector.settings.role, obstacle, store, self._collector.waiting())

    async def _store(self) -> Stored | StoreUnavailable:
        try:
            return await self._probe.answer()
        except StoreUnavailable as error:
            return error

    def _ask_store(self) -> Stored:
        collector, sql = self._collector, self._collector.store.sql
        return Stored(condition(sql), deliveries_waiting(sql) if collector.owned else None, collector.concerns())
