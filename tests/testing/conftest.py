import itertools
import sys

import pytest

from support import desk


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Calls a function for real, and returns the recording. From then on no tool may run."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    numbers = itertools.count()

    def record(function, *args, **kwargs):
        return desk.write_recording(tmp_path / f"{next(numbers)}.json", lambda: function(*args, **kwargs))

    desk.ran.clear()
    yield record
    assert not desk.ran
