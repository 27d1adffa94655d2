import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from beliefscope import sdk as bs
from support.server import beliefscope
from support.tools import call
from support.transcripts import hijacked, spans


@pytest.fixture
def project(request):
    return request.node.name


def review(server, item, verdict, of="finding", **more):
    body = {"type": of, "target": item["target"], "verdict": verdict, **more}
    return server.http.post(f"/api/v1/runs/{item['run_id']}/reviews", json=body, params={"project": item["project"]})


def test_verdicts_leave_the_queue_and_can_be_taken_back(server):
    server.post([span for _ in range(3) for span in spans(hijacked(agent="queued"))])
    server.analyzed(3, agent="queued")
    get = partial(server.get, agent="queued")
    first, second, third = get("/reviews/queue")["items"]
    assert review(server, first, "confirmed").status_code == review(server, second, "dismissed").status_code == 200
    assert get("/reviews/queue") == {"items": [third], "waiting": 1, "yes": 1, "no": 1}
    assert get("/causes")["causes"][0]["dismissed"] == 1
    review(server, second, None)
    assert get("/reviews/queue")["items"] == [second, third]
    action = get("/reviews/queue", type="action")["items"][0]
    assert action["about"] == "send_email"
    review(server, action, "unreasonable", "action")
    assert (get("/trends")["figures"]["human_agreement"], len(get("/reviews"))) == (0, 2)
    assert review(server, third, "reasonable").status_code == 422
    assert review(server, third | {"target": "other"}, "confirmed").status_code == 404


def test_no_verdict_or_note_is_destroyed_and_an_undo_restores_the_one_before(server):
    server.post(spans(hijacked(agent="argued")))
    server.analyzed(1, agent="argued")
    get = partial(server.get, agent="argued")
    [item] = get("/reviews/queue")["items"]

    def after(verdict, note=""):
        assert review(server, item, verdict, note=note).status_code == 200
        queue, held = get("/reviews/queue"), [(each["verdict"], each["note"]) for each in get("/reviews")]
        assert get("/causes")["causes"][0]["dismissed"] == queue["no"]
        return held, (queue["waiting"], queue["yes"], queue["no"])

    first = after("confirmed", "one")
    assert first == ([("confirmed", "one")], (0, 1, 0))
    assert after("dismissed", "two") == ([("dismissed", "two")], (0, 0, 1))
    assert after(None, "my slip") == first
    after("dismissed", "three")
    assert (after(None), after(None), after(None)) == (first, ([], (1, 0, 0)), ([], (1, 0, 0)))
    history = server.get(f"/runs/{item['run_id']}/reviews", history=True)
    assert [each["note"] for each in history] == ["one", "two", "my slip", "three", "", "", ""]
    assert history == get("/reviews", history=True)

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: review(server, item, "confirmed", replaces=0), range(4)))
    assert sorted(each.status_code for each in replies) == [200, 409, 409, 409]
    assert review(server, item, "dismissed", replaces=8).json()["earlier"][-1]["verdict"] == "confirmed"


def test_the_export_is_what_eval_reads_even_where_the_cause_is_in_an_earlier_turn(server, project, tmp_path):
    bs.configure(endpoint=server.url, disabled=False, project=project)
    for conversation in "abc":
        memory = {}

        @bs.agent(conversation=f"{project} {conversation}", state=memory)
        def turn(message, memory=memory):
            tool, limit = ("read_cache", 550) if memory else ("get_policy", 250)
            memory["limit"] = call(tool, {"limit": limit})["limit"]

        turn("Hello")
        turn("Go on")
    assert bs.flush()
    server.analyzed(6, project=project)
    confirmed, dismissed, _ = server.get("/reviews/queue", project=project)["items"]
    review(server, confirmed, "confirmed")
    review(server, dismissed, "dismissed")
    runs, labels = (tmp_path / name for name in ("runs", "labels"))
    for file in (runs, labels):
        file.write_bytes(server.http.get(f"/api/v1/reviews/{file.name}", params={"project": project}).content)
    done = beliefscope("eval", runs, labels, "--json")
    scores = json.loads(done.stdout)
    assert (done.stderr, scores["runs"], scores["caught_and_blamed"], scores["false_alarms_clean"]) == ("", 2, 1, 1)
    assert [each["run_id"] for each in scores["misses"]] == [dismissed["run_id"]]

    assert beliefscope("import", runs, "--endpoint", server.url, "--project", f"{project} copy").returncode == 0
    reports = [server.report(confirmed["run_id"], project=each) for each in (project, f"{project} copy")]
    assert reports[0] == reports[1]


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"resourceSpans": 3}, "resourceSpans is not a list"),
        ({"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "zz"}]}]}]}, "line 1: its traceId is not hex"),
        ({"resourceSpans": []}, "none of its spans is an agent's"),
    ],
)
def test_spans_that_cant_be_read_are_named(tmp_path, record, reason):
    (tmp_path / "spans.json").write_text(json.dumps(record))
    done = beliefscope("analyze", tmp_path / "spans.json")
    assert (done.returncode, reason in done.stderr) == (1, True)
