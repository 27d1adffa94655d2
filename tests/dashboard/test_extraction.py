from playwright.sync_api import expect

from beliefscope import sdk as bs
from beliefscope.collector.formats.otlp import spans_of
from beliefscope.collector.formats.transcript import run_from
from support.extracting_model import ExtractingModel, refund
from support.server import Server, eventually
from support.transcripts import spans, transcript

MARKUP = "<img src=x onerror=alert(1)>"


def test_extracted_beliefs_and_an_outage_show_on_the_run_page(page, tmp_path):
    with ExtractingModel() as model, Server("serve", "--data", tmp_path, *model.flags) as server:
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
        page.goto("about:blank")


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
