"""The routes, on a real socket, with a store that can be made to fail or hang."""

import asyncio
import json
import socket
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from fastapi import FastAPI
from prometheus_client.parser import text_string_to_metric_families

from beliefscope.collector.access.authentication import AccessSettings, Authentication
from beliefscope.collector.api.app import App
from beliefscope.collector.api.operations import operations_router
from beliefscope.collector.cli import main
from beliefscope.collector.errors import Refusal, StoreUnavailable
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.pipeline.news import Key, News, Urgency
from beliefscope.collector.store.alerts import AlertRecord
from beliefscope.collector.store.copying import Copying
from beliefscope.collector.store.health import Condition, Disk, Parts
from beliefscope.collector.upkeep import readiness, vitals
from beliefscope.collector.upkeep.diagnosis import diagnose
from beliefscope.collector.upkeep.vitals import Stored, Vitals
from support.in_process import collector_on
from support.server import eventually
from support.transcripts import hijacked, spans

pytestmark = pytest.mark.store


@pytest.fixture
def collector(source):
    """Of its threads only the writer runs, so that whatever it stores waits for analysis."""
    made = collector_on(source)
    made.parts.writer.start()
    yield made
    made.parts.writer.stop()


@pytest.fixture
def serving(collector):
    def serve(**routes):
        app = FastAPI()
        app.include_router(operations_router(collector))
        for name, route in routes.items():
            app.get(f"/{name}")(route)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        return stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False, verify=False))

    with ExitStack() as stack:
        yield serve


def write(collector, **fields):
    return collector.parts.writer.write([row_of(span) for span in spans(hijacked(**fields))]).exception()


def metrics(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_the_metrics_count_what_happened_and_hold_no_users_text(collector, serving):
    http = serving()
    write(collector, agent="my-agent")
    bodies = {"tried": json.dumps({"attempts": [{}]}), "new": "{}"}
    collector.store.alerts.write([AlertRecord("delivery", "a", name, True, bodies[name], 0) for name in bodies])
    seen = metrics(http)
    assert seen["beliefscope_spans_stored_total",] == len(spans(hijacked()))
    assert (seen["beliefscope_alert_messages_waiting",], seen["beliefscope_alert_messages_failing",]) == (2, 1)
    assert (seen["beliefscope_store_up",], seen["beliefscope_analysis_waiting_runs",]) == (1, 1)
    assert 0 < seen["beliefscope_analysis_lag_seconds",] < metrics(http)["beliefscope_analysis_lag_seconds",] < 60
    assert 0 < seen["beliefscope_store_disk_free_bytes",] <= seen["beliefscope_store_disk_size_bytes",]
    assert seen["beliefscope_store_parts", "spans"] == 1
    assert "my-agent" not in str(seen)
    collector.parts.queue.add([News(Key("other", "trace", "t"), Urgency.LIVE, since=time.time() - 400)])
    checks = {each["name"]: each for each in http.get("/api/v1/doctor").json()["checks"]}
    assert (checks["backlog"]["found"], checks["lag"]["status"]) == ("Analysis has 2 runs to do.", "failed")


def test_they_answer_while_the_store_hangs_and_the_thread_pool_is_full(collector, serving, monkeypatch):
    monkeypatch.setattr(readiness, "_SECONDS_TO_ANSWER", 0.1)
    monkeypatch.setattr(vitals, "_SECONDS", 0.1)
    over, asked, blocked, rows = threading.Event(), [], [], collector.store.sql.rows
    http = serving(block=lambda: blocked.append(1) or over.wait(60))
    monkeypatch.setattr(collector.store.sql, "rows", lambda query: asked.append(1) or (over.wait(60) and rows(query)))
    with ExitStack() as stack:
        stack.callback(over.set)
        for _ in range(45):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", http.base_url.port)))
            connection.sendall(b"GET /block HTTP/1.1\r\nHost: localhost\r\n\r\n")
        eventually(lambda: len(blocked) >= 40)
        for _ in range(3):
            answer = http.get("/readyz")
            assert (answer.status_code, answer.json()["detail"]) == (503, readiness.NO_ANSWER)
            assert metrics(http)["beliefscope_store_up",] == 0
        assert http.get("/api/v1/doctor").json()["checks"][0]["status"] == "failed"
        assert len(asked) == 3
    eventually(lambda: http.get("/readyz").status_code == 200, 120)


def test_it_is_not_ready_while_writes_fail_and_recovers_with_no_traffic(collector, monkeypatch):
    monkeypatch.setattr(readiness, "_SECONDS_TO_ANSWER", 60)
    now, sql = [0], collector.store.sql
    ready = readiness.Readiness(collector.store, collector.parts.writer, lambda: now[0])
    spans_table = sql.database.cluster.local("spans") if sql.database.cluster else "spans"

    def obstacle(after):
        now[0] += after
        return asyncio.run(ready.obstacle())

    assert (write(collector), obstacle(0)) == (None, None)
    sql.command(f"ALTER TABLE {spans_table} MODIFY SETTING max_parts_in_total = 0")
    try:
        assert isinstance(write(collector), StoreUnavailable)
        assert obstacle(0) == obstacle(60) == readiness.WRITES_FAIL
    finally:
        sql.command(f"ALTER TABLE {spans_table} RESET SETTING max_parts_in_total")
    assert obstacle(1) is None

    over = threading.Event()
    monkeypatch.setattr(collector.store, "add_spans", lambda _: over.wait(60))
    written = collector.parts.writer.write([row_of(span) for span in spans(hijacked())])
    assert (obstacle(0), obstacle(20), obstacle(20)) == (None, None, readiness.WRITES_HANG)
    over.set()
    written.result()
    assert obstacle(0) is None


def test_a_half_filled_store_is_not_served(collector):
    Copying(collector.store.sql).begin()
    with pytest.raises(Refusal, match="incomplete"):
        App(collector, Authentication(collector.store, AccessSettings()), [], FastAPI())


def test_a_reader_that_leaves_frees_the_turn_for_the_next_backup(serving, monkeypatch):
    closed = threading.Event()

    def endless(self, table):
        with closing(SimpleNamespace(close=closed.set)):
            while True:
                time.sleep(0.02)
                yield b"{}\n"

    http = serving()
    with monkeypatch.context() as patch:
        patch.setattr(Copying, "pieces", endless)
        with http.stream("GET", "/api/v1/backup") as first:
            assert (first.status_code, http.get("/api/v1/backup").status_code) == (200, 409)
        assert closed.wait(60)
    eventually(lambda: http.get("/api/v1/backup").status_code == 200)


def test_a_backup_that_breaks_off_fails_for_any_client_and_leaves_the_old_file(serving, monkeypatch, tmp_path, capsys):
    def failing(self, table):
        yield b"{}\n"
        raise StoreUnavailable("Code: 241")

    http = serving()
    monkeypatch.setattr(Copying, "pieces", failing)
    with pytest.raises(httpx.RemoteProtocolError):
        http.get("/api/v1/backup")
    (tmp_path / "b").write_text("last night's")
    assert main(["backup", str(tmp_path / "b"), "--force", "--endpoint", str(http.base_url)]) == 1
    assert "Nothing was backed up, because the store failed (Code: 241)." in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["last night's"]


def test_a_backup_starts_over_after_an_erasure(serving, monkeypatch, tmp_path, capsys):
    erasures = iter([1, 2])
    monkeypatch.setattr(Copying, "last_erasure", lambda _: next(erasures, 2))
    assert main(["backup", str(tmp_path / "b"), "--endpoint", str(serving().base_url)]) == 0
    assert capsys.readouterr().err.count("Starting over") == 1


WELL = Stored(Condition("26.8.1", 0.1, Disk(50 * 10**9, 100 * 10**9), [Parts("spans", 30, 10, 1)]), (3, 0), [])


def ill(**condition):
    return replace(WELL, condition=WELL.condition._replace(**condition))


@pytest.mark.parametrize(
    ("store", "backlog", "amiss"),
    [
        (WELL, 5, {}),
        (WELL, 50_000, {"backlog": "warning"}),
        (WELL, None, {"backlog": "warning"}),
        (StoreUnavailable("refused"), 0, {"store": "failed"}),
        (ill(version="25.8.2.1"), 0, {}),
        (ill(version="25.10.1.3"), 0, {}),
        (ill(version="25.3.6.10034.altinitystable"), 0, {"store": "failed"}),
        (ill(bytes_a_day=10**9), 0, {}),
        (ill(bytes_a_day=2 * 10**9), 0, {"growth": "warning"}),
        (ill(disk=Disk(5 * 10**9, 100 * 10**9)), 0, {"disk": "warning"}),
        (ill(disk=Disk(10**8, 100 * 10**9)), 0, {"disk": "failed"}),
        (ill(disk=None, parts=None), 0, {"disk": "skipped", "parts": "skipped"}),
        (ill(parts=[Parts("spans", 2000, 1500, 1)]), 0, {"parts": "failed"}),
        (ill(ahead=-90), 0, {"store clock": "failed"}),
        (replace(WELL, deliveries=(3, 1)), 0, {"alerts": "failed"}),
        (replace(WELL, concerns=["No worker has share 2/2."]), 0, {"processes": "failed"}),
    ],
)
def test_whatever_is_amiss_comes_with_advice(store, backlog, amiss):
    checks = list(diagnose(Vitals("all", None, store, 0, keeps_all_runs=True), backlog))
    assert {check.name: check.status for check in checks if check.status != "ok"} == amiss
    assert {check.name for check in checks if check.advice} == set(amiss)
