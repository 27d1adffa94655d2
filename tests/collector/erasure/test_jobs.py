"""An erasure that takes long, or meets a replica that lags. The stand-in for a server can do both."""

from contextlib import closing
from urllib.parse import urlsplit

import pytest

from beliefscope.collector.cli import main
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store import Store, open_server
from support import stores
from support.clickhouse_http import CLUSTER
from support.erasing import made, send
from support.server import Server, eventually

ADA = "/api/v1/subjects/zqxjada"
DELETIONS = "SELECT count() FROM system.mutations WHERE database = currentDatabase() AND table = 'spans_local'"


@pytest.fixture(scope="module")
def url(front):
    return stores.database_at(front.url)


@pytest.fixture(scope="module")
def sql(url):
    with closing(open_server(url, CLUSTER)) as database:
        yield Store(database).sql


def test_a_slow_erasure_is_one_job_that_outlives_a_crash_and_never_trusts_a_stale_read(front, url, sql, capsys):
    serve = "serve", "--clickhouse", url, "--cluster", CLUSTER
    with Server(*serve) as server:
        send(server, made("hers", "Hello", "zqxjada"), made("his", "Hello", "bob"))
        server.analyzed(2)
        sql.command("SYSTEM STOP MERGES spans_local")  # so no deletion from it ends
        first = server.http.delete(ADA, params={"wait": 0.01})
        assert (first.status_code, first.json()["subject"]) == (202, "zqxjada")
        eventually(lambda: sql.rows(DELETIONS)[0][0])
        assert server.http.delete(ADA, params={"wait": 0.01}).json()["id"] == first.json()["id"]
        assert main(["erasures", "--endpoint", server.url]) == 0
        assert "'zqxjada' in project 'default'  is running" in capsys.readouterr().out
        server.process.kill()

    with Server(*serve) as server:
        again = server.http.delete(ADA, params={"wait": 0.5})
        assert (again.status_code, again.headers["Location"]) == (202, first.headers["Location"])
        sql.command("SYSTEM START MERGES spans_local")
        job = eventually(lambda: (job := server.http.get(first.headers["Location"]).json())["state"] == "done" and job)
        assert (job["subject"], job["erased"]["runs"], job["erased"]["spans"]) == (None, 1, 3)
        assert sql.rows(DELETIONS)[0][0] == 1
        assert not sql.rows("SELECT 1 FROM erasure_jobs WHERE body LIKE '%zqxj%'")

        # The replica that is read lacks Bob's rows, and at first can't fetch them.
        lagging = {
            table: front.folder / f"behind-{urlsplit(url).path[1:]}-{table}"
            for table in ("spans_local", "run_heads_local", "subject_runs_local")
        }
        for table, file in lagging.items():
            sql.command(f"ALTER TABLE {table} DETACH PARTITION ALL")
            file.touch()
        held = server.http.delete("/api/v1/subjects/bob")
        assert held.status_code == 503 and "SYNC REPLICA" in held.json()["detail"]
        assert server.http.get(held.headers["Location"]).json()["state"] == "held_up"
        for table, file in lagging.items():
            file.write_text(f"ALTER TABLE {table} ATTACH PARTITION ALL")
        done = eventually(lambda: (answer := server.http.delete("/api/v1/subjects/bob")).is_success and answer)
        assert done.headers["Location"] == held.headers["Location"]
        assert done.json() == {"runs": 1, "spans": 3, "ledger_entries": 0, "alerts": 0}
        assert not sql.rows("SELECT 1 FROM spans")
    assert "Traceback" not in server.output


def test_retention_sends_no_deletion_while_its_last_one_runs(url, sql):
    store = Store(sql.database)
    sql.insert("extraction_spending", ["day", "request_id"], [(1, "old")])
    sql.command("SYSTEM STOP MERGES extraction_spending_local")
    store.sql.stopping.set()  # which ends each wait, as a timeout would
    for _ in range(3):
        with pytest.raises(StoreUnavailable):
            store.retention.delete_the_rest(10**18, 0)
    sql.command("SYSTEM START MERGES extraction_spending_local")
    store.sql.stopping.clear()
    store.retention.delete_the_rest(10**18, 0)
    assert sql.rows(DELETIONS.replace("spans", "extraction_spending"))[0][0] == 1
    assert not sql.rows("SELECT 1 FROM extraction_spending")
