"""Replays' verdicts, and the trials that go with them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from beliefscope.collector.store.rows import RunKey
from beliefscope.collector.store.sql import Sql

MAX_REPLAYS = 50

_TRIALS = "SELECT project, run_id, replay_id, arm, trial_ids, spans, toUnixTimestamp64Nano(written_at) FROM trials"


class ReplayRow(NamedTuple):
    project: str
    run_id: str
    id: str
    body: str
    written_at: int


class TrialRow(NamedTuple):
    project: str
    run_id: str
    replay_id: str
    arm: str
    trial_ids: list[str]
    spans: str
    written_at: int


class Replays:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def add(self, replay: ReplayRow, trials: Sequence[TrialRow]) -> None:
        """The trials first, so that no verdict links to one that isn't there."""
        self._sql.insert("trials", list(TrialRow._fields), list(map(self._masked, trials)))
        masked = replay._replace(body=self._sql.masking.text(replay.body))
        self._sql.insert("replays", list(ReplayRow._fields), [masked])

    def of_runs(self, runs: Collection[RunKey], limit: int = MAX_REPLAYS) -> defaultdict[RunKey, list[str]]:
        """The bodies of the latest of each, newest first."""
        query = """
            SELECT project, run_id, body FROM replays FINAL WHERE run_id IN {names:Array(String)}
            ORDER BY written_at DESC LIMIT {limit:UInt32} BY project, run_id
        """
        found = defaultdict[RunKey, list[str]](list)
        for project, run_id, body in self._sql.of_runs(query, runs, limit=limit):
            found[RunKey(project, run_id)].append(self._sql.masking.text(body))
        return found

    def trial(self, trial_id: str, project: str | None) -> TrialRow | None:
        query = f"""{_TRIALS} WHERE has(trial_ids, {{id:String}})
            AND ({{project:String}} = '' OR project = {{project:String}}) ORDER BY written_at DESC LIMIT 1"""
        rows = self._sql.rows(query, id=trial_id, project=project or "")
        return self._masked(TrialRow(*rows[0])) if rows else None

    def trials_of(self, run: RunKey) -> list[TrialRow]:
        query = _TRIALS + " FINAL WHERE run_id IN {names:Array(String)} ORDER BY written_at, arm"
        return [self._masked(TrialRow(*row)) for row in self._sql.of_runs(query, [run])]

    def _masked(self, trial: TrialRow) -> TrialRow:
        return trial._replace(spans=self._sql.masking.spans.trial(trial.spans))
