"""The metrics, in Prometheus's text format. No label holds anything that a user or an agent wrote."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from beliefscope.collector.guard.outcomes import Outcome
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.upkeep.vitals import JudgeVitals, Stored, Vitals
from beliefscope.schemas import __version__

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# By the writer's name for each.
_TALLIES = {
    "stored": ("spans_stored", "Spans written to disk."),
    "rejected": ("spans_rejected", "Spans left out as invalid."),
    "refused_busy": ("requests_refused_busy", "Requests turned away because too much was waiting."),
    "commits": ("commits", "Groups of requests written."),
    "failed_commits": ("commits_failed", "Groups of requests that the store failed."),
    "commit_seconds": ("commit_seconds", "Time spent writing."),
}


def exposition(vitals: Vitals, writer: Writer, guard_checks: Counter[Outcome] | None) -> bytes:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Scrape(vitals, writer, guard_checks))
    return generate_latest(registry)


class _Scrape(Collector):
    def __init__(self, vitals: Vitals, writer: Writer, guard_checks: Counter[Outcome] | None) -> None:
        self._vitals, self._writer, self._guard_checks = vitals, writer, guard_checks

    def collect(self) -> Iterator[Metric]:
        vitals, writer = self._vitals, self._writer
        yield InfoMetricFamily("beliefscope", "This process.", {"version": __version__, "role": vitals.role})
        for tally, (name, meaning) in _TALLIES.items():
            yield CounterMetricFamily(f"beliefscope_{name}", meaning, writer.tally[tally])
        if self._guard_checks is not None:
            checks = CounterMetricFamily("beliefscope_guard_checks", "Checks of guarded calls.", labels=["outcome"])
            for outcome in get_args(Outcome):
                checks.add_metric([outcome], self._guard_checks[outcome])
            yield checks
        yield _gauge("ingest_waiting_bytes", "Spans that wait to be written.", writer.waiting_bytes)
        yield _gauge("analysis_waiting_runs", "Conversations and traces that wait in this process.", vitals.backlog)
        yield _gauge("analysis_lag_seconds", "How long the oldest live spans have waited for analysis.", vitals.lag)
        yield _gauge("analysis_memory_bytes", "The estimate that --analysis-memory limits.", vitals.memory)
        if vitals.partitions is not None:
            yield _gauge("fleet_leader", "1 if this worker is the leader.", vitals.is_leader)
            yield _gauge("fleet_partitions", "The partitions that this worker has leases on.", vitals.partitions)
        yield _gauge("ready", "1 if /readyz answers 200.", vitals.obstacle is None)
        yield _gauge("store_up", "1 if the store answers.", isinstance(vitals.store, Stored))
        if isinstance(vitals.store, Stored):
            yield from _of_store(vitals.store, vitals.is_leader)
        if vitals.judge:
            yield from _of_judge(vitals.judge)


def _of_judge(judge: JudgeVitals) -> Iterator[Metric]:
    yield _gauge("judge_waiting_runs", "Runs that the judge is due to read.", judge.waiting)
    yield _gauge("judge_trouble", "1 while the judge's requests fail.", judge.holdup == "trouble")
    yield _gauge("judge_cap_reached", "1 while runs wait for the next day's tokens.", judge.holdup == "cap_reached")
    yield _gauge("model_tokens_cap", "The daily cap of the judge and extraction.", judge.cap)
    if judge.spent is not None:
        yield _gauge("model_tokens_spent", "Their tokens on this day in UTC.", judge.spent)


def _of_store(store: Stored, is_leader: bool) -> Iterator[Metric]:
    yield _gauge("concerns", "What is amiss among the processes; the doctor names each.", len(store.concerns))
    yield _gauge("store_clock_ahead_seconds", "How far the store's clock is ahead of ours.", store.condition.ahead)
    if is_leader:  # so that a sum over processes is right
        yield _gauge("alert_messages_waiting", "Alert messages not yet delivered.", store.deliveries[0])
        yield _gauge("alert_messages_failing", "Those of them that have failed before.", store.deliveries[1])
    if disk := store.condition.disk:
        yield _gauge("store_disk_free_bytes", "Free space on the store's fullest disk.", disk.free)
        yield _gauge("store_disk_size_bytes", "The size of that disk.", disk.size)
    if parts := store.condition.parts:
        most = max(table.most_in_a_partition for table in parts)
        yield _gauge("store_partition_parts_max", "The most parts in one partition.", most)
        numbers = GaugeMetricFamily("beliefscope_store_parts", "A table's parts.", labels=["table"])
        sizes = GaugeMetricFamily("beliefscope_store_bytes", "A table's size on disk.", labels=["table"])
        for table in parts:
            numbers.add_metric([table.table], table.number)
            sizes.add_metric([table.table], table.size)
        yield from (numbers, sizes)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"beliefscope_{name}", meaning, value)
