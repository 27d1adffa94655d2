"""Applies the numbered SQL files. A crash may repeat a file, so every statement in one must be safe to repeat."""

import re
import time
from importlib.resources import files

from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import DatabaseError

from beliefscope.collector.errors import Refusal
from beliefscope.collector.store.cluster import Cluster, sharding_keys

_LEDGER = """CREATE TABLE IF NOT EXISTS migrations (
    number UInt32, name String, applied_at DateTime('UTC') DEFAULT now()
)
ENGINE = ReplacingMergeTree ORDER BY number SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"""
_TRIES = 20


def migrate(client: Client, place: str, cluster: Cluster | None = None) -> None:
    """Several processes may do so at once."""
    folder = files("beliefscope.collector.store") / "migrations"
    known = {int(file.name[:4]): file for file in folder.iterdir() if file.name.endswith(".sql")}
    scripts = {number: _statements(file.read_text(encoding="utf-8")) for number, file in known.items()}
    keys = sharding_keys([_LEDGER, *(statement for script in scripts.values() for statement in script)])

    def apply(statement: str) -> None:
        for each in cluster.rendered(statement, keys) if cluster else [statement]:
            _insist(client, each)

    if not _is_begun(client, place, cluster):
        apply(_LEDGER)
    applied = {row[0] for row in client.query("SELECT number FROM migrations").result_rows}
    if max(applied, default=0) > max(known):
        raise Refusal(
            f"{place} was written by a newer Beliefscope (storage version {max(applied)}, "
            f"and this one knows up to {max(known)}); upgrade Beliefscope to open it."
        )
    for number in sorted(known.keys() - applied):
        for statement in scripts[number]:
            apply(statement)
        client.insert("migrations", [(number, known[number].name)], column_names=["number", "name"])


def _statements(script: str) -> list[str]:
    return [each.strip() for each in re.sub(r"(?m)^\s*--.*\n", "", script).split(";\n") if each.strip()]


def _is_begun(client: Client, place: str, cluster: Cluster | None) -> bool:
    """Refuses a database that was made for a cluster other than this, or for none."""
    query = "SELECT engine_full FROM system.tables WHERE database = currentDatabase() AND name = 'migrations'"
    if not (rows := client.query(query).result_rows):
        return False
    found = re.match(r"Distributed\('((?:[^'\\]|\\.)*)'", rows[0][0])
    made_for = found and re.sub(r"\\(.)", r"\1", found[1])
    if made_for and made_for != (cluster and cluster.name):
        raise Refusal(f"{place} was made for the cluster {made_for!r}; give that name with --cluster.")
    if cluster and not made_for:
        raise Refusal(f"{place} was made without --cluster; to change that, restore its backup into a new database.")
    return True


def _insist(client: Client, statement: str) -> None:
    """A replicated table takes one change at a time, and another process may be making the same."""
    for _ in range(_TRIES):
        try:
            client.command(statement)
        except DatabaseError as error:
            if "CANNOT_ASSIGN_ALTER" not in str(error):
                raise
            time.sleep(0.5)
        else:
            return
    client.command(statement)
