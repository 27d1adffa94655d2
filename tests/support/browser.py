import shutil
from pathlib import Path

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def find_chromium(playwright):
    own = playwright.chromium.executable_path
    names = ("chromium", "chromium-browser", "google-chrome")
    return own if Path(own).exists() else next(filter(None, map(shutil.which, names)), None)


def launch(playwright, profile, **options):
    """With a profile on disk, Chromium keeps the pages' scripts compiled from one test to the next."""
    chromium, program = playwright.chromium, find_chromium(playwright)
    return chromium.launch_persistent_context(profile, executable_path=program, args=_QUIET, **options)
