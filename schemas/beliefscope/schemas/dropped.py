"""How a sender tells the collector of spans that it gave up on. docs/wire-format.md describes the notice."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Final

from beliefscope.schemas.records import from_data
from beliefscope.schemas.run import Dropped, Observation, Step
from beliefscope.schemas.text import counted

DROPPED: Final = "beliefscope.dropped"

_REASONS = {
    "queue": "they were made faster than they could be sent",
    "spool": "the collector was away for longer than there was room to keep them",
    "exit": "the process ended before they could be kept",
    "damaged": "their file in the spool was damaged",
    "size": "they were too large",
    "refused": "the collector refused them",
    "encoding": "they could not be encoded",
}


def notice_of(dropped: Dropped, run_started: int) -> Step:
    """A collector that knows no notices takes it for an older copy of step 0, or else for one that isn't whole."""
    told, time = Observation(DROPPED, asdict(dropped)), run_started - 1
    return Step(0, time, time, DROPPED, call_count=1, observations=[told])


def dropped_in(step: Step) -> Dropped | None:
    """What the step tells of, if it is a notice."""
    if step.name != DROPPED or [each.source for each in step.observations] != [DROPPED]:
        return None
    try:
        dropped = from_data(Dropped, step.observations[0].content)
    except ValueError:
        return None
    return dropped if 0 < dropped.spans < 2**32 else None


def because(reason: str) -> str:
    return _REASONS.get(reason, "of a fault in their sender")


def dropped_note(notices: Iterable[Dropped]) -> str:
    by_reason = Counter[str]()
    for each in notices:
        by_reason[because(each.reason)] += each.spans
    reasons = [f"{f'{spans:,} ' * (len(by_reason) > 1)}because {why}" for why, spans in by_reason.most_common()]
    return f"The SDK dropped {counted(by_reason.total(), 'span')} of this run, {', and '.join(reasons)}."
