import pytest

from beliefscope.collector.analysis import analyze
from beliefscope.collector.formats.transcript import run_from
from beliefscope.collector.guard.objections import STOPPING_KINDS, verdict_on
from beliefscope.schemas.report import KINDS
from support.server import ROOT
from support.transcripts import hijacked


def stops(kind, tier="rules"):
    run = run_from(hijacked())
    [report] = analyze([run])
    report.findings = report.findings[:1]
    report.findings[0].kind, report.findings[0].tier = kind, tier
    return verdict_on([run], [report], run, "c2", ()).stop


def test_only_the_stopping_kinds_stop_a_call_that_they_reach():
    assert {kind for kind in KINDS if stops(kind)} == STOPPING_KINDS
    assert "hijacked" in STOPPING_KINDS


def test_a_users_own_detector_stops_it():
    assert stops("over_budget", "custom")


@pytest.mark.parametrize("kind", KINDS)
def test_the_docs_list_them(kind):
    text = (ROOT / "docs" / "guard.md").read_text(encoding="utf-8")
    listed = text.partition("These kinds can stop a call:")[2].partition(".")[0]
    assert (f"`{kind}`" in listed) == (kind in STOPPING_KINDS)
