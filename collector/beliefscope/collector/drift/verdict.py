"""Runs every detector, keeps one finding per belief and cause, and writes the reports."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Sequence

from beliefscope.collector.drift.contamination import listed, touched
from beliefscope.collector.drift.detectors import DETECTORS, Detector
from beliefscope.collector.drift.events import NEVER, Action, Event, Shift
from beliefscope.collector.drift.judge import Judge
from beliefscope.collector.drift.memory import Memories
from beliefscope.collector.drift.recalled import traced_back
from beliefscope.collector.drift.recovery import recovery
from beliefscope.collector.drift.story import Story
from beliefscope.collector.drift.suspicion import Suspicion
from beliefscope.collector.drift.tuning import Tuning
from beliefscope.schemas.dropped import dropped_note
from beliefscope.schemas.report import CONTENT_OFF, DRIFT_THRESHOLD, KINDS, REPORT_VERSION, Finding, Recovery, Report
from beliefscope.schemas.run import Run, Status

# Raise it with every change of verdicts: stored reports of another version are worked out again.
ENGINE_VERSION = "4"
MAX_FINDINGS = 100

_PRECEDENCE: dict[str, int] = {kind: at for at, kind in enumerate(KINDS)}


def analyze(
    runs: Sequence[Run],
    *,
    whole: bool = True,
    tuning: Tuning | None = None,
    judge: Judge | None = None,
    detectors: Sequence[Detector] = (),
    pause: Callable[[], object] = object,
    memories: Memories | None = None,
) -> list[Report]:
    """A report for each of some runs that share evidence: a conversation, or a run and those it handed over to.

    `whole` is false where earlier runs of the conversation were left out. `detectors` run after the built-in ones.
    `pause` is called before each. `memories` are the ledgers of the subjects that the runs are about or recalled.
    """
    story = Story(runs, whole, tuning or Tuning(), judge, memories)
    suspicions: defaultdict[str, list[Suspicion]] = defaultdict(list)
    for detect in (*DETECTORS, *detectors):
        pause()
        for each in detect(story):
            if story.tuning.reports(each.kind, each.score) and not story.tuning.ignores(each.belief):
                suspicions[each.event.run.identity.run_id].append(traced_back(story, each))
    reports = [_report(run, _findings(story, suspicions[run.identity.run_id])) for run in runs]
    story.close()
    return reports


def _findings(story: Story, suspicions: list[Suspicion]) -> list[Finding]:
    findings: dict[str, Finding] = {}
    explained: dict[Event, Suspicion] = {}
    strongest = sorted(_first_kinds(suspicions), key=lambda each: (-each.score, each.event.at))[: 3 * MAX_FINDINGS]
    for suspicion in sorted(strongest, key=lambda each: (each.event.at, _precedence(each))):
        finding_id = _finding_id(suspicion)
        if finding_id in findings or _follows(suspicion, explained.get(suspicion.event)):
            continue
        mended = recovery(story, suspicion)
        reached = touched(story, suspicion, mended[0].at if mended else NEVER)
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
            cause=suspicion.blame.cause,
            candidates=suspicion.blame.candidates,
            contaminated=listed(reached, suspicion),
            ambiguous=suspicion.blame.ambiguous,
            recovered=Recovery(mended[0].run.identity.run_id, mended[0].step, mended[1]) if mended else None,
            tier=suspicion.tier,
        )
    return sorted(findings.values(), key=lambda finding: (-finding.score, finding.step))[:MAX_FINDINGS]


def _precedence(suspicion: Suspicion) -> int:
    return len(KINDS) if suspicion.tier == "custom" else _PRECEDENCE[suspicion.kind]


def _first_kinds(suspicions: list[Suspicion]) -> list[Suspicion]:
    """Where several kinds fit one value of a belief, the first wins, whichever step each is noticed in."""
    first: dict[Shift, Suspicion] = {}
    for each in sorted(suspicions, key=_precedence):
        if each.held and each.tier != "custom":
            first.setdefault(each.held, each)
    return [each for each in suspicions if each.held is None or each.tier == "custom" or first[each.held] is each]


def _follows(suspicion: Suspicion, earlier: Suspicion | None) -> bool:
    """A call may carry a drifted value and obey an order too. Anything else has one explanation."""
    if earlier is None or suspicion.tier == "custom":
        return False
    return not (suspicion.kind == "hijacked" != earlier.kind and isinstance(suspicion.event, Action))


def _finding_id(suspicion: Suspicion) -> str:
    """Made of what happened and not of how it was judged, so that it survives a new engine."""
    # The largest move may come later, and the finding is still the same one.
    cause = None if suspicion.kind == "wandered" else suspicion.blame.cause
    where = [cause.run_id, cause.step, cause.call_id or cause.tool] if cause else suspicion.event.step
    own = [suspicion.kind, suspicion.event.step] if suspicion.tier == "custom" else []
    named = json.dumps([suspicion.event.run.identity.run_id, suspicion.belief, where, *own])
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
        notes=([dropped_note(run.dropped)] if run.dropped else []) + [CONTENT_OFF] * ("withheld" in run.incomplete),
        dropped_spans=sum(each.spans for each in run.dropped),
    )
