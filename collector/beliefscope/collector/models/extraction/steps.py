"""Extracts one step, or finds that this has been done."""

import hashlib
import json
import time
from collections.abc import Mapping

from beliefscope.collector.models.client import Client
from beliefscope.collector.models.errors import Rejected
from beliefscope.collector.models.extraction.answer import BadAnswer, Extracted, beliefs_in
from beliefscope.collector.models.extraction.passages import StepText
from beliefscope.collector.models.extraction.question import SCHEMA, question
from beliefscope.collector.models.turn import Turn
from beliefscope.collector.store.extractions import MAYBE_CUT_OFF, ExtractedStep, Extractions
from beliefscope.schemas.belief import Json
from beliefscope.schemas.ontology import Ontology

_MAX_OUTPUT = 1024


def beliefs_of(row: ExtractedStep) -> list[Extracted]:
    return [Extracted(**each) for each in json.loads(row.beliefs)]


class Steps:
    def __init__(self, store: Extractions, client: Client) -> None:
        self._store, self._client, self._model = store, client, client.endpoint.model
        self._started = time.time_ns()

    def is_done(self, text: StepText, row: ExtractedStep) -> bool:
        """Another model gets a try at a step that failed. So does the next start, if no answer came at all."""
        is_final = row.model == self._model and bool(row.question_digest or row.written_at >= self._started)
        return row.text_digest == text.digest and (is_final or not row.failure) and row.failure != MAYBE_CUT_OFF

    def extract(
        self, turn: Turn, text: StepText, known: Mapping[str, Json], ontology: Ontology | None
    ) -> ExtractedStep:
        """Stores the result. Raises Outage, OverBudget or Outdated."""
        messages = question(text.passages, known, ontology)
        digest = hashlib.sha256(json.dumps([self._model, messages]).encode()).hexdigest()[:32]
        row = ExtractedStep(*turn.run, text.number, text.digest, digest, self._model, "[]", 0, "", 0)
        try:
            if same := self._store.answer_to(turn.run.project, digest):
                row = row._replace(beliefs=same.beliefs, dropped=same.dropped, failure=same.failure)
            else:
                answer = self._client.ask(messages, SCHEMA, _MAX_OUTPUT, turn.check).text
                turn.answered()
                beliefs, dropped = beliefs_in(answer, text.passages, known)
                row = row._replace(beliefs=json.dumps([each._asdict() for each in beliefs]), dropped=dropped)
        except BadAnswer:
            row = row._replace(failure="the answer was not the JSON that was asked for")
        except Rejected as reason:
            turn.answered()
            row = row._replace(question_digest="", failure=str(reason))
        with turn.storing():
            self._store.add(row := row._replace(written_at=time.time_ns()))
        return row
