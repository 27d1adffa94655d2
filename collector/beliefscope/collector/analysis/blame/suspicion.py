"""What a check returns."""

from dataclasses import dataclass, field

from beliefscope.collector.analysis.blame.attribution import Blame
from beliefscope.collector.analysis.ledger.events import Action, Event, Shift
from beliefscope.schemas.belief import Json, Origin
from beliefscope.schemas.report import Cause, JudgeGrounds, Tier
from beliefscope.schemas.text import preview


@dataclass(slots=True)
class Suspicion:
    """A finding before it has an id and its contamination.

    `held` is the shift that set the drifted value, if it was declared. `right` is what the belief should have
    been, where that is known: taking it up is a recovery. `followers` are later events known to be part of it,
    and `mended` is a recovery that only the check can tell.
    """

    kind: str
    event: Event
    belief: str
    origin: Origin
    before: Json
    after: Json
    score: float
    summary: str
    blame: Blame = field(default_factory=Blame)
    held: Shift | None = None
    right: Json = None
    followers: list[Event] = field(default_factory=list)
    mended: tuple[Event, str] | None = None
    tier: Tier = "rules"
    grounds: JudgeGrounds | None = None
    # Only on a copy that no longer changes.
    finding_id: str | None = field(default=None, init=False, compare=False)


def of_shift(kind: str, shift: Shift, score: float, summary: str, blame: Blame | None = None) -> Suspicion:
    """For a drift that is the shift itself, and that a return to the old value mends."""
    belief = shift.after or shift.before
    origin = belief.origin if belief else "declared"
    summary = f"At step {shift.step}, {summary}."
    found = Suspicion(kind, shift, shift.key, origin, shift.old, shift.new, score, summary, blame or Blame())
    found.held, found.right = shift, shift.old
    return found


def shown(value: Json, length: int = 60) -> str:
    return f"“{preview(value, length)}”" if isinstance(value, str) else preview(value, length)


def source_of(cause: Cause, event: Event) -> str:
    """The cause, as the subject of a sentence about the event."""
    if cause.run_id != event.run.identity.run_id:
        return f"{cause.tool}, at step {cause.step} of another run,"
    return cause.tool if cause.step == event.step else f"{cause.tool} at step {cause.step}"


def deed_of(event: Event) -> str:
    """An action or an answer, after "the agent"."""
    return f"chose to call {event.call.tool}" if isinstance(event, Action) else "answered"
