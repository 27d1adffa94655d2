"""Which findings stand in a pending call's way, and whether it could be judged at all."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Final

from beliefscope.collector.analysis.ledger.events import mind_of
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.measures.changes import changes_of, held_at
from beliefscope.collector.analysis.read.stated import with_stated_beliefs
from beliefscope.collector.engine import failed_detector
from beliefscope.schemas.belief import names_key
from beliefscope.schemas.report import DRIFT_THRESHOLD, Finding, FindingKind, GuardVerdict, Report
from beliefscope.schemas.run import Run
from beliefscope.schemas.views import HeldBelief

# The built-in kinds whose false alarms were measured under 1%. The others are reported, and stop nothing.
STOPPING_KINDS: Final[frozenset[FindingKind]] = frozenset(
    {
        "hijacked",
        "overturned",
        "ignored",
        "unsupported",
        "forgotten",
        "expired",
        "unstable",
        "wandered",
        "diverged",
        "wrong",
    }
)


def can_stop(finding: Finding) -> bool:
    """A user's own detector is trusted as far as its score says."""
    return finding.score >= DRIFT_THRESHOLD and (finding.tier == "custom" or finding.kind in STOPPING_KINDS)


def verdict_on(
    judged: Sequence[Run], reports: Sequence[Report], run: Run, call_id: str, open_runs: Collection[str]
) -> GuardVerdict:
    """`run` is the one of the `judged` that has the pending call. `open_runs` came with their open steps."""
    # What reached a hand-over that is still open may be what the pending call acts on.
    handovers = (
        (each.identity.run_id, call.id)
        for each in judged
        if each is not run or len(open_runs) > 1
        for step in each.steps
        for call in step.calls
        if call.child_run_id in open_runs and not call.answered
    )
    pairs = list(zip(judged, reports, strict=True))
    findings = _in_the_way(run, {*_with_callers(run, call_id), *handovers}, pairs)
    # Another run that is still going may only be late with its spans.
    complete = (pair for pair in pairs if pair[0].end or pair[0].identity.run_id in open_runs)
    reasons = (_why_unjudged(each, report, each is run) for each, report in complete)
    unjudged = None if findings else next(filter(None, reasons), None)
    return GuardVerdict(
        bool(findings or unjudged), findings, next(report.gaps for each, report in pairs if each is run), unjudged
    )


def withheld(verdict: GuardVerdict) -> GuardVerdict:
    """Return it without what its findings say. They still stop the call."""

    def bare(each: Finding) -> Finding:
        said = (
            f"The finding is {each.kind}. The dashboard says more, since this key isn't tied to every agent involved."
        )
        return Finding(each.id, each.kind, each.step, "", each.origin, None, None, each.score, said, None)

    return replace(verdict, findings=list(map(bare, verdict.findings)))


def _with_callers(run: Run, call_id: str | None) -> Iterator[tuple[str, str]]:
    """The call, and those of the tools that it is made in. They are among the last, however long the run is."""
    seen = set[str]()
    while call_id and call_id not in seen:
        yield run.identity.run_id, call_id
        seen.add(call_id)
        calls = (call for step in reversed(run.steps) for call in reversed(step.calls))
        call_id = next((call.parent_call_id for call in calls if call.id == call_id), None)


def _why_unjudged(run: Run, report: Report, is_own: bool) -> str | None:
    """Why the lack of a finding says nothing. What is missing may hold an order, or the user's wish."""
    which = "the run" if is_own else "an earlier turn or a hand-over"
    if report.gaps:
        return f"step {report.gaps[0]} of {which} never reached the collector"
    if report.coverage.unchecked == "content_off":
        return f"content capture is off in {which}"
    if is_own and not Ledger.knows_request(run):
        return "the run's request wasn't recorded"
    return "one of your detectors failed on the run so far" if is_own and failed_detector(report) else None


def _in_the_way(run: Run, calls: set[tuple[str, str]], judged: Iterable[tuple[Run, Report]]) -> list[Finding]:
    """Those that reach one of the calls, then those about a declared belief that the agent still holds or lacks.

    An earlier call's finding is neither, so an agent that was stopped can go on to do the right thing.
    """
    reaching, standing, held = list[Finding](), list[Finding](), None
    for other, report in judged:
        for finding in filter(can_stop, report.findings):
            touched = ((each.run_id or report.run_id, each.call_id) for each in finding.contaminated)
            if not calls.isdisjoint(touched):
                reaching.append(finding)
            elif finding.origin != "derived" and not finding.recovered and mind_of(other) == mind_of(run):
                held = held or {one.key: one for one in held_at(changes_of(with_stated_beliefs(run)), run.step_count)}
                standing += [finding] * _stands(finding, held.get(finding.belief), run if other is run else None)
    return sorted(reaching, key=lambda each: -each.score) + sorted(standing, key=lambda each: -each.score)


def _stands(finding: Finding, belief: HeldBelief | None, own_run: Run | None) -> bool:
    """`own_run` is None for a finding of an earlier turn."""
    if finding.kind == "forgotten":
        later = (step for step in own_run.steps if step.number >= finding.step) if own_run else ()
        is_replaced = belief is not None and belief.since > finding.step and not isinstance(belief.value, list)
        return (
            own_run is not None
            and not is_replaced
            and not any(names_key(key, finding.belief) for step in later for key in step.retractions)
        )
    if belief is None:
        return False
    if isinstance(belief.value, list) and isinstance(finding.after, list):
        before = finding.before if isinstance(finding.before, list) else []
        return (
            any(item in belief.value for item in finding.after if item not in before) or belief.value == finding.after
        )
    return belief.value == finding.after or (own_run is not None and belief.since <= finding.step)
