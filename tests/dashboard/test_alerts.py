import re

from playwright.sync_api import expect

from beliefscope import sdk as bs
from support.hooks import Hook, refund
from support.server import Server


def test_from_a_finding_to_a_rule_an_alert_and_a_silence(page, troubles, tmp_path):
    with Server("serve", "--data", tmp_path) as server, Hook() as hook:
        bs.configure(endpoint=server.url, disabled=False)
        refund("refund", tool="<b>cache</b>")
        assert bs.flush()
        page.goto(f"{server.url}/runs/{server.analyzed(1)[0]['run_id']}")
        page.get_by_role("link", name="Alert", exact=True).click()
        preview = page.locator("#rule-preview")
        expect(preview).to_contain_text(re.compile("would have raised 1 alert.*<b>cache</b> overturned window_days"))
        page.get_by_label("Least score").fill("0.99")
        expect(preview).to_contain_text("It would not have fired")
        page.get_by_label("Least score").fill("0.6")
        expect(preview).to_contain_text("1 alert")
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#rule-said")).to_contain_text("url: Field required")
        page.get_by_label("URL").fill(hook.url)
        page.get_by_role("button", name="Send a test").click()
        expect(page.locator("#rule-said")).to_contain_text("HTTP 200")
        page.get_by_role("button", name="Save").click()

        page.get_by_role("link", name="refund: overturned window_days").click()
        expect(page.get_by_role("checkbox")).to_be_checked()
        assert server.get("/alerts/rules")["rules"][0]["exact"]
        assert "T0PS3CRET" not in page.content()
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("button", name="Delete")).to_be_visible()
        hook.answers.append((503, {}, b""))
        refund("refund", tool="<b>cache</b>")
        page.goto(hook.got(3)[2]["alert_link"])
        expect(page.locator("#alert-deliveries")).to_contain_text(re.compile("delivered.*HTTP 503.*HTTP 200"))
        page.get_by_role("button", name="Acknowledge").click()
        page.get_by_role("button", name="Silence for 2 hours").click()
        expect(page.locator(".alert .badge")).to_have_text(["firing", "acknowledged", "silenced"])
        page.goto(f"{server.url}/alerts?view=silences")
        expect(page.locator(".listed")).to_contain_text(re.compile("rule refund: overturned window_days.*exact text"))
        page.get_by_role("button", name="End now").click()
        expect(page.get_by_text("Nothing is silenced")).to_be_visible()
        page.get_by_label("Agent").fill("coder")
        page.get_by_role("button", name="Silence", exact=True).click()
        expect(page.locator(".listed")).to_contain_text("agent coder")
        page.close()
