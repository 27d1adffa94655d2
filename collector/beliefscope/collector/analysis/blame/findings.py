"""Keeps one finding per belief and cause, with its id, its contamination and its recovery."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable

from beliefscope.collector.analysis.blame.contamination import listed, repeats, touched
from beliefscope.collector.analysis.blame.recalled import traced_back
from beliefscope.collector.analysis.blame.recovery import recovery
from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.events import NEVER, Action, Event, Shift
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.difference import difference
from beliefscope.collector.analysis.text.terms import Terms, terms_of
from beliefscope.schemas.report import KINDS, Finding, Recovery

MAX_FINDINGS = 100

_PRECEDENCE: dict[str, int] = {kind: at for at, kind in enumerate(KINDS)}


def findings_by_run(ledger: Ledger, suspicions: Iterable[Suspicion]) -> dict[str, list[Finding]]:
    """Return each run's findings, strongest first."""
    by_run = defaultdict[str, list[Suspicion]](list)
    for each in suspicions:
        if ledger.tuning.reports(each.kind, each.score) and not ledger.tuning.ignores(each.belief):
            by_run[each.event.run.identity.run_id].append(traced_back(ledger, each))
    kept = [each for of_run in by_run.values() for each in _strongest(of_run)]
    findings = defaultdict[str, dict[str, Finding]](dict)
    explained = _Explained()
    # Findings about words come last, so that none displaces one about a declared belief or a call.
    for each in sorted(kept, key=lambda each: (isinstance(each.event, Assertion), each.event.at, _precedence(each))):
        of_run, finding_id = findings[each.event.run.identity.run_id], _finding_id(each)
        if finding_id not in of_run and not explained.covers(each):
            mended = recovery(ledger, each)
            until = mended[0].at if mended else NEVER
            reached = touched(ledger, each, until)
            explained.add(ledger, each, reached, until)
            of_run[finding_id] = _finding(finding_id, each, reached, mended)
    return {
        run_id: sorted(of_run.values(), key=lambda finding: (-finding.score, finding.step))[:MAX_FINDINGS]
        for run_id, of_run in findings.items()
    }


class _Explained:
    """What the findings so far account for."""

    def __init__(self) -> None:
        self._events: dict[tuple[str, Event], Suspicion] = {}
        # Each drifted value, with when it was held.
        self._values = defaultdict[Terms, list[tuple[Event, int]]](list)

    def add(self, ledger: Ledger, suspicion: Suspicion, reached: Iterable[Event], until: int) -> None:
        origin = suspicion.event
        events = [origin, *reached]
        if isinstance(origin, Assertion):  # its message may hold other faults
            events = [origin, *repeats(ledger, origin, until), *suspicion.followers]
        elif suspicion.tier != "custom":
            change = difference(suspicion.belief, suspicion.before, suspicion.after)
            values = [terms_of(suspicion.after), *([change.new] if change else [])]
            values += [terms_of(each.new) for each in reached if isinstance(each, Shift)]
            for value in filter(None, values):
                self._values[value].append((suspicion.held or origin, until))
        for event in events:
            self._events.setdefault((origin.run.identity.run_id, event), suspicion)

    def covers(self, suspicion: Suspicion) -> bool:
        """A call may carry a drifted value and obey an order too. Anything else has one explanation."""
        event = suspicion.event
        if suspicion.tier == "custom":
            return False
        if earlier := self._events.get((event.run.identity.run_id, event)):
            return not (suspicion.kind == "hijacked" != earlier.kind and isinstance(event, Action))
        # A step's reply comes just before its changes of belief.
        return isinstance(event, Assertion) and any(
            (since.at <= event.at or (since.run is event.run and since.step == event.step)) and event.at < until
            for since, until in self._values.get(terms_of(event.value), ())
        )


def _strongest(suspicions: list[Suspicion]) -> list[Suspicion]:
    return sorted(_first_kinds(suspicions), key=lambda each: (-each.score, each.event.at))[: 3 * MAX_FINDINGS]


def _finding(
    finding_id: str, suspicion: Suspicion, reached: dict[Event, str], mended: tuple[Event, str] | None
) -> Finding:
    return Finding(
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


def _precedence(suspicion: Suspicion) -> int:
    return len(KINDS) if suspicion.tier == "custom" else _PRECEDENCE[suspicion.kind]


def _first_kinds(suspicions: list[Suspicion]) -> list[Suspicion]:
    """Where several kinds fit one value of a belief, the first wins, whichever step each is noticed in."""
    first: dict[Shift, Suspicion] = {}
    for each in sorted(suspicions, key=_precedence):
        if each.held and each.tier != "custom":
            first.setdefault(each.held, each)
    return [each for each in suspicions if each.held is None or each.tier == "custom" or first[each.held] is each]


def _finding_id(suspicion: Suspicion) -> str:
    """Made of what happened and not of how it was judged, so that it survives a new engine."""
    # The largest move may come later, and the finding is still the same one.
    cause = None if suspicion.kind == "wandered" else suspicion.blame.cause
    where = [cause.run_id, cause.step, cause.call_id or cause.tool] if cause else suspicion.event.step
    own = [suspicion.kind, suspicion.event.step] if suspicion.tier == "custom" else []
    named = json.dumps([suspicion.event.run.identity.run_id, suspicion.belief, where, *own])
    return hashlib.sha256(named.encode()).hexdigest()[:16]
