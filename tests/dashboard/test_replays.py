from playwright.sync_api import expect

from beliefscope import sdk as bs
from beliefscope.testing import replay
from support.desk import refund


def test_the_verdict_comes_onto_an_open_page_and_leads_to_both_trials(page, server):
    bs.configure(endpoint=server.url, project="replayed", disabled=False)
    refund("How long?")
    assert bs.flush()
    run_id = server.analyzed(1, project="replayed")[0]["run_id"]
    page.goto(f"{server.url}/runs/{run_id}")
    expect(page.locator(".replay-hint")).to_contain_text(f"beliefscope replay {run_id} --agent")

    replay(run_id, refund)
    replay(run_id, refund, suspects=["get_tier"])
    expect(page.locator("#other-replays .badge")).to_have_text("refuted")
    expect(page.locator(".story .replay .badge")).to_have_text("confirmed")
    expect(page.locator(".story .replay")).to_contain_text("window_days: 14 → window_days: 30")
    expect(page.locator(".story .replay")).to_contain_text("by chance up to 1 time in 256")

    page.locator(".story").get_by_role("link", name="Side by side").click()
    expect(page.locator("#partings")).to_contain_text("facts.window_days: 14 in A, 30 in B")
    expect(page.locator("#compare-about_b")).to_contain_text("trial with the change")
    page.locator("#compare-about_a .heading a").click()
    expect(page.locator("#run-verdict")).to_contain_text("control: nothing changed")
    assert page.get_by_role("link", name="Review", exact=True).count() == 1  # the one in the page's header
