"""The API keys' digests."""

from typing import NamedTuple

from beliefscope.collector.store.sql import Sql


class KeyRow(NamedTuple):
    """`project` is empty for all projects, and `revoked_at` is 0 while the key is in force."""

    id: str
    digest: str
    name: str
    role: str
    project: str
    agents: list[str]
    created_at: int
    revoked_at: int


class Keys:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def write(self, key: KeyRow) -> None:
        self._sql.insert("api_keys", list(KeyRow._fields), [key])

    def stamp(self) -> tuple[int, int]:
        """It changes when a key is made or revoked."""
        [(made, revoked)] = self._sql.rows("SELECT uniqExact(id), uniqExactIf(id, revoked_at > 0) FROM api_keys")
        return made, revoked

    def all(self) -> list[KeyRow]:
        """Oldest first."""
        query = """
            SELECT id, digest, name, role, project, agents, toUnixTimestamp64Nano(created_at),
                   toUnixTimestamp64Nano(revoked_at)
            FROM api_keys FINAL ORDER BY created_at, id
        """
        return [KeyRow(*row) for row in self._sql.rows(query)]
