"""What a user's own detector works with. docs/tuning.md has an example."""

from collections.abc import Iterator
from dataclasses import dataclass

from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.diff import replay
from beliefscope.schemas.run import Run, Step

__all__ = ["Drift", "Run", "states"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Drift:
    """What a detector yields. `call_id` names the cause, and `quote` the words in its result that matter."""

    step: int
    belief: str
    summary: str
    score: float = 0.7
    before: Json = None
    after: Json = None
    call_id: str | None = None
    quote: str | None = None


def states(run: Run) -> Iterator[tuple[Step, dict[str, Belief]]]:
    """Each step, with the declared beliefs as they stood at its end."""
    held = {belief.key: belief for belief in run.start.inherited} if run.start else {}
    for step in run.steps:
        replay(held, step.diff)
        if step.snapshot is not None:
            held = {belief.key: belief for belief in step.snapshot}
        yield step, dict(held)
