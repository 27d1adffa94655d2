"""The parts that every server process has, each made from those before it."""

from collections.abc import Callable, Collection, Sequence

from beliefscope.collector.caches import clear_caches_of_text
from beliefscope.collector.engine import Engine
from beliefscope.collector.erasure.claims import ScreenedLedgers
from beliefscope.collector.erasure.shared import SharedTombstones
from beliefscope.collector.erasure.tombstones import Tombstones
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.pipeline import (
    Examiner,
    Guard,
    Live,
    Pool,
    Results,
    Staging,
    StoredUnstaged,
    Translating,
    Unstaged,
    WorkQueue,
    news_of_spans,
)
from beliefscope.collector.service.settings import Settings
from beliefscope.collector.store import SpanRow, Store


class Parts:
    """Each of `caches` empties one that may hold a subject's text."""

    def __init__(
        self,
        store: Store,
        engine: Engine,
        settings: Settings,
        pool: Pool,
        queue: WorkQueue,
        caches: Sequence[Callable[[], None]],
    ) -> None:
        self.store, self.engine, self.settings, self.queue = store, engine, settings, queue
        is_alone = settings.queue is None
        self.live = live = Live(queue.backlog, pool, settings.analysis_memory, is_alone)
        examiner = Examiner(engine, pool)
        self.tombstones = (Tombstones if is_alone else SharedTombstones)(store, examiner)
        ledgers = ScreenedLedgers(store.subjects, settings.ontologies, not is_alone, store.barred.covers)
        self._unstaged = unstaged = Unstaged(store) if is_alone else StoredUnstaged(store)
        self.staging = Staging(store, queue, ledgers, unstaged, extracts=bool(settings.extraction or settings.queue))
        self.writer = Writer(store, self.tombstones.admitted, self._spans_stored)
        self.results = Results(store, engine, queue, ledgers, examiner)
        self.translating = Translating(store, queue, live, self.writer)
        self.guard = Guard(store, engine, queue, live, self.staging)
        self._caches = [*caches, clear_caches_of_text, store.masking.spans.forget, ledgers.clear]
        self._caches += [unstaged.clear] if isinstance(unstaged, StoredUnstaged) else []
        self._caches += [engine.models.forget] if engine.models else []

    def sync(self, project: str, names: Collection[str]) -> None:
        """Return once this process bars what is being erased, and has forgotten its caches and what has these names."""
        self.tombstones.refresh()
        self.writer.commits.wait_for_current()
        for clear in self._caches:
            clear()
        if names:
            self.live.forget(project, names)
        else:
            self.live.residents.clear_caches()

    def _spans_stored(self, rows: list[SpanRow], received_at: int) -> None:
        if self.settings.role != "ingest":
            self.live.recent.add(rows, received_at)
        self._unstaged.spans_stored(rows, received_at)
        self.queue.add(news_of_spans(rows, received_at))
