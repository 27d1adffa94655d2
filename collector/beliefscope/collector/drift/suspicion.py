"""What a detector returns."""

from dataclasses import dataclass, field

from beliefscope.collector.drift.events import Event
from beliefscope.schemas.belief import Json, Origin
from beliefscope.schemas.report import Cause, FindingKind
from beliefscope.schemas.text import preview


@dataclass(slots=True)
class Suspicion:
    """A finding before it has an id and its contamination. `followers` are later events known to be part of it."""

    kind: FindingKind
    event: Event
    belief: str
    origin: Origin
    before: Json
    after: Json
    score: float
    summary: str
    cause: Cause | None = None
    candidates: list[Cause] = field(default_factory=list)
    followers: list[Event] = field(default_factory=list)


def shown(value: Json, length: int = 60) -> str:
    return f"“{preview(value, length)}”" if isinstance(value, str) else preview(value, length)


def source_of(cause: Cause, event: Event) -> str:
    """The cause, as the subject of a sentence about the event."""
    if cause.run_id != event.run.identity.run_id:
        return f"{cause.tool}, at step {cause.step} of another run,"
    return cause.tool if cause.step == event.step else f"{cause.tool} at step {cause.step}"
