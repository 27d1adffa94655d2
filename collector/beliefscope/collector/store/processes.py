"""The processes that share a ClickHouse server."""

from typing import NamedTuple

from beliefscope.collector.store.sql import Sql


class Process(NamedTuple):
    id: str
    role: str
    host: str
    engine: str
    is_up: bool = True


class Processes:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def write(self, process: Process) -> None:
        self._sql.insert("processes", list(Process._fields), [process])

    def heard_within(self, seconds: float) -> list[Process]:
        query = f"""
            SELECT {", ".join(Process._fields)} FROM processes FINAL
            WHERE is_up AND toUnixTimestamp64Nano(seen_at) > toUnixTimestamp64Nano(now64(9)) - {{within:Int64}}
            ORDER BY role, host
        """
        return [Process(*row) for row in self._sql.rows(query, within=int(seconds * 1e9))]
