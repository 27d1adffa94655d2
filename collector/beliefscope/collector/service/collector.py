"""Puts together the parts that a process needs for its role."""

from collections.abc import Callable, Iterable
from typing import Protocol

from beliefscope.collector.alerts.alerting import Alerting
from beliefscope.collector.engine import Engine
from beliefscope.collector.erasure.caches import clear_caches_of_text
from beliefscope.collector.erasure.claims import ScreenedLedgers
from beliefscope.collector.erasure.eraser import Eraser, Holders
from beliefscope.collector.erasure.shared import SharedTombstones
from beliefscope.collector.erasure.tombstones import Tombstones
from beliefscope.collector.foreign.translator import Translator
from beliefscope.collector.guard.recent import RecentSpans, StoredSpans
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.models.budget import Budget
from beliefscope.collector.models.extraction.extractor import Extractor
from beliefscope.collector.models.judge.service import JudgeService
from beliefscope.collector.models.queue import ModelQueue
from beliefscope.collector.runs.analysis import Analysis
from beliefscope.collector.runs.duty import Duty, WorkersDuty
from beliefscope.collector.runs.judging import setup_text
from beliefscope.collector.runs.reader import Reader
from beliefscope.collector.service.dispatch import Dispatch
from beliefscope.collector.service.fleet import Fleet
from beliefscope.collector.service.following import Inbox, following_for_the_owner, following_runs
from beliefscope.collector.service.owned import Owned
from beliefscope.collector.service.repeating import Repeating
from beliefscope.collector.service.retention import retention
from beliefscope.collector.service.settings import Settings
from beliefscope.collector.store import RunKey, Store
from beliefscope.collector.subjects.shared import SharedStaging, StoredUnstaged
from beliefscope.collector.subjects.staging import Staging
from beliefscope.collector.subjects.unstaged import Unstaged

__all__ = ["Collector", "Owned"]

_JUDGE_TICK = 0.25


class _Thread(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...


class Collector:
    """`owned` is None in an ingest process or a worker. Each of `caches` empties one, after an erasure."""

    writer: Writer
    owned: Owned | None = None
    _analysis: Analysis | None = None

    def __init__(self, store: Store, engine: Engine, settings: Settings) -> None:
        self.store, self.engine, self.settings = store, engine, settings
        self.caches: list[Callable[[], None]] = [clear_caches_of_text, store.masking.spans.forget]
        self.caches += [engine.models.forget] if engine.models else []
        self._fleet = None if store.sql.database.is_embedded else Fleet(store, engine, settings)
        # Each may rest on those before it, so they stop in the opposite order.
        self._threads: list[_Thread] = [self._fleet] if self._fleet else []
        self._ledgers = ScreenedLedgers(store.subjects, settings.ontologies)
        self._model_queue = queue = ModelQueue(Budget(store.extractions, settings.tokens_a_day), engine.priority)
        extraction, ontology_of = settings.extraction, settings.ontologies.of
        self._extractor = Extractor(store, extraction, queue, ontology_of, self._reconsider) if extraction else None
        if settings.role in ("all", "owner"):
            store.judgements.set_up(setup_text(settings.judge, settings.judge_wait))
        else:
            store.judgements.is_follower = True
        if self._fleet and settings.role != "all":
            self._share(self._fleet)
        else:
            self._stand_alone()
        if settings.retention:
            self._threads.append(retention(store, settings.retention, self._forget_old_runs))

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        for thread in reversed(self._threads):
            thread.stop()

    @property
    def judge(self) -> JudgeService | None:
        return self.owned.judge if self.owned else None

    def waiting(self) -> int:
        """How many runs this process has yet to analyse."""
        return self._analysis.queued() if self._analysis else 0

    def concerns(self) -> list[str]:
        """What is amiss among the processes that share the store, a sentence each."""
        return self._fleet.concerns() if self._fleet else []

    def _stand_alone(self) -> None:
        """Every span passes through this process, so its parts are told directly."""
        store, engine, extractor = self.store, self.engine, self._extractor
        unstaged, recent, translator = Unstaged(store), RecentSpans(store), Translator(store)
        staging = Staging(store, engine, self._ledgers, unstaged, extracts=extractor is not None)
        alerting = Alerting(store, self.settings.alerts, engine.kinds)
        grew = extractor.runs_grew if extractor else list
        self._analysis = analysis = Analysis(store, engine, staging, Duty(store, engine), alerting, grew)
        self.writer = Writer(store, recent.add, unstaged.spans_stored, analysis.spans_stored, translator.spans_stored)
        tombstones = self._keep_out(Tombstones(store, engine))
        owned = self._own(analysis, analysis, alerting, staging, recent, translator, tombstones, lambda: None)
        if owned.judge:
            analysis.judge_due = owned.judge.schedule

    def _share(self, fleet: Fleet) -> None:
        """Its parts learn of spans from the store, even of those that it took itself."""
        store, engine, (role, share) = self.store, self.engine, (self.settings.role, self.settings.share)
        self.writer, dispatch, unstaged = Writer(store), Dispatch(store, fleet), StoredUnstaged(store)
        self.caches += [self._ledgers.clear, unstaged.clear]
        tombstones = SharedTombstones(store, engine)
        staging = SharedStaging(store, engine, self._ledgers, unstaged)
        self._keep_out(tombstones)
        if role == "owner":
            alerting = Alerting(store, self.settings.alerts, engine.kinds)
            self._analysis = analysis = Analysis(store, engine, staging, Duty(store, engine, share), alerting)
            parts = alerting, staging, StoredSpans(store), Translator(store), tombstones
            self._threads.append(following_for_the_owner(store, self._own(analysis, dispatch, *parts, fleet.sync)))
        elif role == "worker":
            staging.judge_again = dispatch.reconsider
            self._analysis = Analysis(store, engine, staging, WorkersDuty(store, engine, share))
            self._threads += [self.writer, self._analysis]
        else:
            self._threads.append(self.writer)

        def sync(token: int) -> None:
            tombstones.refresh()
            self.writer.commits.wait_for_current()
            self._finish_and_forget()
            fleet.confirm(token)

        self._threads.append(Inbox(store, engine, self._analysis, share, self.owned, sync).thread)
        if self._analysis:
            fleet.backlog = self._analysis.waiting
            self._threads += following_runs(store, self._analysis, share) if share else []

    def _own(
        self,
        analysis: Analysis,
        dispatch: Analysis | Dispatch,
        alerting: Alerting,
        staging: Staging,
        recent: RecentSpans,
        translator: Translator,
        tombstones: Tombstones,
        sync: Callable[[], None],
    ) -> Owned:
        extractor, writer = self._extractor, self.writer
        staging.judge_again = dispatch.reconsider
        self._dispatch = dispatch
        self._threads.append(self._model_queue)
        translator.write = lambda rows: writer.write(rows).result()
        reader = Reader(self.store, self.engine, staging, extractor)
        alerting.open_run = reader.open
        judge = self._judge(dispatch, staging, reader)
        held = writer, analysis.passes, dispatch, staging, translator, alerting.forgetting, reader, recent
        eraser = Eraser(
            self.store, self.engine, tombstones, Holders(*held, extractor, self._model_queue, self.caches, sync)
        )
        self._threads += [alerting, analysis, writer, eraser, translator]
        self.owned = Owned(alerting, dispatch, eraser, extractor, judge, reader, recent, staging, translator)
        return self.owned

    def _judge(self, dispatch: Analysis | Dispatch, staging: Staging, reader: Reader) -> JudgeService | None:
        """Answers that a crash has kept out of their verdicts count, whether or not the judge is still on."""
        store, settings = self.store, self.settings.judge
        if store.judgements.setups():
            dispatch.reconsider(store.judgements.unseen(settings.model if settings else ""))
        if settings is None:
            return None
        judge = JudgeService(store, self.engine, staging, dispatch, self._model_queue, settings)
        reader.judge_holdup = judge.why_waiting
        self._threads.append(Repeating("judge's clock", judge.tick, _JUDGE_TICK))
        return judge

    def _reconsider(self, runs: Iterable[RunKey]) -> None:
        """Have runs analysed again, now that a model has said more about them."""
        self._dispatch.reconsider(runs)

    def _keep_out(self, tombstones: Tombstones) -> Tombstones:
        self.writer.admitted, self._ledgers.is_erased = tombstones.admitted, tombstones.covers
        self.store.keep_out(tombstones.covers)
        return tombstones

    def _finish_and_forget(self) -> None:
        if self._analysis:
            self._analysis.passes.wait_for_current()
        for clear in self.caches:
            clear()

    def _forget_old_runs(self) -> None:
        self._finish_and_forget()
        if self.owned:
            self.owned.reader.forget()
