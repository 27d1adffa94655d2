"""True from `flush` means stored, and a process that is frozen when its handler returns has lost nothing."""

import os
import subprocess
import sys
import threading
import uuid
from contextlib import contextmanager
from contextvars import Context

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.analysis import analyze
from beliefscope.sdk import _http, _process
from beliefscope.sdk._recorder import Recorder
from support.receiver import runs_from
from support.server import eventually, python
from support.tools import call, run

HANDLER = """
import asyncio, os, signal, sys
from beliefscope import sdk as bs
from beliefscope.sdk import _export, _process
_export._LINGER, _process._SERVERLESS_PATIENCE = 600, 60
get_policy = bs.tool(name="get_policy")(lambda: {"limit": 200})
read_cache = bs.tool(name="read_cache")(lambda: {"limit": 500})
def decide(flushes):
    state = bs.watch({})
    state["limit"] = get_policy()["limit"]
    state["limit"] = read_cache()["limit"]
    assert not flushes or bs.flush(60)
    return "Done."
async def awaited():
    return await asyncio.to_thread(decide, True)
agent = bs.agent(name=sys.argv[1], request="Refund my order")
"""
DRAIN = "from beliefscope import sdk as bs; print(bs.flush())"
AGENT = "from beliefscope import sdk as bs; bs.agent(name='agent')(lambda: 1)()"


@contextmanager
def frozen_after(invocation, url, name="handler", **env):
    program = f"{HANDLER}{invocation}\nos.kill(os.getpid(), signal.SIGSTOP)"
    env = os.environ | {"BELIEFSCOPE_ENDPOINT": url} | env
    with subprocess.Popen([sys.executable, "-c", program, name], env=env) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            yield
        finally:
            process.kill()


def kinds(runs):
    return [finding.kind for report in analyze(runs) for finding in report.findings]


def test_a_handler_that_is_the_agent_and_flushes_inside(server):
    with frozen_after("agent(decide)(True)", server.url, name := uuid.uuid4().hex):
        [listed] = server.analyzed(1, agent=name)
    assert (listed["status"], listed["kind"], listed["steps"], listed["gap_count"]) == ("ok", "overturned", 3, 0)


@pytest.mark.parametrize(
    ("invocation", "variable"),
    [
        ("asyncio.run(agent(awaited)())", "UNRELATED"),
        ("agent(lambda: agent(decide)(True))()", "UNRELATED"),
        ("agent(decide)(False)", "AWS_LAMBDA_FUNCTION_NAME"),
        ("agent(lambda: (decide(False), bs.flush(0))[0])()", "AWS_LAMBDA_FUNCTION_NAME"),
        ("agent(decide)(False)", "FUNCTION_TARGET"),
        ("agent(decide)(False)", "FUNCTIONS_WORKER_RUNTIME"),
    ],
    ids=["async", "in a hand-over", "no flush on Lambda", "a hasty flush", "no flush on Google", "no flush on Azure"],
)
def test_other_handlers(received, invocation, variable):
    with frozen_after(invocation, received.url, **{variable: "handler"}):
        runs = runs_from(received.rows)
    assert {(each.end.status, each.end.answer, len(each.gaps)) for each in runs} == {("ok", "Done.", 0)}
    assert kinds(runs) == ["overturned"]


def test_a_collector_that_hangs_holds_up_only_one_invocation(received, monkeypatch):
    over, waits = threading.Event(), []
    received.judge = lambda _, rows: over.wait(60) and rows
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "handler")
    monkeypatch.setattr(_process, "_SERVERLESS_PATIENCE", 0.3)
    exporter = _process.exporter()
    wait = exporter._await
    monkeypatch.setattr(exporter, "_await", lambda *args, **kwargs: waits.append(kwargs) or wait(*args, **kwargs))
    run()(lambda: 1)
    eventually(lambda: received.requests)
    run()(lambda: 2)
    over.set()
    assert (waits[0], waits[-1]) == ({}, {"to_spool": True})
    assert [each.end.answer for each in received.runs()] == [1, 2]


def test_the_open_step_is_stored_whole_and_stays_so(received):
    @run()
    def _():
        state = bs.watch({"limit": call("get_policy", {"limit": 200})["limit"], "old": 1})
        state["limit"] = call("read_cache", {"limit": 500})["limit"]
        state["seen"] = [state.pop("old")]
        bs.memory_write("limit", 500)
        assert bs.flush()
        [going], sent = runs_from(received.rows), len(received.rows)
        assert (going.end, going.gaps, "overturned" in kinds([going])) == (None, [], True)
        assert bs.flush() and len(received.rows) == sent
        bs.believe("style", "brief", lasting=True)
        [recorder] = Recorder.open_runs
        recorder.send_claims()
        assert recorder.exporter.flush(60)
        step = runs_from(received.rows)[0].steps[-1]
        assert ({each.key for each in step.diff}, len(step.context_events)) == ({"limit", "old", "seen", "style"}, 1)

    assert (received.run().end.steps, received.run().gaps) == (3, [])


def test_the_open_step_of_a_run_that_the_caller_is_not_in(received):
    @bs.agent
    def stream():
        bs.believe("order", call("find_order", "A-1"))
        yield

    next(held := stream())
    assert [each.key for each in received.run().steps[-1].diff] == ["order"]
    held.close()


@pytest.mark.parametrize("changed", ["API_KEY", "PROJECT", "ENDPOINT"])
def test_emptying_the_spool_is_false_while_spans_of_other_settings_wait(outage, spooled, changed):
    python(AGENT, outage.url)
    receiver = outage.end()
    done = python(DRAIN, outage.url, **{f"BELIEFSCOPE_{changed}": f"{outage.url}/new"})
    assert (done.stdout, receiver.rows) == ("False\n", [])
    assert "under another key, project or endpoint" in done.stderr
    assert (python(DRAIN, outage.url).stdout, spooled()) == ("True\n", [])


def test_what_an_earlier_process_left_is_waited_for(outage, spooled):
    python(AGENT.replace("1)", "'earlier')"), outage.url)
    receiver = outage.end(judge=lambda _, rows: 401 if "earlier" in str(rows) else rows)
    bs.configure(endpoint=outage.url, disabled=False)
    run()(lambda: 2)
    assert not bs.flush()
    receiver.judge = lambda _, rows: rows
    assert bs.flush() and spooled() == []


def test_a_drop_is_not_hidden_by_new_settings(received):
    received.answers = [(400, {})]
    run()(lambda: 1)
    _process.exporter().secure(60)
    bs.configure(api_key="new")
    assert not bs.flush()


def test_a_drop_is_not_hidden_by_the_flush_of_another_thread_or_task(received):
    received.answers, one, another = [(400, {})], Context(), Context()
    one.run(run(), lambda: 1)
    assert (another.run(bs.flush), one.run(bs.flush), one.run(bs.flush)) == (False, False, True)


def test_a_web_page_is_no_receipt(received, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(_http.Http, "_send", lambda *_: _http.Answer(200, b"\n<!DOCTYPE html>Sign in", None))
        run()(lambda: 1)
        assert not bs.flush()
    assert "a web page" in caplog.text
    assert received.run().end.answer == 1


def test_it_is_false_when_a_bad_setting_has_turned_recording_off(received):
    assert python(f"{AGENT}\n{DRAIN}", "localhost:4318").stdout == "False\n"
