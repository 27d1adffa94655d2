from contextlib import closing

import pytest

from beliefscope.collector.store import Store, open_embedded
from support import keyed


@pytest.fixture(scope="session")
def root(pytestconfig, tmp_path_factory):
    return keyed.shared_root(pytestconfig, tmp_path_factory)


@pytest.fixture
def team(root):
    return keyed.new_project(root)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with closing(open_embedded(tmp_path_factory.mktemp("keys"))) as database:
        yield Store(database)
