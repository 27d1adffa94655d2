"""How a run that outlives an erasure carries its findings: in a span of its own, shaped like a step's."""

from dataclasses import asdict
from typing import Final

from beliefscope.schemas.records import from_data
from beliefscope.schemas.run import Frozen, Observation, Step

# It stands where a subject's words were.
ERASED: Final = "[erased]"
FROZEN: Final = "beliefscope.frozen"
FROZEN_SPAN_ID: Final = "ff" * 8


def frozen_step(frozen: Frozen, time: int) -> Step:
    return Step(0, time, time, FROZEN, observations=[Observation(FROZEN, asdict(frozen))])


def frozen_in(step: Step) -> Frozen | None:
    if step.name != FROZEN or [each.source for each in step.observations] != [FROZEN]:
        return None
    try:
        return from_data(Frozen, step.observations[0].content)
    except ValueError:
        return None
