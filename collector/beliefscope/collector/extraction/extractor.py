"""The thread that works through the runs, one request at a time. Nothing waits for it."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable

from beliefscope.collector.engine.priority import Priority
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.extraction.budget import Budget, OverBudget
from beliefscope.collector.extraction.endpoint import Endpoint, Outage
from beliefscope.collector.extraction.passages import step_texts
from beliefscope.collector.extraction.settings import ExtractionSettings
from beliefscope.collector.extraction.steps import Steps, beliefs_of
from beliefscope.collector.passes import Passes
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.runs.reading import spans_by_run
from beliefscope.collector.store import RunKey, Store
from beliefscope.collector.store.extractions import ANY_MODEL
from beliefscope.schemas.belief import Json
from beliefscope.schemas.ontology import Ontology
from beliefscope.schemas.run import Identity
from beliefscope.schemas.views import ExtractionStatus

# Then another run gets its turn. A long run gets more, since it is read anew for each.
_STEPS_A_TURN = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0
_LONGEST_WAIT = 86_400.0

_logger = logging.getLogger("beliefscope")


class Extractor:
    """`trouble` is a sentence that says why it is held up, while it is.

    `has_claims` is given a run with a subject once more of it has been extracted under the keys of an ontology.
    """

    def __init__(
        self, store: Store, settings: ExtractionSettings, priority: Priority, ontology_of: Callable[[str], Ontology]
    ) -> None:
        self.has_claims: Callable[[Iterable[RunKey]], object] = list
        self._ontology_of = ontology_of
        self.settings = settings
        self.trouble: str | None = None
        self._store, self._priority = store, priority
        self._budget = Budget(store.extractions, settings.tokens_a_day)
        self._steps = Steps(store.extractions, Endpoint(settings, self._budget), settings.model)
        self._changed = threading.Condition()
        self._live: dict[RunKey, None] = {}
        self._stored: dict[RunKey, None] = {}
        self._current: RunKey | None = None
        self._turns, self._is_outdated = Passes(), False
        self._pause = _FIRST_PAUSE
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="beliefscope-extraction", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """A request that is under way is left behind."""
        self._stopping.set()
        with self._changed:
            self._changed.notify()
        self._thread.join(2)

    def runs_grew(self, runs: Iterable[Identity]) -> None:
        with self._changed:
            for run in runs:
                if self.settings.covers(run.agent):
                    (self._stored if run.imported else self._live)[RunKey(run.project, run.run_id)] = None
            self._changed.notify()

    def outdate(self, runs: Collection[RunKey]) -> None:
        """For runs that were edited. Returns once nothing more will be sent or stored of what they were."""
        if self._current in runs:
            self._is_outdated = True
            self._turns.wait_for_current()

    def status(self) -> ExtractionStatus:
        with self._changed:
            waiting = len({*self._live, *self._stored, self._current} - {None})
        settings = self.settings
        return ExtractionStatus(settings.model, settings.tokens_a_day, self._budget.spent(), waiting, self.trouble)

    def _work(self) -> None:
        caught_up, pause = False, 0.0
        while not self._stopping.wait(pause):
            try:
                if not caught_up:
                    unfinished = self._store.extractions.unfinished(self.settings.model, self.settings.agents)
                    with self._changed:
                        self._stored |= dict.fromkeys(unfinished)
                    caught_up = True
                pause = self._next_turn()
            except Outage as outage:
                pause = self._held_up(f"The model's endpoint {outage}, and will be tried again.", outage.wait)
            except OverBudget as over:
                cap = f"{self.settings.tokens_a_day:,} tokens a day"
                reason = f"The next request might pass the cap of {cap}, so extraction waits until 00:00 UTC."
                pause = self._held_up(reason, over.seconds)
            except StoreUnavailable:
                pause = 2.0
            except Exception:
                _logger.exception("A turn of extraction failed.")
                pause = self._held_up("Extraction met an error, which is in the server's log.", 0)

    def _held_up(self, trouble: str, at_least: float) -> float:
        if trouble != self.trouble:
            _logger.warning("%s", trouble)
        pause, self._pause, self.trouble = self._pause, min(self._pause * 2, _LONGEST_PAUSE), trouble
        return max(pause, min(at_least, _LONGEST_WAIT))

    def _next_turn(self) -> float:
        """Returns how long to rest: reading runs shares the interpreter with ingest, and gets a fifth at most."""
        with self._changed:
            self._changed.wait_for(lambda: self._live or self._stored or self._stopping.is_set())
            if self._stopping.is_set():
                return 0
            queue = self._live or self._stored
            del queue[run := next(iter(queue))]
            self._current = run
        began, worked, is_done = time.monotonic(), time.thread_time(), False
        try:
            with self._turns:
                self._is_outdated = False
                is_done = self._extract(run)
        finally:
            with self._changed:
                self._current = None
                if not is_done:
                    queue[run] = None
        return max(5 * (time.thread_time() - worked) - (time.monotonic() - began), 0)

    def _extract(self, key: RunKey) -> bool:
        """Whether all of the run that has settled is done."""
        self._priority.giving_way()()
        heads = self._store.heads([key])
        spans = spans_by_run(self._store, heads).get(key)
        if not spans:
            return True
        run, rows = assemble(spans)[0], self._store.extractions.of_run(key)
        known, failed_with, left = dict[str, Json](), "", max(_STEPS_A_TURN, run.step_count // 20)
        ontology = self._ontology_of(key.project) if run.identity.subject else None
        for text in step_texts(run):
            row = rows.get(text.number)
            if row is None or not self._steps.is_done(text, row):
                if self._store.is_erased(key):  # no more of it goes to the model
                    return True
                if not left or self._is_outdated or self._stopping.is_set():
                    return False
                row, left = self._steps.extract(key, text, known, ontology), left - 1
                if ontology and any(ontology.lists(belief.key) for belief in beliefs_of(row)):
                    self.has_claims([key])
                self.trouble, self._pause = None, _FIRST_PAUSE if row.question_digest else self._pause
            for belief in beliefs_of(row):
                known.pop(belief.key, None)
                known[belief.key] = belief.value
            if row.failure and failed_with != ANY_MODEL:
                failed_with = row.model if row.question_digest else ANY_MODEL
        self._store.extractions.finish(key, heads[0].received_at, failed_with)
        return True
