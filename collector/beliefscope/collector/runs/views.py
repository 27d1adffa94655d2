"""A run as the API shows it."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import cast

from beliefscope.collector.drift.derived import derived_beliefs
from beliefscope.collector.drift.observations import Heard, heard_in, steps_of
from beliefscope.collector.runs.analysis import verdict_of
from beliefscope.collector.runs.reading import Analyzed, is_abandoned
from beliefscope.collector.store import Head, Verdict
from beliefscope.schemas.belief import Belief, kind_of
from beliefscope.schemas.diff import Add, Change, Edit, Remove, Update, replay
from beliefscope.schemas.run import Incomplete, Run, Status, Step
from beliefscope.schemas.text import preview
from beliefscope.schemas.views import (
    ChangeView,
    Handover,
    Lane,
    Mark,
    ObservationView,
    RunSummary,
    StepDetail,
    StepLabel,
    Timeline,
)


def summary(head: Head, verdict: Verdict | None, engine_version: str) -> RunSummary:
    current = verdict and verdict.engine_version == engine_version and verdict.through >= head.received_at
    # An outdated verdict may still warn, but never reassure.
    shown = verdict if verdict and verdict.drifted is not None and (current or verdict.drifted) else None
    return RunSummary(
        run_id=head.run_id,
        project=head.project,
        agent=head.agent,
        version=head.version or None,
        subject=head.subject or None,
        conversation=head.conversation or None,
        parent_run_id=head.parent_run_id or None,
        started_at=datetime.fromtimestamp(head.started_at / 1e9, UTC),
        status=cast(Status, head.ending or ("abandoned" if is_abandoned(head) else "running")),
        steps=verdict.steps if verdict and current else max(head.steps, 1),
        request=head.request,
        gap_count=verdict.gap_count if verdict else 0,
        score=shown.score if shown else None,
        drifted=shown.drifted if shown else None,
        kind=shown.kind or None if shown else None,
        summary=shown.summary or None if shown else None,
    )


def timeline(result: Analyzed) -> Timeline:
    run = result.run
    lanes: dict[tuple[str, str], Lane] = {}
    for step, change in _changes(run):
        lane = lanes.setdefault((change.origin, change.key), Lane(change.key, change.kind, change.origin, []))
        lane.marks.append(Mark(step, change.op, _outline(change)))
    labels = [
        StepLabel(
            step.number,
            step.name,
            [heard.source for heard in heard_in(run, step)],
            any(call.failure for call in step.calls),
        )
        for step in steps_of(run)
    ]
    parts = [run.start, run.end, *run.steps, *(call for step in run.steps for call in step.calls)]
    incomplete: list[Incomplete] = sorted({part.incomplete for part in parts if part and part.incomplete})
    head, failure = (
        summary(result.head, verdict_of(result), result.report.engine_version),
        run.end.failure if run.end else None,
    )
    handovers = [Handover(each.run_id, each.agent, each.drifted) for each in result.descendants]
    return Timeline(head, result.report, labels, list(lanes.values()), result.outcome, failure, incomplete, handovers)


def step_detail(run: Run, number: int) -> StepDetail | None:
    if not 0 <= number < run.step_count:
        return None
    step = next((step for step in steps_of(run) if step.number == number), Step(number, 0, 0))
    observations = [_observation(heard) for heard in heard_in(run, step)]
    if number == 0 and run.start:
        observations[0].incomplete = run.start.incomplete
    changes = [change for at, change in _changes(run) if at == number]
    return StepDetail(number, step.name, observations, changes, step.replies)


def _observation(heard: Heard) -> ObservationView:
    if (call := heard.call) is None:
        return ObservationView(heard.source, heard.text)
    failed = call.failure is not None
    return ObservationView(
        call.tool, heard.text, call.id, call.arguments, failed, call.answered, call.child_run_id, call.incomplete
    )


def _changes(run: Run) -> Iterator[tuple[int, ChangeView]]:
    held = {belief.key: belief for belief in run.start.inherited} if run.start else {}
    for belief in held.values():
        yield 0, ChangeView(belief.key, belief.kind, belief.origin, "inherit", None, belief.value)
    for step in run.steps:
        yield from ((step.number, _change(change, held.get(change.key), step)) for change in step.diff)
        replay(held, step.diff)
        if step.snapshot is not None:
            for belief in step.snapshot:  # what a lost span had changed
                if held.get(belief.key) != belief:
                    yield step.number, ChangeView(belief.key, belief.kind, belief.origin, "inherit", None, belief.value)
            held = {belief.key: belief for belief in step.snapshot}
    for number, before, after in derived_beliefs(run):
        old = before.value if before else None
        yield number, ChangeView(after.key, after.kind, after.origin, "update" if before else "add", old, after.value)


def _change(change: Change, held: Belief | None, step: Step) -> ChangeView:
    belief = (
        change.belief if isinstance(change, Add | Update) else held or Belief(change.key, None, kind_of(change.key))
    )
    view = ChangeView(change.key, belief.kind, belief.origin, change.op, None, None, belief.confidence, belief.pinned)
    view.reason = step.retractions.get(change.key)
    if isinstance(change, Edit):
        view.before, view.after = [item.value for item in change.removed], [item.value for item in change.added]
    elif isinstance(change, Remove):
        view.before, view.op = change.before, "remove" if view.reason is None else "retract"
    else:
        view.before, view.after = None if isinstance(change, Add) else change.before, belief.value
    return view


def _outline(change: ChangeView) -> str:
    if change.op == "edit":
        signed = [f"+ {preview(item)}" for item in change.after[:3]] + [
            f"- {preview(item)}" for item in change.before[:3]
        ]
        return preview(", ".join(signed))
    return preview(change.before if change.op in ("remove", "retract") else change.after)
