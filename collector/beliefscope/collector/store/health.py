"""What ClickHouse says of itself."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store.coverage import UNCOVERED, against_verdicts
from beliefscope.collector.store.sql import Sql

# Over the last week, or since the first span if that came later, but over at least an hour. It reads no rows: a part
# of `spans` knows when its first and last ones arrived. The other tables are taken to grow in step.
_BYTES_A_DAY = """
    WITH table IN ('spans', 'spans_local') AS is_spans, toInt64(now()) - 7 * 86400 AS since,
        toInt64(min_time) AS oldest, toInt64(max_time) + 1 AS newest
    SELECT sumIf(bytes_on_disk * greatest(newest - greatest(oldest, since), 0) / (newest - oldest), is_spans)
        * sum(bytes_on_disk) / greatest(sumIf(bytes_on_disk, is_spans), 1)
        * 86400 / greatest(toInt64(now()) - greatest(minIf(oldest, is_spans), since), 3600)
    FROM system.parts WHERE database = currentDatabase() AND active
"""


class Disk(NamedTuple):
    free: int
    size: int


class Parts(NamedTuple):
    """Of one table. ClickHouse slows inserts, and then refuses them, by the `most_in_a_partition`."""

    table: str
    number: int
    most_in_a_partition: int
    size: int


class Condition(NamedTuple):
    """Of the one server that answered. Its clock is `ahead` by so many seconds. None is what it doesn't let us see."""

    version: str
    ahead: float
    disk: Disk | None
    parts: list[Parts] | None
    bytes_a_day: float | None = None


def condition(sql: Sql) -> Condition:
    """Raises StoreUnavailable."""
    before = time.time()
    version, now = sql.rows("SELECT version(), toUnixTimestamp64Milli(now64(3)) / 1000")[0]
    ahead = now - min(max(now, before), time.time())
    disks = _if_allowed(sql, "SELECT free_space, total_space FROM system.disks ORDER BY free_space LIMIT 1")
    parts = _if_allowed(
        sql,
        """
        SELECT replaceRegexpOne(table, '_local$', '') AS called, sum(parts), max(parts), sum(size) FROM (
            SELECT table, count() AS parts, sum(bytes_on_disk) AS size FROM system.parts
            WHERE database = currentDatabase() AND active GROUP BY table, partition_id
        ) GROUP BY called ORDER BY called
        """,
    )
    growth = _if_allowed(sql, _BYTES_A_DAY)
    return Condition(
        version,
        ahead,
        Disk(*disks[0]) if disks else None,
        None if parts is None else [Parts(*row) for row in parts],
        growth[0][0] if growth else None,
    )


def try_writing(sql: Sql) -> None:
    """Raises StoreUnavailable unless `spans` takes inserts and a row reaches the disk. The row is one that is there."""
    sql.command("INSERT INTO spans SELECT * FROM spans LIMIT 0")
    sql.command("INSERT INTO migrations SELECT * FROM migrations ORDER BY number LIMIT 1")


def deliveries_waiting(sql: Sql) -> tuple[int, int]:
    """How many alert messages wait to be sent, and how many of those have failed before."""
    query = """
        SELECT count(), countIf(JSONLength(body, 'attempts') > 0) FROM alert_records FINAL
        WHERE type = 'delivery' AND is_open
    """
    waiting, failing = sql.rows(query)[0]
    return waiting, failing


def runs_behind(sql: Sql) -> int:
    """Those with spans that no verdict covers, whichever process is to analyse them. It reads every run's head."""
    return int(sql.rows(f"SELECT count() {against_verdicts()} WHERE {UNCOVERED}")[0][0])


def _if_allowed(sql: Sql, query: str) -> Sequence[Sequence[Any]] | None:
    try:
        return sql.rows(query)
    except StoreUnavailable:
        return None
