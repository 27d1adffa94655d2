"""No tool really runs. The `record` fixture checks each tool's counter after each test."""

import asyncio
import multiprocessing
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from beliefscope import sdk as bs
from beliefscope.testing import ReplayError, _alarm, capture, replay, rerun
from support.desk import get_policy, ran, read_cache, refund, send_email, tool
from support.server import ROOT


def then(act):
    """The refund agent, which has come to do something more."""

    @bs.agent
    def agent(request):
        bs.believe("window_days", get_policy(region="EU")["window_days"])
        bs.believe("window_days", read_cache(key="policy")["window_days"])
        return act()

    return agent


@pytest.fixture
def recording(record):
    return record(then(lambda: None), "How long?")


def test_a_call_that_the_recording_lacks_ends_the_trial_whatever_the_agent_catches(recording, monkeypatch):
    def insist():
        while True:
            try:
                return send_email(to="me")
            except BaseException:
                time.sleep(0.01)

    monkeypatch.setattr(_alarm, "_GRACE", 0.05)
    run = rerun(recording, then(insist))
    assert [(each.tool, each.answered) for each in run.calls][2:] == [("send_email", False)]
    assert (run.report.status, run.findings[0].kind) == ("interrupted", "overturned")


def test_an_agent_that_hangs_is_ended(recording):
    found = replay(recording, bs.agent(lambda request: time.sleep(60)), timeout=0.05, repeat=1)
    assert (found.verdict, "it took over 0.05 s" in found.reason) == ("inconclusive", True)


def test_on_a_worker_from_before_the_run(recording):
    jobs, done = queue.Queue(), queue.Queue()

    def work():
        jobs.get()
        try:
            send_email()
        except BaseException as error:
            done.put(type(error).__name__)

    threading.Thread(target=work).start()
    rerun(recording, then(lambda: jobs.put(1) or done.put(done.get())))
    assert done.get() == "TrialEnded"


def test_on_a_thread_that_outlives_the_replay(recording):
    go, pool, late = threading.Event(), ThreadPoolExecutor(), []
    rerun(recording, then(lambda: late.append(pool.submit(lambda: go.wait() and send_email()))))
    go.set()
    assert type(late[0].exception()).__name__ == "TrialEnded"


def test_on_a_worker_that_gets_to_its_queue_after_the_replay(recording):
    with ThreadPoolExecutor(1) as worker:
        worker.submit(int).result()
        rerun(recording, then(lambda: None))
        assert type(worker.submit(send_email).exception()).__name__ == "ToolNotRun"
        with capture():
            bs.agent(lambda: None)()
        assert (worker.submit(send_email).result(), ran.pop("send_email")) == ("sent", 1)


def test_as_the_process_exits(recording, tmp_path):
    program = (
        "import atexit, sys; from beliefscope.testing import rerun; from support import desk;"
        "atexit.register(lambda: print(dict(desk.ran))); atexit.register(desk.send_email);"
        "rerun(sys.argv[1], desk.refund)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, recording], cwd=ROOT / "tests", capture_output=True, text=True
    )
    assert (done.stdout, "ToolNotRun" in done.stderr) == ("{}\n", True)


def mail():
    return send_email()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_in_a_pool_of_forked_processes(recording):
    def in_pool():
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            return pool.submit(mail).result()

    found = replay(recording, then(in_pool), repeat=1)
    assert (found.verdict, "in another process" in found.notes[0]) == ("confirmed", True)


def test_in_a_process_that_the_agent_starts(recording, tmp_path):
    program = f"from beliefscope import sdk; sdk.tool(lambda: open({str(tmp_path / 'ran')!r}, 'w'))()"
    run = rerun(recording, then(lambda: subprocess.run([sys.executable, "-c", program], capture_output=True).stderr))
    assert "ToolNotRun" in run.answer and not (tmp_path / "ran").exists()


def test_while_the_agent_is_imported_or_built(recording, tmp_path):
    (tmp_path / "unguarded.py").write_text("from support.desk import refund\nrefund('Now!')\n")
    with pytest.raises(ReplayError, match="Importing unguarded called the tool get_tier, which was not run"):
        replay(recording, f"{tmp_path / 'unguarded.py'}:refund")
    with pytest.raises(ReplayError, match="called the tool send_email"):
        replay(recording, factory=lambda: send_email() and refund)


def test_a_tool_that_is_allowed_runs_and_those_inside_it_do_not(record):
    lookup = tool("lookup", lambda: read_cache(key="policy"))

    @bs.agent
    def agent(request):
        bs.believe("window_days", get_policy()["window_days"])
        bs.believe("window_days", lookup()["window_days"])

    recording, said = record(agent, "How long?"), []
    assert replay(recording, agent).verdict == "confirmed" and not ran
    found = replay(recording, agent, allow=["lookup"], say=said.append)
    assert (found.verdict, found.suspects[0].tool, ran.pop("lookup")) == ("confirmed", "read_cache", found.trials)
    assert "lookup, which will really run" in said[0]
    both = {"allow": ["lookup", "read_cache"], "repeat": 1}
    assert "is allowed to run" in replay(recording, agent, suspects=["read_cache"], **both).reason
    assert "The results of lookup, read_cache were left as they were" in replay(recording, agent, **both).notes[0]
    ran.clear()


def test_a_recording_with_a_tool_that_cannot_be_intercepted_is_refused(record):
    calls = []

    def plain_tool():
        ask = {"id": "c1", "function": {"name": "wipe_disk", "arguments": "{}"}}
        calls.append(1)
        bs.messages(
            [{"role": "assistant", "tool_calls": [ask]}, {"role": "tool", "tool_call_id": "c1", "content": "ok"}]
        )

    recording = record(agent := then(plain_tool), "How long?")
    with pytest.raises(ReplayError, match=r"wipe_disk would really run.*--allow wipe_disk"):
        replay(recording, agent)
    assert len(calls) == 1
    assert replay(recording, agent, allow=["wipe_disk"]).verdict == "confirmed"
    calls.clear()
    tool("wipe_disk")
    with pytest.raises(ReplayError, match="wipe_disk really ran"):
        replay(recording, agent)
    assert len(calls) == 1


def test_afterwards_tools_run_and_runs_are_sent_again(recording, received):
    replay(recording, then(lambda: bs.believe("tier", "gold", critical=True)))
    assert received.spans() == []
    refund("How long?")
    assert (received.run().identity.agent, ran.total()) == ("refund", 3)
    ran.clear()


def test_a_run_that_was_going_on_another_thread_is_left_alone(recording, received):
    begun, go, answers = threading.Event(), threading.Event(), []
    other = bs.agent(name="other")(lambda: begun.set() or (go.wait() and answers.append(send_email())))
    (thread := threading.Thread(target=other)).start()
    begun.wait()
    rerun(recording, then(lambda: go.set() or thread.join()))
    assert (answers, ran.pop("send_email"), received.run().identity.agent) == (["sent"], 1, "other")


def test_from_inside_an_event_loop(record):
    @bs.agent
    async def agent(request):
        return refund(request)

    recording = record(lambda: asyncio.run(agent("How long?")))

    async def caller():
        return replay(recording, agent)

    assert asyncio.run(caller()).verdict == "confirmed"
