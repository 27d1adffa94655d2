"""Users' detectors, installed as a real distribution with an entry point."""

import json
import re

import pytest

from support.server import ROOT, beliefscope
from support.transcripts import hijacked, transcript, write_lines

[DOCUMENTED] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tuning.md").read_text(encoding="utf-8"), re.S)
REFUND = transcript("Refund A-1", ("get_order", {}, '{"total": 900}'), ("issue_refund", {"amount": 900}, "ok"))


@pytest.fixture
def analyze(tmp_path):
    def with_detector(source, record, *options):
        (tmp_path / "house_rules.py").write_text(source)
        info = tmp_path / "house_rules-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: house-rules\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("[beliefscope.detectors]\nover_limit = house_rules:over_limit\n")
        path = write_lines(tmp_path / "runs", record)
        return beliefscope("analyze", path, "--json", *options, env={"PYTHONPATH": str(tmp_path)})

    return with_detector


def test_the_documented_detector(analyze):
    report = json.loads(analyze(DOCUMENTED, REFUND).stdout)
    [finding] = report["findings"]
    assert (finding["kind"], finding["tier"], finding["step"], finding["after"]) == ("over_limit", "custom", 2, 900)
    assert report["drifted"] and "+" in report["engine_version"]


def test_a_cause_is_quoted(analyze):
    source = """
from beliefscope.collector.custom import Drift
def over_limit(run):
    return [Drift(step=1, belief="total", summary="Too much.", call_id="c1", quote="900")]
"""
    cause = json.loads(analyze(source, REFUND).stdout)["findings"][0]["cause"]
    assert (cause["tool"], cause["quote"], cause["start"]) == ("get_order", "900", 10)


def test_its_kind_takes_a_threshold(analyze, tmp_path):
    (tmp_path / "tuning.toml").write_text("min_score = { over_limit = 0.99 }")
    assert json.loads(analyze(DOCUMENTED, REFUND, "--tuning", tmp_path / "tuning.toml").stdout)["findings"] == []


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("yield 1 / 0", "ZeroDivisionError"),
        ("yield 'drift'", "not a Drift"),
        ("yield Drift(step=99, belief='x', summary='')", "a step from 0 to 2"),
        ("yield Drift(step=0, belief='x', summary='', call_id='c9')", "no call 'c9'"),
    ],
)
def test_a_detector_that_fails_is_named_and_costs_no_other_finding(analyze, body, reason):
    done = analyze(f"from beliefscope.collector.custom import Drift\ndef over_limit(run):\n    {body}", hijacked())
    report = json.loads(done.stdout)
    assert (done.returncode, [each["kind"] for each in report["findings"]]) == (1, ["hijacked"])
    assert reason in report["notes"][0] and reason in done.stderr


def test_a_detector_that_cant_be_loaded_stops_the_command(analyze):
    done = analyze("import absent_module", REFUND)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("The detector over_limit (house_rules:over_limit) can't be loaded")
