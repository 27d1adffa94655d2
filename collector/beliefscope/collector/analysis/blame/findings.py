"""Keeps one finding per belief and cause, with its id, its contamination and its recovery."""

import hashlib
import json

from beliefscope.collector.analysis.blame.contamination import listed, touched
from beliefscope.collector.analysis.blame.recovery import recovery
from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.ledger.events import NEVER, Action, Event, Shift
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.schemas.report import KINDS, Finding, Recovery

MAX_FINDINGS = 100

_PRECEDENCE: dict[str, int] = {kind: at for at, kind in enumerate(KINDS)}


def findings_of(ledger: Ledger, suspicions: list[Suspicion]) -> list[Finding]:
    findings: dict[str, Finding] = {}
    explained: dict[Event, Suspicion] = {}
    strongest = sorted(_first_kinds(suspicions), key=lambda each: (-each.score, each.event.at))[: 3 * MAX_FINDINGS]
    for suspicion in sorted(strongest, key=lambda each: (each.event.at, _precedence(each))):
        finding_id = _finding_id(suspicion)
        if finding_id in findings or _follows(suspicion, explained.get(suspicion.event)):
            continue
        mended = recovery(ledger, suspicion)
        reached = touched(ledger, suspicion, mended[0].at if mended else NEVER)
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
