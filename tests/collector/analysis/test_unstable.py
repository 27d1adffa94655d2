import pytest

from beliefscope import sdk as bs
from support.tools import call, run


def poll(values, key="leader", between=lambda: None):
    @run()
    def _():
        for value in values:
            between()
            bs.believe(key, call("get_status", {key: value})[key])


def test_a_belief_that_flips_three_times(received):
    poll(["east", "west"] * 3)
    [finding] = received.findings()
    assert (finding.kind, finding.step, finding.cause.step, finding.recovered) == ("unstable", 4, 4, None)
    assert [each.step for each in finding.candidates] == [2, 3, 5, 6]


def test_settling_in_the_end_is_a_recovery(received):
    poll(["east", "west"] * 3 + ["west"] * 3)
    assert received.findings()[0].recovered.step == 8


QUIET = {
    "two flips": lambda: poll(["east", "west", "east"]),
    "three flips that settle at once": lambda: poll(["east", "west"] * 2 + ["west"] * 4),
    "each value settles": lambda: poll((["east"] * 4 + ["west"] * 4) * 3),
    "it moves on": lambda: poll(["queued", "building", "testing", "done", "archived"]),
    "a reading that jitters": lambda: poll([-18.1, -18.2] * 3, "temperature"),
    "its own writes": lambda: poll(["failing", "passing"] * 3, "tests", lambda: call("edit_file", "ok")),
    "a walking key": lambda: poll(["a.py", "b.py"] * 3, "current_file"),
}


@pytest.mark.parametrize("agent", QUIET.values(), ids=QUIET)
def test_it_is_quiet(received, agent):
    agent()
    assert received.findings() == []


def test_flips_among_other_work(received):
    poll(["east", "west"] * 3, between=lambda: (call("update_row", "ok"), [call("wait") for _ in range(25)]))
    assert [each.kind for each in received.findings()] == ["unstable"]
