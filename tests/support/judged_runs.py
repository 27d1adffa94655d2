"""Runs that a scripted judge has read, with no model and no server."""

from typing import NamedTuple

from beliefscope.collector.analysis import examine
from beliefscope.collector.analysis.judge import Transcript
from beliefscope.collector.formats.transcript import run_from
from support.transcripts import transcript


class Judged(NamedTuple):
    report: object
    points: list


def run_of(turns):
    return run_from(transcript(*turns, id="run"))


def questions_of(runs, window=64_000):
    asked = Transcript(runs, examine(runs))
    return [each for run in runs for each in asked.questions(run.identity.run_id, window)]


def judge(runs, script, window=64_000):
    """Give the runs the answers of a script, which takes a request's messages. Return the questions."""
    by_id, questions = {run.identity.run_id: run for run in runs}, questions_of(runs, window)
    for each in questions:
        by_id[each.run_id].judgements.append(each.judgement(script(each.messages), "model"))
    return questions


def judged(turns, script, window=64_000):
    judge(runs := [run_of(turns)], script, window)
    [report], beliefs = examine(runs)
    return Judged(report, beliefs["run"])
