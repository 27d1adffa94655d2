import threading

import pytest
from playwright.sync_api import expect

from beliefscope import sdk as bs
from beliefscope.collector.formats.otlp import spans_of
from beliefscope.collector.formats.transcript import run_from
from support.extracting_model import ExtractingModel, refund
from support.judge_answers import MISTAKE, answer, fault, pets
from support.model_server import COST, ModelServer
from support.server import Server, eventually
from support.transcripts import spans, transcript

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def with_models(tmp_path_factory):
    with ExtractingModel() as model, ModelServer() as judge:
        flags = *model.flags, *judge.judge_flags, "--judge-sample", "0"
        with Server("serve", "--data", tmp_path_factory.mktemp("models"), *flags) as server:
            yield server, model, judge


def test_extracted_beliefs_and_an_outage_show_on_the_run_page(page, with_models):
    server, model, _ = with_models
    model.before = lambda _: (503, {}, {})
    record = refund(id="refund")
    record["messages"][-1]["content"] += f" The note is {MARKUP}."
    server.post(spans(record))
    page.goto(f"{server.url}/runs/refund?step=2")
    expect(page.locator("#extraction")).to_contain_text("0 of 3 steps. The model's endpoint answered HTTP 503")
    expect(page.locator("#lanes .ytick", has_text="answer")).to_be_visible()
    model.before = lambda _: None
    expect(page.locator("#extraction")).to_contain_text("stand-in has read 3 of 3 steps.")
    expect(page.locator("#lanes .legendtext", has_text="extracted")).to_be_visible()
    expect(page.locator("#diff .change", has_text="window_days")).to_contain_text("changed · fact · extracted")
    expect(page.locator("#diff q")).to_have_text(["The days window is 14", f"The note is {MARKUP}"])
    expect(page.locator(".notice", has_text="lead")).to_contain_text("window_days drifted from 30 to 14")


def test_a_run_is_judged_at_the_press_of_a_button_and_the_rate_says_so(page, with_models):
    (server, _, judge), may_answer = with_models, threading.Event()

    def script(request):
        may_answer.wait(60)
        found = fault(request, MISTAKE, "No other animals", belief=MARKUP, why=f"Cats only. {MARKUP}")
        return answer(found, found and found | {"said": {"at": 1, "quote": "never said"}})

    judge.answer = script
    for name in ("asked", "passed-over"):
        server.post(spans(transcript(*pets(), id=name, agent="flats")))
    page.goto(f"{server.url}/runs/asked")
    expect(page.locator("#verdict")).to_contain_text("by the rules alone")
    expect(page.locator("#judge")).to_contain_text("because it is not in the sample")
    page.get_by_role("button", name="Judge this run").click()
    expect(page.locator("#judge")).to_contain_text("is waiting")
    may_answer.set()
    expect(page.locator("h1.sentence .badge")).to_have_text(["misread", "judge"])
    expect(page.locator(".verdict")).to_contain_text(f"Cats only. {MARKUP}")
    expect(page.locator(".spoken blockquote")).to_have_text(MISTAKE)
    expect(page.locator("#judge")).to_contain_text(f"{COST} tokens in 1 request. Verification dropped 1 of")
    expect(page.locator(".said-point")).to_contain_text("named by the judge")
    expect(page.locator(".replay-hint")).to_contain_text("--judge-url URL --judge-model NAME")
    exported = server.http.get("/export/run.html", params={"id": "asked"}).text
    assert "stand-in has read this run" in exported and MARKUP not in exported
    page.goto(f"{server.url}/?agent=flats")
    expect(page.locator("#overview-totals")).to_contain_text("100% of 1 judged, 0% of 1 unjudged")
    page.get_by_role("link", name="Not sampled: 1").click()
    expect(page.locator(".ag-row [col-id=score]")).to_have_text(["no driftunjudged: not sampled"])
    listed = server.http.get("/export/runs.csv", params={"agent": "flats", "judge": "unjudged"}).text.splitlines()
    assert len(listed) == 2 and listed[1].endswith(",unjudged,not_sampled")


def test_a_run_without_content_names_the_switch_and_is_not_cleared(page, server):
    run = run_from(transcript(""))
    run.start.request, run.start.incomplete, run.start.capture_switch = None, "withheld", "THEIR_SWITCH=true"
    server.post(list(spans_of(run, run.identity.run_id, 10**18)))
    bs.configure(endpoint=server.url, disabled=False, capture_content=False)
    bs.agent(name="discreet")(lambda request: "Done.")("Do it.")
    assert bs.flush()
    own = server.get("/runs", agent="discreet")["runs"][0]["run_id"]
    for run_id, switch in ((run.identity.run_id, "THEIR_SWITCH=true"), (own, "BELIEFSCOPE_CAPTURE_CONTENT")):
        page.goto(f"{server.url}/runs/{run_id}")
        expect(page.locator("#capture-switch")).to_have_text(switch)
        expect(page.locator("h1.sentence")).to_contain_text("content offThis run can't be cleared")
        expect(page.locator(".notice", has_text="capture is off")).to_have_count(1)
        assert "capture is off" in server.get(f"/runs/{run_id}/report")["notes"][0]
    eventually(lambda: server.get("/runs", agent="discreet")["runs"][0]["withheld"])
    page.goto(f"{server.url}/runs?agent=discreet")
    expect(page.locator(".ag-row .badge")).to_have_text("content off")
