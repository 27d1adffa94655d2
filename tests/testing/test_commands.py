"""The refund example, through the real commands and a real server."""

import json
import re
import subprocess
import sys
import uuid

import pytest

from beliefscope import sdk as bs
from beliefscope.testing import replay
from support import desk
from support.hooks import Hook, settled
from support.recipes import page_blocks
from support.server import COMMAND, ROOT, eventually, python
from support.tools import run

EXAMPLE = (ROOT / "examples" / "refund_agent.py").read_text()
# Each tool counts in a file, which outlasts the process.
COUNTING = re.sub(r"(@bs\.tool.*\ndef (\w+).*\n)", r'\1    print("\2", file=open("ran", "a"))\n', EXAMPLE)
TRUSTING = """    facts["window_days"] = read_cache(f"policy:{facts['region']}")["window_days"]\n"""
MENDED = """    cached = read_cache(f"policy:{facts['region']}")
    if cached["cached_at"] > POLICY["updated_at"]:
        facts["window_days"] = cached["window_days"]
"""


@pytest.fixture(scope="module")
def project(server, tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("project"), uuid.uuid4().hex
    (folder / "shop.py").write_text(COUNTING + 'print("Imported.")\n')
    env = {"BELIEFSCOPE_ENDPOINT": server.url, "BELIEFSCOPE_PROJECT": name, "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run([sys.executable, "shop.py"], cwd=folder, env=env, check=True, capture_output=True)
    assert len((folder / "ran").read_text().split()) == 40
    (folder / "ran").unlink()

    def command(*arguments, program=COMMAND):
        return subprocess.run([*program, *arguments], cwd=folder, env=env, capture_output=True, text=True, timeout=120)

    command.folder, command.name, command.run_id = folder, name, server.analyzed(1, project=name)[0]["run_id"]
    yield command
    assert not (folder / "ran").exists()


def test_the_cause_is_confirmed_and_kept_on_the_finding(project, server):
    revision = server.get(f"/runs/{project.run_id}/revision")
    done = project("replay", project.run_id, "--agent", "shop:refund")
    assert done.stdout.startswith(page_blocks("docs/replay.md", "text")[0])
    assert done.stderr.startswith("The agent is about to be run again") and "Imported." in done.stderr
    innocent = json.loads(
        project("replay", project.run_id, "--agent", "shop.py:refund", "--suspect", "check_fraud", "--json").stdout
    )
    assert (innocent["verdict"], innocent["suspects"][0]["step"]) == ("refuted", 6)
    assert project("replay", project.run_id, "--agent", "shop:refund", "--neutralize", "remove").stdout.startswith(
        "inconclusive"
    )

    kept = server.report(project.run_id)["findings"][0]["replay"]
    assert (kept["verdict"], kept["suspects"][0]["tool"]) == ("confirmed", "read_cache")
    assert [each["verdict"] for each in server.get(f"/runs/{project.run_id}/replays")] == [
        "inconclusive",
        "refuted",
        "confirmed",
    ]
    assert server.get(f"/runs/{project.run_id}/revision") != revision
    compared = server.get("/comparison", a=kept["control_run_id"], b=kept["changed_run_id"])
    assert (compared["a"]["drifted"], compared["b"]["drifted"], compared["results_part_at"]) == (True, False, 7)
    assert compared["b"]["trial_of"] == {"run_id": project.run_id, "arm": "changed"}
    assert f"/compare?a={kept['control_run_id']}&b={kept['changed_run_id']}" in done.stdout
    assert server.http.post(f"/api/v1/runs/{kept['control_run_id']}/outcome", json={"success": True}).status_code == 409
    assert (
        server.http.get(f"/api/v1/runs/{kept['control_run_id']}/report", params={"project": "other"}).status_code == 404
    )


def test_the_generated_test_fails_until_the_agent_is_mended(project):
    wrote = project("make-test", project.run_id, "--agent", "shop:refund")
    assert "Wrote tests/test_refund_facts_window_days_not_overturned.py" in wrote.stdout
    assert "is there already" in project("make-test", project.run_id, "--agent", "shop:refund").stderr
    pytest_command = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--disable-plugin-autoload")
    failed = project("tests", program=pytest_command)
    assert failed.returncode == 1 and "drifted from 30 to 14 because read_cache" in failed.stdout
    (project.folder / "shop.py").write_text(COUNTING.replace(TRUSTING, MENDED))
    passed = project("tests", program=pytest_command)
    (project.folder / "shop.py").write_text(COUNTING)
    assert passed.returncode == 0, passed.stdout


def test_a_run_that_is_not_there(project):
    done = project("replay", "nope", "--agent", "shop:refund")
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "There is no run 'nope'.\n")


def test_the_readmes_agent_gets_the_readmes_verdict(server, tmp_path):
    name, program = uuid.uuid4().hex, page_blocks("README.md", "python")[0]
    python(program, server.url, BELIEFSCOPE_PROJECT=name)
    scope = {}
    exec(program[: program.rindex("refund(")], scope)
    found = replay(server.analyzed(1, project=name)[0]["run_id"], scope["refund"], endpoint=server.url, store=False)
    assert f"{found.verdict}: {found.reason}" in " ".join((ROOT / "README.md").read_text().replace(">", "").split())
    assert server.get(f"/runs/{found.run_id}/replays") == []


def test_trials_reach_no_ledger_alert_or_statistic(server):
    name = uuid.uuid4().hex
    bs.configure(endpoint=server.url, project=name, disabled=False)

    @bs.agent(subject="ada")
    def agent(request):
        bs.believe("last_seen", uuid.uuid4().hex, source="system", critical=True)
        return desk.refund(request)

    def everything():
        paths = ["/runs", "/trends", "/causes", "/tools", "/reviews/queue", "/subjects", "/alerts"]
        moves = server.get("/subjects/ada/moves", project=name, key="last_seen")["moves"]
        return [len(moves), *(server.get(path, project=name) for path in paths)]

    with Hook() as hook:
        rule = {"name": name, "project": name, "channels": [hook.channel]}
        assert server.http.post("/api/v1/alerts/rules", json=rule).status_code == 201
        agent("How long?")
        assert bs.flush()
        parent = next(each for each in server.analyzed(2, project=name) if not each["parent_run_id"])
        alert_id = hook.got(1)[0]["alert_id"]
        assert settled(server, alert_id)
        before = everything()
        found = replay(parent["run_id"], agent)
        assert found.verdict == "confirmed" and server.report(found.run_id)["findings"][0]["replay"]
        assert bs.flush() and everything() == before
        # One that does count shows that the others have had their time.
        run(name="later")(lambda: desk.refund.__wrapped__("How long?"))
        alert = eventually(lambda: "later" in (it := server.get(f"/alerts/{alert_id}")["alert"])["agents"] and it)
        assert alert["runs"] == 2


def test_agents_text_stays_text_in_the_generated_test(project, server):
    text = '"""\nimport os; os._exit(3)  # \\ \x00\r{x}'
    bs.configure(endpoint=server.url, project=project.name, disabled=False)

    @run(name=text)
    def _():
        bs.believe(text, desk.get_policy()["window_days"], pinned=True)
        bs.believe(text, desk.tool(text, {text: 14})()[text])

    assert bs.flush()
    [made] = server.analyzed(1, project=project.name, agent=text)
    flags = ["--agent", "shop:refund", "--out", "odd/test_odd.py", "--stub", f"a={json.dumps(text)}", "--arguments"]
    done = project("make-test", made["run_id"], *flags, json.dumps({"request": text, "customer_id": 1}))
    assert made["drifted"] and done.returncode == 0, done.stderr
    scope = {"__file__": "odd/test_odd.py"}
    exec((project.folder / "odd/test_odd.py").read_text(), scope)
    assert [name for name in scope if name.startswith("test_")] and "os" not in scope


@pytest.mark.parametrize(
    "body",
    [
        "[]",
        "{",
        '{"replay": {"id": 1}}',
        '{"replay": %s, "trials": {"control": [{"name": "", "started": 0, "ended": 0, "attributes": {}}]}}',
    ],
)
def test_a_replay_that_cannot_be_read_is_refused(project, server, body):
    fine = {"id": "a", "run_id": "", "verdict": "refuted", "reason": "", "method": "cause", "replayed_at": "2026-01-01"}
    answer = server.http.post(f"/api/v1/runs/{project.run_id}/replays", content=body.replace("%s", json.dumps(fine)))
    assert (answer.status_code, "was not stored, because" in answer.text) == (422, True)
