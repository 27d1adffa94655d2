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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\(([^)#:]+)[#)]", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
