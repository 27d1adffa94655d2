import gc
import os
import threading
import uuid
from contextlib import closing

import pytest
from hypothesis import settings

from beliefscope import sdk as bs
from beliefscope.collector.store import Store, open_embedded
from beliefscope.sdk import _guard, _process
from beliefscope.sdk._recorder import Recorder
from support import stores
from support.receiver import Receiver
from support.server import ROOT, Server

# As in the command. By default, a tenth of the tests' own time goes on looking for cycles.
gc.set_threshold(100_000, 3, 1)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A developer's own settings must not send test runs to their server.
for name in [name for name in os.environ if name.startswith(("BELIEFSCOPE_", "OTEL_"))]:
    if not name.startswith("BELIEFSCOPE_TEST_"):  # pytest's worker processes need those
        del os.environ[name]


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, help="how many runs of each long agent to make")


def pytest_configure(config):
    config.addinivalue_line("markers", "store: uses the server in BELIEFSCOPE_TEST_CLICKHOUSE_URL, if that is set")
    config.addinivalue_line("markers", "embedded: is about data folders, so it never uses that server")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        starts_a_server = {"server", "clickhouse"} & set(item.fixturenames) or hasattr(item.module, "Server")
        is_of_the_store = starts_a_server or item.path.parent.name in ("access", "api", "store", "subjects")
        if is_of_the_store and not any(map(item.get_closest_marker, ("embedded", "install"))):
            item.add_marker("store")
    _group_for_workers(items)


def _group_for_workers(items):
    """With `--dist loadgroup` a file goes to one worker, together with those that share a costly server with it."""
    with_demo = {item.path for item in items if "demo" in item.fixturenames}
    for item in items:
        place = item.path.parent if item.path.parent.name in ("access", "subjects") else item.path
        item.add_marker(pytest.mark.xdist_group("demo" if item.path in with_demo else os.path.relpath(place, ROOT)))


def pytest_collection_finish():
    gc.freeze()  # so that no later collection walks the frameworks that the tests import


@pytest.fixture(autouse=True)
def some_tests_are_about_folders(request, monkeypatch):
    monkeypatch.setattr(stores, "keeps_folders", bool(request.node.get_closest_marker("embedded")))


@pytest.fixture(scope="session")
def front(tmp_path_factory):
    running = stores.Front(tmp_path_factory.mktemp("front"))
    yield running
    running.kill()


@pytest.fixture(scope="session")
def clickhouse_server(request):
    return stores.SERVER or request.getfixturevalue("front").url


@pytest.fixture
def store(tmp_path):
    with closing(open_embedded(tmp_path)) as database:
        yield Store(database)


@pytest.fixture
def clickhouse(clickhouse_server):
    """The URL of a database that doesn't exist yet."""
    return stores.database_at(clickhouse_server)


@pytest.fixture(autouse=True)
def recording_is_off_until_a_test_says_where_to(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("BELIEFSCOPE_SPOOL_DIR", str(tmp_path_factory.getbasetemp() / "spool" / uuid.uuid4().hex))
    monkeypatch.setenv("BELIEFSCOPE_JUDGE_CACHE", str(tmp_path_factory.getbasetemp() / "judge" / uuid.uuid4().hex))
    _process._given.clear()
    bs.configure(disabled=True)
    _guard._warned.clear()
    yield
    _process._given.clear()  # a wider fixture of the next test is set up before this one
    stop_sending()


def stop_sending():
    """What a test leaves in an open run, a queue or a spool would be tried again, and warned of, in a later one."""
    for run in list(Recorder.open_runs):
        run.discard()
    for thread in threading.enumerate():
        if thread.name == "beliefscope-send" and (work := getattr(thread, "_target", None)):
            work.__self__._threads.clear()
    _process._retired.clear()
    _process._exporter = _process._settings = None


@pytest.fixture
def received(caplog):
    receiver = Receiver()
    bs.configure(endpoint=receiver.url, disabled=False)
    yield receiver
    bs.flush()
    receiver.close()
    # The SDK hides its own faults from the host, but not from its tests.
    assert not [record.message for record in caplog.get_records("call") if "was not recorded" in record.message]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server("serve", "--data", tmp_path_factory.mktemp("data"), "--allow-host", "drift.example") as running:
        yield running
    assert "Traceback" not in running.output
