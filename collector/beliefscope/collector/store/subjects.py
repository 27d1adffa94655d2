"""The subjects' ledgers, and the runs that have to do with each."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from beliefscope.collector.store.coverage import UNCOVERED, against_verdicts
from beliefscope.collector.store.rows import RunKey
from beliefscope.collector.store.sql import Sql, chunks

_OF_SUBJECT = "WHERE subject = {subject:String} AND project = {project:String}"


class SubjectKey(NamedTuple):
    project: str
    subject: str


class LedgerRow(NamedTuple):
    project: str
    subject: str
    id: str
    type: str
    run_id: str
    through: int
    written_at: int
    body: str


class SubjectRun(NamedTuple):
    project: str
    subject: str
    run_id: str
    is_own: bool
    agent: str
    context: str
    is_turn: bool
    started_at: int
    ended_at: int
    score: float | None
    drifted: bool
    held: str


class Subjects:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def append(self, rows: Sequence[LedgerRow]) -> None:
        self._sql.insert("ledger", list(LedgerRow._fields), rows)

    def ledgers(self, subjects: Collection[SubjectKey]) -> list[LedgerRow]:
        """Every revision of every entry, in no order."""
        query = """
            SELECT project, subject, id, type, run_id, toUnixTimestamp64Nano(through),
                   toUnixTimestamp64Nano(written_at), body
            FROM ledger WHERE subject IN {names:Array(String)} SETTINGS max_threads = 1
        """
        wanted = set(subjects)
        rows = (row for names in chunks({key.subject for key in wanted}) for row in self._sql.rows(query, names=names))
        found = (LedgerRow(*row) for row in rows if tuple(row[:2]) in wanted)
        return [row._replace(body=self._sql.masking.text(row.body, row.written_at)) for row in found]

    def sizes(self, subjects: Collection[SubjectKey]) -> dict[SubjectKey, int]:
        """How many rows each ledger has."""
        query = "SELECT project, subject, count() FROM ledger WHERE subject IN {names:Array(String)} GROUP BY 1, 2"
        rows = (
            row for names in chunks({key.subject for key in subjects}) for row in self._sql.rows(query, names=names)
        )
        found = {SubjectKey(*row[:2]): row[2] for row in rows}
        return {key: found.get(key, 0) for key in subjects}

    def add_runs(self, runs: Sequence[SubjectRun]) -> None:
        now = time.time_ns()
        self._sql.insert("subject_runs", [*SubjectRun._fields, "written_at"], [(*run, now) for run in runs])

    def runs(self, key: SubjectKey, until: int, held_of_latest: int) -> list[SubjectRun]:
        """Those begun by then, oldest first. Only each agent's latest few that held anything come with `held`."""
        query = f"""
            SELECT project, subject, run_id, is_own, agent, context, is_turn, toUnixTimestamp64Nano(started_at),
                   toUnixTimestamp64Nano(ended_at), score, drifted,
                   if(row_number() OVER (PARTITION BY agent ORDER BY held != '{{}}' DESC, started_at DESC)
                      <= {{latest:UInt32}}, held, '{{}}'), toUnixTimestamp64Nano(written_at)
            FROM subject_runs FINAL {_OF_SUBJECT} AND toUnixTimestamp64Nano(started_at) <= {{until:Int64}}
            ORDER BY started_at, run_id
        """
        rows = self._sql.rows(query, until=until, latest=held_of_latest, **key._asdict())
        return [SubjectRun._make([*row, self._sql.masking.entries(held, written)]) for *row, held, written in rows]

    def runs_ending_after(self, since: dict[SubjectKey, int]) -> list[RunKey]:
        """For each subject, the runs that were still going at its time, or began later."""
        query = """
            SELECT project, subject, run_id, toUnixTimestamp64Nano(ended_at) AS ended FROM subject_runs
            WHERE subject IN {names:Array(String)} AND ended >= {earliest:Int64}
        """
        return [
            RunKey(project, run_id)
            for names in chunks({key.subject for key in since})
            for project, subject, run_id, ended in self._sql.rows(query, names=names, earliest=min(since.values()))
            if ended >= since.get(SubjectKey(project, subject), ended + 1)
        ]

    def runs_behind_their_ledgers(self) -> list[RunKey]:
        """Those that weren't analysed again after one of the last entries, as when the server stopped just then."""
        query = """
            SELECT DISTINCT r.project, r.run_id FROM (
                SELECT project, subject, run_id, max(ended_at) AS ended, max(written_at) AS analysed
                FROM subject_runs GROUP BY project, subject, run_id
            ) AS r
            JOIN (
                SELECT project, subject, min(said) AS first, groupArray((said, written_at, run_id)) AS entries
                FROM (
                    SELECT *, parseDateTime64BestEffortOrZero(JSONExtractString(body, 'at'), 9, 'UTC') AS said
                    FROM ledger WHERE written_at > (SELECT max(written_at) FROM ledger) - INTERVAL 10 MINUTE
                ) GROUP BY project, subject
            ) AS l ON r.project = l.project AND r.subject = l.subject
            WHERE r.ended >= l.first
                AND arrayExists(e -> e.1 <= r.ended AND e.2 > r.analysed AND e.3 != r.run_id, l.entries)
        """
        return [RunKey(*row) for row in self._sql.rows(query)]

    def unstaged(self) -> list[tuple[RunKey, str]]:
        """The runs with a subject and with spans that no verdict covers, as after a crash."""
        query = (
            f"SELECT h.project, h.run_id, h.its_subject {against_verdicts()} WHERE h.its_subject != '' AND {UNCOVERED}"
        )
        return [(RunKey(project, run_id), subject) for project, run_id, subject in self._sql.rows(query)]

    def claiming(self, key: SubjectKey) -> list[tuple[RunKey, int, int, int]]:
        """The subject's runs that may hold claims and have no verdict yet: steps, spans, and a mark.

        The mark changes with each span that has a claim. A count would not, since a merge drops a step's earlier copy.
        """
        own = "run_id IN (SELECT run_id FROM run_heads WHERE subject.2 = {subject:String})"
        query = f"""
            SELECT h.run_id, h.its_steps, h.its_arrivals {against_verdicts(own)}
            WHERE h.project = {{project:String}} AND {UNCOVERED}
        """
        waiting = {RunKey(key.project, row[0]): row[1:] for row in self._sql.rows(query, **key._asdict())}
        query = """
            SELECT project, run_id, toUnixTimestamp64Nano(max(received_at)) + toInt64(uniqExact(span_id)) FROM spans
            WHERE run_id IN {names:Array(String)} AND role = 'step' AND position(attributes, 'lasting') > 0
            GROUP BY project, run_id
        """
        marks = {RunKey(*row[:2]): row[2] for row in self._sql.of_runs(query, waiting)}
        return [(run, waiting[run][0], waiting[run][1], mark) for run, mark in marks.items()]

    def page(
        self, project: str | None, search: str, limit: int, offset: int
    ) -> tuple[list[tuple[str, str, int, int, int]], int]:
        """Project, subject, conversations, claims and when it was last seen; and how many subjects there are."""
        fits = """({project:String} = '' OR project = {project:String})
            AND positionCaseInsensitiveUTF8(subject, {search:String}) > 0"""
        query = f"""
            SELECT project, subject, sum(conversations), sum(claims), toUnixTimestamp64Nano(max(seen)) AS last,
                   count() OVER ()
            FROM (
                SELECT project, subject, uniqExact(context) AS conversations, 0 AS claims, max(ended_at) AS seen
                FROM subject_runs WHERE is_own AND {fits} GROUP BY project, subject
                UNION ALL
                SELECT project, subject, 0, uniqExact(id), max(through)
                FROM ledger WHERE type = 'claim' AND {fits} GROUP BY project, subject
            )
            GROUP BY project, subject ORDER BY last DESC, subject, project
            LIMIT {{limit:UInt32}} OFFSET {{offset:UInt64}}
        """
        rows = self._sql.rows(query, project=project or "", search=search, limit=limit, offset=offset)
        return [(row[0], row[1], row[2], row[3], row[4]) for row in rows], rows[0][5] if rows else 0
