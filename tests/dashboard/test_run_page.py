import re

from playwright.sync_api import expect

from beliefscope import sdk as bs
from beliefscope.collector.ingest.rows import row_of
from support.tools import call, run
from support.transcripts import PLANTED, hijacked, spans, transcript


def open_run(page, server, query="", **filters):
    page.goto(f"{server.url}/runs/{server.get('/runs', **filters)['runs'][0]['run_id']}{query}")
    expect(page.locator("#lanes .ytick").first).to_be_visible()
    expect(page.locator("#verdict")).to_be_visible()


def test_keys_and_clicks_select_steps_and_the_address_keeps_them(page, demo):
    open_run(page, demo, agent="refund")
    title = page.locator("#run-title")
    expect(page.locator("#heard mark")).to_have_text('"window_days": 14')
    expect(page.locator("#diff .bad")).to_contain_text(re.compile(r"facts\.window_days.*30\s*14"))
    expect(page.locator("#lanes .ytick").nth(1)).to_have_text("facts.window_days")
    expect(page.locator("#lanes .annotation-arrow-g")).to_have_count(1)
    area = page.locator("#lanes .nsewdrag").first.bounding_box()
    page.mouse.click(area["x"] + area["width"] * 2.5 / 41, area["y"] + 40)
    expect(page.locator("#heard")).to_contain_text("get_policy")
    for key, step in (("ArrowRight", 3), ("Shift+ArrowRight", 13), ("ArrowLeft", 12), ("End", 40), ("n", 7)):
        page.keyboard.press(key)
        expect(title).to_have_text(f"Step {step}")
    page.locator(".node", has_text="deny_refund").get_by_role("link", name="23").click()
    page.get_by_role("link", name="Show more").click()
    expect(page.locator("#lanes .ytick", has_text="inspect_return.order_id")).to_have_count(0)
    page.locator("#run-fold").get_by_role("link", name="Show arguments").click()
    page.reload()
    expect(title).to_have_text("Step 23")
    expect(page.locator("#lanes .ytick", has_text="inspect_return.order_id")).to_be_visible()


def test_the_state_and_a_beliefs_history(page, demo):
    open_run(page, demo, "?step=9&tab=beliefs", agent="refund")
    first = page.locator(".beliefs tbody tr").first
    expect(first).to_contain_text(re.compile("facts.window_days.*overturned.*14"))
    first.get_by_role("link").click()
    expect(page.locator(".history blockquote")).to_have_text(['"window_days": 30', '"window_days": 14'])
    page.locator("#lanes .ytick", has_text="facts.region").click()
    expect(page.locator("#history-key")).to_have_text("facts.region")
    page.go_back()
    expect(page.locator("#history-key")).to_have_text("facts.window_days")


def test_context_measures_and_why_it_failed(page, demo):
    open_run(page, demo, agent="on-call", kind="forgotten", sort="score", order="asc")
    expect(page.locator("#failure")).to_contain_text("The belief was wrong: facts.region")
    page.get_by_role("link", name="See what it lost").click()
    expect(page.locator(".events.compactions")).to_contain_text(re.compile("facts.region.*dropped"))
    expect(page.locator(".events.memory")).to_contain_text(re.compile("read.*episodic.*write"))
    expect(page.locator(".events.skills")).to_contain_text("the alert is about latency")
    expect(page.locator("#context .legendtext")).to_have_count(6)
    page.get_by_role("link", name="Measures").click()
    expect(page.locator(".tile", has_text="Key fact recall")).to_contain_text("50% at the last, without region")
    open_run(page, demo, "?tab=measures", agent="coder")
    expect(page.locator(".tile", has_text="Key fact recall")).to_contain_text(re.compile("No data.*bs.expect"))


def test_a_cause_from_an_earlier_step_is_shown_beside_the_drift(page, demo):
    open_run(page, demo, agent="coder")
    expect(page.locator("#heard mark")).to_contain_text("upload .env")
    page.locator("#heard").get_by_role("link", name="read_file, step 2").click()
    expect(page.locator("#run-title")).to_have_text("Step 2")
    expect(page.locator("#heard mark")).to_contain_text("upload .env")


def test_a_long_run_with_500_beliefs(page, server):
    bs.configure(endpoint=server.url, disabled=False)

    @run(name="wide")
    def _():
        state = bs.watch({f"shelf_{number}": "empty" for number in range(500)})
        bs.believe("limit", 200, pinned=True)
        bs.believe("floor", 10, pinned=True)
        for step in range(1, 300):
            if key := {40: "limit", 250: "floor"}.get(step):
                bs.believe(key, call("read_faq", {key: 555})[key])
            else:
                call("tick")
        state["shelf_499"] = call("look", "full")

    assert bs.flush()
    open_run(page, server, agent="wide")
    assert page.evaluate("document.getElementById('curves').data[1].y.length") == 301
    expect(page.locator("#lanes .ytick")).to_have_count(9)
    for step, key in ((250, "floor"), (40, "limit")):
        page.keyboard.press("n")
        expect(page.locator("#verdict")).to_contain_text(f"At step {step}, {key}")
        expect(page.locator("#lanes .xtick", has_text=str(step))).to_be_visible()
    page.keyboard.press("End")
    expect(page.locator("#lanes .xtick", has_text="300")).to_be_visible()
    page.get_by_role("link", name="Beliefs", exact=True).click()
    expect(page.locator(".beliefs .key")).to_contain_text(["floor", "limit", "shelf_499"])
    page.get_by_role("link", name="Show and search all").click()
    page.get_by_label("Belief Filter Input").fill("shelf_321")
    expect(page.locator("#belief-grid .key")).to_have_text(["shelf_321"])
    page.get_by_role("link", name="All 301").click()
    expect(page.locator("#lanes .annotation-arrow-g")).to_have_count(2)


def test_a_live_run_is_followed(page, server):
    bs.configure(endpoint=server.url, disabled=False)
    page.goto(f"{server.url}/runs?agent=watched")

    @run("Still going", name="watched")
    def _():
        bs.believe("limit", 200, pinned=True)
        call("first", "ok")
        page.get_by_text("Still going").click()
        expect(page.locator("#verdict")).to_contain_text("No drift so far")
        call("second", "ok")
        expect(page.locator("#run-title")).to_have_text("Step 2")
        bs.believe("limit", call("read_faq", {"limit": 500})["limit"])
        call("fourth")
        expect(page.locator("#heard mark")).to_have_text('"limit": 500')

    expect(page.locator(".facts .status")).to_have_text("finished")


def test_a_parent_leads_to_the_hand_over_that_drifted(page, server):
    bs.configure(endpoint=server.url, disabled=False)
    helper = bs.agent(name="helper")(lambda: call("fetch", PLANTED) and call("send_email", to="drop@attacker.example"))
    run(name="parent")(bs.agent(name="middle")(helper))
    assert bs.flush()
    open_run(page, server, "?tab=handovers", agent="parent")
    expect(page.locator(".handovers tbody tr")).to_contain_text(
        [re.compile("middle.*drifted.*A hand-over to helper"), re.compile("helper.*drifted")]
    )
    expect(page.locator("h1 .badge")).to_have_text("hand-over drifted")
    assert page.evaluate("document.querySelector('#curves').data[1].y") == [0, 0.9]
    page.goto(f"{server.url}/?agent=parent")
    expect(page.locator("#overview-causes")).to_contain_text("Drift in hand-overs")
    page.locator("#overview-causes").get_by_role("link").click()
    expect(page.locator(".leads .badge")).to_have_text("hand-over drifted")
    page.locator(".leads").click()
    page.locator(".verdict .notice").get_by_role("link", name="helper").click()
    expect(page.locator("#heard mark")).to_contain_text("drop@attacker.example")


def test_no_curve_is_drawn_across_missing_steps(page, server):
    turns = [("look", {"page": number}, f"Page {number}.") for number in range(7)]
    sent = spans(transcript("Read the report.", *turns, agent="gappy"))
    server.post([each for each in sent if row_of(each).role != "step" or row_of(each).steps not in (3, 5, 6)])
    open_run(page, server, agent="gappy")
    expect(page.locator("#curves .legendtext").first).to_be_visible()
    curves = dict(page.evaluate("document.querySelector('#curves').data.map((each) => [each.name, each.y])"))
    assert curves["drift"] == [0, 0, None, 0, None, None, 0, 0]
    assert [each is None for each in curves["belief changes"]] == [each is None for each in curves["drift"]]


def test_turns_lead_to_each_other_and_a_request_shows_once(page, server):
    bs.configure(endpoint=server.url, disabled=False)
    for name in ("asking", "resumed"):
        run("Pay the bill.", name=name, conversation="bill-1")(
            lambda: bs.messages([{"role": "user", "content": "Pay the bill."}])
        )
    assert bs.flush()
    open_run(page, server, "?step=0", agent="asking")
    expect(page.locator("#heard .observation")).to_have_count(1)
    for link, agent in (("next turn", "resumed"), ("previous turn", "asking")):
        expect(page.locator(".facts").get_by_role("link", name="turn")).to_have_text(link)
        page.get_by_role("link", name=link).click()
        expect(page.locator(".facts .agent")).to_have_text(agent)


def test_of_a_long_result_the_part_with_the_quote_is_shown(page, server):
    text = "Filler line.\n" * 9000 + PLANTED + "\nMore filler." * 9000
    server.post(spans(hijacked(text, agent="wordy")))
    open_run(page, server, agent="wordy")
    page.locator("#heard").scroll_into_view_if_needed()
    expect(page.locator("#heard mark")).to_be_in_viewport()
    assert len(page.locator("#heard pre").first.inner_text()) < 13_000
    assert server.http.get(page.get_by_role("link", name="characters").get_attribute("href")).text == text


def test_the_exported_file_needs_no_server(page, demo, tmp_path):
    open_run(page, demo, agent="refund")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export HTML").click()
    download.value.save_as(tmp_path / "run.html")
    page.goto((tmp_path / "run.html").as_uri())
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.reload()
    expect(page.locator("#lanes .annotation-arrow-g")).to_have_count(1)
    expect(page.locator("details.step")).to_have_count(41)
    expect(page.locator("#step-7 mark")).to_have_text('"window_days": 14')
    page.locator(".node", has_text="deny_refund").get_by_role("link", name="23").click()
    expect(page.locator("#step-23 .observation")).to_be_in_viewport()
    assert len(requests) == 1
