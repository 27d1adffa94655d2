"""Applies the numbered SQL files. A crash may repeat a file, so every statement in one must be safe to repeat."""

import re
from importlib.resources import files

from clickhouse_connect.driver import Client

from beliefscope.collector.errors import Refusal

_LEDGER = """
CREATE TABLE IF NOT EXISTS migrations (number UInt32, name String, applied_at DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY number SETTINGS fsync_after_insert = 1, fsync_part_directory = 1
"""


def migrate(client: Client, place: str) -> None:
    folder = files("beliefscope.collector.store") / "migrations"
    known = {int(file.name[:4]): file for file in folder.iterdir() if file.name.endswith(".sql")}
    client.command(_LEDGER)
    applied = {row[0] for row in client.query("SELECT number FROM migrations").result_rows}
    if max(applied, default=0) > max(known):
        raise Refusal(
            f"{place} was written by a newer Beliefscope (storage version {max(applied)}, "
            f"and this one knows up to {max(known)}); upgrade Beliefscope to open it."
        )
    for number in sorted(known.keys() - applied):
        script = re.sub(r"(?m)^\s*--.*\n", "", known[number].read_text(encoding="utf-8"))
        for statement in filter(str.strip, script.split(";\n")):
            client.command(statement)
        client.insert("migrations", [(number, known[number].name)], column_names=["number", "name"])
