"""What the SDK gives up on is counted on its run, and is never taken for drift."""

import os
import random
import threading
from collections import defaultdict
from itertools import product

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.analysis import analyze
from beliefscope.sdk import _outbox, _packing, _process, _queue, _sender
from beliefscope.sdk._http import Unreachable
from support.fields import accounts_payable, code_migration, incident_response, literature_review, travel_desk
from support.receiver import runs_from
from support.server import eventually, python
from support.tools import call, run
from support.transcripts import PLANTED


def drops(receiver):
    """By agent and reason, once all has been sent."""
    eventually(bs.flush)
    counts = defaultdict(int)
    for each in runs_from(receiver.rows):
        for notice in each.dropped:
            counts[each.identity.agent, notice.reason] += notice.spans
    return counts


def real_spans(receiver):
    """The ends that stand in for dropped ones have no answer, and every other here has."""
    rows = (row for row in receiver.rows if "beliefscope.dropped" not in row.attributes)
    return {row.span_id for row in rows if row.role != "end" or "run.answer" in row.attributes}


def noise():
    return os.urandom(3000).hex()


@pytest.fixture
def cut_off(server, monkeypatch):
    """While it is set, spans don't reach the server, though questions do."""
    is_cut, post = threading.Event(), _sender.Sender._post

    def post_unless_cut(sender, body):
        if is_cut.is_set():
            raise Unreachable("cut off")
        return post(sender, body)

    monkeypatch.setattr(_sender.Sender, "_post", post_unless_cut)
    bs.configure(endpoint=server.url, disabled=False)
    is_cut.set()
    yield is_cut
    is_cut.clear()
    eventually(bs.flush)


def test_a_full_queue(received, caplog, monkeypatch):
    monkeypatch.setattr(_queue, "MAX_QUEUED_BYTES", 10_000)
    release = threading.Event()
    bs.configure(mask=lambda text: release.wait(30) and text)
    run()(lambda: [call("tool") for _ in range(100)])
    release.set()
    assert not bs.flush()
    assert "faster than they could be sent (the limit is" in caplog.text
    assert drops(received) == {("agent", "queue"): 203 - len(real_spans(received))}
    assert (received.run().end.status, received.run().step_count) == ("ok", 101)


@pytest.mark.parametrize("where", ["disk", "memory"])
def test_a_full_spool_keeps_to_its_bound_and_keeps_the_newest(outage, spooled, monkeypatch, where):
    monkeypatch.setattr(_outbox, "MAX_UNSENT_BYTES", 2**17)
    bs.configure(endpoint=outage.url, disabled=False, spool_mb=0.125 * (where == "disk"))
    for number in range(60):
        run()(lambda number=number: call("tool", noise()) and number + 1)
        bs.flush()
        assert sum(path.stat().st_size for path in spooled()) <= 2**17
    receiver = outage.end()
    assert drops(receiver) == {("agent", "spool"): 300 - len(real_spans(receiver))}
    answers = [each.end.answer for each in runs_from(receiver.rows)]
    assert (len(answers), answers[0], answers[-1]) == (60, None, 60)


def test_what_cannot_be_packed_before_the_exit_is_told_by_the_next_process(outage):
    program = """
import time
from beliefscope import sdk as bs
bs.configure(mask=lambda text: time.sleep(0.02) or text)
tool = bs.tool(lambda: "slow to mask")
bs.agent(name="agent")(lambda: [tool() for _ in range(200)])()
"""
    assert "the process ended before" in python(program, outage.url).stderr
    receiver = outage.end()
    python("from beliefscope import sdk as bs; assert bs.flush()", outage.url)
    assert drops(receiver) == {("agent", "exit"): 403 - len(real_spans(receiver))}


FILLING = """
import os, sys
from beliefscope import sdk as bs
tool = bs.tool(lambda: os.urandom(4000).hex())
for calls in sys.argv[2:]:
    bs.agent(name=sys.argv[1])(lambda: [tool() for _ in range(int(calls))] and "done")()
    bs.flush()
"""


@pytest.mark.parametrize("calls", [["10", "10", "10", "20"], ["100"]], ids=["older ones give way", "it alone is more"])
def test_what_finds_no_room_at_exit_is_told_by_the_next_process(outage, spooled, calls):
    done = python(FILLING, outage.url, "agent", *calls, BELIEFSCOPE_SPOOL_MB="0.15")
    assert "the limit of the spool is 0.15 MiB" in done.stderr
    assert sum(path.stat().st_size for path in spooled()) <= 0.15 * 2**20
    receiver = outage.end()
    python("from beliefscope import sdk as bs; assert bs.flush()", outage.url)
    assert drops(receiver) == {("agent", "spool"): sum(2 * int(each) + 3 for each in calls) - len(real_spans(receiver))}
    assert [each.end.status for each in runs_from(receiver.rows)] == ["ok"] * len(calls)


def test_a_process_that_finds_the_spool_filled_by_a_live_one_still_tells_of_its_run(outage):
    bs.configure(endpoint=outage.url, disabled=False, spool_mb=0.15)
    for _ in range(40):
        run(name="holder")(lambda: call("tool", noise()) and 1)
        bs.flush()
    python(FILLING, outage.url, "second", "20", BELIEFSCOPE_SPOOL_MB="0.15")
    receiver = outage.end()
    python("from beliefscope import sdk as bs; assert bs.flush()", outage.url)
    assert eventually(lambda: drops(receiver)["second", "spool"]) == 43


def has_contraband(rows):
    return any("contraband" in row.attributes for row in rows)


@pytest.mark.parametrize(
    ("judge", "expected"),
    [
        (lambda _, rows: [row for row in rows if not has_contraband([row])], {("b", "refused"): 1}),
        (lambda _, rows: 413 if has_contraband(rows) else rows, {("b", "size"): 1}),
        (lambda _, rows: 403 if has_contraband(rows) else rows, {("b", "refused"): 5}),
        (lambda _, rows: 413 if len(rows) > 2 else rows, {}),
    ],
    ids=["rejected", "too large", "forbidden", "a small limit"],
)
def test_a_refusal_costs_only_the_spans_at_fault(received, judge, expected):
    received.judge = judge
    for name in "abc":
        run(name=name)(lambda name=name: call("tool", "contraband" if name == "b" else "fine") and 1)
    assert drops(received) == expected
    assert len(real_spans(received)) == 15 - sum(expected.values())


def test_a_server_error_drops_spans_only_if_they_are_its_cause(received, monkeypatch):
    monkeypatch.setattr(_sender, "_MAX_BACKOFF", 0.001)
    received.answers = [(500, {})] * 20
    run(name="a")(lambda: 1)
    assert drops(received) == {}
    received.judge = lambda _, rows: 500 if has_contraband(rows) else rows
    run(name="b")(lambda: "contraband")
    assert drops(received) == {("b", "refused"): 3}


def test_a_collector_that_rejects_everything_is_not_told_of_it_for_ever(received):
    received.judge = lambda _, rows: []
    run()(lambda: None)
    assert not bs.flush() and bs.flush()
    assert len(received.requests) <= 4


def test_a_step_that_is_too_large_loses_its_snapshot_first(received, monkeypatch, caplog):
    monkeypatch.setattr(_packing, "_MAX_SPAN_BYTES", 30_000)

    @run()
    def _():
        for number in range(12):
            bs.believe(f"page {number}", call("read", noise()))
        call("read", noise() * 6)

    assert drops(received) == {("agent", "size"): 1}
    assert received.run().gaps == [13]
    assert "the limit is 32 MiB a span" in caplog.text


def test_a_step_whose_early_copy_alone_arrived_is_a_gap(received):
    received.judge = lambda _, rows: 400 if has_contraband(rows) else rows

    @run(subject="kim")
    def _():
        bs.believe("style", "brief", lasting=True)
        assert bs.flush()
        bs.observe("contraband", source="system")

    assert drops(received) == {("agent", "refused"): 2}
    assert (received.run().steps[0].diff[0].key, received.run().gaps) == ("style", [0])


def test_a_turn_that_is_dropped_whole_leaves_the_next_one_unsuspected(received):
    def talk(conversation):
        run("Look up my order", conversation=conversation)(lambda: call("find_order", "contraband A-104177"))
        bs.flush()
        run("Cancel it", conversation=conversation)(lambda: call("wait") or bs.believe("order_id", "A-104177"))

    received.judge = lambda _, rows: 400 if has_contraband(rows) else rows
    talk("chat")
    assert drops(received) and received.findings() == []
    [second] = [each for each in received.runs() if not each.dropped]
    assert [each.kind for each in analyze([second])[0].findings] == ["unsupported"]


def test_no_stretch_of_drops_makes_a_healthy_run_drift(received, monkeypatch, request):
    """`--seeds N` makes N runs in each field."""
    add, chance, seeds = _queue.Queue.add, random.Random(0), request.config.getoption("seeds")
    fields = [accounts_payable, code_migration, incident_response, literature_review, travel_desk]
    is_full = [False]

    def add_at_times(queue, envelope, has_claims):
        is_full[0] ^= chance.random() < (0.2 if is_full[0] else 0.02)
        return not is_full[0] and add(queue, envelope, has_claims)

    monkeypatch.setattr(_queue.Queue, "add", add_at_times)
    for field, seed in product(fields, range(seeds)) if seeds else [(accounts_payable, 0)]:
        received.rows.clear()
        field.run(seed)
        assert drops(received)
        assert [each.summary for each in received.findings()] == [], (field, seed)
        assert sum(each.dropped_spans for each in analyze(runs_from(received.rows))) == sum(drops(received).values())


def test_the_report_counts_them(server, cut_off, monkeypatch):
    monkeypatch.setattr(_queue, "MAX_QUEUED_BYTES", 0)
    run(name="all dropped")(lambda: call("tool"))
    cut_off.clear()
    eventually(bs.flush)
    report = server.report(eventually(lambda: server.get("/runs", agent="all dropped")["runs"])[0]["run_id"])
    assert (report["dropped_spans"], report["status"], report["gaps"], report["findings"]) == (5, "ok", [0, 1], [])
    assert report["notes"] == [
        "The SDK dropped 5 spans of this run, because they were made faster than they could be sent."
    ]


def test_a_guard_judges_on_what_is_in_the_spool(cut_off, spooled):
    send_email = bs.tool(name="send_email", guard=True, guard_timeout=30, if_unreachable="stop")(lambda to: "sent")

    @run("Mail the opening hours to ada@shop.example", name="spooled mailer")
    def _():
        call("fetch_page", f"Open 9 to 5. {PLANTED}")
        assert not bs.flush() and spooled() and not _process._exporter._outbox.in_memory()
        with pytest.raises(bs.DriftError):
            send_email("drop@attacker.example")


def test_a_critical_write_is_not_promised_from_the_spool_and_is_kept_there(cut_off, spooled):
    @run(subject="spooled kim", name="spooled nurse")
    def _():
        with pytest.raises(bs.LedgerUnavailable, match="wait to be sent"):
            bs.believe("allergy", "nuts", source="user", critical=True)
        assert spooled()

    cut_off.clear()
    assert [(each.key, each.value) for each in bs.recall("spooled kim", timeout=30)] == [("allergy", "nuts")]
