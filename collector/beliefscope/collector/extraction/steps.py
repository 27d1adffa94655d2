"""Extracts one step, or finds that this has been done."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Mapping

from beliefscope.collector.extraction.answer import BadAnswer, Extracted, beliefs_in
from beliefscope.collector.extraction.endpoint import Endpoint, Outage, Rejected
from beliefscope.collector.extraction.passages import StepText
from beliefscope.collector.extraction.question import question
from beliefscope.collector.store import RunKey
from beliefscope.collector.store.extractions import ExtractedStep, Extractions
from beliefscope.schemas.belief import Json
from beliefscope.schemas.ontology import Ontology

_TRIES = 5


def beliefs_of(row: ExtractedStep) -> list[Extracted]:
    return [Extracted(**each) for each in json.loads(row.beliefs)]


class Steps:
    def __init__(self, store: Extractions, endpoint: Endpoint, model: str) -> None:
        self._store, self._endpoint, self._model = store, endpoint, model
        self._started = time.time_ns()
        self._strikes = Counter[tuple[RunKey, int]]()

    def is_done(self, text: StepText, row: ExtractedStep) -> bool:
        """Another model gets a try at a step that failed. So does the next start, if no answer came at all."""
        is_final = row.model == self._model and bool(row.question_digest or row.written_at >= self._started)
        return row.text_digest == text.digest and (is_final or not row.failure)

    def extract(
        self, run: RunKey, text: StepText, known: Mapping[str, Json], ontology: Ontology | None
    ) -> ExtractedStep:
        """Stores the result. Raises Outage or OverBudget."""
        messages = question(text.passages, known, ontology)
        digest = hashlib.sha256(json.dumps([self._model, messages]).encode()).hexdigest()[:32]
        row = ExtractedStep(*run, text.number, text.digest, digest, self._model, "[]", 0, "", 0)
        try:
            if same := self._store.answer_to(run.project, digest):
                row = row._replace(beliefs=same.beliefs, dropped=same.dropped, failure=same.failure)
            else:
                beliefs, dropped = beliefs_in(self._endpoint.ask(messages), text.passages, known)
                row = row._replace(beliefs=json.dumps([each._asdict() for each in beliefs]), dropped=dropped)
        except BadAnswer:
            row = row._replace(failure="the model's answer was not the JSON that was asked for")
        except Rejected as reason:
            row = row._replace(question_digest="", failure=str(reason))
        except Outage as outage:
            if outage.suspect:
                self._strikes[run, text.number] += 1
            if self._strikes[run, text.number] < _TRIES:
                raise
            row = row._replace(question_digest="", failure=f"{_TRIES} times, the endpoint {outage}")
        self._strikes.pop((run, text.number), None)
        self._store.add(row := row._replace(written_at=time.time_ns()))
        return row
