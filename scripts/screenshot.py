"""Retakes docs/run-page.png from a running `beliefscope demo`. Its argument is the demo's address."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 1060})
        page.goto(sys.argv[1])
        page.get_by_text("Refund each of my returns").click()
        page.locator("#timeline .annotation-arrow-g").wait_for()
        page.mouse.move(0, 0)
        page.wait_for_timeout(1000)
        page.screenshot(path=Path(__file__).resolve().parents[1] / "docs" / "run-page.png")
