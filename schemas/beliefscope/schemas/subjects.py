"""What people see of a subject. Scope hides nothing here."""

from dataclasses import dataclass
from datetime import datetime
from typing import Final, Literal

from beliefscope.schemas.belief import BeliefKind, Json
from beliefscope.schemas.ledger import Claim, Fate, LastingBelief, Move

# From this confidence on, a belief that nothing contests is shown as certain.
CERTAIN: Final = 0.8


@dataclass(slots=True)
class SubjectSummary:
    project: str
    subject: str
    conversations: int
    claims: int
    last_seen_at: datetime


@dataclass(slots=True)
class SubjectPage:
    """The latest first."""

    subjects: list[SubjectSummary]
    total: int


@dataclass(slots=True)
class Conversation:
    """Numbered from 1. A run that names no conversation is one, with those that it handed over to.

    `score` is the mean of its runs' outcomes, where success counts as 1. Of the things that the user `told`, some were
    `repeated`. `drifted` holds the ids of its runs that did.
    """

    number: int
    name: str | None
    started_at: datetime
    agents: list[str]
    run_ids: list[str]
    drifted: list[str]
    score: float | None
    told: int
    repeated: int


@dataclass(slots=True)
class Point:
    """A move, in the conversation that made it or, for any other, the latest before it. 0 is before the first."""

    conversation: int
    move: Move


@dataclass(slots=True)
class Trajectory:
    """The latest of one key's `total` moves, oldest first."""

    key: str
    kind: BeliefKind
    points: list[Point]
    total: int


@dataclass(slots=True)
class Dispute:
    """The claims of one value that wait for a person, oldest first. `held` is in force meanwhile."""

    key: str
    value: Json
    fate: Literal["conflict", "quarantined"]
    reason: str
    claims: list[Claim]
    held: Json


@dataclass(slots=True)
class Holding:
    """The value that an agent last recalled, stated or acted on. A belief that is outside its scope is `hidden`.

    `current` is the value in force for it, or null where the belief has ended. `fate` is what put a stale value out.
    """

    agent: str
    key: str
    state: Literal["current", "stale", "unseen", "hidden"]
    current: Json = None
    value: Json = None
    at: datetime | None = None
    run_id: str | None = None
    step: int | None = None
    fate: Fate | None = None


@dataclass(slots=True)
class ContextLoss:
    """Of the things that the user `told`, how many were `repeated`. `keys` counts those by key."""

    told: int
    repeated: int
    rate: float | None
    keys: dict[str, int]


@dataclass(slots=True)
class Progress:
    """`slope` is the score's change for each conversation from number `since` on. `summary` is one sentence."""

    verdict: Literal["improving", "levelled off", "flat", "declining", "too few"]
    summary: str
    slope: float | None = None
    since: int | None = None


@dataclass(slots=True)
class SubjectView:
    """`trajectories` are of the keys that moved most, and `keys` lists all that have one. `refused` is the latest."""

    project: str
    subject: str
    as_of: datetime
    beliefs: list[LastingBelief]
    keys: list[str]
    trajectories: list[Trajectory]
    disputes: list[Dispute]
    refused: list[Move]
    agents: list[str]
    holdings: list[Holding]
    conversations: list[Conversation]
    context_loss: ContextLoss
    progress: Progress
