"""The examples of docs/measures.md, through the SDK and a server."""

import json
import re

import pytest

from beliefscope import sdk as bs
from support.server import ROOT

SHARED, *SECTIONS = re.split(r"(?m)^## ", (ROOT / "docs" / "measures.md").read_text(encoding="utf-8"))


def blocks(section, language):
    return re.findall(rf"```{language}\n(.*?)```", section, re.S)


def narrowed(actual, documented):
    if isinstance(documented, dict):
        return {name: narrowed(actual[name], part) for name, part in documented.items()}
    return (
        [narrowed(*pair) for pair in zip(actual, documented, strict=True)] if isinstance(documented, list) else actual
    )


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.splitlines()[0])
def test_the_example_gives_what_the_page_says(section, server):
    project, names = section.splitlines()[0], {}
    bs.configure(endpoint=server.url, disabled=False, project=project)
    program, *afterwards = blocks(section, "python")
    exec(blocks(SHARED, "python")[0] + program, names)
    assert bs.flush()
    runs = server.analyzed(server.get("/runs", project=project)["total"], project=project)
    path = f"/runs/{runs[0]['run_id']}"
    calls = [each["call_id"] for each in server.get(f"{path}/measures")["information_gain"]["calls"]]
    for block in afterwards:
        exec(block, {"calls": calls, "post": lambda route, body: server.http.post(f"/api/v1{path}/{route}", json=body)})
    documented = json.loads(blocks(section, "json")[0])
    assert narrowed(server.get(f"{path}/measures"), documented) == documented
