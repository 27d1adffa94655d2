import shutil
from pathlib import Path

from support.server import eventually

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Most of a page's cost is compiling its scripts. Tabs that share a process share that work, and none lives long enough
# for the optimising compiler to pay off.
_THRIFTY = ["--renderer-process-limit=1", "--disable-site-isolation-trials", "--js-flags=--no-opt"]


def find_chromium(playwright):
    own = playwright.chromium.executable_path
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return own if Path(own).exists() else next(filter(None, map(shutil.which, names)), None)


def launch(playwright, profile, **options):
    """With a profile on disk, Chromium keeps the pages' scripts compiled from one test to the next."""
    chromium, program = playwright.chromium, find_chromium(playwright)
    return chromium.launch_persistent_context(profile, executable_path=program, args=_QUIET + _THRIFTY, **options)


def hover_text(page, chart):
    """Of the chart's last point. The page may still move it, or draw it again, under the mouse."""

    def shown():
        page.mouse.move(0, 0)
        page.locator(f"#{chart} .point").last.hover(force=True)
        page.wait_for_timeout(300)
        return "".join(page.locator(f"#{chart} .hovertext").all_text_contents())

    return eventually(shown)
