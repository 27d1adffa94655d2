"""What alerting keeps, and what it asks about the runs."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from beliefscope.collector.store.filters import DIGESTS, RunFilter
from beliefscope.collector.store.rows import RunKey
from beliefscope.collector.store.sql import Sql

_MAX_FINDINGS = 200_000


class AlertRecord(NamedTuple):
    type: str
    parent: str
    id: str
    is_open: bool
    body: str
    created_at: int


class PastFinding(NamedTuple):
    project: str
    run_id: str
    agent: str
    version: str
    started_at: int
    imported: bool
    id: str
    kind: str
    tool: str
    belief: str
    pattern: str
    step: int
    score: float
    through: int


class VersionSeen(NamedTuple):
    """When its first run started, and when its last span arrived."""

    agent: str
    version: str
    first: int
    last: int


class Alerts:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self._masked = sql.masking.text
        self.clock = 0

    def write(self, records: Sequence[AlertRecord]) -> None:
        """For one thread at a time."""
        self.clock = max(time.time_ns(), self.clock + 1)
        rows = [(*record, self.clock) for record in records]
        self._sql.insert("alert_records", [*AlertRecord._fields, "written_at"], rows)

    def open_records(self) -> list[tuple[str, str]]:
        """The type and body of each, oldest first."""
        rows = self._sql.rows("SELECT type, body FROM alert_records FINAL WHERE is_open ORDER BY created_at, id")
        # The clock may have been set back since.
        self.clock = self._sql.rows("SELECT toUnixTimestamp64Nano(max(written_at)) FROM alert_records")[0][0]
        return [(kind, self._masked(body) if kind in ("alert", "delivery") else body) for kind, body in rows]

    def alerts(self, firing: bool | None, project: str | None, limit: int, offset: int) -> tuple[list[str], int]:
        """A page of bodies, and how many there are."""
        query = f"""
            SELECT body, count() OVER () FROM alert_records FINAL
            WHERE type = 'alert' AND body != '' {"" if firing is None else "AND is_open = {firing:Bool}"}
                {"" if project is None else "AND JSONExtractString(body, 'project') = {project:String}"}
            ORDER BY is_open DESC, created_at DESC LIMIT {{limit:UInt32}} OFFSET {{offset:UInt64}}
        """
        rows = self._sql.rows(query, firing=bool(firing), project=project or "", limit=limit, offset=offset)
        return [self._masked(row[0]) for row in rows], rows[0][1] if rows else 0

    def alert(self, alert_id: str) -> str | None:
        query = "SELECT body FROM alert_records FINAL WHERE type = 'alert' AND parent = '' AND id = {id:String}"
        return next((self._masked(row[0]) for row in self._sql.rows(query, id=alert_id)), None)

    def deliveries(self, alert_id: str) -> list[str]:
        query = "SELECT body FROM alert_records FINAL WHERE type = 'delivery' AND parent = {id:String}"
        return [self._masked(row[0]) for row in self._sql.rows(query + " ORDER BY created_at, id", id=alert_id)]

    def undelivered(self, alert_ids: list[str]) -> list[str]:
        """A failure is made good once the alert is sent anew and arrives, as it does after a correction."""
        query = """
            WITH JSONExtractString(body, 'state') AS state
            SELECT parent FROM alert_records FINAL WHERE type = 'delivery' AND parent IN {ids:Array(String)}
            GROUP BY parent
            HAVING countIf(state = 'pending' AND JSONLength(body, 'attempts') > 0) > 0 OR (
                countIf(state = 'failed') > 0 AND maxIf(created_at, state = 'failed')
                    >= maxIf(created_at, state = 'delivered' AND JSONExtractString(body, 'reason') = 'firing')
            )
        """
        return [row[0] for row in self._sql.rows(query, ids=alert_ids)]

    def never_delivered(self) -> list[str]:
        """Of the alerts that fire or have a message waiting: what told of the firing, by channels that took none."""
        query = """
            SELECT arrayJoin(groupArray(body)) FROM alert_records FINAL
            WHERE type = 'delivery' AND JSONExtractString(body, 'message', 'status') = 'firing' AND parent IN (
                SELECT if(type = 'alert', id, parent) FROM alert_records FINAL
                WHERE is_open AND type IN ('alert', 'delivery')
            )
            GROUP BY parent, JSONExtractString(body, 'channel_id')
            HAVING countIf(JSONExtractString(body, 'state') = 'delivered') = 0
                AND countIf(JSONExtractString(body, 'reason') = 'firing') > 0
        """
        return [row[0] for row in self._sql.rows(query)]

    def findings(self, among: RunFilter, min_score: float) -> list[PastFinding]:
        """The latest of them, oldest first."""
        query = f"""
            SELECT v.project, v.run_id, v.agent, v.version, toUnixTimestamp64Nano(v.started_at), v.imported,
                   f.id, f.kind, f.tool, f.belief, f.pattern, f.step, f.score, toUnixTimestamp64Nano(v.through)
            FROM {DIGESTS} ARRAY JOIN v.findings AS f
            WHERE {among.on_digests()} AND {among.on_finding()} AND f.score >= {{min_score:Float64}}
            ORDER BY v.started_at DESC LIMIT {_MAX_FINDINGS}
        """
        return [PastFinding(*row) for row in self._sql.rows(query, min_score=min_score, **among.parameters)][::-1]

    def runs_with(self, among: RunFilter, judged_since: int) -> list[RunKey]:
        """The latest first."""
        query = f"""
            SELECT v.project, v.run_id FROM {DIGESTS}
            WHERE {among.on_digests()} AND toUnixTimestamp64Nano(v.analyzed_at) >= {{judged_since:Int64}}
            ORDER BY v.started_at DESC LIMIT {_MAX_FINDINGS}
        """
        return [RunKey(*row) for row in self._sql.rows(query, judged_since=judged_since, **among.parameters)]

    def causes(self, among: RunFilter, min_score: float) -> set[tuple[str, str, str, str]]:
        """The project, kind, tool and pattern of each cause that these runs have."""
        query = f"""
            SELECT DISTINCT v.project, f.kind, f.tool, f.pattern FROM {DIGESTS} ARRAY JOIN v.findings AS f
            WHERE {among.on_digests()} AND f.score >= {{min_score:Float64}}
        """
        return {
            (row[0], row[1], row[2], row[3]) for row in self._sql.rows(query, min_score=min_score, **among.parameters)
        }

    def versions(self, among: RunFilter) -> list[VersionSeen]:
        """In the order in which they first ran."""
        query = f"""
            SELECT agent, version, toUnixTimestamp64Nano(min(started_at)) AS first, toUnixTimestamp64Nano(max(through))
            FROM {DIGESTS} WHERE {among.on_digests()} GROUP BY agent, version ORDER BY first
        """
        return [VersionSeen(*row) for row in self._sql.rows(query, **among.parameters)]
