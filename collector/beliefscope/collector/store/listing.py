"""The run list. It starts from the heads, so that it shows runs which are not analysed yet."""

from collections.abc import Collection
from typing import Final, Literal

from beliefscope.collector.store.filters import ANALYSED, DIGESTS, RunFilter
from beliefscope.collector.store.rows import FindingRow, Head, Highlights, RunKey, Verdict
from beliefscope.collector.store.sql import Sql

Sort = Literal["started", "agent", "steps", "score", "key_fact_recall", "rollbacks", "information_gain"]

HEAD_COLUMNS: Final = """
h.project AS project, h.run_id AS run_id, max(h.agent).2 AS its_agent, max(h.version).2 AS its_version,
max(h.subject).2 AS its_subject, max(h.conversation) AS its_conversation, max(h.parent_run_id) AS its_parent,
if(its_conversation != '', concat('conversation:', its_conversation), max(h.context)) AS its_context,
max(h.steps) AS its_steps, max(h.ending).2 AS its_ending,
max(h.request).2 AS its_request, toUnixTimestamp64Nano(min(h.started_at)) AS started,
toUnixTimestamp64Nano(max(h.received_at)) AS received, sum(h.arrivals) AS its_arrivals
"""
_OF_HEAD = {"started": "started", "agent": "its_agent", "steps": "its_steps"}
_OF_DIGEST = {"score": "score", "key_fact_recall": "recall", "rollbacks": "rollbacks", "information_gain": "gain"}
_PEERS = 20


class Listing:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def page(
        self,
        among: RunFilter,
        sort: Sort,
        descending: bool,
        limit: int,
        offset: int,
        after: tuple[int, str, str] | None,
    ) -> list[Head]:
        """`after` is the start, project and id of the last run of the page before, for newest first."""
        query, order = f"SELECT r.* FROM ({_heads(among)}) AS r", _OF_HEAD.get(sort, "s.value")
        if sort in _OF_DIGEST:
            values = f"SELECT project, run_id, toNullable({_OF_DIGEST[sort]}) AS value FROM {DIGESTS} WHERE {ANALYSED}"
            query += f" LEFT JOIN ({values}) AS s ON r.project = s.project AND r.run_id = s.run_id"
        if after:
            query += " WHERE (started, r.project, r.run_id) < ({at:Int64}, {last_project:String}, {last_run:String})"
        query += f" ORDER BY {order} {'DESC' if descending else 'ASC'} NULLS LAST, started DESC, r.project DESC,"
        query += " r.run_id DESC LIMIT {limit:UInt32} OFFSET {offset:UInt64}"
        position = dict(zip(("at", "last_project", "last_run"), after or (), strict=False))
        return [Head(*row) for row in self._sql.rows(query, limit=limit, offset=offset, **position, **among.parameters)]

    def count(self, among: RunFilter) -> int:
        return int(self._sql.rows(f"SELECT count() FROM ({_heads(among)})", **among.parameters)[0][0])

    def verdicts(self, runs: Collection[RunKey], among: RunFilter) -> dict[RunKey, tuple[Verdict, Highlights]]:
        query = f"""
            SELECT project, run_id, engine_version, toUnixTimestamp64Nano(through), steps, gap_count, score, drifted,
                   kind, summary, arrivals, fault, recall, rollbacks, gain, withheld,
                   arraySlice(arrayFilter(f -> {among.on_finding()}, v.findings), 1, 1)
            FROM {DIGESTS} WHERE run_id IN {{names:Array(String)}}
        """
        return {
            RunKey(*row[:2]): (Verdict(*row[:11]), Highlights._make([*row[11:16], _first_finding(row[16])]))
            for row in self._sql.of_runs(query, runs, **among.parameters)
        }

    def peers(self, run: Head, drifted: bool | None) -> list[RunKey]:
        """Runs of the same agent that are worth comparing with: the same input first, then the other verdict."""
        query = f"""
            WITH (SELECT (input, beliefs[1]) FROM verdicts FINAL
                  WHERE run_id = {{run_id:String}} AND project = {{project:String}}) AS own
            SELECT project, run_id FROM {DIGESTS}
            WHERE {ANALYSED} AND project = {{project:String}} AND agent = {{agent:String}}
                AND run_id != {{run_id:String}}
            ORDER BY input != 0 AND input = own.1 DESC, beliefs[1] = own.2 DESC, drifted != {{drifted:Bool}} DESC,
                     started_at DESC
            LIMIT {_PEERS}
        """
        rows = self._sql.rows(query, project=run.project, run_id=run.run_id, agent=run.agent, drifted=bool(drifted))
        return [RunKey(*row) for row in rows]


def _heads(among: RunFilter) -> str:
    identity = among.on_identity(
        project="project", agent="its_agent", version="its_version", subject="its_subject", started="started"
    )
    where = ""
    if (analysis := among.on_analysis()) != "1":
        where = f"WHERE (h.project, h.run_id) IN (SELECT project, run_id FROM {DIGESTS} WHERE {analysis})"
    return f"SELECT {HEAD_COLUMNS} FROM run_heads AS h {where} GROUP BY project, run_id HAVING {identity}"


def _first_finding(findings: list[dict[str, object]]) -> FindingRow | None:
    return FindingRow._make(findings[0].values()) if findings else None
