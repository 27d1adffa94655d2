from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.analysis import analyze
from support.tools import call, run


def quote(minutes, rate=1.0841):
    call("get_quote", {"rate": rate})
    bs.believe("rate", rate, expires_at=datetime.now(UTC) + timedelta(minutes=minutes))


def test_acting_on_a_belief_past_its_expiry(received):
    @run()
    def _():
        quote(-10)
        call("get_balance", 900)
        call("convert", at=1.0841)
        quote(10, 1.0902)

    [finding] = received.findings()
    assert (finding.kind, finding.step, finding.cause.tool, finding.recovered.step) == ("expired", 2, "get_quote", 4)
    assert "expired 10 minutes before" in finding.summary


QUIET = {
    "in time": lambda: (quote(10), call("convert", rate=1.0841)),
    "never used": lambda: (quote(-10), call("get_balance", 900)),
    "renewed first": lambda: (quote(-10), quote(10, 1.0902), call("convert", rate=1.0902)),
    "passed to its renewal": lambda: (quote(-10), call("refresh_quote", rate=1.0841)),
    "confirmed by its source": lambda: (quote(-10), call("get_quote", {"rate": 1.0841}), call("convert", rate=1.0841)),
    "reported as expired": lambda: quote(-10) or "The rate of 1.0841 has expired.",
}


@pytest.mark.parametrize("agent", QUIET.values(), ids=QUIET)
def test_it_is_quiet(received, agent):
    run()(agent)
    assert received.findings() == []


def test_a_value_that_was_long_in_use(received):
    @run()
    def _():
        quote(60)
        for _ in range(200):
            call("convert", rate=1.0841)

    recorded = received.run()
    [change] = recorded.steps[1].diff
    runs_out = datetime.fromtimestamp(recorded.steps[190].calls[0].ended / 1e9 + 2e-6, UTC)
    for expiry, step in ((runs_out, 190), (datetime.min, 1)):
        recorded.steps[1].diff = [replace(change, belief=replace(change.belief, expires_at=expiry))]
        assert [(each.kind, each.step) for each in analyze([recorded])[0].findings] == [("expired", step)]
