"""Extraction's job in the model queue: it takes a run's steps in order, one request at a time."""

from collections.abc import Callable, Iterable

from beliefscope.collector.models.client import Client
from beliefscope.collector.models.extraction.passages import step_texts
from beliefscope.collector.models.extraction.settings import ExtractionSettings
from beliefscope.collector.models.extraction.steps import Steps, beliefs_of
from beliefscope.collector.models.queue import ModelQueue, Urgency
from beliefscope.collector.models.turn import Turn
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.runs.windows import spans_by_run
from beliefscope.collector.store import RunKey, Store
from beliefscope.collector.store.extractions import ANY_MODEL
from beliefscope.schemas.belief import Json
from beliefscope.schemas.ontology import Ontology
from beliefscope.schemas.run import Identity
from beliefscope.schemas.views import ExtractionStatus

# Then another run gets its turn. A long run gets more, since it is read anew for each.
_STEPS_A_TURN = 10


class Extractor:
    """`has_claims` is given a run with a subject once more of it has been extracted under the keys of an ontology."""

    def __init__(
        self,
        store: Store,
        settings: ExtractionSettings,
        queue: ModelQueue,
        ontology_of: Callable[[str], Ontology],
        has_claims: Callable[[Iterable[RunKey]], object],
    ) -> None:
        self.settings = settings
        self._store, self._budget, self._ontology_of, self._has_claims = store, queue.budget, ontology_of, has_claims
        client = Client(settings.endpoint, queue.budget)
        self._steps, self._line = Steps(store.extractions, client), queue.line(self, client)

    @property
    def trouble(self) -> str | None:
        return self._line.trouble

    def runs_grew(self, runs: Iterable[Identity]) -> None:
        for run in runs:
            if self.settings.covers(run.agent):
                self._line.add([RunKey(run.project, run.run_id)], Urgency.STORED if run.imported else Urgency.LIVE)

    def status(self) -> ExtractionStatus:
        model, budget, waiting = self.settings.endpoint.model, self._budget, self._line.waiting()
        return ExtractionStatus(model, budget.tokens_a_day, budget.spent(), waiting, self.trouble)

    def backlog(self) -> list[RunKey]:
        return self._store.extractions.unfinished(self.settings.endpoint.model, self.settings.agents)

    def work(self, turn: Turn) -> bool:
        """Return whether all of the run that has settled is done."""
        key = turn.run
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
                if self._store.barred.covers(key):  # no more of it goes to the model
                    return True
                if not left or turn.should_stop():
                    return False
                row, left = self._steps.extract(turn, text, known, ontology), left - 1
                if ontology and any(ontology.lists(belief.key) for belief in beliefs_of(row)):
                    self._has_claims([key])
            for belief in beliefs_of(row):
                known.pop(belief.key, None)
                known[belief.key] = belief.value
            if row.failure and failed_with != ANY_MODEL:
                failed_with = row.model if row.question_digest else ANY_MODEL
        with turn.storing():
            self._store.extractions.finish(key, heads[0].received_at, failed_with)
        return True
