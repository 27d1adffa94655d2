import json
import re

from support.receiver import reserved_port
from support.server import beliefscope, eventually
from support.transcripts import PLANTED, hijacked, transcript, write_lines


def test_import_and_analyze_give_the_same_reports(server, tmp_path):
    records = [hijacked(), transcript("Hi", "Hello"), hijacked(page={"text": PLANTED, "n": float("nan")})]
    path = write_lines(tmp_path / "runs.jsonl", *records)
    for _ in range(2):
        imported = beliefscope("import", path, "--agent", "saved", env={"BELIEFSCOPE_ENDPOINT": server.url})
        assert (imported.returncode, imported.stdout) == (0, f"Imported 3 runs. Open {server.url}\n")
        assert "100%" in imported.stderr
    analyzed = beliefscope("analyze", path, "--agent", "saved", "--json")
    reports = [json.loads(line) for line in analyzed.stdout.splitlines()]
    assert (analyzed.returncode, [report["drifted"] for report in reports]) == (0, [True, False, True])
    assert reports == [server.report(record["id"]) for record in records]
    assert reports[0]["findings"][0]["cause"]["call_id"] == "c1"
    server.analyzed(3, agent="saved")


def test_importing_an_id_with_other_content_replaces_the_run(server, tmp_path):
    cut_short = hijacked(id="again", agent="zeta")
    cut_short["messages"][4:] = []
    for record in (cut_short, transcript("Hi", "Hello", id="again", agent="alpha")):
        beliefscope("import", write_lines(tmp_path / "runs", record), "--endpoint", server.url, "--project", "again")
    [listed] = eventually(lambda: server.get("/runs", project="again", drifted=False)["runs"])
    assert (listed["agent"], listed["request"], listed["steps"], listed["status"]) == ("alpha", "Hi", 1, "ok")
    assert (server.report("again")["steps"], server.report("again")["findings"]) == (1, [])


def test_analyze_prints_sentences_and_no_control_characters(tmp_path):
    path = write_lines(tmp_path / "runs", hijacked(PLANTED.replace("customer", "\x1b[2J"), id="a\x1b]0;x\x07"))
    output = beliefscope("analyze", path).stdout
    assert re.search(r"hijacked 0\.\d\d  At step 1, the agent chose to call send_email", output)
    assert output.endswith("1 of 1 run drifted.\n") and "\x1b" not in output


def test_problems_are_named_and_fail_the_command_after_the_rest_is_done(tmp_path):
    path = write_lines(tmp_path / "runs", hijacked(id="same"), transcript("Hi", id="same"), {"no": "messages"})
    done = beliefscope("analyze", tmp_path / "absent", path, "--json")
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 1)
    absent, repeated, bad = done.stderr.splitlines()
    assert "no such file" in absent and "the id 'same'" in repeated and "line 3" in bad


def test_import_with_no_server(tmp_path):
    with reserved_port() as holder:
        done = beliefscope("import", tmp_path, "--endpoint", f"http://127.0.0.1:{holder.getsockname()[1]}")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "start `beliefscope serve`" in done.stderr
