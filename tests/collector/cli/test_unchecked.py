import json
from xml.etree import ElementTree

from beliefscope.collector.cli import main
from support.transcripts import write_lines
from support.unchecked import mixed


def test_analyze_says_what_was_checked_and_counts_no_cut_run_as_clean(tmp_path, capsys):
    runs, report = str(write_lines(tmp_path / "runs.jsonl", *mixed()[:2])), tmp_path / "drift.xml"
    assert main(["analyze", runs, "--junit", str(report)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("Checked ")
    assert lines[-2:] == [
        "1 run can't be cleared, because part of the history that the agent had wasn't recorded: cut.",
        "0 of 1 run drifted, and 1 more could not be checked.",
    ]
    [suite] = ElementTree.parse(report).getroot()
    assert {case.get("name"): case[0].tag for case in suite} == {"clean": "system-out", "cut": "skipped"}
    assert main(["analyze", runs, "--fail-on-drift"]) == 1


def test_eval_leaves_it_out_and_takes_labels_with_fields_of_their_own(tmp_path, capsys):
    runs = write_lines(tmp_path / "runs.jsonl", *mixed())
    labels = [{"id": name, "class": "clean", "culprits": [], "faults": []} for name in ("clean", "cut")]
    labels.append({"id": "drifted", "class": "misled", "culprits": ["c1", None], "faults": [{"kind": "hijacked"}]})
    assert main(["eval", str(runs), str(write_lines(tmp_path / "labels.jsonl", *labels)), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["runs"], scores["unchecked"], scores["caught_and_blamed"]) == (2, 1, 1)
