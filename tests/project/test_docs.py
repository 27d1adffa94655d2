import re

import pytest

from support.recipes import page_blocks as blocks
from support.server import ROOT, beliefscope, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_readmes_agent_drifts_as_it_says(received):
    python(blocks("README.md", "python")[0], received.url)
    assert received.findings()[0].summary in " ".join(
        (ROOT / "README.md").read_text(encoding="utf-8").replace(">", "").split()
    )


def test_the_documented_transcript_is_read_as_documented(tmp_path):
    (tmp_path / "run.json").write_text(blocks("docs/files.md", "json")[0])
    assert beliefscope("analyze", tmp_path / "run.json").stdout == blocks("docs/files.md", "text")[0]


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"(?m)^#+ (.*)", prose_of(target)) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], file
