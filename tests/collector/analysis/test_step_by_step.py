"""One step at a time gives the same reports as all at once, whenever they are asked for."""

import random
from dataclasses import replace

import pytest

from beliefscope.collector.analysis import Analyser, examine
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.schemas.report import KINDS
from support.conversations import conversation, pieces_of
from support.fields import travel_desk


def give(analysis, piece):
    method, *arguments = piece
    getattr(analysis, method)(*arguments)


def verdict(analysis):
    reports = sorted(analysis.reports(), key=lambda report: report.run_id)
    return reports, {report.run_id: analysis.beliefs(report.run_id) for report in reports}


def at_once(pieces):
    analysis = Analyser()
    for piece in pieces:
        give(analysis, piece)
    return verdict(analysis)


@pytest.mark.parametrize("seed", range(40))
def test_reports_on_the_way_are_those_of_what_has_come_and_change_nothing(seed):
    rng, runs, analysis = random.Random(seed), conversation(seed), Analyser()
    pieces = pieces_of(runs)
    for count, piece in enumerate(pieces, 1):
        give(analysis, piece)
        if seed % 2 or rng.random() < 0.3:
            so_far = verdict(analysis)
            assert rng.random() > 0.1 or so_far == at_once(pieces[:count])
    assert analysis.report(runs[0].identity.run_id) == examine(runs).reports[0]
    assert verdict(analysis) == tuple(examine(runs))


@pytest.mark.parametrize("seed", range(12))
def test_pieces_that_come_late_twice_or_never_give_the_same_reports(seed):
    rng, runs, analysis = random.Random(seed), conversation(seed, moves=6), Analyser()
    for run in runs:
        run.steps = [step for step in run.steps if rng.random() > 0.1]
    starts = [piece for piece in pieces_of(runs) if piece[0] == "start"]
    others = [piece for piece in pieces_of(runs) if piece[0] != "start"]
    early = [("step", run_id, replace(step, closed=False, diff=[])) for kind, run_id, step in others if kind == "step"]
    for piece in [*rng.sample(starts, len(starts)), *early[:3], *rng.sample(others, len(others)), others[0]]:
        give(analysis, piece)
        analysis.reports()
    reports, beliefs = verdict(analysis)
    assert (reports, beliefs) == tuple(examine(runs))
    assert [report.gaps for report in reports] == [run.gaps for run in runs]


def test_a_long_agent_with_a_report_after_each_step_of_its_own(received):
    travel_desk.run(0, "unstable")
    runs, analysis = sorted(received.runs(), key=lambda run: run.identity.run_id), Analyser()
    turns = {run.identity.run_id for run in runs if not run.identity.parent_run_id}
    for piece in pieces_of(runs):
        give(analysis, piece)
        if piece[0] == "step" and piece[1] in turns:
            analysis.reports()
    assert verdict(analysis) == tuple(examine(runs))


def test_the_conversations_hold_every_kind_that_they_are_meant_to():
    found = {each.kind for seed in range(40) for one in examine(conversation(seed)).reports for each in one.findings}
    assert found >= set(KINDS[: KINDS.index("wrong") + 1])


@pytest.mark.parametrize("hand_overs", [False, True])
def test_what_comes_in_order_is_read_once(hand_overs):
    seen = []

    class Counting(Check):
        def see(self, event):
            seen.append(event.at)
            return ()

    runs, analysis = conversation(8, moves=30, hand_overs=hand_overs), Analyser(checks=[Counting])
    turns = {run.identity.run_id for run in runs if not run.identity.parent_run_id}
    for piece in pieces_of(runs):
        give(analysis, piece)
        if piece[0] != "start" and piece[1] in turns:
            analysis.reports()
    assert len(turns) > 1
    assert (len(runs) > len(turns)) == hand_overs
    assert seen == sorted(seen)
