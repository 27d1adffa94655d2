import os
from pathlib import Path

import pytest

from beliefscope.sdk import _process
from support.receiver import Outage


@pytest.fixture
def outage():
    with Outage() as away:
        yield away
        # Later tests must not wait for what this one has left.
        _process._exporter, _process._retired[:] = None, []


@pytest.fixture
def spooled():
    """Lists the files of spans in this test's spool, oldest first."""
    return lambda: sorted(Path(os.environ["BELIEFSCOPE_SPOOL_DIR"]).rglob("*.spans1"), key=lambda path: path.name)
