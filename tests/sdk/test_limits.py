import functools

import pytest

from beliefscope import sdk as bs
from beliefscope import testing
from beliefscope.schemas import wire
from beliefscope.sdk import _beliefs, _recorder, _statements
from support.server import ROOT
from support.tools import call, run

OVER = {
    "262,144 characters": lambda: call("read", "x" * 300_000),
    "48 levels": lambda: call("read", functools.reduce(lambda inner, _: [inner], range(60), [])),
    "10,000 beliefs": lambda: bs.watch({"rows": dict.fromkeys(range(10_001))}),
    "50,000 beliefs in all": lambda: [bs.watch(dict.fromkeys("abc", 1), name=name) for name in "xy"],
    "limit of 20,000.": lambda: [bs.believe(key, 1) for key in "abcdef"],
    "20,000 expectations": lambda: [bs.expect(key) for key in "abcdef"],
    "4,194,304 characters": lambda: [bs.observe("x" * 250_000, source="system") for _ in range(17)],
}


@pytest.mark.parametrize("limit", OVER)
def test_a_limit_is_named_once_and_the_agent_goes_on(received, caplog, monkeypatch, limit):
    if "10,000" not in limit:
        monkeypatch.setattr(_beliefs, "MAX_WATCHED_IN_RUN", 5)
    monkeypatch.setattr(_statements, "MAX_STATED_BELIEFS", 5)
    monkeypatch.setattr(_recorder, "MAX_EXPECTATIONS", 5)
    for _ in range(2):
        assert run()(lambda: OVER[limit]() and "done") == "done"
    [warning] = caplog.messages
    assert limit in warning
    assert [(each.incomplete, each.gaps) for each in received.runs()] == [(["cut"], [])] * 2


def test_beliefs_that_are_held_stay_when_the_limit_is_reached(monkeypatch):
    monkeypatch.setattr(_beliefs, "MAX_WATCHED_IN_RUN", 2)
    with testing.capture() as captured:

        @run()
        def _():
            state = bs.watch({"notes": {}, "goal": "refund", "constraints": {"cap": 5}})
            call("read", "a b")
            state["notes"] |= {"a": 1, "b": 2}

    captured.assert_belief("constraints.cap", 5)
    captured.assert_no_drift()


def test_the_docs_state_every_limit_on_counts():
    docs = (ROOT / "docs" / "sdk.md").read_text().partition("## Limits")[2]
    names = (
        "VALUE_SIZE VALUE_DEPTH WATCHED_BELIEFS WATCHED_SIZE WATCHED_IN_RUN STATED_BELIEFS STEP_TEXT NAME_LENGTH STEPS"
    )
    assert [name for name in names.split() if f"{getattr(wire, f'MAX_{name}'):,}" not in docs] == []
