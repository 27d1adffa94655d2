import json
import random
import stat
from contextlib import closing
from zipfile import ZipFile

import pytest

from beliefscope.collector.cli import main
from beliefscope.collector.errors import Refusal, StoreUnavailable
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.store import RunKey, copying
from beliefscope.collector.store.copying import Copying
from beliefscope.collector.store.erasures import Mark
from beliefscope.collector.store.processes import Process
from beliefscope.collector.upkeep.backup_file import BackupFile, BrokenOff, backup_of
from beliefscope.collector.upkeep.filling import fill, refuse_if_half_filled
from support import keyed
from support.kept import KEPT
from support.transcripts import hijacked, spans

pytestmark = pytest.mark.store
A_BACKUP = KEPT / "release-2" / "backup.zip"


def rows_of(run_id, **changes):
    return [row_of(span)._replace(**changes) for span in spans(hijacked(id=run_id))]


def judge(store, run_id):
    head = store.head(run_id, None)
    values = f"'default', '{run_id}', fromUnixTimestamp64Nano({head.received_at}), {head.arrivals}, 0.1 + 0.2, nan"
    store.sql.command(f"INSERT INTO verdicts (project, run_id, through, arrivals, score, gain) SELECT {values}")


def uncovered(store):
    """As `Verdict.covers` has it."""
    verdicts = store.sql.rows("SELECT run_id, toUnixTimestamp64Nano(through), arrivals FROM verdicts FINAL")
    heads = [(store.head(run_id, None), through, arrivals) for run_id, through, arrivals in verdicts]
    return [head.run_id for head, through, arrivals in heads if through < head.received_at or arrivals < head.arrivals]


def save(store, path, **before):
    """Each of `before` is done just before the table of its name is read."""

    class Busy(Copying):
        def pieces(self, table):
            before.get(table.name, int)()
            return super().pieces(table)

    with path.open("wb") as file:
        file.writelines(backup_of(Busy(store.sql)))
    return path


def restore(path, store):
    with closing(BackupFile(path)) as backup:
        fill(Copying(store.sql), backup)


def edited(path, change):
    with ZipFile(A_BACKUP) as old, ZipFile(path, "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        change(manifest)
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "manifest.json" else old.read(name))
    return path


def table_in(manifest, name):
    return next(table for table in manifest["tables"] if table["name"] == name)


def test_rows_come_back_exactly_in_a_version_with_more_columns_and_tables(source, target, tmp_path, monkeypatch):
    monkeypatch.setattr(copying, "_PIECE", 1000)
    monkeypatch.setattr(copying, "_READ", 700)
    odd = "'\"\\\n\r\0\u2028 {x:String} 💥"
    source.add_spans(rows_of("a") + rows_of(odd, status_message=odd * 500, ended_at=2**63 - 1))
    judge(source, "a")

    class Older(Copying):
        def tables(self):
            tables = [table for table in super().tables() if table.name != "replays"]
            return [table._replace(columns=tuple(it for it in table.columns if it != "bits")) for table in tables]

    (tmp_path / "b").write_bytes(b"".join(backup_of(Older(source.sql))))
    assert len([name for name in ZipFile(tmp_path / "b").namelist() if name.startswith("spans/")]) > 2
    restore(tmp_path / "b", target)
    runs = [RunKey("default", "a"), RunKey("default", odd)]
    assert sorted(target.spans(runs)) == sorted(source.spans(runs)) != []
    assert sorted(target.heads(runs)) == sorted(source.heads(runs))
    assert target.sql.rows("SELECT score, isNaN(gain), bits FROM verdicts") == [(0.1 + 0.2, 1, None)]


def test_every_table_is_copied_but_passing_state_and_those_that_views_feed(source, target):
    copied = {table.name for table in Copying(source.sql).tables()}
    assert copied == {table.name for table in Copying(target.sql).tables()}
    query = "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'MaterializedView'"
    left = {name for (name,) in source.sql.rows(query) if not name.endswith("_local")} - copied
    assert {name for name in left if Copying(source.sql).takes(name)} <= {"migrations", "processes", "notices"}


def test_under_ingest_a_restored_verdict_covers_only_what_it_saw(source, target, tmp_path):
    twice, late = rows_of("sent twice"), rows_of("late")
    for rows in (twice + late[:-1] + rows_of("removed") + rows_of("half removed"), twice + late[:-1]):
        source.add_spans(rows)
    for run_id in ("sent twice", "late", "removed", "half removed"):
        judge(source, run_id)

    def meanwhile():
        # Another writer received this one before the last that the verdict saw.
        received = source.head("late", None).received_at - 1
        line = json.dumps(late[-1]._asdict() | {"started_at": 1, "ended_at": 1, "received_at": received // 10**9})
        Copying(source.sql).add(copying.Table("spans", (*late[0]._fields, "received_at")), line.encode())
        source.sql.delete("run_heads", "run_id LIKE '%removed'")
        source.sql.delete("spans", "run_id = 'removed' OR run_id = 'half removed' AND role = 'call'")

    def after_the_spans():
        source.add_spans(rows_of("too new"))
        judge(source, "too new")

    restore(save(source, tmp_path / "b", spans=meanwhile, run_heads=after_the_spans), target)
    assert sorted(target.sql.rows("SELECT run_id FROM verdicts")) == [("late",), ("sent twice",)]
    assert sorted(key.run_id for key in target.keys(None, None)) == ["half removed", "late", "sent twice"]
    assert uncovered(target) == ["late"]
    assert target.head("sent twice", None) == source.head("sent twice", None)


def test_a_run_from_before_spans_were_counted_doesnt_look_new(source, target, tmp_path):
    source.add_spans(rows_of("old"))
    heads = source.sql.database.cluster.local("run_heads") if source.sql.database.cluster else "run_heads"
    source.sql.command(f"ALTER TABLE {heads} UPDATE arrivals = 1 WHERE 1 SETTINGS mutations_sync = 2")
    judge(source, "old")
    restore(save(source, tmp_path / "b"), target)
    assert (target.head("old", None).arrivals, uncovered(target)) == (1, [])
    assert target.sql.rows("SELECT run_id FROM verdicts") == [("old",)]
    target.add_spans(rows_of("old")[:1])
    assert target.head("old", None).arrivals == 2


def test_an_erasure_that_is_under_way_comes_along_and_one_that_ends_breaks_the_backup_off(source, target, tmp_path):
    mark = Mark("default", "subject", "ada")
    restore(save(source, tmp_path / "b", spans=lambda: source.erasures.mark([mark], 7)), target)
    assert target.erasures.marked() == [(mark, 7)]
    with pytest.raises(BrokenOff):
        save(source, tmp_path / "b", spans=lambda: source.erasures.write_tombstones({"digest": 7}))
    with pytest.raises(Refusal, match="not a whole backup: a subject was erased meanwhile"):
        BackupFile(tmp_path / "b")


def test_a_restore_that_broke_off_is_not_served_and_starts_over(target, capsys):
    class Failing(Copying):
        def add(self, table, piece):
            super().add(table, piece)
            if table.name == "spans":
                raise StoreUnavailable("no room")

    with closing(BackupFile(A_BACKUP)) as backup, pytest.raises(Refusal, match=r"no room.*again"):
        fill(Failing(target.sql), backup)
    with pytest.raises(Refusal, match="incomplete"):
        refuse_if_half_filled(target)
    assert main(["restore", str(A_BACKUP), *target.flags]) == 0
    refuse_if_half_filled(target)
    assert Copying(target.sql).count("ledger") == backup.count("ledger") > 0

    assert main(["restore", str(A_BACKUP), *target.flags]) == 1
    assert "the store is not empty" in capsys.readouterr().err
    assert Copying(target.sql).count("spans") == backup.count("spans")


def test_rows_that_go_missing_are_noticed_and_newer_spans_are_never_cleared(target):
    class Lossy(Copying):
        def add(self, table, piece):
            super().add(table, piece.partition(b"\n")[2] if table.name == "ledger" else piece)

    with closing(BackupFile(A_BACKUP)) as backup, pytest.raises(Refusal, match="The counts differ: ledger"):
        fill(Lossy(target.sql), backup)
    target.add_spans(rows_of("live"))
    with pytest.raises(Refusal, match="not empty"):
        restore(A_BACKUP, target)
    assert target.head("live", None)


def test_a_store_that_is_being_served_is_not_filled(target):
    target.processes.write(running := Process("p", "all", "host-7", ""))
    try:
        with pytest.raises(Refusal, match="a server on host-7"):
            restore(A_BACKUP, target)
    finally:
        target.processes.write(running._replace(is_up=False))


def test_a_column_that_has_no_place_is_not_dropped(target, tmp_path):
    path = edited(tmp_path / "b", lambda manifest: table_in(manifest, "spans")["columns"].append("mood`; --"))
    with pytest.raises(Refusal, match=r"no place for spans\.mood"):
        restore(path, target)
    assert Copying(target.sql).in_use() == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda manifest: manifest.update(backup_format=2, tables=None), "newer Beliefscope"),
        (lambda manifest: manifest.update(storage_version=9999), "newer Beliefscope"),
        (lambda manifest: manifest.clear(), "not a Beliefscope backup"),
        (lambda manifest: manifest.update(tables=7), "damaged"),
        (lambda manifest: table_in(manifest, "spans")["pieces"].append("gone"), "damaged"),
        (lambda manifest: table_in(manifest, "spans")["pieces"].clear(), "spans hasn't the rows"),
    ],
)
def test_a_file_that_cant_be_restored_is_refused_before_the_store_is_touched(change, said, tmp_path, capsys):
    assert main(["restore", str(edited(tmp_path / "b", change)), "--data", str(tmp_path / "data")]) == 1
    assert said in capsys.readouterr().err
    assert not (tmp_path / "data").exists()


def test_no_cut_or_changed_byte_goes_unnoticed(tmp_path):
    def contents(data):
        (tmp_path / "b").write_bytes(data)
        with closing(BackupFile(tmp_path / "b")) as backup:
            return [(table, list(backup.pieces(table))) for table in backup.tables()]

    whole, chance = A_BACKUP.read_bytes(), random.Random(1)
    original, refused = contents(whole), 0
    for at in (0, *chance.sample(range(len(whole)), 40), *chance.sample(range(len(whole) - 900, len(whole)), 80)):
        with pytest.raises(Refusal, match="cut short"):
            contents(whole[:at])
        try:  # some bytes, such as a member's date, mean nothing
            assert contents(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]) == original
        except Refusal:
            refused += 1
    assert refused > 60


def test_the_command_saves_a_private_file_and_replaces_none_unasked(root, tmp_path, capsys, monkeypatch):
    server, team = root.server, keyed.new_project(root)
    team.ingest.post(spans(record := hijacked()))
    command = ["backup", str(tmp_path / "b.zip"), "--endpoint", server.url]
    monkeypatch.setenv("BELIEFSCOPE_API_KEY", team.admin.secret)
    assert main(command) == 1
    assert "Nothing was backed up, because the server answered 403" in capsys.readouterr().err
    monkeypatch.setenv("BELIEFSCOPE_ADMIN_KEY", root.secret)
    assert main(command) == 0
    monkeypatch.delenv("BELIEFSCOPE_API_KEY")
    assert main([*command, "--force"]) == 0
    assert stat.S_IMODE((tmp_path / "b.zip").stat().st_mode) == 0o600
    with ZipFile(tmp_path / "b.zip") as archive:
        assert record["id"].encode() in b"".join(archive.read(it) for it in archive.namelist() if "spans/" in it)
    assert main(command) == 1
    assert "--force" in capsys.readouterr().err
    assert main(["backup", str(tmp_path / "no" / "b.zip"), "--endpoint", server.url]) == 1
    assert "can't be written: no such file" in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["b.zip"]
