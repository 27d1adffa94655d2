"""The run list. It starts from the heads, so that it shows runs which are not analysed yet."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Final, Literal

from beliefscope.collector.store.filters import ANALYSED, DIGESTS, HANDED_OVER, RunFilter, key_of
from beliefscope.collector.store.rows import FindingRow, Head, Highlights, RunKey, Verdict
from beliefscope.collector.store.sql import Sql
from beliefscope.schemas.report import DRIFT_THRESHOLD, DriftedHandover

Sort = Literal["started", "agent", "steps", "score", "key_fact_recall", "rollbacks", "information_gain"]

HEAD_COLUMNS: Final = """
h.project AS project, h.run_id AS run_id, max(h.agent).2 AS its_agent, max(h.version).2 AS its_version,
max(h.subject).2 AS its_subject, max(h.conversation) AS its_conversation, max(h.parent_run_id) AS its_parent,
if(its_conversation != '', concat('conversation:', its_conversation), max(h.context)) AS its_context,
max(h.steps) AS its_steps, max(h.ending).2 AS its_ending,
max(h.request).2 AS its_request, toUnixTimestamp64Nano(min(h.started_at)) AS started,
toUnixTimestamp64Nano(max(h.received_at)) AS received, sum(h.arrivals) AS its_arrivals
"""
_STARTED = "toUnixTimestamp64Nano(h.started_at)"
_AFTER = "(started, project, run_id) < ({at:Int64}, {last_project:String}, {last_run:String})"
_OF_HEAD = {"started": _STARTED, "agent": "h.agent.2", "steps": "h.steps"}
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
    ) -> tuple[list[Head], int]:
        """With how many runs there are in all, from one pass that reads only the columns that it filters and sorts by.

        `after` is the start, project and id of the last run of the page before, for newest first.
        """
        value, joined = _OF_HEAD.get(sort, "s.value"), ""
        if sort in _OF_DIGEST:
            values = f"SELECT {key_of('v')} AS run, toNullable({_OF_DIGEST[sort]}) AS value FROM {DIGESTS}"
            joined = f"LEFT JOIN ({values} WHERE {ANALYSED}) AS s ON {key_of('h')} = s.run"
        if sort == "score":
            values = f"SELECT {key_of('o')} AS run, max(o.score) AS value FROM {HANDED_OVER} GROUP BY run"
            joined += f" LEFT JOIN ({values}) AS b ON {key_of('h')} = b.run"
            value = f"if(b.value > 0 AND ifNull(s.value, 0) < {DRIFT_THRESHOLD}, b.value, s.value)"
        query = f"""
            SELECT project, run_id, total FROM (
                SELECT h.project AS project, h.run_id AS run_id, {_STARTED} AS started, {value} AS value,
                       count() OVER () AS total
                FROM run_heads AS h FINAL {joined} WHERE {_fits(among)}
            )
            WHERE {_AFTER if after else 1}
            ORDER BY value {"DESC" if descending else "ASC"} NULLS LAST, started DESC, project DESC, run_id DESC
            LIMIT {{limit:UInt32}} OFFSET {{offset:UInt64}}
        """
        position = dict(zip(("at", "last_project", "last_run"), after or (), strict=False))
        if not (rows := self._sql.rows(query, limit=limit, offset=offset, **position, **among.parameters)):
            return [], self.count(among) if offset or after else 0
        keys = [RunKey(*row[:2]) for row in rows]
        heads = {head.key: head for head in self.heads(keys)}
        return [heads[key] for key in keys if key in heads], rows[0][2]

    def count(self, among: RunFilter) -> int:
        query = f"SELECT count() FROM run_heads AS h FINAL WHERE {_fits(among)}"
        return int(self._sql.rows(query, **among.parameters)[0][0])

    def heads(self, runs: Collection[RunKey]) -> list[Head]:
        where = "h.run_id IN {names:Array(String)}"
        query = f"SELECT {HEAD_COLUMNS} FROM run_heads AS h WHERE {where} GROUP BY project, run_id"
        return heads_of(self._sql, self._sql.of_runs(query, runs))

    def verdicts(self, runs: Collection[RunKey], among: RunFilter) -> dict[RunKey, tuple[Verdict, Highlights]]:
        query = f"""
            SELECT project, run_id, engine_version, toUnixTimestamp64Nano(through), steps, gap_count, score, drifted,
                   kind, summary, arrivals, unchecked, fault, recall, rollbacks, gain, withheld,
                   arraySlice(arrayFilter(f -> {among.on_finding()}, v.findings), 1, 1), judge_status, judge_reason
            FROM verdicts AS v WHERE run_id IN {{names:Array(String)}}
            ORDER BY analyzed_at DESC LIMIT 1 BY project, run_id
        """
        masked = self._sql.masking.fields
        return {
            RunKey(*row[:2]): (
                masked(Verdict(*row[:12]), "summary"),
                Highlights._make([*row[12:17], self._first_finding(row[17]), *row[18:]]),
            )
            for row in self._sql.of_runs(query, runs, **among.parameters)
        }

    def drifted_handovers(self, runs: Collection[RunKey], limit: int) -> dict[RunKey, list[DriftedHandover]]:
        """For each of the runs that led to some, the strongest."""
        query = """
            SELECT project, parent, run_id, agent, handed_by, findings[1].id, kind, score, summary
            FROM verdicts FINAL ARRAY JOIN handed_by AS parent WHERE parent IN {names:Array(String)}
                AND run_id IN (SELECT run_id FROM verdicts WHERE hasAny(handed_by, {names:Array(String)}))
            ORDER BY score DESC, run_id LIMIT {limit:UInt32} BY project, parent
        """
        found = defaultdict[RunKey, list[DriftedHandover]](list)
        for row in self._sql.of_runs(query, runs, limit=limit):
            found[RunKey(*row[:2])].append(DriftedHandover(*row[2:]))
        return found

    def peers(self, run: Head, drifted: bool | None) -> list[RunKey]:
        """Runs of the same agent that are worth comparing with: the same input first, then the other verdict."""
        query = f"""
            WITH (SELECT (input, beliefs[1]) FROM verdicts FINAL
                  WHERE run_id = {{run_id:String}} AND project = {{project:String}} LIMIT 1) AS own
            SELECT project, run_id FROM {DIGESTS}
            WHERE {ANALYSED} AND project = {{project:String}} AND agent = {{agent:String}}
                AND run_id != {{run_id:String}}
            ORDER BY input != 0 AND input = own.1 DESC, beliefs[1] = own.2 DESC, drifted != {{drifted:Bool}} DESC,
                     started_at DESC
            LIMIT {_PEERS}
        """
        rows = self._sql.rows(query, project=run.project, run_id=run.run_id, agent=run.agent, drifted=bool(drifted))
        return [RunKey(*row) for row in rows]

    def _first_finding(self, findings: list[dict[str, object]]) -> FindingRow | None:
        rows = (FindingRow._make(each.values()) for each in findings)
        return next((self._sql.masking.fields(row, "belief", "summary") for row in rows), None)


def heads_of(sql: Sql, rows: Iterable[Sequence[Any]]) -> list[Head]:
    """For rows of HEAD_COLUMNS."""
    return [sql.masking.fields(Head(*row), "request") for row in rows]


def _fits(among: RunFilter) -> str:
    """About `run_heads AS h FINAL`."""
    columns = {"project": "h.project", "agent": "h.agent.2", "version": "h.version.2", "subject": "h.subject.2"}
    terms = [among.on_identity(**columns, started=_STARTED)]
    # What a whole head says, one of its rows says too, and a plain pass over them costs far less than FINAL.
    for name in ("subject", "agent", "version"):
        if getattr(among, name) is not None:
            named = f"SELECT cityHash64(run_id) FROM run_heads WHERE {name}.2 = {{{name}:String}}"
            terms.append(f"cityHash64(h.run_id) IN ({named})")
            break
    if (analysis := among.on_analysis()) != "1":
        terms.append(f"{key_of('h')} IN (SELECT {key_of('v')} FROM {DIGESTS} WHERE {analysis})")
    return " AND ".join(terms)
