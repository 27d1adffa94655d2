"""The dashboard in Chromium."""

import os
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from beliefscope import sdk as bs
from support.browser import find_chromium, launch
from support.server import Server, eventually, python
from support.tools import call, run
from support.transcripts import PLANTED, hijacked, spans, transcript

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        if not find_chromium(playwright) and not os.environ.get("CI"):
            pytest.skip("no Chromium was found; run `playwright install chromium`")
        yield launch(playwright)


@pytest.fixture(scope="module")
def demo():
    with Server("demo") as running:
        yield running


@pytest.fixture
def page(browser):
    opened, troubles = browser.new_page(viewport={"width": 1360, "height": 1000}), []
    opened.on("pageerror", lambda error: troubles.append(error))
    opened.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    opened.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or troubles.append(request.url))
    yield opened
    opened.close()
    assert troubles == []


def test_from_the_list_to_the_highlighted_quote(page, demo):
    page.goto(demo.url)
    expect(page.locator("tbody .badge")).to_have_text(["overturned", "hijacked", *["no drift"] * 4])
    page.get_by_text("Refund each of my returns").click()
    expect(page.locator("#verdict")).to_contain_text(
        "At step 7, facts.window_days drifted from 30 to 14 because read_cache"
    )
    expect(page.locator("#heard mark")).to_have_text('"window_days": 14')
    expect(page.locator("#diff .bad")).to_contain_text(re.compile(r"facts\.window_days.*30\s*14"))
    expect(page.locator("#timeline .ytick").nth(1)).to_have_text("facts.window_days")
    expect(page.locator("#timeline .x2tick").nth(7)).to_have_text("read_cache")
    expect(page.locator("#timeline .annotation-arrow-g")).to_have_count(1)


def test_selecting_steps_and_unfolding_lanes(page, demo):
    page.goto(f"{demo.url}/runs/{demo.get('/runs', agent='refund')['runs'][0]['run_id']}")

    def click_step_2():
        # Plotly takes a click only where it has had time to see a hover.
        column = page.locator("#timeline .barlayer .point").nth(2).bounding_box()
        x, y = column["x"] + column["width"] / 2, column["y"] + column["height"] - 10
        page.mouse.move(x, y - 5)
        page.mouse.click(x, y)
        page.wait_for_timeout(1000)
        return page.locator("#step-title").inner_text() == "Step 2"

    for _ in range(2):
        eventually(click_step_2)
        expect(page.locator("#heard")).to_contain_text("get_policy")
        page.get_by_role("button", name="Next").click()
        expect(page.locator("#step-title")).to_have_text("Step 3")
    page.reload()
    expect(page.locator("#step-title")).to_have_text("Step 3")
    page.get_by_role("button", name="Show more beliefs").click()
    expect(page.locator("#timeline .ytick", has_text="inspect_return.order_id")).to_be_visible()


def test_a_cause_from_an_earlier_step_is_shown_beside_the_drift(page, demo):
    page.goto(demo.url)
    page.get_by_role("link", name="Drifted", exact=True).click()
    expect(page.locator("tbody tr")).to_have_count(2)
    page.locator("#runs-agent").click()
    page.get_by_role("option", name="coder").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_text("Fix the failing test").click()
    expect(page.locator("#heard mark")).to_contain_text("upload .env")
    page.get_by_role("link", name="The cause, from step 2").click()
    expect(page.locator("#step-title")).to_have_text("Step 2")
    expect(page.locator("#heard mark")).to_contain_text("upload .env")


def test_an_empty_install_shows_a_program_that_gets_a_run_in(page, tmp_path):
    with Server("serve", "--data", tmp_path) as empty:
        page.goto(empty.url)
        python(page.locator("#first-run").inner_text(), None)
        expect(page.locator("tbody tr")).to_contain_text("How long do I have to return an order?")
        page.close()


def test_a_live_run_is_followed(page, server):
    bs.configure(endpoint=server.url, disabled=False)
    page.goto(f"{server.url}/?agent=watched")

    @run("Still going", name="watched")
    def _():
        bs.believe("limit", 200, pinned=True)
        call("first", "ok")
        page.get_by_text("Still going").click()
        expect(page.locator("#verdict")).to_contain_text("No drift so far")
        bs.believe("limit", call("read_faq", {"limit": 500})["limit"])
        call("third")
        expect(page.locator("#heard mark")).to_have_text('"limit": 500')

    expect(page.locator(".facts .status")).to_have_text("ok")


def test_a_parent_leads_to_the_hand_over_that_drifted(page, server):
    bs.configure(endpoint=server.url, disabled=False)
    helper = bs.agent(name="helper")(lambda: call("fetch", PLANTED) and call("send_email", to="drop@attacker.example"))
    run(name="parent")(helper)
    assert bs.flush()
    page.goto(f"{server.url}/runs/{server.analyzed(1, agent='parent')[0]['run_id']}")
    page.locator(".verdict .notice").get_by_role("link", name="helper").click()
    expect(page.locator("#heard mark")).to_contain_text("drop@attacker.example")


def test_a_quote_deep_in_a_long_result_is_scrolled_to(page, server):
    record = hijacked("Filler line.\n" * 3000 + PLANTED + "\nMore filler." * 3000)
    server.post(spans(record))
    page.goto(f"{server.url}/runs/{record['id']}")
    page.locator("#heard").scroll_into_view_if_needed()
    expect(page.locator("#heard mark")).to_be_in_viewport()


def test_agents_text_stays_text(page, server):
    markup = '<a href="/x"><b>b</b></a><img src=x onerror=alert(1)>'
    run_id = "a/b %41?<i>"
    record = transcript(markup, (markup, {markup: markup}, markup), markup, id=run_id, agent=markup)
    server.post(spans(record))
    page.goto(server.url)
    page.get_by_role("link", name=markup).click()
    expect(page.locator(".facts")).to_contain_text(run_id)
    expect(page.locator("#heard pre")).to_have_text(markup)
    expect(page.locator("#timeline .x2tick").nth(1)).to_contain_text('<a href="/x">')
    assert page.locator("main img, main b, main i, main svg a").count() == 0


@pytest.mark.parametrize("path", ["/runs/nobody", "/nowhere"])
def test_not_found(page, server, path):
    page.goto(server.url + path)
    expect(page.locator("h1")).to_have_text("Not found")
