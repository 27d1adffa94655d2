import gzip
import json
import subprocess

from support import scenario
from support.saved import analyzed, lines, otlp_json
from support.server import COMMAND
from support.transcripts import hijacked, request_of, spans


def test_a_folder_is_read_in_order_without_its_unrelated_files(tmp_path):
    files = {
        "b.log": lines([hijacked(id="b")]).encode(),
        "a.json": json.dumps(hijacked(id="a"), indent=2).encode("utf-16"),
        "older/c.jsonl.gz": gzip.compress(lines([hijacked(id="c")]).encode()),
        ".hidden.json": lines([hijacked(id="hidden")]).encode(),
        ".git/d.json": lines([hijacked(id="hidden")]).encode(),
        "README.md": b"# Runs\n\n[What](they.md) are.\n",
        "labels.jsonl": lines([{"id": "a", "class": "misled"}] * 200).encode(),
        "chart.png": bytes(range(256)),
        "people.json": b'[{"name": "Ada", "role": "admin"}]',
        "empty.jsonl": b"",
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    (tmp_path / "older" / "loop").symlink_to(tmp_path)
    done = analyzed(tmp_path)
    assert (done.code, done.ids) == (0, ["a", "b", "c"])
    assert done.errors == [f"Skipped 5 files with no runs, such as {tmp_path / 'README.md'}."]

    (tmp_path / "cut.json").write_text('{"messages": [')
    done = analyzed(tmp_path)
    assert (done.code, done.ids) == (1, ["a", "b", "c"]) and "cut.json, line 1: it is not JSON" in done.errors[0]


def test_an_empty_folder_is_a_problem(tmp_path):
    assert analyzed(tmp_path) == (1, [], [f"{tmp_path}: it holds no runs."])


def test_a_runs_spans_may_be_spread_over_files_and_repeated(tmp_path):
    every = [span for pair in zip(spans(hijacked(id="a")), spans(hijacked(id="b")), strict=True) for span in pair]
    other = [{"resourceMetrics": []}, {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {}}]}]}]}]
    for name, some in {"1": every[9:], "2": every[:12]}.items():
        (tmp_path / name).write_text(lines([*other, *(otlp_json(request_of([span])) for span in some)]))
    done = analyzed(tmp_path)
    assert (done.code, done.ids, [report["drifted"] for report in done.reports]) == (0, ["a", "b"], [True, True])


def test_copies_in_other_encodings_and_through_a_pipe_are_imported_once(server, tmp_path):
    def imported(*files, piped=b""):
        command = [*COMMAND, "import", *files, "--endpoint", server.url, "--project", "copies"]
        return subprocess.run(command, input=piped, capture_output=True, timeout=120)

    (tmp_path / "a.json").write_text(json.dumps({"messages": scenario.messages()}))
    (tmp_path / "b.json").write_text(json.dumps(scenario.messages(), indent=2), encoding="utf-16")
    assert imported(tmp_path).stdout.startswith(b"Imported 1 run.")
    [first] = server.analyzed(1, project="copies")
    done = imported("-", piped=gzip.compress(("oops\n" + lines(scenario.messages())).encode("utf-16")))
    assert done.returncode == 1 and done.stdout.startswith(b"Imported 1 run.")
    assert b"standard input, line 1: it is not JSON" in done.stderr
    assert server.analyzed(1, project="copies") == [first]
    assert scenario.top_finding(server.report(first["run_id"], project="copies")) == scenario.TOP_FINDING
