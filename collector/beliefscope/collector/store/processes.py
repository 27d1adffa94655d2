"""The processes that share a ClickHouse server."""

from typing import NamedTuple

from beliefscope.collector.store.sql import Sql


class Process(NamedTuple):
    id: str
    role: str
    host: str
    part: int
    parts: int
    engine: str
    backlog: int = 0
    synced: int = 0
    is_up: bool = True


class Processes:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def write(self, process: Process) -> None:
        self._sql.insert("processes", list(Process._fields), [process])

    def heard_within(self, seconds: float) -> dict[Process, int]:
        """Those that are up, each with when it was last heard from."""
        query = f"""
            SELECT {", ".join(Process._fields)}, toUnixTimestamp64Nano(seen_at) AS seen FROM processes FINAL
            WHERE is_up AND seen > toUnixTimestamp64Nano(now64(9)) - {{within:Int64}} ORDER BY role, part, host
        """
        return {Process(*row[:-1]): row[-1] for row in self._sql.rows(query, within=int(seconds * 1e9))}
