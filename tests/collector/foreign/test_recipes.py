import os
import shutil
import subprocess

import pytest

from support import scenario
from support.recipes import blocks, run_recipe
from support.scripted_model import ScriptedModel
from support.server import ROOT, eventually


def only_report(server, project):
    [run] = eventually(lambda: [run for run in server.get("/runs", project=project)["runs"] if run["status"] == "ok"])
    return server.report(run["run_id"], project=project)


def test_the_opentelemetry_recipe(server):
    settings = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": server.url,
        "OTEL_RESOURCE_ATTRIBUTES": "beliefscope.project=otel-recipe",
    }
    with ScriptedModel() as model:
        run_recipe(blocks("opentelemetry.md")[0], None, model, **settings)
    assert scenario.top_finding(only_report(server, "otel-recipe")) == scenario.TOP_FINDING


@pytest.mark.skipif(not (shutil.which("npm") or os.environ.get("CI")), reason="needs Node and npm")
def test_the_javascript_recipe(server, tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "javascript", tmp_path / "agent")
    (folder / "agent.mjs").write_text(blocks("javascript.md", "js")[0])
    subprocess.run(
        ["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts"], cwd=folder, check=True, timeout=300
    )
    before = {run["run_id"] for run in server.get("/runs", agent="support", project="default", limit=1000)["runs"]}
    env = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url}
    subprocess.run(["node", "agent.mjs"], cwd=folder, env=env, check=True, timeout=60)
    runs = server.get("/runs", agent="support", project="default", limit=1000)["runs"]
    [run_id] = {run["run_id"] for run in runs} - before
    report = server.report(run_id)
    assert (report["status"], report["steps"], report["gaps"], len(report["findings"])) == ("ok", 5, [], 1)
    assert scenario.top_finding(report) == scenario.TOP_FINDING
