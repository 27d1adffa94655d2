"""Puts a run together from its parts."""

from collections.abc import Iterable
from dataclasses import replace

from beliefscope.schemas.dropped import dropped_in
from beliefscope.schemas.frozen import frozen_in
from beliefscope.schemas.run import Call, Dropped, End, Identity, Run, Start, Step
from beliefscope.schemas.wire import Part


def run_of(identity: Identity, parts: Iterable[Part]) -> Run:
    """The parts come in order of starting. Of two copies of one part, the later counts. None is changed."""
    run = Run(identity, None, [], None)
    steps: dict[int, Step] = {}
    calls: dict[tuple[int, str], Call] = {}
    notices: dict[str, Dropped] = {}
    for part in parts:
        match part:
            case Start():
                run.start = part
            case Step() if dropped := dropped_in(part):
                notices[dropped.id] = dropped
            case Step() if frozen := frozen_in(part):
                run.frozen = frozen
            case Step():
                steps[part.number] = replace(part, calls=[])
            case Call():
                calls[part.step, part.id] = part
            case End():
                run.end = part
    for call in calls.values():
        step = steps.setdefault(call.step, Step(call.step, call.started, call.ended, closed=False))
        step.calls.append(call)
    run.steps = [steps[number] for number in sorted(steps)]
    run.dropped = list(notices.values())
    return run


def parts_of(run: Run) -> list[Part]:
    """Each step is followed by its calls."""
    parts: list[Part] = [each for each in (run.start, run.end) if each]
    for step in run.steps:
        parts += [step, *step.calls] if step.closed else step.calls
    return parts
