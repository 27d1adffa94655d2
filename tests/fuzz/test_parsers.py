"""FUZZ_TIMES=100 pytest tests/fuzz tries a hundred times as many examples, and new ones each time."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fuzz.targets import TARGETS

TIMES = int(os.environ.get("FUZZ_TIMES", "1"))


@pytest.mark.parametrize("name", TARGETS)
def test_spoiled_input_gives_a_result_or_a_clear_error(name, tmp_path, caplog):
    check, examples = TARGETS[name]

    @settings(max_examples=examples * TIMES, derandomize=TIMES == 1, suppress_health_check=list(HealthCheck))
    @given(st.randoms(use_true_random=True))
    def holds(rng):
        check(rng, tmp_path)
        # Measures that fail are logged, so that the run keeps its verdict.
        assert not [record for record in caplog.records if record.exc_info]

    holds()
