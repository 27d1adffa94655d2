"""Beliefs that are read from an agent's words, on the run page."""

import json
import re

from playwright.sync_api import expect

from support.parcels import parcel_chat
from support.transcripts import spans, transcript

STATUS = "parcel P-48213 · status"
MARKUP = ", see <img src=x onerror=alert(1)>"


def open_run(page, server, record):
    server.post(spans(record))
    page.goto(f"{server.url}/runs/{record['id']}")
    expect(page.locator("#lanes .ytick").first).to_be_visible()


def click_point(page, lane, step, steps):
    page.locator("#lanes").scroll_into_view_if_needed()
    area = page.locator("#lanes .nsewdrag").first.bounding_box()
    row = page.locator("#lanes .ytick", has_text=lane).bounding_box()
    page.mouse.click(area["x"] + area["width"] * (step + 0.5) / steps, row["y"] + row["height"] / 2)


def test_the_demo_opens_on_a_misreported_result(page, demo):
    page.goto(re.search(r"^Open (\S+)", demo.output, re.M)[1])
    expect(page.locator(".verdict .spoken blockquote")).to_contain_text("Order #W7731 is delivered")
    expect(page.locator(".verdict .cause blockquote")).to_have_text('"status": "processed"')
    expect(page.locator("#lanes .ytick").nth(1)).to_have_text("order #W7731 · status")
    expect(page.locator(".said-point .standing")).to_have_text("contradicted")
    expect(page.locator(".said-point mark")).to_have_text('"status": "processed"')
    expect(page.locator("#run-legend .standing")).to_have_text(
        ["observed", "computed", "told", "assumed", "contradicted"]
    )


def test_on_a_healthy_run_a_point_leads_to_its_words_and_its_evidence(page, server):
    open_run(page, server, parcel_chat())
    shapes = page.evaluate("document.getElementById('lanes').data.map((each) => [each.name, each.marker?.symbol[0]])")
    assert ["observed", "square"] in shapes and ["computed", "cross"] in shapes
    click_point(page, "total", 2, 3)
    expect(page.locator(".said-point")).to_contain_text(re.compile(r"computed.*The sum: .*15\.75"))
    page.reload()
    click_point(page, "postage", 2, 3)
    expect(page.locator(".said-point .words")).to_contain_text("The postage is $12.50")
    expect(page.locator(".said-point mark")).to_contain_text('"postage": 12.5')
    page.locator(".said-point").get_by_role("link", name="get_parcel, step 1").click()
    expect(page.locator("#run-title")).to_have_text("Step 1")
    expect(page.locator("#heard mark")).to_contain_text('"postage": 12.5')
    expect(page.locator("#heard .bad")).to_have_count(0)
    page.locator("#diff").get_by_role("link", name=STATUS).click()
    expect(page.locator(".history li")).to_contain_text(re.compile('observed.*is pending.*"status": "pending"'))


def test_of_many_lanes_the_contradicted_come_first_with_their_thing_and_arguments_fold(page, server):
    parcels = [{"parcel_id": f"P-{48200 + n}", "status": "pending", "postage": 10.25 + n} for n in range(40)]
    turns = []
    for each in parcels:
        status = "delivered" if each["parcel_id"] == "P-48213" else "pending"
        said = f"Parcel {each['parcel_id']} is {status}. Its postage is ${each['postage']}."
        turns += [("get_parcel", {"parcel_id": each["parcel_id"]}, json.dumps(each)), said, ("user", "And the next?")]
    open_run(page, server, transcript("Where are my parcels?", *turns))
    names = page.locator("#lanes .ytick")
    expect(names).to_have_count(13)
    expect(names.nth(1)).to_have_text(STATUS)
    page.get_by_role("link", name="Show more").click()
    expect(names).to_have_count(61)
    expect(names.nth(2)).to_have_text("parcel P-48213 · postage")
    page.get_by_role("link", name="Show more").click()
    expect(names.filter(has_text="request")).to_have_count(1)
    expect(names.filter(has_text="get_parcel.parcel_id")).to_have_count(0)
    page.locator("#run-fold").get_by_role("link", name="Show arguments").click()
    expect(names.filter(has_text="get_parcel.parcel_id")).to_have_count(1)


def test_on_a_phone_the_points_are_in_view(page, server):
    page.set_viewport_size({"width": 390, "height": 800})
    open_run(page, server, parcel_chat())
    area = page.locator("#lanes .nsewdrag").first.bounding_box()
    assert area["width"] > 280 and area["x"] + area["width"] <= 390


def test_the_words_stay_text_on_the_page_and_in_the_exported_file(page, server, tmp_path):
    record = parcel_chat("delivered", aside=MARKUP)
    open_run(page, server, record)
    injected = page.locator("main img")
    expect(page.locator(".said-point .words")).to_contain_text("<img src=x")
    assert injected.count() == 0
    (tmp_path / "run.html").write_bytes(server.http.get("/export/run.html", params={"id": record["id"]}).content)
    page.goto((tmp_path / "run.html").as_uri())
    expect(page.locator("#step-1 .change", has_text="contradicted")).to_contain_text("<img src=x")
    expect(page.locator("#step-2 .standing")).to_have_text(["observed", "observed", "computed"])
    assert injected.count() == 0
