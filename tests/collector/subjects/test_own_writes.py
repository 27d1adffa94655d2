"""A process reads its own writes, from a server that is slowed on purpose."""

import asyncio
import sys
import threading
import time
import uuid
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.store import StoredSpan
from beliefscope.collector.subjects.arrivals import Arrivals
from beliefscope.collector.times import moment
from beliefscope.schemas.ledger import Claim
from beliefscope.sdk import _statements
from beliefscope.sdk._http import Http
from support.server import ROOT, Server, eventually
from support.subjects import recalled, tell
from support.tools import run


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    command = sys.executable, ROOT / "tests/support/slow.py"
    with Server("serve", "--data", tmp_path_factory.mktemp("slow"), command=command) as running:
        yield running
    assert "Traceback" not in running.output


@pytest.fixture
def who(slow):
    bs.configure(endpoint=slow.url, disabled=False)
    return f"user-{uuid.uuid4().hex[:8]}"


def clock_says(now):
    """To `believe` and `retract`."""

    class AnyDatetime(type):
        def __instancecheck__(cls, value):
            return isinstance(value, datetime)

    return patch.object(_statements, "datetime", AnyDatetime("datetime", (), {"now": lambda _: now()}))


def test_another_thread_and_a_coroutine_see_what_an_open_run_has_claimed_and_retracted(who):
    seen = []

    def read():
        reader = threading.Thread(target=bs._scope.within, args=(None, lambda: seen.append(recalled(who))))
        reader.start()
        reader.join()

    @bs.agent(subject=who)
    async def support():
        bs.believe("seat", "aisle", lasting=True)
        read()
        bs.retract("seat")
        seen.append(await asyncio.to_thread(bs.briefing, who))

    asyncio.run(support())
    assert seen == [{"seat": "aisle"}, ""]


def test_a_claim_made_under_earlier_settings(who):
    tell(who, "seat", "aisle")
    bs.configure(spool_mb=8)
    assert recalled(who) == {"seat": "aisle"}


def test_going_back_to_a_recalled_value(who):
    tell(who, "seat", "aisle", source=None, confidence=0.3)
    tell(who, "meal", "vegan")

    @run(subject=who)
    def _():
        bs.recall(who)
        bs.believe("seat", "window", lasting=True)
        bs.retract("meal")
        bs.believe("seat", "aisle")
        bs.believe("meal", "vegan", lasting=True)
        assert recalled(who) == {"seat": "aisle", "meal": "vegan"}


def test_claims_keep_their_order_when_the_agents_clock_runs_ahead(who):
    clock = time.time_ns
    with patch("time.time_ns", lambda: clock() + 60 * 10**9), clock_says(lambda: moment(time.time_ns())):
        for number in range(40):
            tell(who, f"seat_{number % 10}", number)
    assert recalled(who) == {f"seat_{number % 10}": number for number in range(30, 40)}


def test_a_claim_that_arrives_while_its_run_is_being_read_keeps_its_time(slow, who):
    @run(subject=who)
    def _():
        eventually(lambda: slow.get("/runs", subject=who)["runs"])
        bs._scope.within(None, tell, who, "seat", "aisle")
        bs.believe("seat", "window", source="user", lasting=True)

    assert bs.flush() and slow.analyzed(2, subject=who)
    assert recalled(who) == {"seat": "window"}


def test_a_claim_is_dated_by_the_first_span_that_ended_after_it():
    def dated(at, *ends_and_arrivals):
        spans = [StoredSpan("", "", "", "", 0, end * 1000, got * 1000, 0, "", "") for end, got in ends_and_arrivals]
        return Arrivals(spans).dated(Claim("", "seat", 1, moment(at * 1000), "agent", "")).at

    assert dated(5, (1, 2), (6, 7)) == moment(5000)
    assert dated(105, (101, 2), (106, 7), (120, 21)) == moment(7000)


def test_a_critical_exception_that_ends_before_its_receipt_is_not_refused(who):
    tell(who, "budget", 500)

    @run("Spend 2000, this once.", subject=who)
    def _():
        began = datetime.now(UTC)
        with clock_says(lambda: began):
            bs.believe("budget", 2000, source="user", critical=True, expires_at=began + timedelta(milliseconds=1))

    assert [each.fate for each in bs.trajectory(who, "budget")] == ["adopted", "exception", "expired"]


def test_the_guard_sees_each_claim_of_another_run(who):
    place_order = bs.tool(name="place_order", guard=True, guard_timeout=60)(lambda price: "ordered")
    tell(who, "max_price", 800)

    @run("Order a monitor.", name="purchasing", subject=who)
    def _():
        bs.recall(who)
        assert place_order(650) == "ordered"
        bs._scope.within(None, tell, who, "max_price", 300)
        with pytest.raises(bs.DriftError):
            place_order(650)


def test_a_read_waits_for_no_other_subjects_claims_and_raises_if_its_own_cannot_be_sent(who):
    post, may_send = Http.post_spans, threading.Event()
    with patch.object(Http, "post_spans", lambda *given: may_send.wait(60) and post(*given)):
        tell(f"{who}-2", "seat", "aisle")
        assert bs.recall(who, timeout=60) == []
        with pytest.raises(bs.LedgerUnavailable, match="claims wait to be sent"):
            bs.recall(f"{who}-2", timeout=0.2)
    may_send.set()
    assert recalled(f"{who}-2") == {"seat": "aisle"}
