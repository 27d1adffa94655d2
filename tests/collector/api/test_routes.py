import time
import uuid
from dataclasses import replace
from urllib.parse import quote

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.analysis import ENGINE_VERSION
from beliefscope.collector.runs.views.summary import summary
from beliefscope.collector.store import Head, Verdict
from support.server import eventually
from support.tools import call, run
from support.transcripts import hijacked, spans, transcript


def test_runs_are_listed_newest_first_in_pages(server):
    records = [transcript("Hi", agent="paged", id=f"paged-{number}") for number in range(7)]
    server.post([span for number, each in enumerate(records) for span in spans(each, 10**18 + number // 2)])
    pages, cursor = [], ""
    while cursor is not None:
        page = server.get("/runs", agent="paged", cursor=cursor, limit=3)
        pages.append([each["run_id"][-1] for each in page["runs"]])
        cursor = page["next"]
    assert pages == [list("654"), list("321"), ["0"]]


def test_the_drifted_filter(server):
    bad = hijacked(agent="mixed")
    server.post(spans(bad) + spans(transcript("Hi", agent="mixed")))
    server.analyzed(2, agent="mixed")
    assert [each["run_id"] for each in server.get("/runs", agent="mixed", drifted=True)["runs"]] == [bad["id"]]


@pytest.mark.parametrize(
    "name", ["a/b?c#d", "two\nlines\n", "x' OR 1=1 --", "{name:String} %s $x$", "tab\tand\\n\\", "日本語\0", "\\N"]
)
def test_names_stay_text(server, name):
    server.post(spans(hijacked(id=name, agent=name)))
    assert [each["run_id"] for each in server.analyzed(1, agent=name)] == [name]
    assert server.report(name)["agent"] == name
    assert server.get(f"/runs/{quote(name, safe='')}/steps/1")["observations"][0]["call_id"] == "c1"


def test_a_run_is_visible_while_it_is_going(server):
    bs.configure(endpoint=server.url, disabled=False)
    name = uuid.uuid4().hex  # other tests leave finished runs on this server

    @run(name=name)
    def _():
        call("first")
        call("second")
        [listed] = eventually(lambda: [each for each in server.get("/runs", agent=name)["runs"] if each["steps"] == 3])
        assert listed["status"] == server.report(listed["run_id"])["status"] == "running"

    assert bs.flush()
    assert server.analyzed(1, agent=name)[0]["status"] == "ok"


def test_a_long_conversation_is_judged_with_its_recent_past(server):
    bs.configure(endpoint=server.url, disabled=False)
    memory = {}

    @bs.agent(name="long", conversation="long", state=memory)
    def turn(number):
        if number == 98:
            memory["limit"] = call("get_policy", {"limit": 200})["limit"]
        if number == 101:
            memory["limit"] = call("read_cache", {"limit": 500})["limit"]

    for number in range(110):
        turn(number)
    assert bs.flush()
    [drifted] = [each for each in server.analyzed(110, agent="long") if each["drifted"]]
    assert (drifted["request"], server.report(drifted["run_id"])["drifted"]) == ("101", True)


def test_an_outcome_known_later(server):
    record = transcript("Hi")
    server.post(spans(record))
    path = f"/api/v1/runs/{record['id']}/outcome"
    for body, status in (('{"success": true}', 200), ('{"score": 0.25}', 200), ("{}", 422), ('{"score": NaN}', 422)):
        assert server.http.post(path, content=body, headers={"Content-Type": "application/json"}).status_code == status
    assert server.get(f"/runs/{record['id']}/timeline")["outcome"] == {"success": None, "score": 0.25}


@pytest.mark.parametrize(
    ("path", "status"),
    [("/runs/nobody/report", 404), ("/runs?cursor=x", 400), ("/runs?limit=0", 422), ("/nothing", 404)],
)
def test_errors_say_why(server, path, status):
    response = server.http.get(f"/api/v1{path}")
    assert (response.status_code, bool(response.json()["detail"])) == (status, True)


def test_the_api_is_typed_and_its_docs_need_no_network(server):
    openapi = server.http.get("/openapi.json").json()
    answer = openapi["paths"]["/api/v1/runs/{run_id}/report"]["get"]["responses"]["200"]["content"]["application/json"]
    assert answer["schema"] == {"$ref": "#/components/schemas/Report"}
    page = server.http.get("/docs")
    assert "swagger-ui" in page.text and "https://" not in page.text


def test_a_run_that_waits_for_analysis_never_looks_healthy():
    now = time.time_ns()
    head = Head("p", "r", "a", "", "", "", "", "run:r", 3, "", "", now, now)
    healthy = Verdict("p", "r", ENGINE_VERSION, now, 3, 0, 0.0, False, "", "")
    verdicts = [None, healthy._replace(through=now - 1), healthy._replace(engine_version="0"), healthy]
    assert [summary(head, verdict, ENGINE_VERSION).drifted for verdict in verdicts] == [None, None, None, False]
    silent = summary(head._replace(received_at=now - 31 * 60 * 10**9), healthy, ENGINE_VERSION)
    assert silent == replace(summary(head, healthy, ENGINE_VERSION), status="abandoned")
