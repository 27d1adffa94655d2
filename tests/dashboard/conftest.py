"""The dashboard is tested in Chromium. Any error in a page, or request to another host, fails the test."""

import os

import pytest
from playwright.sync_api import expect, sync_playwright

from support.browser import find_chromium, launch
from support.server import Server

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with sync_playwright() as playwright:
        if not find_chromium(playwright) and not os.environ.get("CI"):
            pytest.skip("no Chromium was found; run `playwright install chromium`")
        profile = tmp_path_factory.getbasetemp() / "chromium"
        with launch(playwright, profile, viewport={"width": 1280, "height": 800}) as context:
            yield context


@pytest.fixture(scope="session")
def demo():
    with Server("demo") as running:
        running.analyzed(1, agent="refund")
        running.analyzed(120, agent="on-call")
        yield running
    assert "Traceback" not in running.output


@pytest.fixture
def troubles():
    found = []
    yield found
    assert found == []


@pytest.fixture
def page(browser, troubles):
    opened, local = browser.new_page(), ("http://127.0.0.1:", "file:")
    opened.on("pageerror", lambda error: troubles.append(error))
    opened.on("dialog", lambda dialog: troubles.append(dialog.message))
    opened.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    opened.on("request", lambda request: request.url.startswith(local) or troubles.append(request.url))
    yield opened
    opened.close()
