"""Puts together the parts that a process needs for its role."""

from collections.abc import Callable
from dataclasses import dataclass

from beliefscope.collector.alerts.alerting import Alerting
from beliefscope.collector.engine import Engine
from beliefscope.collector.erasure.claims import ScreenedLedgers
from beliefscope.collector.erasure.eraser import Eraser, Holders
from beliefscope.collector.extraction.extractor import Extractor
from beliefscope.collector.foreign.translator import Translator
from beliefscope.collector.guard.recent import RecentSpans
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.runs.analysis import Analysis, Redoing
from beliefscope.collector.runs.reader import Reader
from beliefscope.collector.service.settings import Settings
from beliefscope.collector.store import Store
from beliefscope.collector.subjects.staging import Staging


@dataclass(frozen=True, slots=True)
class Owned:
    """What only one process may have, and the query API needs."""

    alerting: Alerting
    reanalysis: Redoing
    eraser: Eraser
    extractor: Extractor | None
    reader: Reader
    recent: RecentSpans
    staging: Staging
    translator: Translator


class Collector:
    """`owned` is None in an ingest process or a worker. Each of `caches` empties one, after an erasure."""

    def __init__(self, store: Store, engine: Engine, settings: Settings) -> None:
        self.store, self.engine, self.settings = store, engine, settings
        extraction = settings.extraction
        ledgers = ScreenedLedgers(store.subjects, settings.ontologies)
        staging = Staging(store, engine, ledgers, extracts=extraction is not None)
        alerting, recent = Alerting(store, settings.alerts, engine.kinds), RecentSpans(store)
        extractor = Extractor(store, extraction, engine.priority, ledgers.ontologies.of) if extraction else None
        analysis = Analysis(store, engine, staging, alerting, extractor.runs_grew if extractor else list)
        staging.judge_again = analysis.reconsider
        if extractor:
            extractor.has_claims = analysis.reconsider
        translator = Translator(store)
        self.writer = writer = Writer(
            store, recent.add, staging.unstaged.spans_stored, analysis.spans_stored, translator.spans_stored
        )
        reader = Reader(store, engine, staging, extractor)
        self.caches: list[Callable[[], None]] = [engine.models.forget] if engine.models else []
        holders = Holders(
            writer, analysis, staging, ledgers, translator, alerting.forgetting, reader, recent, self.caches
        )
        self._analysis = analysis
        self.owned: Owned | None = Owned(
            alerting, analysis, Eraser(store, holders), extractor, reader, recent, staging, translator
        )

    def start(self) -> None:
        owned = self.owned
        assert owned
        for worker in (self.writer, self._analysis, owned.alerting):
            worker.start()
        if owned.extractor:
            owned.extractor.start()
        owned.translator.start(lambda rows: self.writer.write(rows).result())
        owned.eraser.start()

    def stop(self) -> None:
        owned = self.owned
        assert owned
        owned.translator.stop()
        owned.eraser.stop()
        for worker in (self.writer, self._analysis, owned.alerting):
            worker.stop()
        if owned.extractor:
            owned.extractor.stop()

    def waiting(self) -> int:
        """How many runs this process has yet to analyse."""
        return self._analysis.queued()

    def concerns(self) -> list[str]:
        """What is amiss among the processes that share the store, a sentence each."""
        return []
