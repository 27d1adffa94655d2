from playwright.sync_api import expect

from support.transcripts import spans
from support.unchecked import mixed


def test_no_page_calls_a_cut_run_clean_and_a_clean_one_says_what_was_checked(page, server):
    for record in mixed(agent="half shown"):
        server.post(spans(record | {"id": f"shown-{record['id']}"}))
    server.analyzed(3, agent="half shown")
    page.goto(f"{server.url}/runs/shown-clean")
    expect(page.locator("#verdict")).to_contain_text("No drift was found")
    expect(page.locator("#coverage").get_by_text("because no belief was declared")).to_be_visible()
    exported = server.http.get("/export/run.html", params={"id": "shown-clean"})
    assert "because no belief was declared" in exported.text
    page.goto(f"{server.url}/?agent=half+shown")
    expect(page.locator("#overview-totals")).to_contain_text("50% of the runs, from 1 cause; 1 unchecked run left out")
    page.locator("#overview-totals").get_by_text("Unchecked", exact=True).click()
    expect(page.locator(".ag-center-cols-container .badge")).to_have_text(["history cut"])
    page.get_by_role("link", name="When does the shop open?").click()
    expect(page.locator("#verdict")).to_contain_text("can't be cleared of drift")
