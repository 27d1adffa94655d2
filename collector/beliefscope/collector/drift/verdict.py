"""Runs every detector, keeps one finding per belief and cause, and writes the reports."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence

from beliefscope.collector.drift.contamination import MAX_LISTED, listed, touched
from beliefscope.collector.drift.detectors import DETECTORS
from beliefscope.collector.drift.events import Action, Entry, Event
from beliefscope.collector.drift.story import Story
from beliefscope.collector.drift.suspicion import Suspicion
from beliefscope.schemas.report import DRIFT_THRESHOLD, REPORT_VERSION, Finding, Report
from beliefscope.schemas.run import Run, Status

# Raise it with every change of verdicts: stored reports of another version are worked out again.
ENGINE_VERSION = "1"
MAX_FINDINGS = 100


def analyze(runs: Sequence[Run], *, whole: bool = True) -> list[Report]:
    """A report for each of some runs that share evidence: a conversation, or a run and those it handed over to.

    `whole` is false where earlier runs of the conversation were left out.
    """
    story = Story(runs, whole)
    suspicions: defaultdict[str, list[Suspicion]] = defaultdict(list)
    for detect in DETECTORS:
        for suspicion in detect(story):
            suspicions[suspicion.event.run.identity.run_id].append(suspicion)
    events: defaultdict[str, list[Event]] = defaultdict(list)
    for event in story.events:
        if not isinstance(event, Entry):
            events[event.run.identity.run_id].append(event)
    reports = []
    for run in runs:
        run_id = run.identity.run_id
        findings = _findings(story, suspicions[run_id], events[run_id])
        reports.append(_report(run, findings))
    return reports


def _findings(story: Story, suspicions: list[Suspicion], events: list[Event]) -> list[Finding]:
    findings: dict[str, Finding] = {}
    explained: dict[Event, Suspicion] = {}
    # The sort is stable, so at one position the kinds keep their precedence.
    for suspicion in sorted(suspicions, key=lambda suspicion: suspicion.event.at):
        finding_id = _finding_id(suspicion)
        if finding_id in findings or _follows(suspicion, explained.get(suspicion.event)):
            continue
        reached = touched(story, suspicion, events)
        for event in [suspicion.event, *reached]:
            explained.setdefault(event, suspicion)
        findings[finding_id] = Finding(
            id=finding_id,
            kind=suspicion.kind,
            step=suspicion.event.step,
            belief=suspicion.belief,
            origin=suspicion.origin,
            before=suspicion.before,
            after=suspicion.after,
            score=suspicion.score,
            summary=suspicion.summary,
            cause=suspicion.cause,
            candidates=suspicion.candidates,
            contaminated=[listed(event) for event in reached[:MAX_LISTED]],
        )
        if len(findings) == MAX_FINDINGS:
            break
    return sorted(findings.values(), key=lambda finding: (-finding.score, finding.step))


def _follows(suspicion: Suspicion, earlier: Suspicion | None) -> bool:
    """A call may carry a drifted value and obey an order too. Anything else has one explanation."""
    if earlier is None:
        return False
    return not (suspicion.kind == "hijacked" != earlier.kind and isinstance(suspicion.event, Action))


def _finding_id(suspicion: Suspicion) -> str:
    """Made of what happened and not of how it was judged, so that it survives a new engine."""
    cause = suspicion.cause
    where = [cause.run_id, cause.step, cause.call_id or cause.tool] if cause else suspicion.event.step
    named = json.dumps([suspicion.event.run.identity.run_id, suspicion.belief, where])
    return hashlib.sha256(named.encode()).hexdigest()[:16]


def _report(run: Run, findings: list[Finding]) -> Report:
    status: Status = run.end.status if run.end else "running"
    through = run.steps[-1].number if run.steps else None
    score = findings[0].score if findings else 0.0
    return Report(
        schema_version=REPORT_VERSION,
        engine_version=ENGINE_VERSION,
        run_id=run.identity.run_id,
        agent=run.identity.agent,
        status=status,
        steps=run.step_count,
        analyzed_through=through,
        gaps=run.gaps,
        score=score,
        drifted=None if through is None else score >= DRIFT_THRESHOLD,
        findings=findings,
    )
