"""The files that a deletion has replaced."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store import erasures
from support.server import eventually


def filled(sql, parts, columns):
    """Returns the folders of a new table's parts. It has files for each column, so that they take a while to remove."""
    more = "".join(f", c{number} UInt8" for number in range(columns))
    sql.command(
        f"CREATE TABLE notes (n UInt8 {more}) ENGINE = MergeTree PARTITION BY n ORDER BY n "
        "SETTINGS min_bytes_for_wide_part = 0"
    )
    sql.command(f"INSERT INTO notes (n) SELECT number % {parts} FROM numbers(2000)")
    return [Path(row[0]) for row in sql.rows("SELECT path FROM system.parts WHERE table = 'notes'")]


def test_they_are_gone_and_not_just_going(store):
    folders = filled(store.sql, parts=10, columns=200)
    store.sql.delete("notes", "1")
    store.erasures.remove_old_files()
    left = {each.name.removeprefix("delete_tmp_") for each in folders[0].parent.iterdir()}
    assert len(folders) == 10 and not left & {each.name for each in folders}


def test_an_erasure_is_held_up_while_a_query_reads_one(store, monkeypatch):
    [folder] = filled(store.sql, parts=1, columns=0)
    slow = "SELECT sleepEachRow(0.05), n FROM notes SETTINGS max_block_size = 1"
    it = "query LIKE 'SELECT sleep%'"
    with ThreadPoolExecutor() as pool, monkeypatch.context() as patch:
        reading = pool.submit(store.sql.rows, slow)
        eventually(lambda: store.sql.rows(f"SELECT 1 FROM system.processes WHERE read_rows AND {it}"))
        store.sql.delete("notes", "1")
        patch.setattr(erasures, "_SECONDS_FOR_FILES", 0.1)
        with pytest.raises(StoreUnavailable, match=r"old files of .*notes"):
            store.erasures.remove_old_files()
        store.sql.command(f"KILL QUERY WHERE {it}")
    assert reading.exception()
    store.erasures.remove_old_files()
    assert not folder.exists()
