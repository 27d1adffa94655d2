"""A run in outline."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from beliefscope.collector.analysis.measures.changes import BeliefChange, by_step, declared
from beliefscope.collector.analysis.read.observations import heard_in, steps_of
from beliefscope.collector.runs.analyzed import Analyzed
from beliefscope.collector.runs.digest import highlights_of, verdict_of
from beliefscope.collector.runs.handovers import by_ancestor, with_handovers
from beliefscope.collector.runs.stored import Reported
from beliefscope.collector.runs.views.lanes import lanes_of, said_of
from beliefscope.collector.runs.views.summary import summary, with_handover
from beliefscope.schemas.judging import UnjudgedReason
from beliefscope.schemas.report import DriftedHandover
from beliefscope.schemas.run import Run
from beliefscope.schemas.views import Handover, OutsideFinding, StepLabel, Timeline


def timeline(result: Analyzed) -> Timeline:
    """Return it as if the run were on its own."""
    run = result.run
    labels = [
        StepLabel(
            step.number,
            step.name,
            [heard.source for heard in heard_in(run, step)],
            any(call.failure for call in step.calls),
            any(event.op == "compaction" for event in step.context_events),
        )
        for step in steps_of(run)
    ]
    return Timeline(
        run=summary(result.head, verdict_of(result), result.report.engine_version, highlights_of(result)),
        report=result.report,
        steps=labels,
        lanes=lanes_of(result.changes, result.report.findings),
        outcome=result.outcome,
        failure=run.end.failure if run.end else None,
        incomplete=run.incomplete,
        handovers=[],
        reached_by=[],
        confidence=list(_confidence(result.changes, run.step_count)),
        revision="",
        capture_switch=run.start.capture_switch if run.start else None,
        said=said_of(result.report.findings, result.points),
    )


def among(drawn: Timeline, own: Reported, others: Sequence[Reported]) -> Timeline:
    """Add what comes from the runs that were analysed with it, which are in order of starting."""
    before, after = _neighbours(own, others)
    reached_by = [
        OutsideFinding(other.head.run_id, other.head.agent, finding.id, finding.summary)
        for other in others
        for finding in other.report.findings
        if any(each.run_id == own.head.run_id for each in finding.contaminated)
    ]
    handovers = _handovers(own, others)
    return replace(drawn, handovers=handovers, reached_by=reached_by, previous_turn=before, next_turn=after)


def with_drifted_handovers(drawn: Timeline, drifted: list[DriftedHandover]) -> Timeline:
    if not drifted:
        return drawn
    report, below = with_handovers(drawn.report, drifted), by_ancestor(drifted)
    handovers = {each.run_id: each for each in drawn.handovers}
    for each in drifted:
        # One whose parent isn't in the tree hangs under the nearest run that is.
        nearest = next(run_id for run_id in each.handed_by if run_id in handovers or run_id == report.run_id)
        known = handovers.get(each.run_id) or Handover(each.run_id, each.agent, True, nearest)
        handovers[each.run_id] = replace(known, agent=each.agent, drifted=True, summary=each.summary)
    listed = [
        replace(each, drifted=True, unchecked=None, summary=below[run_id][0].sentence)
        if below[run_id] and not each.drifted
        else each
        for run_id, each in handovers.items()
    ]
    return replace(drawn, run=with_handover(drawn.run, report.drifted_handovers[0]), report=report, handovers=listed)


def _neighbours(result: Reported, others: Sequence[Reported]) -> tuple[str | None, str | None]:
    """The turns before and after it in its conversation."""
    head = result.head
    if head.parent_run_id or not head.conversation:
        return None, None
    turns = [each.head for each in others if not each.head.parent_run_id and each.head.run_id != head.run_id]
    earlier = [each.run_id for each in turns if each.started_at <= head.started_at]
    later = [each.run_id for each in turns if each.started_at > head.started_at]
    return earlier[-1] if earlier else None, later[0] if later else None


def _handovers(result: Reported, others: Sequence[Reported]) -> list[Handover]:
    found = {each.run_id: replace(each) for each in result.handovers}
    for each in others:
        head, report = each.head, each.report
        if head.parent_run_id == result.head.run_id or head.parent_run_id in found:
            handover = found.setdefault(head.run_id, Handover(head.run_id, head.agent, None, head.parent_run_id))
            handover.agent, handover.drifted, handover.request = head.agent, report.drifted, head.request
            handover.unchecked = report.unchecked
            if report.judge:
                handover.judge_status = report.judge.status
                handover.judge_reason = cast(UnjudgedReason | None, each.judge_reason or None)
            handover.summary = report.findings[0].summary if report.findings else None
            found |= {one.run_id: replace(one) for one in each.handovers}
    return list(found.values())


def handovers_of(run: Run) -> list[Handover]:
    return [
        Handover(call.child_run_id, call.tool, None, run.identity.run_id, call.step)
        for step in run.steps
        for call in step.calls
        if call.child_run_id
    ]


def _confidence(changes: Sequence[BeliefChange], steps: int) -> Iterator[float | None]:
    changed, held, total = by_step(declared(changes)), dict[str, float](), 0.0
    for number in range(steps):
        for change in changed.get(number, ()):
            total -= held.pop(change.belief.key, 0.0)
            if change.after and (sure := change.after.confidence) is not None and 0 <= sure <= 1:
                held[change.belief.key], total = sure, total + sure
        yield round(total / len(held), 3) if held else None
