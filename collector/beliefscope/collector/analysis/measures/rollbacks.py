"""Rollbacks: the steps in which the agent corrects its course, and shows that it does."""

import re
from collections.abc import Sequence

from beliefscope.collector.analysis.ledger.evidence import clause_around
from beliefscope.collector.analysis.measures.changes import BeliefChange
from beliefscope.collector.analysis.read.english.names import UNDOING
from beliefscope.schemas.belief import name_words
from beliefscope.schemas.measures import Rollback, Rollbacks, RollbackSignal
from beliefscope.schemas.report import DRIFT_THRESHOLD, Report
from beliefscope.schemas.run import Call, Run, Step
from beliefscope.schemas.text import preview

# Thrashing: at least this many, in more than this share of the steps.
_MANY, _MANY_SHARE = 3, 0.2
_CORRECTION = re.compile(
    r"\b(?:I was (?:wrong|mistaken)|I made an? (?:mistake|error)|my (?:mistake|error)\b|scratch that"
    r"|(?:that|this) was (?:a mistake|wrong|incorrect)|on second thoughts?|apolog\w+ for the (?:mistake|oversight)"
    r"|(?:let me|let['\u2019]s|I(?:['\u2019]ll| will| need to| should| must)) "
    r"(?:go back|start over|backtrack|undo|revert|roll back|reconsider|correct (?:that|this|my)"
    r"|(?:try|take) (?:another|a different) (?:approach|way|route)))",
    re.I,
)


def rollbacks(run: Run, changes: Sequence[BeliefChange], report: Report, failed: bool) -> Rollbacks | None:
    found = [each for each in map(_rollback_in, run.steps) if each]
    could_show = any(step.replies or step.reasoning for step in run.steps) or any(
        not change.is_derived for change in changes
    )
    if not (found or could_show):
        return None
    astray = any(each.score >= DRIFT_THRESHOLD and not each.recovered for each in report.findings)
    signal: RollbackSignal | None = None
    if not found and run.end and (failed or astray):
        signal = "few"
    elif len(found) >= _MANY and len(found) > _MANY_SHARE * run.step_count:
        signal = "many"
    return Rollbacks(len(found), signal, found)


def _rollback_in(step: Step) -> Rollback | None:
    for key, reason in step.retractions.items():
        return Rollback(step.number, "retracted", preview(f"{key}: {reason}" if reason else key, 200))
    for call in filter(_undoes, step.calls):
        return Rollback(step.number, "undone", call.tool)
    for reply in step.reasoning + step.replies:
        if said := _CORRECTION.search(reply):
            return Rollback(step.number, "said", preview(reply[slice(*clause_around(reply, *said.span()))], 200))
    return None


def _undoes(call: Call) -> bool:
    named = name_words(call.tool)
    # Recalling is more often reading a memory than calling a message back.
    undoing = not (UNDOING - {"recall", "reverse"}).isdisjoint(named) or named[:2] == ("roll", "back")
    return undoing and call.writes is not False and not call.failure and named[0] not in ("get", "list", "check", "can")
