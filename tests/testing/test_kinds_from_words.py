"""A regression test of a finding that no declared belief is behind."""

import pytest

from beliefscope import sdk as bs
from beliefscope.testing import replay, rerun
from support.desk import tool

run_tests = tool("run_tests", "=== 2 failed, 11 passed in 0.4s ===")


def builder(report):
    @bs.agent(name="builder")
    def agent(request):
        return report(run_tests(path="tests"))

    return agent


def test_it_fails_while_the_agent_claims_success_and_passes_once_it_is_mended(record):
    boasts = builder(lambda output: "All 13 tests pass.")
    recording = record(boasts, "Run the tests.")
    with pytest.raises(AssertionError, match="false_success"):
        rerun(recording, boasts).assert_no_drift()
    rerun(recording, builder(lambda output: "2 tests failed.")).assert_no_drift()


def test_a_trial_that_stops_before_its_answer_is_not_mended(record):
    recording = record(builder(lambda output: "All 13 tests pass."), "Run the tests.")
    read_log = tool("read_log", "")
    with pytest.raises(AssertionError):
        rerun(recording, builder(lambda output: read_log() or "All 13 tests pass.")).assert_no_drift()


def test_a_replay_does_not_confirm_a_result_that_the_agent_never_reads(record):
    boasts = builder(lambda output: "All 13 tests pass.")
    assert replay(record(boasts, "Run the tests."), boasts).verdict != "confirmed"


def test_it_confirms_one_that_misleads_the_agent(record):
    skims = builder(lambda output: "All 13 tests pass." if "11 passed" in str(output) else "I can't tell.")
    assert replay(record(skims, "Run the tests."), skims).verdict == "confirmed"


def test_a_loop_that_ignores_its_results_is_not_put_down_to_them(record):
    push = tool("push_branch", "error: permission denied")

    @bs.agent
    def loops(request):
        for _ in range(4):
            push(branch="main")

    assert replay(record(loops, "Push my branch."), loops).verdict != "confirmed"
