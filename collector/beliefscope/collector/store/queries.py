"""Reads and writes spans and what is derived from them. Each call raises StoreUnavailable when ClickHouse fails."""

import time
from collections.abc import Collection, Mapping, Sequence

from beliefscope.collector.store.alerts import Alerts
from beliefscope.collector.store.analyses import Analyses
from beliefscope.collector.store.connection import Database
from beliefscope.collector.store.coverage import UNCOVERED, against_verdicts
from beliefscope.collector.store.edits import Edits, ErasedPhrases
from beliefscope.collector.store.erasure_jobs import ErasureJobs
from beliefscope.collector.store.erasures import Erasures
from beliefscope.collector.store.exports import Exports
from beliefscope.collector.store.extractions import Extractions
from beliefscope.collector.store.foreign import Foreign
from beliefscope.collector.store.judgements import Judgements
from beliefscope.collector.store.listing import HEAD_COLUMNS, Listing, heads_of
from beliefscope.collector.store.notices import Notices
from beliefscope.collector.store.processes import Processes
from beliefscope.collector.store.relations import Relations
from beliefscope.collector.store.replays import Replays
from beliefscope.collector.store.retention import Retention
from beliefscope.collector.store.reviews import Reviews
from beliefscope.collector.store.rows import Extent, Head, RunKey, SpanRow, StoredSpan
from beliefscope.collector.store.span_table import insert_spans
from beliefscope.collector.store.sql import Sql, chunks
from beliefscope.collector.store.statistics import Statistics
from beliefscope.collector.store.subjects import Subjects
from beliefscope.schemas.attributes import IMPORTED

_HEADS = f"SELECT {HEAD_COLUMNS} FROM run_heads AS h "
_OF_PROJECT = "({project:String} = '' OR h.project = {project:String})"
_OF_AGENT = f"""
SELECT h.project AS project, h.run_id AS run_id, min(h.started_at) AS started FROM run_heads AS h WHERE {_OF_PROJECT}
GROUP BY project, run_id HAVING {{agent:String}} = '' OR max(h.agent).2 = {{agent:String}}
"""


class Store:
    def __init__(self, database: Database) -> None:
        self.sql = Sql(database)
        self.masking = self.sql.masking
        self._clock = 0
        self.alerts = Alerts(self.sql)
        self.analyses, self.notices, self.processes = Analyses(self.sql), Notices(self.sql), Processes(self.sql)
        self.retention, self.erasure_jobs = Retention(self.sql), ErasureJobs(self.sql)
        self.edits, self.erased_phrases = Edits(self.sql), ErasedPhrases(self.sql)
        self.extractions, self.judgements = Extractions(self.sql), Judgements(self.sql)
        self.foreign = Foreign(self.sql)
        self.subjects, self.replays = Subjects(self.sql), Replays(self.sql)
        self.relations, self.exports, self.erasures = Relations(self.sql), Exports(self.sql), Erasures(self.sql)
        self.listing, self.statistics, self.reviews = Listing(self.sql), Statistics(self.sql), Reviews(self.sql)
        # Reviews, replays, extractions and judgements of these runs are dropped.
        self.barred = self.sql.barred

    def wait_for_late_writes(self) -> None:
        with self.sql.writing_late:
            pass

    def ping(self) -> None:
        self.sql.rows("SELECT 1 FROM spans LIMIT 0")

    def add_spans(self, spans: Sequence[SpanRow]) -> int:
        """Returns their `received_at` once they are on disk. For one thread."""
        self._clock = received = max(time.time_ns(), self._clock + 1)
        insert_spans(self.sql, spans, received)
        return received

    def last_write(self, project: str | None = None) -> str:
        """Alerts and erasures count in every project."""
        of = "WHERE project = {project:String}" if project else ""
        query = f"""
            SELECT (SELECT max(received_at) FROM run_heads {of})::String,
                   (SELECT max(analyzed_at) FROM verdicts {of})::String,
                   (SELECT max(reviewed_at) FROM reviews {of})::String, (SELECT count() FROM ledger {of})::String,
                   (SELECT max(written_at) FROM subject_runs {of})::String,
                   (SELECT max(written_at) FROM erasure_jobs {of})::String,
                   (SELECT max(written_at) FROM alert_records)::String, (SELECT max(written_at) FROM tombstones)::String
        """
        return " ".join(self.sql.rows(query, project=project or "")[0])

    def spans(self, runs: Collection[RunKey], after: int = 0) -> list[StoredSpan]:
        """The latest copy of each span of these runs, or of those received after a time."""
        query = """
            SELECT project, run_id, trace_id, span_id, toUnixTimestamp64Nano(started_at),
                   toUnixTimestamp64Nano(ended_at), toUnixTimestamp64Nano(received_at), status_code, status_message,
                   attributes
            FROM spans %s run_id IN {names:Array(String)}
        """
        # FINAL would read every span's attributes before it looked at the time.
        where = "WHERE received_at > fromUnixTimestamp64Nano({after:Int64}, 'UTC') AND" if after else "FINAL WHERE"
        rows = self.sql.of_runs(query % where, runs, after=after)
        return self.masking.spans.stored([StoredSpan(*row) for row in rows])

    def sizes(self, runs: Collection[RunKey]) -> dict[RunKey, int]:
        """The bytes of each one's spans."""
        query = """
            SELECT project, run_id, sum(length(attributes)) FROM spans WHERE run_id IN {names:Array(String)}
            GROUP BY project, run_id
        """
        return {RunKey(*row[:2]): row[2] for row in self.sql.of_runs(query, runs)}

    def heads(self, runs: Collection[RunKey]) -> list[Head]:
        query = _HEADS + "WHERE h.run_id IN {names:Array(String)} GROUP BY project, run_id"
        return heads_of(self.sql, self.sql.of_runs(query, runs))

    def head(self, run_id: str, project: str | None) -> Head | None:
        """Where several projects use the id and none is given, the latest of those runs."""
        where = "WHERE h.run_id = {run_id:String} AND " + _OF_PROJECT
        query = f"{_HEADS} {where} GROUP BY project, run_id ORDER BY started DESC LIMIT 1"
        rows = self.sql.rows(query, run_id=run_id, project=project or "")
        return heads_of(self.sql, rows)[0] if rows else None

    def heads_in(self, contexts: Collection[str]) -> list[Head]:
        where = """WHERE h.run_id IN (
            SELECT run_id FROM run_heads WHERE context IN {names:Array(String)} OR conversation IN {talks:Array(String)}
        )"""
        query, found = f"{_HEADS} {where} GROUP BY project, run_id", set[Head]()
        for names in chunks(contexts):
            talks = [name.removeprefix("conversation:") for name in names if name.startswith("conversation:")]
            found.update(heads_of(self.sql, self.sql.rows(query, names=names, talks=talks)))
        return list(found)

    def agents(self, project: str | None) -> list[str]:
        query = (
            f"SELECT DISTINCT agent.2 AS name FROM run_heads AS h FINAL WHERE {_OF_PROJECT} ORDER BY name LIMIT 1000"
        )
        return [row[0] for row in self.sql.rows(query, project=project or "")]

    def unanalyzed(self, version: str, of_project: Mapping[str, str], measures_version: int) -> list[RunKey]:
        """The runs whose verdict is missing, behind their spans, without details, or of another engine than theirs.

        Those with spans that no verdict has seen come first, and of each sort the latest.
        """
        query = f"""
            SELECT h.project, h.run_id {against_verdicts()}
            WHERE {UNCOVERED} OR NOT v.is_detailed OR v.measures_version != {{measures:UInt16}}
                OR v.engine_version != {{versions:Array(String)}}[indexOf({{projects:Array(String)}}, h.project) + 1]
            ORDER BY {UNCOVERED} DESC, h.received DESC
        """
        rows = self.sql.rows(
            query, projects=list(of_project), versions=[version, *of_project.values()], measures=measures_version
        )
        return [RunKey(*row) for row in rows]

    def uncovered(self, received_by: int) -> list[tuple[RunKey, Extent]]:
        """The runs whose verdict is missing or behind their spans, with how far those go."""
        query = f"""
            SELECT h.project, h.run_id, toUnixTimestamp64Nano(h.received), h.its_arrivals {against_verdicts()}
            WHERE {UNCOVERED} AND toUnixTimestamp64Nano(h.received) <= {{by:Int64}} ORDER BY h.received
        """
        return [(RunKey(*row[:2]), Extent(*row[2:])) for row in self.sql.rows(query, by=received_by)]

    def imported(self, runs: Collection[RunKey]) -> set[RunKey]:
        query = f"""
            SELECT project, run_id FROM spans
            WHERE run_id IN {{names:Array(String)}} AND role = 'start' AND JSONExtractBool(attributes, '{IMPORTED}')
        """
        return {RunKey(*row) for row in self.sql.of_runs(query, runs)}

    def keys(self, project: str | None, agent: str | None) -> list[RunKey]:
        """Newest first."""
        query = f"SELECT project, run_id FROM ({_OF_AGENT}) ORDER BY started DESC"
        return [RunKey(*row) for row in self.sql.rows(query, project=project or "", agent=agent or "")]

    def with_finding(self, runs: Collection[RunKey], kind: str) -> set[RunKey]:
        query = """
            SELECT project, run_id FROM verdicts FINAL
            WHERE run_id IN {names:Array(String)} AND arrayExists(f -> f.kind = {kind:String}, findings)
        """
        return {RunKey(*row) for row in self.sql.of_runs(query, runs, kind=kind)}

    def count_drifted(self, project: str | None, agent: str | None) -> int:
        among = f"(project, run_id) IN (SELECT project, run_id FROM ({_OF_AGENT}))"
        query = f"SELECT count() FROM verdicts FINAL WHERE drifted AND {among}"
        return int(self.sql.rows(query, project=project or "", agent=agent or "")[0][0])
