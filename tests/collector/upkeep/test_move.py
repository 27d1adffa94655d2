import fcntl
import json

import pytest

from beliefscope.collector.cli import main
from beliefscope.collector.store.copying import Copying
from support.kept import KEPT, unpacked
from support.server import beliefscope

pytestmark = pytest.mark.store


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "beliefscope.lock").write_text("1")
    return unpacked(KEPT / "release-1" / "folder.tar.xz", tmp_path)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_released_folder_moves_after_an_interruption_and_stays_as_it_was(folder, target):
    before = contents(folder)
    (folder / "moving" / "clickhouse").mkdir(parents=True)
    Copying(target.sql).begin()
    target.sql.command("INSERT INTO ledger (subject) SELECT 'left by the first attempt'")

    done = beliefscope("move", "--data", folder, *target.flags)
    assert (done.returncode, done.stderr) == (0, "")
    answers = json.loads((KEPT / "release-1" / "answers.json").read_text())["answers"]
    runs = answers["/runs?limit=1000"]["runs"]
    assert f"Moved {len(runs)} runs" in done.stdout
    heads = target.heads(target.keys(None, None))
    assert {head.run_id: head.agent for head in heads} == {run["run_id"]: run["agent"] for run in runs}
    assert target.sql.rows("SELECT DISTINCT subject FROM ledger") == [("customer-1041",)]
    assert target.sql.rows("SELECT note FROM reviews") == [(answers["/reviews"][0]["note"],)]
    assert target.erasures.tombstones()
    assert contents(folder) == before


def test_it_refuses_a_folder_that_is_in_use_or_is_none(folder, capsys):
    def refusal(*arguments):
        assert main(["move", *map(str, arguments)]) == 1
        return capsys.readouterr().err

    assert "--clickhouse URL" in refusal("--data", folder)
    assert "not a Beliefscope data folder" in refusal("--data", folder / "typo", "--clickhouse", "unused")
    assert not (folder / "typo").exists()
    with (folder / "beliefscope.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "stop its server" in refusal("--data", folder, "--clickhouse", "unused")
