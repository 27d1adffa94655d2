import csv
import io
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from beliefscope import sdk as bs
from beliefscope.dashboard.exports.tables import cell
from beliefscope.testing import replay
from support.browser import hover_text
from support.tools import call, run
from support.transcripts import spans, transcript

MARKUP = '=<a href="//x.example">%{y}</a></script><img src=x onerror=alert(1)>'
INJECTED = "main img, main script, main a[href*='//x.example']:not([href^='/']), main svg a"


@pytest.fixture(scope="module")
def hostile(server):
    bs.configure(endpoint=server.url, disabled=False, project="hostile")

    def agent():
        bs.believe(MARKUP, "30 days", pinned=True)
        bs.believe(MARKUP, call(MARKUP, {MARKUP: "14 days"}, writes=False, **{MARKUP: MARKUP})[MARKUP])
        bs.memory_write(MARKUP, MARKUP)
        bs.skill(MARKUP, MARKUP)
        bs.compaction(MARKUP, MARKUP, reason=MARKUP)
        bs.context(history=MARKUP)
        return MARKUP

    def once():
        run(MARKUP, name=MARKUP, version=MARKUP, subject=MARKUP)(agent)

    for _ in range(2):
        once()
    assert bs.flush()
    run_id = server.analyzed(2, project="hostile")[0]["run_id"]
    assert replay(run_id, once, endpoint=server.url, repeat=1).suspects[0].tool == MARKUP
    return run_id


def test_it_stays_text_on_every_page(page, server, hostile):
    tabs = [f"/runs/{hostile}?tab={tab}&" for tab in ("context", "history", "beliefs", "step")]
    shown = {"/?": ".cause-row", "/runs?": ".leads", "/tools?": ".ag-row", "/compare?": ".ag-row"}
    shown |= {"/review?": "#review-item", "/review?type=action&": "#action", **dict.fromkeys(tabs, "#run-panel")}
    for path, place in shown.items():
        page.goto(f"{server.url}{path}project=hostile")
        expect(page.locator(place).first).to_contain_text("</script>")
        if path == "/?":
            expect(page.locator("#drift_rate-trend .legendtext")).to_contain_text('<a href="//x.example">')
        assert page.locator(INJECTED).count() == 0
    expect(page.locator("#lanes .x2tick").nth(1)).to_contain_text('=<a href="//x.examp')
    assert '<a href="//x.example">%{y}</a>' in hover_text(page, "lanes")
    assert page.locator(INJECTED).count() == 0


def test_it_stays_text_in_the_exported_file(page, server, hostile, tmp_path):
    (tmp_path / "run.html").write_bytes(server.http.get("/export/run.html", params={"id": hostile}).content)
    page.goto((tmp_path / "run.html").as_uri())
    expect(page.locator("#lanes .x2tick").nth(1)).to_contain_text('=<a href="//x.examp')
    expect(page.locator(".facts .agent")).to_have_text(MARKUP)
    assert page.locator(INJECTED).count() == 0


@pytest.mark.parametrize("run_id", ["a/b %41?<i>#", "..", "x/steps/1"])
def test_any_run_id_has_a_page(page, server, run_id):
    server.post(spans(transcript("An odd name", id=run_id, agent=f"odd {run_id}")))
    page.goto(f"{server.url}/runs?agent={quote(f'odd {run_id}')}")
    page.get_by_role("link", name="An odd name").click()
    expect(page.locator(".facts")).to_contain_text(f"run {run_id}")


def test_it_is_no_formula_in_a_spreadsheet(server, hostile):
    for name, field, count in (("runs", "request", 2), ("tools", "tool", 1)):
        text = server.http.get(f"/export/{name}.csv", params={"project": "hostile"}).content.decode("utf-8-sig")
        assert [row[field] for row in csv.DictReader(io.StringIO(text))] == [f"'{MARKUP}"] * count


@pytest.mark.parametrize(
    ("value", "written"),
    [("@SUM(1)", "'@SUM(1)"), ("\t-1", "'\t'-1"), ("a;=1", "a;'=1"), ("a\n+1", "a\n'+1"), ("a-b=c", "a-b=c"), (-1, -1)],
)
def test_cells(value, written):
    assert cell(value) == written
