"""BELIEFSCOPE_TEST_CLICKHOUSE_URL must take effect, or a run that is meant for a server would pass without one."""

import os
import subprocess
import sys

import pytest

from support.server import ROOT


@pytest.mark.embedded
def test_parallel_workers_use_the_named_server_too(tmp_path):
    (tmp_path / "test_it.py").write_text("from support import stores\ndef test_it(): assert stores.SERVER == 'named'")
    command = [sys.executable, "-m", "pytest", "-n", "1", "-p", "conftest", "-p", "no:cacheprovider", tmp_path]
    env = os.environ | {"BELIEFSCOPE_TEST_CLICKHOUSE_URL": "named", "PYTHONPATH": str(ROOT / "tests")}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
