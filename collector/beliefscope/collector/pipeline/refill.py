"""Finds in the store the work that the queue has lost: at a start, when it was emptied, and now and then in case."""

import time
from collections.abc import Iterable

from beliefscope.collector.analysis.measures import MEASURES_VERSION
from beliefscope.collector.engine import Engine
from beliefscope.collector.pipeline.news import Key, Need, News, Urgency, news_of_runs
from beliefscope.collector.pipeline.translating import Translating
from beliefscope.collector.pipeline.work_queue import WorkQueue
from beliefscope.collector.store import RunKey, Store
from beliefscope.collector.store.rows import LATENESS

_SECOND = 10**9
_SWEEP_EVERY = 60
# An older step raises no alert, so nobody waits for it.
_FRESH = 3600 * _SECOND


class Refill:
    """One process calls `tick` every now and then. `judge_model` is empty if there is no judge."""

    def __init__(
        self, store: Store, engine: Engine, queue: WorkQueue, translating: Translating, judge_model: str
    ) -> None:
        self._store, self._engine, self._queue, self._translating = store, engine, queue, translating
        self._judge_model, self._is_due, self._swept_at = judge_model, True, time.monotonic()
        # Hashes of what the last sweep found. A run that can't be analysed is tried once for each new span.
        self._swept: set[int] = set()

    def tick(self) -> None:
        self._is_due |= self._queue.needs_refill()
        if self._is_due:
            self._refill()
        elif time.monotonic() - self._swept_at < _SWEEP_EVERY:
            return
        elif self._queue.lag() < _SWEEP_EVERY / 2:  # or else it would find what is still waiting
            urgency = Urgency.STORED if self._queue.waiting() else Urgency.LIVE
            self._sweep(time.time_ns() - _SWEEP_EVERY * _SECOND, urgency)
        self._is_due, self._swept_at = False, time.monotonic()

    def _refill(self) -> None:
        store, self._swept = self._store, set()
        uncovered = self._sweep(time.time_ns() + LATENESS, Urgency.LIVE)
        self._queue.reconsider(store.subjects.runs_behind_their_ledgers())
        # Answers that a crash has kept out of their verdicts count, whether or not the judge is still on.
        if store.judgements.setups():
            self._queue.reconsider(store.judgements.unseen(self._judge_model))
        outdated = [run for run in store.unanalyzed(*self._engine.versions(), MEASURES_VERSION) if run not in uncovered]
        self._queue.add(news_of_runs(outdated, Urgency.STORED, Need.DETAILS))

    def _sweep(self, received_by: int, urgency: Urgency) -> set[RunKey]:
        """Queue the runs and traces with spans that nothing has been made of, and return the runs."""
        runs = self._store.uncovered(received_by)
        imported = self._store.imported([run for run, _ in runs])
        found = [
            (news_of_runs([run], Urgency.STORED if run in imported else urgency)[0], extent.received_at)
            for run, extent in runs
        ]
        found += [(news, at) for news, at in self._translating.left_undone() if at <= received_by]
        for news, at in found:
            news.began_at, news.since = 0, at / _SECOND
            news.urgency = min(news.urgency, urgency) if time.time_ns() - at < _FRESH else Urgency.STORED
        marked = {hash((news.key, *news.members, at)): news for news, at in found}
        self._queue.add(_joined(news for mark, news in marked.items() if mark not in self._swept))
        self._swept = set(marked)
        return {run for run, _ in runs}


def _joined(every: Iterable[News]) -> list[News]:
    """One entry for each key, since a project's lone calls share a stream, which keeps only so many."""
    joined = dict[tuple[Key, Urgency], News]()
    for news in every:
        if (first := joined.setdefault((news.key, news.urgency), news)) is not news:
            first.merge(news)
    return list(joined.values())
