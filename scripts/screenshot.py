"""Retakes the pictures in docs/ from a running `beliefscope demo`. Its argument is the demo's address."""

import shutil
import sys
from pathlib import Path
from urllib.parse import urljoin

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parents[1] / "docs"

if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 930})
        page.goto(urljoin(sys.argv[1], "/"))
        page.locator("#drift_rate-trend .trace").first.wait_for()
        page.screenshot(path=DOCS / "overview.png")
        page.locator(".cause-row", has_text="misread").get_by_text("open the latest").click()
        page.locator("#lanes .annotation-arrow-g").wait_for()
        page.set_viewport_size({"width": 1360, "height": 1400})
        page.mouse.move(0, 0)
        page.wait_for_timeout(1000)
        page.screenshot(path=DOCS / "run-page.png")
        page.get_by_role("link", name="Subjects").click()
        page.get_by_role("link", name="customer-1041").click()
        page.locator("#scores .point").first.wait_for()
        page.mouse.move(0, 0)
        page.wait_for_timeout(1000)
        page.screenshot(path=DOCS / "subject-page.png", full_page=True)
