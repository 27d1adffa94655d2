import json
import re

import pytest
from playwright.sync_api import expect

from beliefscope import sdk as bs
from beliefscope.dashboard.api import Api
from beliefscope.schemas.paths import subject_link
from beliefscope.schemas.report import Cause
from support.browser import hover_text
from support.tools import call, run

MARKUP = '<a href="//x.example">%{y}</a>/<img src=x onerror=alert(1)>'
INJECTED = "main img, main a[href^='//'], main svg a"


@pytest.fixture
def confirming(browser):
    """A page that answers each question with the next of `answers`."""
    page = browser.new_page()
    page.answers, page.asked = [], []

    def answer(dialog):
        page.asked.append(dialog.message)
        dialog.accept() if page.answers.pop(0) else dialog.dismiss()

    page.on("dialog", answer)
    yield page
    page.close()


def tells(subject, key, value, name="support"):
    run(f"It is {value}.", name=name, subject=subject)(lambda: bs.believe(key, value, source="user", lasting=True))
    assert bs.flush()


def looks_up(subject, key, value, name="research"):
    run(name=name, subject=subject)(lambda: bs.believe(key, call(name, {"found": value})["found"], lasting=True))
    assert bs.flush()


def test_the_example_tells_its_story(page, demo):
    page.goto(demo.url)
    page.get_by_role("link", name="Subjects").click()
    page.get_by_label("search").fill("1041")
    expect(page.locator("#subjects-range")).to_have_text("1 to 1 of 1")
    page.get_by_role("link", name="customer-1041").click()
    expect(page.locator(".dispute")).to_contain_text(re.compile("quarantined.*LT6010.*DE4450.*hijacked finding"))
    expect(page.locator(".holdings .stale", has_text="now 300")).to_contain_text("✗ 500")
    expect(page.locator(".held tr", has_text="goals.lab.prep_room")).to_contain_text("↳")
    expect(page.locator("#subject-totals")).to_contain_text("Levelled off")
    expect(page.locator("#subject-loss .keys")).to_contain_text("delivery_dock")

    page.locator("#trajectories .ytick", has_text="budget_limit").click()
    fates = page.locator("#subject-moves .heading .badge")
    expect(fates).to_have_text(["replaced", "agreed", "exception", "adopted"])
    page.get_by_title("Show the subject as of then").nth(2).click()
    expect(fates).to_have_text(["exception", "adopted"])
    expect(page.locator(".held tr", has_text="budget_limit")).to_contain_text(re.compile("2000exception.*then 500"))
    page.get_by_label("before conversation").first.click()
    page.get_by_role("option", name=re.compile("^17 ")).click()
    expect(page.locator("#subject-facts")).to_contain_text("16 conversations")

    page.locator("#subject-findings .cause-row", has_text="diverged").click()
    expect(page.locator("#heard mark")).to_contain_text("300")
    page.locator(".cause .other-run").click()
    expect(page.locator(".facts .agent")).to_have_text("support")
    expect(page.get_by_role("link", name="subject customer-1041")).to_be_visible()


def test_a_conflict_arrives_and_is_settled_and_its_text_stays_text(page, server):
    bs.configure(endpoint=server.url, disabled=False, project="settling")
    tells(MARKUP, MARKUP, "Lyon", name=MARKUP)
    page.goto(server.url + subject_link(MARKUP, "settling", key=MARKUP))
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("#subject-outcomes")).to_contain_text("No conversation has a score")
    looks_up(MARKUP, MARKUP, MARKUP)
    expect(page.locator(".dispute")).to_contain_text(f"{MARKUP} is claimed to be {MARKUP}, while Lyon is held")
    expect(page.locator(".held .badge")).to_have_text("contested")
    expect(page.locator("#trajectories .ytick")).to_contain_text('<a href="//x.example">%{y}')
    assert f"conflict: {MARKUP}" in hover_text(page, "trajectories")
    assert page.locator(INJECTED).count() == 0

    page.get_by_label("note").fill("she moved")
    page.get_by_role("button", name="Accept").click()
    expect(page.locator("#subject-moves li").first).to_contain_text(re.compile("accepted.*She moved"))
    expect(page.locator(".disputes")).to_be_hidden()
    expect(page.locator(".held .value")).to_have_text(MARKUP)
    expect(page.locator(".holdings .stale a")).to_have_text("✗ Lyon")


def test_a_claim_is_struck_out_and_the_subject_is_exported_and_erased(confirming, server):
    page = confirming
    bs.configure(endpoint=server.url, disabled=False, project="leaving")
    tells("..", "city", "Lyon")
    tells("..", "city", "Nantes")
    looks_up("..", "city", "Nantes")
    page.goto(f"{server.url}/subjects?project=leaving")
    page.get_by_role("link", name="..", exact=True).click()
    expect(page.locator(".held .value")).to_have_text("Nantes")
    expect(page.locator(".held td:last-child a")).to_have_text("the user")
    page.locator(".held").get_by_role("link", name="city").click()
    page.answers += [False, True, True, True]
    with page.expect_event("dialog"):
        page.get_by_role("button", name="Erase").click()
    for button, value in (("Strike out", "Lyon"), ("Undo", "Nantes"), ("Strike out", "Lyon")):
        page.locator("#subject-moves li", has_text="from the user").get_by_role("button", name=button).first.click()
        expect(page.locator(".held .value")).to_have_text(value)
        expect(page.locator("#subject-moves li")).to_have_count(3 if button == "Undo" else 4)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    assert json.loads(download.value.path().read_text())["subject"] == ".."

    page.get_by_role("button", name="Erase").click()
    expect(page.locator(".banner")).to_contain_text("The subject is erased, with 3 runs")
    assert "This deletes 3 runs" in page.asked[-1] and "It edits no other run." in page.asked[-1]
    assert server.get("/subjects", project="leaving")["total"] == 0


def test_a_cause_in_a_run_that_is_gone_is_no_error(server):
    cause = Cause("erased", "lookup", None, 1, "14 days", 0, 0, 7)
    assert Api(server.url).run("any", "leaving").blamed(cause) == []
