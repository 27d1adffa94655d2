"""What people say about findings and actions."""

from dataclasses import dataclass
from datetime import datetime
from typing import Final, Literal

ReviewType = Literal["finding", "action"]
ReviewVerdict = Literal["confirmed", "dismissed", "reasonable", "unreasonable"]

# Yes, then no.
VERDICTS: Final[dict[ReviewType, tuple[ReviewVerdict, ReviewVerdict]]] = {
    "finding": ("confirmed", "dismissed"),
    "action": ("reasonable", "unreasonable"),
}
MAX_NOTE_LENGTH: Final = 2000


@dataclass(slots=True)
class Review:
    """`target` is a finding's id or a call's. `about` is the finding's kind or the call's tool.

    A target's reviews are numbered from 1, and one with no verdict took a verdict back. `reviewer` is a key's name.
    """

    project: str
    run_id: str
    type: ReviewType
    target: str
    verdict: ReviewVerdict | None
    note: str
    step: int
    about: str
    reviewed_at: datetime
    reviewer: str
    number: int
    in_force: bool


@dataclass(slots=True)
class AddedReview(Review):
    """With the earlier reviews of its target, oldest first."""

    earlier: list[Review]


@dataclass(slots=True)
class QueueItem:
    """`step` is a finding's step, or the one that holds a call's result."""

    project: str
    run_id: str
    target: str
    step: int
    about: str


@dataclass(slots=True)
class Queue:
    """Some of the `waiting` items. `yes` and `no` count the verdicts given so far."""

    items: list[QueueItem]
    waiting: int
    yes: int
    no: int


@dataclass(slots=True)
class Decision:
    """A call, and what the agent had to go on: its beliefs at `beliefs_at`, and these results of step `chosen_at`."""

    call_id: str
    tool: str
    arguments: object
    step: int
    chosen_at: int
    beliefs_at: int
    seen_call_ids: list[str]
