"""Which findings stand in a pending call's way."""

from collections.abc import Collection, Iterable, Sequence
from typing import Final

from beliefscope.collector.analysis.ledger.events import mind_of
from beliefscope.collector.analysis.measures.changes import changes_of, held_at
from beliefscope.collector.analysis.read.stated import with_stated_beliefs
from beliefscope.schemas.belief import names_key
from beliefscope.schemas.report import DRIFT_THRESHOLD, Finding, FindingKind, Report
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


def objections(
    judged: Sequence[Run], reports: Sequence[Report], run: Run, call_id: str, open_runs: Collection[str]
) -> list[Finding]:
    """`run` is the one of the `judged` that has the pending call."""
    # What reached a hand-over that is still open may be what the pending call acts on.
    handovers = (
        (each.identity.run_id, call.id)
        for each in judged
        for step in each.steps
        for call in step.calls
        if call.child_run_id in open_runs and not call.answered
    )
    return _in_the_way(run, {(run.identity.run_id, call_id), *handovers}, zip(judged, reports, strict=True))


def forget_stopped_calls(run: Run) -> None:
    """They were never made, and each attempt is judged afresh: the user may have approved it since."""
    for step in run.steps:
        made = [call for call in step.calls if not call.was_stopped]
        step.call_count, step.calls = step.call_count - len(step.calls) + len(made), made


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
