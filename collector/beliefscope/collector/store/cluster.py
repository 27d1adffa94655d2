"""Renders statements for a cluster, where a table NAME is a Distributed one over the replicated NAME_local."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final
from urllib.parse import quote

from clickhouse_connect.driver.binding import quote_identifier

SETTINGS: Final = {
    # An insert returns once most replicas of each shard have it.
    "distributed_foreground_insert": 1,
    "insert_quorum": "auto",
    "distributed_product_mode": "global",
    # Writes and reads go to the same replica of a shard while it is up, so what was written can be read at once.
    "load_balancing": "in_order",
    "prefer_localhost_replica": 0,
    # Else a server that is down would pass for one with no rows.
    "skip_unavailable_shards": 0,
}

# Rows that replace each other must meet on one shard, so by default it follows the first column of the sorting key.
_SHARDED_BY: Final = {
    "spans": "if(run_id = '', trace_id, run_id)",
    # All on one shard, where an insert is whole or not at all.
    "alert_records": "empty(type)",
    "erasing": "empty(kind)",
}
_TABLE = re.compile(r"CREATE TABLE IF NOT EXISTS (\w+)(.*)\bENGINE = (\w*MergeTree)(?:\((\w*)\))?(.*)", re.DOTALL)
_VIEW = re.compile(r"CREATE MATERIALIZED VIEW IF NOT EXISTS (\w+) TO (\w+) (AS\b.*\bFROM) (\w+)(.*)", re.DOTALL)
_DROP = re.compile(r"DROP TABLE IF EXISTS (\w+) SYNC")
_ALTER = re.compile(r"ALTER TABLE (\w+)(.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Cluster:
    """Names are given in full, since the other servers run a statement in a database of their own choice."""

    name: str
    database: str

    @property
    def on(self) -> str:
        return f"ON CLUSTER {_literal(self.name)}"

    def local(self, table: str) -> str:
        """What a statement names to reach the table's rows on every server."""
        return f"{self._full(table)}_local {self.on}"

    def everywhere(self, table: str) -> str:
        name = table if table.startswith("system.") else f"{self._full(table)}_local"
        return f"clusterAllReplicas({_literal(self.name)}, {name})"

    def syncing(self, table: str) -> str:
        """The statement that has every replica fetch the rows that it lacks. It doesn't wait for merges."""
        return f"SYSTEM SYNC REPLICA {self.on} {self._full(table)}_local LIGHTWEIGHT"

    def rendered(self, statement: str, keys: dict[str, str]) -> list[str]:
        """`keys` is from `sharding_keys`. Each statement is safe to repeat if the given one is."""
        if found := _TABLE.fullmatch(statement):
            table, columns, engine, version, rest = found.groups()
            path = f"/clickhouse/beliefscope/{quote(self.name, safe='')}/{{shard}}/{{database}}/{{table}}"
            arguments = ", ".join(filter(None, (f"'{path}'", "'{replica}'", version)))
            local = f"CREATE TABLE IF NOT EXISTS {self.local(table)}{columns}ENGINE = Replicated{engine}({arguments})"
            return [local + rest, self._distributed("CREATE TABLE IF NOT EXISTS", table, keys)]
        if found := _VIEW.fullmatch(statement):
            view, target, select, source, rest = found.groups()
            created = (
                f"CREATE MATERIALIZED VIEW IF NOT EXISTS {self._full(view)} {self.on} TO {self._full(target)}_local"
            )
            return [f"{created} {select} {self._full(source)}_local{rest}"]
        if found := _ALTER.fullmatch(statement):
            # A Distributed table holds no rows, and takes only some changes, so it is made anew.
            table, change = found.groups()
            return [
                f"ALTER TABLE {self.local(table)}{change}",
                self._distributed("CREATE OR REPLACE TABLE", table, keys),
            ]
        if found := _DROP.fullmatch(statement):
            tables = f"{self._full(found[1])} {self.on}", self.local(found[1])
            return [f"DROP TABLE IF EXISTS {each} SYNC" for each in tables]
        raise ValueError(f"This statement has no form for a cluster: {statement[:80]}")

    def _distributed(self, verb: str, table: str, keys: dict[str, str]) -> str:
        over = f"{_literal(self.name)}, {_literal(self.database)}, {table}_local, cityHash64({keys[table]})"
        return f"{verb} {self._full(table)} {self.on} AS {self._full(table)}_local ENGINE = Distributed({over})"

    def _full(self, table: str) -> str:
        return f"{quote_identifier(self.database)}.{table}"


def sharding_keys(statements: Iterable[str]) -> dict[str, str]:
    created = filter(None, map(_TABLE.fullmatch, statements))
    return {each[1]: re.findall(r"ORDER BY \(?(\w+)", each[5])[0] for each in created} | _SHARDED_BY


def _literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
