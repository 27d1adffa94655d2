import signal
import subprocess
import sys
import textwrap

import pytest

from support.server import ROOT, Server, eventually, python

pytestmark = pytest.mark.embedded

MIGRATIONS = ROOT / "collector" / "beliefscope" / "collector" / "store" / "migrations"
WRITE_AS_THE_FIRST_VERSION = """
    import pathlib, shutil, sys
    from beliefscope.collector.analysis import ENGINE_VERSION
    from beliefscope.collector.ingest.rows import row_of
    from beliefscope.collector.store import Store, migrate, open_embedded
    from support.transcripts import hijacked, spans

    first = pathlib.Path(sys.argv[1], "migrations")
    first.mkdir()
    shutil.copy(migrate.files(migrate.__package__) / "migrations" / "0001_spans.sql", first)
    migrate.files = lambda _: first.parent
    database = open_embedded(first.parent / "data")
    Store(database).add_spans([row_of(span) for span in spans(hijacked(id="old"))])
    with database.client() as client:
        verdict = "'default', 'old', {engine:String}, now() + 60, now(), 3, 0, 0.9, true, 'hijacked', 'As it was.'"
        client.command(f"INSERT INTO verdicts SELECT {verdict}", {"engine": ENGINE_VERSION})
    database.close()
"""
# The kill comes from another thread, while the engine is at work on the statement that holds the words.
DIE_IN_A_STATEMENT = """
    import os, pathlib, sys, threading, time
    from beliefscope.collector.store import migrate, open_embedded

    def dying(client, statement, send=migrate._insist):
        if sys.argv[2] in statement:
            threading.Timer(float(sys.argv[3]), os.kill, [os.getpid(), 9]).start()
            send(client, statement)
            time.sleep(60)
        send(client, statement)

    migrate._insist = dying
    open_embedded(pathlib.Path(sys.argv[1]))
"""


def test_the_first_versions_folder_opens_whole_after_kills_in_mid_migration(tmp_path):
    python(WRITE_AS_THE_FIRST_VERSION, None, str(tmp_path), PYTHONPATH=str(ROOT / "tests"))
    for words, delay in (
        ("measures_version", 0.002),
        ("alert_records", 0.001),
        ("by_subject", 0.1),
        ("notices", 0.003),
        ("MODIFY ORDER BY", 0.3),
    ):
        command = [sys.executable, "-c", textwrap.dedent(DIE_IN_A_STATEMENT), tmp_path / "data", words, str(delay)]
        assert subprocess.run(command, timeout=60).returncode == -signal.SIGKILL
    with Server("serve", "--data", tmp_path / "data") as upgraded:
        [cause] = eventually(lambda: upgraded.get("/causes")["causes"])
        assert (cause["tool"], cause["latest_run_id"], upgraded.report("old")["steps"]) == ("fetch_page", "old", 3)
    assert (upgraded.process.returncode, "Traceback" in upgraded.output) == (0, False)


def test_no_two_migrations_have_one_number():
    numbers = sorted(int(each.name[:4]) for each in MIGRATIONS.iterdir())
    assert len(set(numbers)) == len(numbers)
