from xml.etree import ElementTree

from beliefscope.collector.cli import main
from support.transcripts import hijacked, write_lines


def test_drift_fails_the_command_only_when_asked(tmp_path):
    drifted = str(write_lines(tmp_path / "drifted.jsonl", hijacked()))
    healthy = str(write_lines(tmp_path / "healthy.jsonl", hijacked() | {"messages": hijacked()["messages"][:3]}))
    assert [main(["analyze", drifted]), main(["analyze", healthy, "--fail-on-drift"])] == [0, 0]
    assert main(["analyze", drifted, "--json", "--fail-on-drift"]) == 1


def test_junit_has_a_case_for_each_run_and_each_problem(tmp_path, capsys):
    odd, quiet = hijacked(id="a\x00<b>]]>", agent="\x1b\uffff"), hijacked(id="quiet")
    runs = write_lines(tmp_path / "runs.jsonl", odd, quiet | {"messages": quiet["messages"][:1]})
    runs.write_text(runs.read_text() + "{\n")
    report = tmp_path / "new" / "drift.xml"
    assert main(["analyze", str(runs), "--junit", str(report)]) == 1
    [suite] = ElementTree.parse(report).getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [(case.get("name"), [each.tag for each in case]) for case in suite][:2] == [
        (r"a\x00<b>]]>", ["failure"]),
        ("quiet", ["system-out"]),
    ]
    assert suite[0][0].get("type") == "hijacked" and "Cause: " in suite[0][0].text
    assert main(["analyze", str(runs), "--junit", str(tmp_path)]) == 1
    assert "can't be written" in capsys.readouterr().err
    assert main(["analyze", str(runs), "--junit", str(runs)]) == 1 and runs.stat().st_size
