"""The judge's answers, the attempts to get them, and its settings over time."""

import json
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict
from typing import NamedTuple

from beliefscope.collector.store.filters import DIGESTS, RunFilter
from beliefscope.collector.store.rows import RunKey
from beliefscope.collector.store.sql import Sql
from beliefscope.schemas.judgement import Judgement
from beliefscope.schemas.records import from_data

_OF_RUNS = "WHERE run_id IN {names:Array(String)}"
_WRITTEN = "toUnixTimestamp64Nano(written_at)"


class Setup(NamedTuple):
    """`settings` are JSON, or empty for a judge that was turned off."""

    since: int
    settings: str


class Attempt(NamedTuple):
    """`failures` counts the tries in a row at which `model` gave no usable answer."""

    is_requested: bool = False
    model: str = ""
    failure: str = ""
    failures: int = 0
    written_at: int = 0


class Progress(NamedTuple):
    """`answered_at` is when the run's last judgement was stored, or 0."""

    answered_at: int = 0
    attempt: Attempt = Attempt()

    @property
    def through(self) -> int:
        return max(self.answered_at, self.attempt.written_at)


class Due(NamedTuple):
    """When the judge is to be asked about a run, or 0 for never. The highest `priority` goes first."""

    at: int = 0
    priority: int = 0


class Judgements:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self._setups: tuple[Setup, ...] | None = None

    def setups(self) -> tuple[Setup, ...]:
        """Oldest first. There are none if the store has never had a judge."""
        if (setups := self._setups) is None:
            query = "SELECT toUnixTimestamp64Nano(since), settings FROM judge_setups FINAL ORDER BY since"
            self._setups = setups = tuple(Setup(*row) for row in self._sql.rows(query))
        return setups

    def forget_setups(self) -> None:
        """For when another process may have added one."""
        self._setups = None

    def set_up(self, settings: str) -> None:
        last = (setups := self.setups())[-1:] or (Setup(0, ""),)
        if settings != last[0].settings:
            new = Setup(max(time.time_ns(), last[0].since + 1), settings)
            self._sql.insert("judge_setups", list(Setup._fields), [new])
            self._setups = (*setups, new)

    def add(self, run: RunKey, judgement: Judgement) -> None:
        row = *run, judgement.id, json.dumps(asdict(judgement)), time.time_ns()
        self._sql.insert("judgements", [*RunKey._fields, "id", "body", "written_at"], [row])

    def note(self, run: RunKey, attempt: Attempt) -> None:
        row = *run, *attempt._replace(written_at=time.time_ns())
        self._sql.insert("judge_attempts", [*RunKey._fields, *Attempt._fields], [row])

    def of_runs(self, runs: Collection[RunKey]) -> dict[RunKey, list[Judgement]]:
        """Oldest first."""
        found = defaultdict[RunKey, list[Judgement]](list)
        query = f"SELECT project, run_id, body FROM judgements FINAL {_OF_RUNS} ORDER BY written_at"
        for project, run_id, body in self._sql.of_runs(query, runs):
            found[RunKey(project, run_id)].append(from_data(Judgement, json.loads(body)))
        return dict(found)

    def progress(self, runs: Collection[RunKey]) -> dict[RunKey, Progress]:
        """Of those with a judgement or an attempt."""
        query = f"""
            SELECT project, run_id, max(answered), argMax((is_requested, model, failure, failures, at), at) FROM (
                SELECT project, run_id, toInt64(0) AS answered, is_requested, toString(model) AS model, failure,
                       failures, {_WRITTEN} AS at
                FROM judge_attempts {_OF_RUNS}
                UNION ALL SELECT project, run_id, {_WRITTEN}, false, '', '', 0, 0 FROM judgements {_OF_RUNS}
            ) GROUP BY project, run_id
        """
        return {RunKey(*row[:2]): Progress(row[2], Attempt(*row[3])) for row in self._sql.of_runs(query, runs)}

    def unseen(self, model: str) -> list[RunKey]:
        """The runs whose verdict is behind their judgements, as after a crash, or has another model's refusal."""
        query = f"""
            SELECT DISTINCT j.project, j.run_id FROM (
                SELECT project, run_id, {_WRITTEN} AS at, failures > 0 AND model != {{model:String}} AS is_others
                FROM judge_attempts FINAL
                UNION ALL SELECT project, run_id, {_WRITTEN}, false FROM judgements
            ) AS j
            LEFT JOIN (SELECT project, run_id, judged_through, judge_reason FROM verdicts FINAL) AS v
                ON j.project = v.project AND j.run_id = v.run_id
            WHERE j.at > v.judged_through OR (j.is_others AND v.judge_reason = 'refused' AND {{model:String}} != '')
        """
        return [RunKey(*row) for row in self._sql.rows(query, model=model)]

    def due(self) -> dict[RunKey, Due]:
        query = "SELECT project, run_id, judge_due, judge_priority FROM verdicts FINAL WHERE judge_due > 0"
        return {RunKey(*row[:2]): Due(*row[2:]) for row in self._sql.rows(query + " ORDER BY judge_due")}

    def tally(self, among: RunFilter | None) -> list[tuple[str, int, int, dict[str, int]]]:
        """For each reason, which is empty for the judged: the runs, their tokens, and their dropped findings."""
        among = among or RunFilter()
        query = f"""
            SELECT judge_reason, count(), sum(judge_tokens), sumMap(judge_dropped) FROM {DIGESTS}
            WHERE {among.on_digests()} GROUP BY judge_reason ORDER BY count() DESC
        """
        return [(row[0], row[1], row[2], row[3]) for row in self._sql.rows(query, **among.parameters)]
