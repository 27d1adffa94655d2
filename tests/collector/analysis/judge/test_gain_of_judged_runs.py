"""Judged and unjudged runs share each trend, so being judged mustn't move a measure."""

from beliefscope.collector.runs.analyzed import Analyzed
from support.judge_answers import answer, cite, fault
from support.judged_runs import judged, run_of

TURNS = (
    "Which gate, and is there a lounge?",
    ("get_flight", {}, "Flight: KL 907\nGate: D57"),
    ("get_lounge", {}, "It shuts at midnight, and serves soup."),
    "It leaves from gate D75. The lounge serves soup.",
)


def test_the_judges_beliefs_add_no_information_gain():
    def script(request):
        said = {"said": cite(request, "The lounge serves soup", by_agent=True), "belief": "food", "value": "soup"}
        return answer(fault(request, "gate D75", "Gate: D57", value="D75"), beliefs=[said])

    def gain(report, points):
        return Analyzed(None, run_of(TURNS), None, report, points).measures.information_gain

    report, points = judged(TURNS, script)
    assert "food" in {each.belief for each in points}
    assert gain(report, points) == gain(*judged(TURNS, lambda _: answer()))
