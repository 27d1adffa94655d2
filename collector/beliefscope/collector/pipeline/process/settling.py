"""Which part of a live conversation is unlikely to change. The engine keeps only that, since it can't take back."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from beliefscope.schemas.run import Run

# With more unsettled steps than this, to try them at each pass costs more than to start again when they do change.
_MOST_HELD = 32


@dataclass(slots=True)
class Settled:
    """`steps` says how many of a run's are, unless all of it is. A run that is `overtaken` counts as over.

    A run's frontier is the time from which it may still add something, so the other runs' later events have to wait.
    """

    steps: dict[str, int] = field(default_factory=dict)
    frontiers: dict[str, int] = field(default_factory=dict)
    overtaken: set[str] = field(default_factory=set)


def settled(runs: Sequence[Run], given: Mapping[str, int], holds_new_turn: bool, are_turns: bool) -> Settled:
    """The runs are in order of starting, and `given` has how many steps of each the engine has already.

    Where the outermost runs `are_turns`, each ends the one before, which may have crashed.
    """
    plan, parents = Settled(), {run.identity.run_id: run.identity.parent_run_id for run in runs}
    turns = [name for name, parent in parents.items() if parent not in parents]
    most_held = _MOST_HELD * max(sum(not run.end for run in runs) - 1, 1)
    past = set(turns[:-1] if are_turns else ())
    for run in runs:
        run_id, parent = run.identity.run_id, run.identity.parent_run_id or ""
        past.update([run_id] if parent in past else ())
        if plan.steps.get(parent) == 0:  # a hand-over can't be entered before its parent
            plan.steps[run_id] = 0
        elif not run.end:
            is_new_turn = turns[1:][-1:] == [run_id] and run_id not in given and len(run.steps) <= _MOST_HELD
            count = 0 if is_new_turn and holds_new_turn else _whole_steps(run, given.get(run_id, 0))
            frontier = run.steps[count - 1].ended if count else run.start.time if run.start else run.steps[0].started
            if run_id in past or sum(_steps_after(each, frontier) for each in runs if each is not run) > most_held:
                plan.overtaken.add(run_id)
            else:
                plan.steps[run_id], plan.frontiers[run_id] = count, frontier
    return plan


def _whole_steps(run: Run, count: int) -> int:
    """The last step never counts: it may have been sent ahead of its end. Nor does one after a span that is late."""
    steps = run.steps
    while run.start and count < len(steps) - 1:
        step = steps[count]
        is_next = step.number == (steps[count - 1].number + 1 if count else 0)
        if not (is_next and step.closed and len(step.calls) >= step.call_count):
            break
        count += 1
    if len(steps) - count <= _MOST_HELD:
        return count
    return next((at + 1 for at in range(len(steps) - 2, count - 1, -1) if steps[at].closed), count)


def _steps_after(run: Run, time: int) -> int:
    return len(run.steps) - bisect_right(run.steps, time, key=attrgetter("started"))
