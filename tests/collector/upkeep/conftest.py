from contextlib import closing

import pytest

from beliefscope.collector.store import Store, open_server
from beliefscope.collector.store.copying import Copying
from support import keyed, stores
from support.clickhouse_http import CLUSTER


@pytest.fixture(scope="package")
def two_stores(clickhouse_server):
    """The second has a cluster's tables wherever there is a cluster."""
    urls = stores.database_at(clickhouse_server), stores.database_at(clickhouse_server)
    cluster = stores.ITS_CLUSTER if stores.SERVER else CLUSTER
    with closing(open_server(urls[0], stores.ITS_CLUSTER)) as plain, closing(open_server(urls[1], cluster)) as spread:
        pair = Store(plain), Store(spread)
        for store, url in zip(pair, urls, strict=True):
            store.url = url
            store.flags = ["--clickhouse", url, *(["--cluster", cluster] if store.sql.database.cluster else [])]
        yield pair


@pytest.fixture(scope="session")
def root(pytestconfig, tmp_path_factory):
    return keyed.shared_root(pytestconfig, tmp_path_factory)


def emptied(store):
    copying = Copying(store.sql)
    copying.begin()
    copying.finish()
    return store


@pytest.fixture
def source(two_stores):
    return emptied(two_stores[0])


@pytest.fixture
def target(two_stores):
    return emptied(two_stores[1])
