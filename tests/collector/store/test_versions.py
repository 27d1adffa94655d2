"""The store on the oldest ClickHouse that it supports, and on one that is older."""

import os
import time
from contextlib import closing

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.api.needs import NEEDS
from beliefscope.collector.cli import main
from beliefscope.collector.errors import Refusal
from beliefscope.collector.store import Store, connection, open_server
from support import stores
from support.clickhouse_http import CLUSTER
from support.erasing import run_ids
from support.genai_spans import traced
from support.hooks import Hook, refund
from support.server import ROOT, Server, eventually
from support.subjects import recalled, tell
from support.transcripts import hijacked

ENGINE = ROOT / ".oldest-clickhouse"

pytestmark = pytest.mark.embedded


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    if not ENGINE.exists() and not os.environ.get("CI"):
        pytest.skip("needs the oldest ClickHouse, which .ci/run installs")
    running = stores.Front(tmp_path_factory.mktemp("oldest"), ENGINE)
    yield running
    running.kill()


def failing_pages(server, **names):
    """Asks every GET route that these names fill in."""
    query = {"key": "style", "search": "days", "tool": "read_cache", "kind": "overturned", "other": names["run_id"]}
    paths = [route[4:].format_map(names) for route in NEEDS if route.startswith("GET /api/v1/") and fits(route, names)]
    answers = {
        (path, bool(given)): server.http.get(path, params=given).status_code for path in paths for given in ({}, query)
    }
    assert sum(status == 200 for status in answers.values()) > 60
    return [asked for asked, status in answers.items() if status >= 500]


def fits(route, names):
    return all(part[1:-1] in names for part in route.split("/") if part.startswith("{"))


def test_a_server_does_all_its_work_on_the_oldest(oldest, tmp_path):
    url, copy = stores.database_at(oldest.url), stores.database_at(oldest.url)
    with Hook() as hook, Server("serve", "--clickhouse", url) as server:
        assert f"ClickHouse {connection.OLDEST_CLICKHOUSE}." in server.get("/doctor")["checks"][0]["found"]
        server.http.post("/api/v1/alerts/rules", json={"name": "all", "channels": [hook.channel]}).raise_for_status()
        bs.configure(endpoint=server.url, disabled=False)
        tell("ada", "style", "brief")
        refund("refund", subject="ada")
        refund("refund", 30, subject="bob")
        assert bs.flush() and server.post(traced(hijacked()["messages"]).spans).status_code == 200
        assert {run["kind"] for run in server.analyzed(4) if run["drifted"]} == {"overturned", "hijacked"}
        assert {each["finding"]["kind"] for each in hook.got(2)} == {"overturned", "hijacked"}
        eventually(lambda: recalled("ada") == {"style": "brief"})

        [drifted] = run_ids(server, kind="overturned", cause="read_cache", search="days")
        alert = server.get("/alerts")["alerts"][0]["id"]
        assert failing_pages(server, run_id=drifted, subject="ada", number=1, alert_id=alert) == []

        assert server.http.delete("/api/v1/subjects/ada").status_code == 200
        left = run_ids(server)
        assert len(left) == 2 and drifted not in left
        assert main(["backup", str(tmp_path / "backup.zip"), "--endpoint", server.url]) == 0
    assert "Traceback" not in server.output

    # Into a cluster's tables, which have statements of their own.
    assert main(["restore", str(tmp_path / "backup.zip"), "--clickhouse", copy, "--cluster", CLUSTER]) == 0
    with closing(open_server(copy, CLUSTER)) as database:
        store = Store(database)
        assert {run for (run,) in store.sql.rows("SELECT run_id FROM run_heads")} == left
        assert store.retention.delete_heads(time.time_ns())
        store.retention.delete_the_rest(time.time_ns(), time.time_ns())
        assert [store.sql.rows(f"SELECT 1 FROM {table}") for table in ("run_heads", "spans", "verdicts")] == [[]] * 3


@pytest.mark.parametrize("engine", ["oldest", "front"])
def test_a_block_that_repeats_an_earlier_one_is_kept(engine, request, monkeypatch):
    monkeypatch.setattr(connection, "migrate", lambda *_: None)
    url = stores.database_at(request.getfixturevalue(engine).url)
    with closing(open_server(url)) as database:
        sql = Store(database).sql
        # With this, a plain table drops repeats as a replicated one does.
        sql.command(
            "CREATE TABLE t (x UInt8) ENGINE = MergeTree ORDER BY x SETTINGS non_replicated_deduplication_window = 9"
        )
        for _ in range(2):
            sql.insert("t", ["x"], [(1,)])
            sql.command("INSERT INTO t SELECT 2 ORDER BY ALL")
        assert sql.rows("SELECT x FROM t ORDER BY x") == [(1,), (1,), (2,), (2,)]


def test_an_older_one_is_refused_before_anything_is_made(front, monkeypatch):
    monkeypatch.setattr(connection, "migrate", lambda *_: None)
    with closing(open_server(stores.database_at(front.url))) as other:
        monkeypatch.setattr(connection, "OLDEST_CLICKHOUSE", "99.1")
        with pytest.raises(Refusal, match=r"that is ClickHouse \d+\.\d+.*needs 99\.1 or later"):
            open_server(stores.database_at(front.url, "too_old"))
        assert ("too_old",) not in Store(other).sql.rows("SHOW DATABASES")
