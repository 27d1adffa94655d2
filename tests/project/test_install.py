"""Installs the project into new environments, outside the checkout."""

import json
import runpy
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.server import ROOT, Server
from support.transcripts import hijacked, write_lines

pytestmark = pytest.mark.install


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment(folder, *requirements):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = (sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", "--no-compile")
    run(*pip, *requirements)
    return folder / "bin"


def large_environment(folder, *requirements):
    """By uv where the bootstrap script has installed it, since it has the large packages unpacked already."""
    bootstrap = runpy.run_path(ROOT / "scripts" / "bootstrap.py")
    if not (uv := shutil.which("uv", path=bootstrap["BIN"])):
        return environment(folder, *requirements)
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    env = bootstrap["uv_environment"](bootstrap["pip_settings"]())
    run(uv, "pip", "install", "--python", folder, *requirements, env=env)
    return folder / "bin"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the checkout's files as they are now."""
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Snapshot"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, source)
    [built] = folder.glob("*.whl")
    return built


def test_the_demo_runs(wheel, tmp_path):
    programs = large_environment(tmp_path / "env", f"{wheel}[server]", "--constraint", ROOT / "constraints.txt")
    with Server("demo", command=[programs / "beliefscope"], cwd=tmp_path) as demo:
        assert demo.analyzed(1, agent="refund")[0]["kind"] == "overturned"
        assert demo.http.get("/assets/base.css").headers["content-type"].startswith("text/css")
    shutil.rmtree(tmp_path / "env")


def test_a_git_url_installs_the_same_files_as_the_wheel(source, wheel, tmp_path):
    url = source.as_uri().replace("file://", "git+file://localhost")  # pip before 24 refuses a URL with no host
    environment(tmp_path, f"beliefscope[server] @ {url}", "--no-deps")
    [packages] = tmp_path.glob("lib/*/site-packages")
    with zipfile.ZipFile(wheel) as built:
        names = [name for name in built.namelist() if name.startswith("beliefscope/") or name.endswith("/METADATA")]
        assert "beliefscope/examples/ontology.toml" in names
        assert [name for name in names if (packages / name).read_bytes() != built.read(name)] == []


def test_the_base_install_has_no_server_and_works_on_the_oldest_opentelemetry(wheel, tmp_path, received):
    programs = environment(tmp_path / "env", wheel, "opentelemetry-sdk==1.30.0")
    listing = "import importlib.metadata as m; print(*(d.name for d in m.distributions()))"
    installed = run(programs / "python", "-c", listing, cwd=tmp_path).lower()
    assert "opentelemetry-sdk" in installed
    assert [name for name in ("fastapi", "dash", "plotly", "clickhouse", "chdb", "pydantic") if name in installed] == []

    run("env", f"BELIEFSCOPE_ENDPOINT={received.url}", programs / "python", ROOT / "examples" / "refund_agent.py")
    assert received.findings()[0].step == 7
    saved = write_lines(tmp_path / "runs.jsonl", hijacked())
    assert json.loads(run(programs / "beliefscope", "analyze", saved, "--json"))["drifted"]
    replay = ("replay", ROOT / "tests/testing/refund.v1.json", "--agent", "examples/refund_agent.py:refund", "--json")
    assert json.loads(run(programs / "beliefscope", *replay, cwd=ROOT))["verdict"] == "confirmed"
    refused = subprocess.run([programs / "beliefscope", "serve"], capture_output=True, text=True)
    [sentence] = refused.stderr.splitlines()
    assert (refused.returncode, "needs the server extra" in sentence) == (1, True)
