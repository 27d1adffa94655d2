import time
from contextlib import closing
from dataclasses import replace

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.cli import main
from beliefscope.collector.formats.otlp import spans_of
from beliefscope.collector.formats.transcript import run_from
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.store import RunKey, Store, open_server
from beliefscope.collector.store.alerts import AlertRecord
from beliefscope.collector.store.rows import Link
from beliefscope.collector.store.span_table import insert_spans
from beliefscope.schemas.run import Identity
from support import stores
from support.clickhouse_http import TWICE
from support.genai_spans import Tracer
from support.server import Server, eventually
from support.subjects import recalled, tell
from support.transcripts import hijacked, spans

DAY = 86_400 * 10**9
OF_RUNS = "SELECT DISTINCT table FROM system.columns WHERE database = currentDatabase() AND name = 'run_id'"


@pytest.fixture(params=["as named", "two shards"])
def store(clickhouse, request):
    place = clickhouse, stores.ITS_CLUSTER
    if request.param == "two shards":
        place = stores.database_at(request.getfixturevalue("front").url), TWICE
    with closing(open_server(*place)) as database:
        yield Store(database)


def test_old_runs_go_whole_with_all_that_is_derived_from_them(store):
    now = time.time_ns()

    def received(days_ago, each):
        insert_spans(store.sql, [row_of(span) for span in each], now - int(days_ago * DAY))

    def turn(name):
        return list(spans_of(replace(run_from(hijacked()), identity=Identity(name, "chat", conversation="talk")), ""))

    long, old_trace, long_trace = spans(hijacked(id="long")), Tracer(), Tracer()
    received(40, spans(hijacked(id="old")) + long[:2] + turn("first turn"))
    received(1, long[2:] + spans(hijacked(id="new")) + turn("last turn"))
    received(30.2, [each.end(each.begin("early")) for each in (old_trace, long_trace)])
    received(29.9, [long_trace.end(long_trace.begin("late"))])
    store.foreign.add_links([Link("default", "link", "thread", each.trace.hex()) for each in (old_trace, long_trace)])
    tables = {name.removesuffix("_local") for (name,) in store.sql.rows(OF_RUNS)} - {"run_heads_feed"}
    for table in tables - {"spans", "run_heads"}:
        store.sql.insert(table, ["project", "run_id"], [("default", "old")])
    store.sql.insert("reviews", ["project", "run_id"], [("default", "new")])
    columns = [*AlertRecord._fields, "written_at"]
    for name, is_open, days_ago in (("over", True, 50), ("over", False, 40), ("rule", True, 40), ("recent", False, 2)):
        store.sql.insert("alert_records", columns, [("alert", "", name, is_open, "{}", 0, now - days_ago * DAY)])

    assert store.retention.delete_heads(now - 30 * DAY)
    store.retention.delete_the_rest(now - 30 * DAY, now)

    def left(table, column="run_id"):
        return {name for (name,) in store.sql.rows(f"SELECT DISTINCT {column} FROM {table}")}

    assert {table for table in tables if "old" in left(table)} == {"ledger"}
    assert left("run_heads") == left("spans") - {""} == {"long", "new", "first turn", "last turn"}
    assert len(set(store.spans([RunKey("default", "long")]))) == len(long) and left("reviews") == {"new"}
    assert store.sql.rows("SELECT trace_id, uniqExact(span_id) FROM spans WHERE run_id = '' GROUP BY 1") == [
        (long_trace.trace.hex(), 2)
    ]
    assert (left("threads", "trace_id"), left("alert_records", "id")) == ({long_trace.trace.hex()}, {"rule", "recent"})
    assert not store.retention.delete_heads(now - 30 * DAY)


def test_a_server_deletes_runs_as_they_age_and_keeps_lasting_beliefs(tmp_path):
    with Server("serve", "--data", tmp_path, "--retention", "5s") as server:
        bs.configure(endpoint=server.url, disabled=False)
        tell("ada", "style", "brief", critical=True)
        assert bs.flush()
        assert server.post(spans(hijacked(id="old"))).status_code == 200
        eventually(lambda: server.http.get("/api/v1/runs/old/report").status_code == 404)
        eventually(lambda: not server.get("/choices")["agents"] and not server.get("/runs")["runs"])
        assert recalled("ada") == {"style": "brief"} and server.get("/subjects/ada/overview")
    assert "Traceback" not in server.output


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--retention 30", "no age"),
        ("--retention 0d", "no age"),
        ("--role worker", "--queue URL"),
        ("--role ingest", "--queue URL"),
        ("--queue valkey://127.0.0.1:1", "--clickhouse"),
        ("--advertise worker-1", "no address"),
        ("--cluster west", "--clickhouse"),
    ],
)
def test_flags_that_make_no_sense(flags, reason, tmp_path, capsys):
    try:
        code = main(["serve", "--port", "0", "--data", str(tmp_path), *flags.split()])
    except SystemExit as stop:
        code = stop.code
    assert code and reason in capsys.readouterr().err
