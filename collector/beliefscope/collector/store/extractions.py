"""What a language model extracted from each step, and what that has cost."""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from beliefscope.collector.store.rows import RunKey
from beliefscope.collector.store.sql import Sql

ANY_MODEL = "*"
# Rows from before models were given more room hold this, even where the model had only run out of it.
MAYBE_CUT_OFF = "the model's answer was not the JSON that was asked for"

_STEPS = """
SELECT project, run_id, step, text_digest, question_digest, model, beliefs, dropped, failure,
       toUnixTimestamp64Nano(written_at)
FROM extracted_steps
"""
_OF_RUN = "WHERE run_id = {run_id:String} AND project = {project:String}"


class ExtractedStep(NamedTuple):
    """`question_digest` is empty where the model gave no answer at all."""

    project: str
    run_id: str
    step: int
    text_digest: str
    question_digest: str
    model: str
    beliefs: str
    dropped: int
    failure: str
    written_at: int


class Extractions:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def exist(self) -> bool:
        return bool(self._sql.rows("SELECT 1 FROM extracted_steps LIMIT 1"))

    def add(self, step: ExtractedStep) -> None:
        self._sql.insert("extracted_steps", list(ExtractedStep._fields), [step])

    def of_run(self, run: RunKey) -> dict[int, ExtractedStep]:
        return self.of_runs([run]).get(run, {})

    def of_runs(self, runs: Collection[RunKey]) -> dict[RunKey, dict[int, ExtractedStep]]:
        found: dict[RunKey, dict[int, ExtractedStep]] = {}
        for row in self._sql.of_runs(f"{_STEPS} FINAL WHERE run_id IN {{names:Array(String)}}", runs):
            found.setdefault(RunKey(*row[:2]), {})[row[2]] = self._step(row)
        return found

    def last_write(self, run: RunKey) -> int:
        query = f"SELECT toUnixTimestamp64Nano(max(written_at)) FROM extracted_steps {_OF_RUN}"
        return int(self._sql.rows(query, **run._asdict())[0][0])

    def answer_to(self, project: str, question_digest: str) -> ExtractedStep | None:
        same = "question_digest = {digest:String} AND project = {project:String} AND failure != {cut_off:String}"
        query = f"{_STEPS} WHERE {same} LIMIT 1"
        rows = self._sql.rows(query, digest=question_digest, project=project, cut_off=MAYBE_CUT_OFF)
        return next(map(self._step, rows), None)

    def finish(self, run: RunKey, through: int, failed_with: str) -> None:
        columns = ["project", "run_id", "through", "failed_with", "written_at"]
        self._sql.insert("extracted_runs", columns, [(*run, through, failed_with, time.time_ns())])

    def unfinished(self, model: str, agents: Sequence[str]) -> list[RunKey]:
        """Newest first. With no `agents`, those of all."""
        query = """
            SELECT h.project, h.run_id
            FROM (
                SELECT project, run_id, max(received_at) AS received, max(agent).2 AS name
                FROM run_heads GROUP BY project, run_id
            ) AS h
            LEFT JOIN (SELECT project, run_id, through, failed_with FROM extracted_runs FINAL) AS e
                ON h.project = e.project AND h.run_id = e.run_id
            WHERE (
                e.through < h.received OR e.failed_with NOT IN ('', {model:String}) OR (h.project, h.run_id) IN (
                    SELECT project, run_id FROM extracted_steps FINAL WHERE failure = {cut_off:String}
                )
            ) AND (empty({agents:Array(String)}) OR has({agents:Array(String)}, h.name))
            ORDER BY h.received DESC
        """
        return [RunKey(*row) for row in self._sql.rows(query, model=model, agents=list(agents), cut_off=MAYBE_CUT_OFF)]

    def spent(self, day: int) -> int:
        query = "SELECT sum(tokens) FROM extraction_spending FINAL WHERE day = {day:UInt32}"
        return int(self._sql.rows(query, day=day)[0][0])

    def spend(self, day: int, request_id: str, tokens: int, is_settled: bool) -> None:
        columns = ["day", "request_id", "tokens", "is_settled"]
        self._sql.insert("extraction_spending", columns, [(day, request_id, tokens, int(is_settled))])

    def _step(self, row: Sequence[Any]) -> ExtractedStep:
        step = ExtractedStep(*row)
        return step._replace(beliefs=self._sql.masking.text(step.beliefs, step.written_at))
