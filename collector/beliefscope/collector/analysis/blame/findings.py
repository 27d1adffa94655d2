"""Keeps one finding per belief and cause, with its id, its contamination and its recovery."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sized
from dataclasses import replace

from beliefscope.collector.analysis.blame.agreement import agreed, is_same_fault
from beliefscope.collector.analysis.blame.contamination import Spread, is_pending, listed
from beliefscope.collector.analysis.blame.recalled import traced_back
from beliefscope.collector.analysis.blame.recovery import Mended, RecoveryWatch
from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.events import NEVER, Action, Answer, Event, Shift
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.difference import difference
from beliefscope.collector.analysis.text.terms import Terms, terms_of
from beliefscope.schemas.report import KINDS, Finding, Recovery

MAX_FINDINGS = 100

_PRECEDENCE: dict[str, int] = {kind: at for at, kind in enumerate(KINDS)}
# These say what was wrong with a call, and leave open where a value in it came from.
_OF_DEEDS = "violated", "stuck"
_TRACED_BY = "kind", "event", "before", "after", "right", "held", "mended"


class Findings:
    """Turns suspicions into findings. What each has reached is kept from one report to the next."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._suspicions: list[Suspicion] = []
        self._copies: dict[int, Suspicion] = {}
        self._cases: dict[str, _Case] = {}
        self._findings: dict[str, list[Finding]] = {}

    def by_run(self, suspicions: list[Suspicion]) -> dict[str, list[Finding]]:
        """Return each run's findings, strongest first."""
        changed = [case.advance() for case in self._cases.values()]
        # Copies, since a check may go on changing a pending suspicion.
        known = map(self._copies.get, map(id, suspicions))
        copies = [old if old and old == new else _copy(new) for old, new in zip(known, suspicions, strict=True)]
        if any(changed) or copies != self._suspicions:
            self._suspicions, self._copies = copies, dict(zip(map(id, suspicions), copies, strict=True))
            self._choose()
        return self._findings

    def _choose(self) -> None:
        findings, explained = defaultdict[str, dict[str, Finding]](dict), _Explained()
        known, self._cases = self._cases, {}
        # What the tuning leaves out is still no news when the agent says it in words.
        left_out = _Explained()
        judged = [each for each in self._suspicions if each.tier == "judge"]
        others = [each for each in self._suspicions if each.tier != "judge"]
        if any(isinstance(each.event, Assertion) for each in self._suspicions):
            for each in _strongest([each for each in others if not self._is_wanted(each)]):
                left_out.add(_Case(self._ledger, each))
        for each in self._reported(others):
            if isinstance(each.event, Assertion) and left_out.covers(each):
                continue
            of_run, finding_id = findings[each.event.run.identity.run_id], _finding_id(each)
            case = known.get(finding_id)
            if finding_id not in of_run and (not explained.covers(each) or any(map(is_pending, each.followers))):
                self._cases[finding_id] = case = case if case and case.revise(each) else _Case(self._ledger, each)
                explained.add(case)
                of_run[finding_id] = case.finding
        # The judge's come last and the surest first, so that a finding of the rules keeps its id.
        ignored = [(each, [each.event]) for each in others if judged and self._ledger.tuning.ignores(each.belief)]
        for each in sorted(self._reported(judged), key=lambda each: -each.score):
            if not any(is_same_fault(each, *other) for other in ignored):
                self._add_judged(each, findings[each.event.run.identity.run_id], known)
        self._findings = {run_id: self._listed(of_run.values()) for run_id, of_run in findings.items()}

    def _add_judged(self, judged: Suspicion, of_run: dict[str, Finding], known: dict[str, "_Case"]) -> None:
        finding_id = _finding_id(judged)
        for other, finding in sorted(of_run.items(), key=lambda pair: pair[1].kind != judged.kind):
            if other == finding_id or is_same_fault(judged, self._cases[other].suspicion, self._cases[other].events):
                of_run[other] = agreed(finding, judged)
                return
        case = known.get(finding_id)
        self._cases[finding_id] = case = case if case and case.revise(judged) else _Case(self._ledger, judged)
        of_run[finding_id] = case.finding

    def _listed(self, findings: Iterable[Finding]) -> list[Finding]:
        """However many there are, one that reaches a call which a guard holds back is among them."""
        ranked = enumerate(sorted(findings, key=lambda finding: (-finding.score, finding.step)))
        return [each for at, each in ranked if at < MAX_FINDINGS or any(map(is_pending, self._cases[each.id].events))]

    def _is_wanted(self, suspicion: Suspicion) -> bool:
        tuning = self._ledger.tuning
        return tuning.reports(suspicion.kind, suspicion.score) and not tuning.ignores(suspicion.belief)

    def _reported(self, suspicions: list[Suspicion]) -> list[Suspicion]:
        """Findings about words come last, so that none displaces one about a declared belief or a call."""
        by_run = defaultdict[str, list[Suspicion]](list)
        for each in filter(self._is_wanted, suspicions):
            by_run[each.event.run.identity.run_id].append(traced_back(self._ledger, each))
        kept = [each for of_run in by_run.values() for each in _strongest(of_run)]
        return sorted(kept, key=lambda each: (isinstance(each.event, Assertion), each.event.at, _precedence(each)))


class _Case:
    """One finding, brought up to date as events come. The agent recovered at `until`."""

    def __init__(self, ledger: Ledger, suspicion: Suspicion) -> None:
        self.suspicion, self._ledger = suspicion, ledger
        self._recovery, self._spread = RecoveryWatch(ledger, suspicion), Spread(ledger, suspicion)
        self._mended = self._find_recovery()
        self._write()

    @property
    def until(self) -> int:
        return self._mended[0].at if self._mended else NEVER

    def advance(self) -> bool:
        """Return whether the finding has changed."""
        has_ended = bool(self._running) and any(run.end for run in self._running)
        if not has_ended and sum(map(len, self._awaited)) == self._length:
            return False
        before, self._mended = self._mended, self._find_recovery()
        changed = self._spread.advance(self.until) or self._mended != before or has_ended
        if changed:
            self._write()
        else:
            self._wait()
        return changed

    def _wait(self) -> None:
        """Note what has to grow for the finding to change. A long run has many findings that are at rest."""
        self._awaited: list[Sized] = [*self._spread.awaited(), *([] if self._mended else self._recovery.awaited())]
        self._length = sum(map(len, self._awaited))

    def revise(self, suspicion: Suspicion) -> bool:
        """Take a check's latest word on the finding. Return False where it has to be traced anew."""
        old = self.suspicion
        if suspicion is old or suspicion == old:
            return True
        if any(getattr(old, name) != getattr(suspicion, name) for name in _TRACED_BY):
            return False
        self.suspicion = suspicion
        self._write()
        return True

    def _find_recovery(self) -> Mended | None:
        if self.suspicion.mended or self.suspicion.kind == "unstable":
            return self.suspicion.mended
        return self._recovery.find()

    def _write(self) -> None:
        suspicion, origin = self.suspicion, self.suspicion.event
        self._spread.advance(self.until)
        reached = self._spread.reached(suspicion.followers, self.until)
        self.finding = _finding(suspicion, reached, self._mended)
        self._wait()
        # How a reply or an unanswered call is listed may change when its run ends.
        self._running = list({id(each.run): each.run for each in reached if not each.run.end}.values())
        self.events: list[Event] = [origin, *reached]
        self.values: list[Terms] = []
        if isinstance(origin, Assertion):  # its message may hold other faults
            self.events = [origin, *self._spread.repeats, *suspicion.followers]
        elif suspicion.tier != "custom":
            change = difference(suspicion.belief, suspicion.before, suspicion.after)
            self.values = [terms_of(suspicion.after), change.new if change else ()]
            self.values += [terms_of(each.new) for each in reached if isinstance(each, Shift)]


class _Explained:
    """What the findings so far account for: events, and drifted values for as long as they were held."""

    def __init__(self) -> None:
        self._events: dict[tuple[str, Event], Suspicion] = {}
        # The kinds that have been found in a whole answer, by its run and step.
        self._answers: set[tuple[str, int, str]] = set()
        self._deeds: dict[tuple[str, Event], Suspicion] = {}
        self._values = defaultdict[Terms, list[tuple[Event, int]]](list)

    def add(self, case: _Case) -> None:
        suspicion = case.suspicion
        if isinstance(suspicion.event, Answer):
            self._answers.add((suspicion.event.run.identity.run_id, suspicion.event.step, suspicion.kind))
        events = self._deeds if suspicion.kind in _OF_DEEDS else self._events
        for event in case.events:
            events.setdefault((suspicion.event.run.identity.run_id, event), suspicion)
        for value in filter(None, case.values):
            self._values[value].append((suspicion.held or suspicion.event, case.until))

    def covers(self, suspicion: Suspicion) -> bool:
        """A call may carry a drifted value and obey an order too. Anything else has one explanation."""
        event = suspicion.event
        if suspicion.tier == "custom":
            return False
        place = event.run.identity.run_id, event
        if place in self._deeds and (suspicion.kind in _OF_DEEDS or isinstance(event, Assertion)):
            return True
        if earlier := self._events.get(place):
            return not (suspicion.kind == "hijacked" != earlier.kind and isinstance(event, Action))
        if not isinstance(event, Assertion):
            return False
        if (event.run.identity.run_id, event.step, suspicion.kind) in self._answers:
            return True
        # A step's reply comes just before its changes of belief.
        return any(
            (since.at <= event.at or (since.run is event.run and since.step == event.step)) and event.at < until
            for since, until in self._values.get(terms_of(event.value), ())
        )


def _copy(suspicion: Suspicion) -> Suspicion:
    copy = replace(suspicion, followers=list(suspicion.followers))
    copy.finding_id = _finding_id(copy)
    return copy


def _strongest(suspicions: list[Suspicion]) -> list[Suspicion]:
    ranked = enumerate(sorted(_first_kinds(suspicions), key=lambda each: (-each.score, each.event.at)))
    return [each for at, each in ranked if at < 3 * MAX_FINDINGS or any(map(is_pending, (each.event, *each.followers)))]


def _finding(suspicion: Suspicion, reached: dict[Event, str], mended: Mended | None) -> Finding:
    return Finding(
        id=_finding_id(suspicion),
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
        judge=suspicion.grounds,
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
    if suspicion.finding_id:
        return suspicion.finding_id
    # The largest move may come later, and the finding is still the same one.
    cause = None if suspicion.kind == "wandered" else suspicion.blame.cause
    where = [cause.run_id, cause.step, cause.call_id or cause.tool] if cause else suspicion.event.step
    own = [suspicion.kind, suspicion.event.step] if suspicion.tier == "custom" else []
    named = json.dumps([suspicion.event.run.identity.run_id, suspicion.belief, where, *own])
    return hashlib.sha256(named.encode()).hexdigest()[:16]
