from datetime import UTC, datetime, timedelta

import pytest

from beliefscope import sdk as bs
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
