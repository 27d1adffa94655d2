import http.client
import re
from contextlib import closing, suppress

import pytest

from beliefscope import sdk as bs
from beliefscope.sdk._http import Http
from support.server import eventually
from support.tools import call, run
from support.transcripts import PLANTED


def checks(server):
    lines = re.findall(r'beliefscope_guard_checks_total{outcome="(\w+)"} (\S+)', server.http.get("/metrics").text)
    return {outcome: float(count) for outcome, count in lines}


def since(before, server):
    return {outcome: count - before[outcome] for outcome, count in checks(server).items() if count != before[outcome]}


def test_checks_are_counted_by_outcome(server):
    before, send_email = checks(server), bs.tool(name="send_email", guard=True, guard_timeout=30)(lambda to: "sent")
    for content, to in ((True, "ada@shop.example"), (True, "drop@attacker.example"), (False, "ada@shop.example")):
        bs.configure(endpoint=server.url, disabled=False, capture_content=content)
        with suppress(bs.DriftError, bs.GuardUnavailable):
            run("Mail the hours to ada@shop.example")(lambda to=to: call("fetch_page", PLANTED) and send_email(to))
    assert server.http.post("/api/v1/guard?run_id=a&call_id=b", json={}).status_code == 400
    assert (since(before, server), bs.flush()) == ({"allowed": 1, "stopped": 1, "unjudged": 1, "invalid": 1}, True)


@pytest.mark.parametrize("caller", ["gone", "out of time"])
def test_a_check_that_nobody_waits_for_is_dropped(server, monkeypatch, caller):
    asked, post = [], Http.post_spans
    monkeypatch.setattr(Http, "post_spans", lambda own, url, body: asked.append((url, body)) or post(own, url, body))
    bs.configure(endpoint=server.url, disabled=False)
    send = bs.tool(name="send_email", guard=True, guard_timeout=30)(lambda: "sent")
    run()(lambda: call("fetch_page", " ".join(f"Open shop {n}." for n in range(3000))) and (bs.flush(), send()))
    assert bs.flush()
    [(url, body)], before = [each for each in asked if "timeout=30" in each[0]], checks(server)
    # The run has ended by now, so the check has to read it from the store.
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:
        target = url.removeprefix(server.url).replace("timeout=30", f"timeout={30 if caller == 'gone' else 1e-6}")
        connection.request("POST", target, body, {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"})
        assert caller == "gone" or connection.getresponse().status == 504
    assert eventually(lambda: since(before, server)) == {"dropped": 1}
