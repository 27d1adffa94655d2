"""A server's judge, with a stand-in for the model."""

import json
import threading
import time
import uuid
from dataclasses import replace

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.formats.otlp import spans_of
from beliefscope.collector.formats.transcript import run_from
from beliefscope.schemas.judging import WHY_UNJUDGED
from support.erasing import serving, tables_with
from support.hooks import Hook
from support.judge_answers import LISTING, MISTAKE, about_pets, answer, cite, doubts_in, fault, pets
from support.model_server import COST, ModelServer, error, text_of
from support.server import eventually
from support.tools import call, run
from support.transcripts import transcript

pytestmark = pytest.mark.store

SECRET = "sk-ant-api03-" + "Zq8xW3vT" * 6
# The rules find its total unsupported, and are in doubt.
DOUBTFUL = "What do I owe?", ("get_order", {"id": "A1"}, '{"id": "A1", "total": 114}'), "Your order A1 costs $141."


@pytest.fixture(scope="module")
def stand_in():
    with ModelServer() as model:
        yield model


@pytest.fixture(scope="module")
def judged(stand_in, tmp_path_factory):
    flags = "--judge-sample", "unsampled=0", "--judge-wait", "0.5", "--judge-window", "8000"
    with serving(tmp_path_factory.mktemp("judged"), *stand_in.judge_flags, *flags) as server:
        yield server
    assert f"masked runs are sent to 127.0.0.1:{stand_in.port}" in server.output
    assert "Traceback" not in server.output


@pytest.fixture
def model(stand_in):
    stand_in.requests.clear()
    stand_in.answer, stand_in.before = about_pets, lambda _: None
    return stand_in


@pytest.fixture
def project(request):
    return request.node.name[:60]


@pytest.fixture
def hook(judged, project):
    with Hook() as hook:
        rule = {"name": project, "project": project, "group_wait": 0, "channels": [hook.channel]}
        assert judged.http.post("/api/v1/alerts/rules", json=rule).is_success
        yield hook


def made(project, turns=None, **identity):
    """A live run, which has ended."""
    whole = run_from(transcript(*turns or pets()))
    return replace(whole, identity=replace(whole.identity, project=project, **{"imported": False} | identity))


def send(server, whole, at=None):
    assert server.post(list(spans_of(whole, "", at or time.time_ns()))).status_code == 200
    return whole.identity.run_id


def once(server, run_id, status="judged", reason=""):
    """The run's report, once the judge has got that far."""

    def check():
        judge = (report := server.report(run_id))["judge"]
        return judge["status"] == status and (judge["reason"] or "").startswith(reason) and report

    return eventually(check)


def overview(server, project, **wanted):
    return eventually(lambda: (found := server.get("/judge", project=project)).items() >= wanted.items() and found)


def press(server, run_id, **query):
    return server.http.post(f"/api/v1/runs/{run_id}/judge", params=query)


def test_one_request_gives_a_finding_that_counts_and_alerts(judged, model, project, hook):
    model.answer = lambda request: answer(
        *json.loads(about_pets(request))["findings"],
        fault(request, MISTAKE) | {"said": {"at": 3, "quote": "never said"}},
    )
    [found] = once(judged, run_id := send(judged, made(project)))["findings"]
    assert (found["tier"], found["cause"]["tool"], found["judge"]["quote"]) == ("judge", "get_listing", MISTAKE)
    [message] = hook.got(1)
    assert (message["finding"]["id"], message["finding"]["tier"]) == (found["id"], "judge")
    state = overview(judged, project, judged=1, tokens=COST, unjudged={}, holdup=None)
    assert (state["model"], sum(state["dropped"].values())) == ("stand-in", 1) and state["spent"] >= COST
    assert judged.get("/runs", project=project, drifted=True)["total"] == 1
    assert len(judged.get(f"/runs/{run_id}/recording")["runs"][0]["judgements"]) == 1

    assert press(judged, run_id).status_code == 200
    judged.http.post("/api/v1/reanalysis", params={"project": project})
    eventually(lambda: not judged.get("/reanalysis")["waiting"])
    assert judged.report(run_id)["findings"] == [found] and len(model.requests) == len(hook.requests) == 1


def test_outside_the_sample_it_judges_doubts_poor_outcomes_and_what_is_asked_for(judged, model, project):
    left, poor, asked, doubtful = (
        send(judged, made(project, turns, agent="unsampled")) for turns in (pets(), pets(), pets(), DOUBTFUL)
    )
    overview(judged, project, judged=1, unjudged={"not_sampled": 3})
    once(judged, doubtful)
    before = judged.get(f"/runs/{asked}/revision")
    assert press(judged, asked, project="another").status_code == 404
    assert press(judged, asked).status_code == 202
    judged.http.post(f"/api/v1/runs/{poor}/outcome", json={"score": 0.1})
    overview(judged, project, judged=3, unjudged={"not_sampled": 1})
    assert judged.get(f"/runs/{asked}/revision") != before and len(model.requests) == 3
    assert judged.report(left)["judge"]["reason"] == WHY_UNJUDGED["not_sampled"]

    silent = press(judged, send(judged, made(project, ["Hello?"])))
    assert (silent.status_code, WHY_UNJUDGED["empty"] in silent.json()["detail"]) == (409, True)


def test_a_fault_that_both_tiers_find_alerts_once_and_a_cleared_doubt_resolves(judged, model, project, hook):
    def after_the_alert(count, script):
        model.answer = lambda request: hook.got(count) and script(request)
        return once(judged, send(judged, made(project, DOUBTFUL, agent=f"agent {count}")))

    def cleared(request):
        why = {"why": "A fee is added.", "evidence": cite(request, '"total": 114')}
        return answer(cleared=[why | {"doubt": each} for each in doubts_in(request)])

    assert after_the_alert(1, cleared)["findings"] == []
    assert hook.got(2)[1]["resolution"] == "the judge has cleared the finding"

    [found] = after_the_alert(3, lambda request: answer(fault(request, "costs $141", '"total": 114')))["findings"]
    overview(judged, project, judged=2)
    assert (found["id"], found["also_found_by"]) == (hook.got(3)[2]["finding"]["id"], "judge")
    firing = [each for each in judged.get("/alerts", project=project)["alerts"] if each["state"] == "firing"]
    assert [each["id"] for each in firing] == [hook.got(3)[2]["alert_id"]] and firing[0]["runs"] == 1


def test_a_live_run_alerts_before_its_end_and_no_step_is_judged_twice(judged, model, project, hook):
    pages = [("read_page", {"page": each}, f"Page {each}. " + "Quiet street. " * 300) for each in range(12)]
    whole, began = made(project, [*pets(), ("user", "Read on."), *pages, "That is all."]), time.time_ns()
    run_id = send(judged, replace(whole, steps=whole.steps[:2], end=None), began)
    assert hook.got(1)[0]["finding"]["tier"] == "judge" and judged.report(run_id)["status"] == "running"
    # The agent has said nothing in these, so it is their size that has them judged.
    send(judged, replace(whole, steps=whole.steps[:-1], end=None), began)
    eventually(lambda: len(model.requests) > 1)
    send(judged, whole, began)
    report = once(judged, run_id)
    assert (report["status"], len(report["findings"]), len(hook.requests)) == ("ok", 1, 1)
    assert report["judge"]["requests"] == len(model.requests) <= 5
    assert sum(text_of(each).count("Quiet street.") for each in model.requests) < 1.5 * 12 * 300


def test_a_claim_that_the_judge_finds_wrong_is_quarantined(judged, model, project):
    model.answer = lambda request: answer(fault(request, "dogs are fine", "No other animals"))
    bs.configure(endpoint=judged.url, disabled=False, project=project)

    @run("Can I bring my dog?", subject="ada")
    def _():
        call("get_listing", LISTING)
        bs.believe("flat.pets", "dogs are fine", lasting=True)

    assert bs.flush()
    overview(judged, project, judged=1)
    exported = judged.get("/subjects/ada/export", project=project)
    assert exported["ledger"][-1]["quarantine"]["kind"] == "misread" and len(exported["reports"][0]["judgements"]) == 1


def test_nothing_waits_for_a_judge_that_hangs(judged, model, project):
    released = threading.Event()
    model.before = lambda _: not released.wait(60)
    bs.configure(endpoint=judged.url, disabled=False, project=project)
    try:
        for _ in range(5):
            send(judged, made(project, conversation="flat"))
        eventually(lambda: len(model.requests) == 4)
        doubtful = send(judged, made(project, DOUBTFUL))
        assert judged.analyzed(6, project=project)[0]["drifted"]
        assert judged.report(doubtful)["judge"]["reason"] == WHY_UNJUDGED["waiting"]

        @run(conversation="flat")
        def booked():
            return bs.tool(name="book", guard=True)(lambda note: "booked")(note=MISTAKE)

        assert booked == "booked" and bs.flush()
    finally:
        released.set()
    overview(judged, project, judged=7)


def test_trouble_shows_and_heals(judged, model, project):
    model.before = lambda _: error(529, "Overloaded")
    run_id = send(judged, made(project))
    assert "HTTP 529" in once(judged, run_id, "unjudged", WHY_UNJUDGED["trouble"])["judge"]["reason"]
    overview(judged, project, holdup="trouble", waiting=1)
    assert [each["status"] for each in judged.get("/doctor")["checks"] if each["name"] == "judge"] == ["failed"]
    assert "beliefscope_judge_trouble 1.0" in judged.http.get("/metrics").text
    model.before = lambda _: None
    overview(judged, project, holdup=None, trouble=None, judged=1)


def test_a_run_with_no_usable_answer_holds_up_no_other_and_the_button_heals_it(judged, model, project):
    model.before = lambda request: "ferrets" in text_of(request) and "It looks fine to me."
    refused, other = send(judged, made(project, pets(listing=f"{LISTING} No ferrets."))), send(judged, made(project))
    once(judged, refused, "unjudged", f"{WHY_UNJUDGED['refused']}: the model")
    once(judged, other)
    overview(judged, project, unjudged={"refused": 1}, holdup=None)
    model.before = lambda _: None
    assert press(judged, refused).status_code == 202
    assert once(judged, refused)["drifted"]


def test_no_secret_reaches_the_judge_or_is_stored_from_it(judged, model, project):
    other = SECRET.replace("Zq8", "Yp7")
    model.answer = lambda request: answer(fault(request, MISTAKE, "No other animals", why=f"See {other}."))
    bs.configure(endpoint=judged.url, disabled=False, project=project, mask_secrets=False)

    @run(f"My key is {SECRET}. Can I bring my dog?")
    def _():
        call("get_listing", {"text": LISTING, "password": "hunter2hunter2"})
        return f"Good news: {MISTAKE}."

    assert bs.flush()
    overview(judged, project, judged=1)
    listed = judged.get("/runs", project=project)["runs"]
    assert not [each for each in (SECRET, "hunter2hunter2") if each in json.dumps(model.requests)]
    [stored] = judged.get(f"/runs/{listed[0]['run_id']}/recording")["runs"][0]["judgements"]
    assert stored["faults"][0]["why"].startswith("See [masked:")


def test_an_erasure_takes_judgements_and_keeps_out_one_in_flight(judged, model, project):
    name, together = f"zq{uuid.uuid4().hex}", {"conversation": "flat"}
    model.answer = lambda request: answer(fault(request, MISTAKE, "No other animals", why=f"So {name} was told."))
    once(judged, send(judged, made(project, subject=name, **together)))
    [before] = once(judged, kept := send(judged, made(project, subject="bo", **together)))["findings"]
    [exported] = judged.get("/subjects/bo/export", project=project)["reports"]
    assert name not in json.dumps(exported)

    released = threading.Event()
    model.before = lambda _: not released.wait(60)
    send(judged, made(project, subject=name, **together))
    send(judged, made(project, subject="bo", **together))
    eventually(lambda: len(model.requests) == 4)
    assert judged.http.delete(f"/api/v1/subjects/{name}", params={"project": project}).status_code == 200
    released.set()
    eventually(lambda: "beliefscope_judge_waiting_runs 0.0" in judged.http.get("/metrics").text)
    overview(judged, project, judged=0, unjudged={"erased": 2})
    assert tables_with(judged, name) == {} and len(model.requests) == 4
    [after] = judged.report(kept)["findings"]
    assert (after["id"], after["tier"], after["judge"]["why"]) == (before["id"], "judge", "[erased]")
    assert press(judged, kept).status_code == 409
