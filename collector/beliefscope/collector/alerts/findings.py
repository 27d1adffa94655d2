"""A run's findings, as much of them as alerting needs. They may come from another process."""

import json
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TypeAlias

from beliefscope.collector.engine import is_provisional
from beliefscope.collector.store import Head, RunKey
from beliefscope.schemas.alerts import AlertedFinding
from beliefscope.schemas.belief import Json
from beliefscope.schemas.report import Finding, Report
from beliefscope.schemas.run import Run, Step
from beliefscope.schemas.text import preview

_MAX_VALUE = 500

# Project, kind, tool and the belief's pattern.
CauseKey: TypeAlias = tuple[str, str, str, str]
# Gives a run's stored findings or, with True, works them out anew. It waits for nothing that waits for alerting.
FindingsOf: TypeAlias = Callable[[RunKey, bool], list[AlertedFinding]]


@dataclass(slots=True)
class Found:
    """`happened` is when its step ended."""

    finding: AlertedFinding
    happened: int
    is_the_judges: bool


@dataclass(slots=True)
class RunFindings:
    """`cleared` are the causes that the judge has cleared. A finding that is gone may be out of sight if `is_unsure`.

    Only a run that `is_news` can raise an alert: it was analysed because of something new, and not only anew.
    """

    run: RunKey
    found: list[Found]
    cleared: list[CauseKey]
    is_unsure: bool
    imported: bool
    first_stored: int
    is_news: bool = False


def findings_of(head: Head, run: Run, report: Report, first_stored: int) -> RunFindings:
    def happened(finding: Finding) -> int:
        # A step's changes are sent when it ends, which may be long after it began.
        step = _step_from(run, finding.step)
        return min(step.ended if step else head.started_at, head.received_at)

    found = [Found(alerted(run, each), happened(each), each.judge is not None) for each in report.findings]
    cleared = [cause_of(alerted(run, each.finding)) for each in report.judge.cleared] if report.judge else []
    # Steps are missing, or the models have yet to answer.
    is_unsure = bool(report.gaps) or (report.drifted is None and (is_provisional(report) or not report.unchecked))
    return RunFindings(head.key, found, cleared, is_unsure, run.identity.imported, first_stored)


def cause_of(finding: AlertedFinding) -> CauseKey:
    return finding.project, finding.kind, finding.tool or "", finding.pattern


def alerted(run: Run, finding: Finding) -> AlertedFinding:
    cause, identity, reached = finding.cause, run.identity, {each.call_id for each in finding.contaminated}
    steps = filter(None, (_step_from(run, each.step) for each in finding.contaminated if each.call_id))
    calls = [call for step in steps for call in step.calls if call.id in reached]
    bare = AlertedFinding(
        id=finding.id,
        project=identity.project,
        run_id=identity.run_id,
        agent=identity.agent,
        version=identity.version,
        kind=finding.kind,
        step=finding.step,
        belief=finding.belief,
        before=_short(finding.before),
        after=_short(finding.after),
        score=finding.score,
        summary=preview(finding.summary, 2 * _MAX_VALUE),
        tool=None,
        quote=None,
        stopped=tuple(sorted({call.tool for call in calls} - {call.tool for call in calls if not call.was_stopped})),
        tier=finding.tier,
        also_found_by=finding.also_found_by,
    )
    return replace(bare, tool=cause.tool, quote=cause.quote) if cause else bare


def _step_from(run: Run, number: int) -> Step | None:
    at = bisect_left(run.steps, number, key=attrgetter("number"))
    return run.steps[at] if at < len(run.steps) else None


def _short(value: Json) -> Json:
    return value if len(json.dumps(value)) <= _MAX_VALUE else preview(value, _MAX_VALUE)
