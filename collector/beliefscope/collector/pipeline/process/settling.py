"""Which part of a live conversation is unlikely to change. The engine keeps only that, since it can't take back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from beliefscope.schemas.run import Run

# With more unsettled steps than this, to try them at each pass costs more than to start again when they do change.
_MOST_HELD = 32


def settled(runs: Sequence[Run], given: Mapping[str, int], holds_new_turn: bool) -> dict[str, int | None]:
    """Return how many steps of each run are, or None for all of it. `given` has how many the engine has already.

    The runs are in order of starting. One that a later turn has overtaken counts as over, though it has no end.
    """
    plan: dict[str, int | None] = {run.identity.run_id: None for run in runs}
    children = defaultdict[str | None, list[Run]](list)
    for run in runs:
        children[parent if (parent := run.identity.parent_run_id) in plan else None].append(run)
    level = children[None]
    while level and not (current := level[-1]).end:
        run_id = current.identity.run_id
        is_held = holds_new_turn and len(level) > 1 and run_id not in given and len(current.steps) <= _MOST_HELD
        count = 0 if is_held else _whole_steps(current, given.get(run_id, 0))
        # A hand-over happens inside a step of its parent, and has to be entered with that step.
        until = current.steps[count - 1].ended if count else 0
        held = [each for each in _descendants(run_id, children) if not each.end or each.end.ended > until]
        if sum(len(each.steps) for each in held) <= _MOST_HELD:
            plan[run_id] = count
            plan |= {each.identity.run_id: 0 for each in held}
            break
        level = children[run_id]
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


def _descendants(run_id: str, children: Mapping[str | None, list[Run]]) -> Iterator[Run]:
    waiting = list(children.get(run_id, ()))
    while waiting:
        yield (run := waiting.pop())
        waiting += children.get(run.identity.run_id, ())
