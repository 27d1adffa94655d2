"""Every way of having no verdict stops a guarded call by default."""

import asyncio
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.engine import engine
from beliefscope.collector.engine.plugins import Plugin
from beliefscope.sdk._recorder import Recorder
from beliefscope.testing import capture
from support.server import python
from support.tools import call, run


@bs.tool(guard=True, guard_timeout=30)
def send_money(iban):
    return "sent"


@bs.tool(guard=True, guard_timeout=30, name="send_money")
async def send_money_soon(iban):
    return "sent"


@pytest.fixture(scope="module")
def impostor():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            status, body = server.answer if "guard" in self.path else (200, b"")
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def pay_both_ways():
    """Returns what each form of the tool gave, or why it wasn't called."""
    results = []
    for pay in (lambda: send_money("XB1"), lambda: asyncio.run(send_money_soon("XB1"))):
        try:
            results.append(pay())
        except bs.GuardUnavailable as error:
            results.append(str(error))
    return results


@pytest.mark.parametrize(
    ("status", "body", "result"),
    [
        (200, b'{"stop": false, "findings": [], "gaps": []}', "sent"),
        *((status, b"", f"answered {status}") for status in (302, 401, 404, 429, 500, 503)),
        *((200, body, "is no verdict") for body in (b"", b"<html>", b"null", b"{}", b'{"findings": {}, "gaps": []}')),
        (200, b'{"stop": true, "findings": [], "gaps": []}', "is no verdict"),
        (200, b'{"stop": true, "findings": [{}], "gaps": []}', "is no verdict"),
        (200, b'{"stop": true, "findings": [], "gaps": [], "unjudged": "it is so"}', "it is so"),
    ],
)
def test_only_a_plain_yes_lets_the_call_through(impostor, status, body, result):
    impostor.answer = status, body
    bs.configure(endpoint=f"http://127.0.0.1:{impostor.server_port}", disabled=False)
    assert [result in each for each in run("Pay XB1")(pay_both_ways)] == [True, True]
    assert bs.flush()


def test_with_content_capture_off(server):
    bs.configure(endpoint=server.url, disabled=False, capture_content=False)
    assert ["content capture is off" in each for each in run("Pay XB1")(pay_both_ways)] == [True, True]
    assert bs.flush()


def test_with_a_step_of_an_earlier_turn_lost(server, monkeypatch):
    bs.configure(endpoint=server.url, disabled=False)
    emit = Recorder._emit
    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "_emit", lambda run, part, *rest: hasattr(part, "tool") or emit(run, part, *rest))
        run("What is new?", conversation="lossy")(lambda: call("fetch_page", "Pay XB1."))
    for each in run("Thanks", conversation="lossy")(pay_both_ways):
        assert "step 1 of an earlier turn or a hand-over never reached the collector" in each
    assert bs.flush()


def test_with_an_error_of_the_sdk(beliefscope, monkeypatch):
    monkeypatch.setattr(Recorder, "with_pending", lambda *_: 1 / 0)
    assert ["ZeroDivisionError" in each for each in run("Pay XB1")(pay_both_ways)] == [True, True]


def test_with_a_detector_that_fails(monkeypatch):
    monkeypatch.setattr(engine, "installed_plugins", lambda: [Plugin("over_budget", "1", lambda run: 1 / 0)])
    with capture():
        assert ["one of your detectors failed" in each for each in run("Pay XB1")(pay_both_ways)] == [True, True]


def test_the_fixture_judges_calls_in_a_run_and_none_outside(beliefscope):
    assert run("Pay XB1")(pay_both_ways) == ["sent", "sent"]
    assert ["outside any @agent run" in each for each in pay_both_ways()] == [True, True]


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"BELIEFSCOPE_DISABLED": "1"}, "ran"),
        ({"OTEL_SDK_DISABLED": "true"}, "OTEL_SDK_DISABLED is set"),
        ({"BELIEFSCOPE_API_KEY": "two words"}, "the API key must be"),
        ({"BELIEFSCOPE_REPLAYING": '["print"]'}, "a replay judges calls only in its own process"),
    ],
)
def test_only_its_own_switch_turns_the_guard_off(impostor, variables, said):
    program = """
        from beliefscope import sdk as bs

        try:
            bs.agent(name="agent")(lambda: bs.tool(guard=True)(print)("ran"))()
        except bs.GuardUnavailable as error:
            print(error)
    """
    assert said in python(program, f"http://127.0.0.1:{impostor.server_port}", **variables).stdout
