"""The store on a ClickHouse server, and on a cluster."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from google.rpc.status_pb2 import Status

from beliefscope.collector.errors import Refusal
from beliefscope.collector.store import Store, open_server
from beliefscope.collector.store.cluster import Cluster
from support import stores
from support.clickhouse_http import CLUSTER
from support.server import Server
from support.transcripts import hijacked, spans

TABLES = "SELECT name, engine FROM system.tables WHERE database = currentDatabase()"
COLUMNS = "SELECT table, name, type FROM system.columns WHERE database = currentDatabase()"


def looked_at(url, cluster, query):
    with closing(open_server(url, cluster)) as database:
        return set(Store(database).sql.rows(query))


@pytest.fixture(scope="module")
def plain(clickhouse_server):
    """Four processes' worth of migrating at once."""
    url = stores.database_at(clickhouse_server)
    with ThreadPoolExecutor(4) as pool:
        for database in pool.map(open_server, [url] * 4):
            database.close()
    return url


@pytest.fixture(scope="module")
def replicated(request):
    if stores.ITS_CLUSTER:
        return stores.database_at(stores.SERVER), stores.ITS_CLUSTER
    return stores.database_at(request.getfixturevalue("front").url, "replicated"), CLUSTER


def test_on_a_cluster_each_table_is_a_distributed_one_over_a_replicated_one(plain, replicated):
    expected = set()
    for name, engine in looked_at(plain, None, TABLES):
        is_view = engine == "MaterializedView"
        expected |= {(name, engine)} if is_view else {(name, "Distributed"), (f"{name}_local", f"Replicated{engine}")}
    assert looked_at(*replicated, TABLES) == expected


def test_the_cluster_must_be_the_one_that_the_database_was_made_for(plain, clickhouse_server, front):
    url = stores.database_at(front.url)
    assert looked_at(url, CLUSTER, COLUMNS) > looked_at(plain, None, COLUMNS)
    for other in (None, "east"):
        with pytest.raises(Refusal, match=f"made for the cluster '{CLUSTER}'"):
            open_server(url, other)
    with pytest.raises(Refusal, match="made without --cluster"):
        open_server(plain, CLUSTER)
    with pytest.raises(Refusal, match="cluster"):
        open_server(stores.database_at(clickhouse_server), "no such cluster")


def test_a_clusters_name_stays_a_name():
    statement = "CREATE TABLE IF NOT EXISTS t (x UInt8) ENGINE = MergeTree ORDER BY x"
    local, distributed = Cluster("it's/{x}\\", "db").rendered(statement, {"t": "x"})
    assert r"t_local ON CLUSTER 'it\'s/{x}\\' (x" in local and "/it%27s%2F%7Bx%7D%5C/{shard}/" in local
    assert r"Distributed('it\'s/{x}\\', " in distributed


def test_the_store_away_and_back(tmp_path):
    front, before, during = stores.Front(tmp_path), hijacked(), hijacked()
    try:
        with Server("serve", "--clickhouse", url := stores.database_at(front.url)) as server:
            assert server.post(spans(before)).status_code == 200
            for take_away, bring_back in (
                (front.kill, front.start),
                (front.switch(url).touch, front.switch(url).unlink),
            ):
                take_away()
                refused = server.post(spans(during))
                assert refused.status_code == 503 and int(refused.headers["Retry-After"]) > 0
                assert "unavailable" in Status.FromString(refused.content).message
                assert [server.http.get(path).status_code for path in ("/healthz", "/api/v1/runs")] == [503, 503]
                bring_back()
                assert server.post(spans(during)).status_code == 200
            assert {(run["kind"], run["gap_count"]) for run in server.analyzed(2)} == {("hijacked", 0)}
    finally:
        front.kill()
    assert "Traceback" not in server.output and "p@ss" not in server.output
