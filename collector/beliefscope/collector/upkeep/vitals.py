"""How a process and its store are doing, for the metrics and the doctor."""

import asyncio
from dataclasses import dataclass

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.pipeline import Urgency
from beliefscope.collector.service.collector import Collector
from beliefscope.collector.store.health import Condition, condition, deliveries_waiting, runs_behind
from beliefscope.collector.upkeep.probe import Probe
from beliefscope.collector.upkeep.readiness import Readiness
from beliefscope.schemas.judging import Holdup

# Prometheus waits for 10.
_SECONDS = 4


@dataclass(frozen=True, slots=True)
class Stored:
    """Only a process that isn't the leader has the `leaders_judge`."""

    condition: Condition
    deliveries: tuple[int, int]
    concerns: list[str]
    tokens_spent: int | None = None
    leaders_judge: "JudgeVitals | None" = None


@dataclass(frozen=True, slots=True)
class JudgeVitals:
    """`waiting` counts the runs that are due, and `spent` is None if the store doesn't answer."""

    waiting: int
    cap: int
    spent: int | None
    holdup: Holdup | None
    trouble: str | None


@dataclass(frozen=True, slots=True)
class Vitals:
    """`obstacle` is why it isn't ready, and `backlog` is in conversations and traces, and `lag` in seconds."""

    role: str
    obstacle: str | None
    store: Stored | StoreUnavailable
    backlog: int
    lag: float = 0
    memory: int = 0
    judge: JudgeVitals | None = None
    keeps_all_runs: bool = False
    is_leader: bool = True
    partitions: int | None = None


class Monitor:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self.readiness = Readiness(collector.store, collector.parts.writer)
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
        settings, parts = self._collector.settings, self._collector.parts
        analysis = parts.queue.backlog.count(*Urgency), parts.queue.lag(), parts.live.residents.size
        leases = self._collector.leader is not None, fleet.partitions if (fleet := self._collector.fleet) else None
        return Vitals(settings.role, obstacle, store, *analysis, self._judge(store), settings.keeps_all_runs, *leases)

    def _judge(self, store: Stored | StoreUnavailable) -> JudgeVitals | None:
        if not ((leader := self._collector.leader) and (judge := leader.judge)):
            return None
        spent = store.tokens_spent if isinstance(store, Stored) else None
        cap = judge.budget.tokens_a_day
        return JudgeVitals(judge.waiting(), cap, spent, judge.holdup, judge.trouble)

    async def _store(self) -> Stored | StoreUnavailable:
        try:
            return await self._probe.answer()
        except StoreUnavailable as error:
            return error

    def _ask_store(self) -> Stored:
        collector, sql, leader = self._collector, self._collector.store.sql, self._collector.leader
        judge = collector.fleet.leaders_judge() if collector.fleet and not leader else None
        spent = leader.judge.budget.spent() if leader and leader.judge else None
        return Stored(
            condition(sql), deliveries_waiting(sql), collector.concerns(), spent, JudgeVitals(*judge) if judge else None
        )
