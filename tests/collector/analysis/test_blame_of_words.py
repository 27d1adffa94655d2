"""Contamination and recovery of findings about words, with a reader and a check that are as small as can be."""

import re

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.analysis import analyser
from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.events import Answer, Reply
from beliefscope.collector.analysis.readers.reader import Reader
from support.tools import call, run
from support.transcripts import findings_of

TRUTH = {"rent": 1450, "deposit": 2900}
LEASE = ("get_lease", {}, "See the attachment.")


class Figures(Reader):
    def read(self, event):
        if isinstance(event, Reply) or (isinstance(event, Answer) and not event.repeated):
            for match in re.finditer(r"(rent|deposit) is (\d+)", str(event.value)):
                said = {"belief": match[1], "value": int(match[2]), "quote": match[0]}
                yield Assertion(event.at, event.run, event.step, made_in=event, **said)


class Truthful(Check):
    def see(self, event):
        if isinstance(event, Assertion):
            right = TRUTH[event.belief]
            event.stands("observed" if event.value == right else "contradicted")
            if event.value != right:
                yield Suspicion("misread", event, event.belief, "derived", right, event.value, 0.8, "", right=right)


@pytest.fixture(autouse=True)
def _toys(monkeypatch):
    monkeypatch.setattr(analyser, "READERS", (Figures,))
    monkeypatch.setattr(analyser, "CHECKS", (*analyser.CHECKS, Truthful))


def reached(finding):
    return [(each.type, each.name) for each in finding.contaminated]


def test_a_wrong_figure_reaches_its_reply_and_the_later_calls_replies_and_answers_that_hold_it():
    turns = LEASE, "The rent is 1540.", ("pay", {"amount": 1540}, "ok"), "I sent 1540.", LEASE, "So the rent is 1540."
    [finding] = findings_of("Pay the rent", *turns)
    assert reached(finding) == [("answer", "reply"), ("call", "pay"), ("answer", "reply"), ("answer", "answer")]
    assert finding.recovered is None


def test_saying_the_right_figure_is_a_recovery_and_ends_the_contamination():
    turns = LEASE, "The rent is 1540.", LEASE, "The rent is 1450.", ("book", {"room": 1540}, "ok"), "Done."
    [finding] = findings_of("Pay the rent", *turns)
    assert (finding.recovered.step, finding.recovered.how) == (2, "rent became 1450")
    assert reached(finding) == [("answer", "reply")]


def test_one_message_may_hold_findings_about_several_beliefs():
    findings = findings_of("What do I owe?", LEASE, "The rent is 1540 and the deposit is 2090.")
    assert {each.belief: reached(each) for each in findings} == {key: [("answer", "answer")] for key in TRUTH}


def test_words_that_repeat_a_drifted_declared_value_are_no_second_finding(received):
    @run("The rent is 1450. What do I owe?")
    def _():
        state = bs.watch({"rent": 1450})
        state["rent"] = call("read_advert", {"rent": 1540})["rent"]
        call("wait")
        return "The rent is 1540 and the deposit is 2090."

    assert [(each.kind, each.belief) for each in received.findings()] == [
        ("overturned", "rent"),
        ("misread", "deposit"),
    ]
