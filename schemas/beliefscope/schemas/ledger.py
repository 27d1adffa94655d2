"""A subject's ledger, and the lasting beliefs that follow from it. docs/lasting-beliefs.md gives the rule."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Final, Literal, TypeAlias

from beliefscope.schemas.belief import BeliefKind, Json, Origin
from beliefscope.schemas.report import Cause
from beliefscope.schemas.run import Observation

# The sources of the observations that a recall brings: what people and the system said, and the rest.
TRUSTED_RECALL: Final = "trusted recall"
RECALL: Final = "recall"
# What was held at another time, which is no belief of the agent's now.
PAST_RECALL: Final = "past recall"
RECALL_SOURCES: Final = (RECALL, TRUSTED_RECALL, PAST_RECALL)

# Whose word a claim is. A `person` has settled a conflict, and the `agent` has given no source that could be found.
Voice = Literal["user", "system", "person", "tool", "agent"]
TRUSTED_VOICES: Final = frozenset({"user", "system", "person"})

Fate = Literal[
    "adopted",  # nothing was held
    "agreed",
    "replaced",
    "exception",
    "expired",
    "retracted",
    "conflict",
    "quarantined",
    "refused",
    "accepted",  # by a person
    "rejected",  # by a person
]
TAKEN: Final = frozenset({"adopted", "agreed", "replaced", "exception", "retracted", "accepted"})


@dataclass(frozen=True, slots=True)
class Quarantine:
    """The finding that a claim is part of."""

    run_id: str
    finding: str
    kind: str
    summary: str


@dataclass(frozen=True, slots=True)
class Claim:
    """What one agent said of the subject at one time, under the key that it used.

    `conversation` is the outermost run's id where there is none. `cause` is the observation that gave the value.
    `fault` says why no ontology could take it. It is `withdrawn` where the run, once more of it had arrived, turned
    out not to make it. `said_at` is when the user was seen to say it. Where the agent's clock ran ahead, `at` is the
    claim's arrival and `stated_at` what that clock said.
    """

    id: str
    key: str
    value: Json
    at: datetime
    voice: Voice
    agent: str
    kind: BeliefKind = "fact"
    origin: Origin = "declared"
    confidence: float | None = None
    expires_at: datetime | None = None
    scope: tuple[str, ...] | None = None
    critical: bool = False
    retracts: bool = False
    run_id: str | None = None
    step: int | None = None
    conversation: str | None = None
    cause: Cause | None = None
    # A digest of what the cause's tool was asked, which with its name makes a source.
    asked: str | None = None
    quarantine: Quarantine | None = None
    fault: str | None = None
    withdrawn: bool = False
    said_at: datetime | None = None
    stated_at: datetime | None = None
    type: Literal["claim"] = "claim"

    @property
    def source(self) -> str:
        """A tool's name, or else the voice."""
        return self.cause.tool if self.cause and self.voice == "tool" else self.voice


@dataclass(frozen=True, slots=True)
class Settlement:
    """A person's decision on some claims, or one with no claims that `undoes` an earlier decision.

    A rejection keeps its value out of the key, but for the claims that it `spares`, which are all that the ledger had
    then. `ends` has one claim for each belief that it took out of force.
    """

    id: str
    claims: tuple[str, ...]
    accepts: bool
    at: datetime
    note: str = ""
    spares: tuple[str, ...] | None = None
    ends: tuple[str, ...] = ()
    undoes: str | None = None
    type: Literal["settlement"] = "settlement"


LedgerEntry: TypeAlias = Claim | Settlement


@dataclass(slots=True)
class Evidence:
    """A claim that bears a belief out. `run_id` and `step` are where it was made; `quote` is from `source`."""

    claim: str
    at: datetime
    source: str
    agent: str
    run_id: str | None
    step: int | None
    quote: str | None


@dataclass(slots=True)
class LastingBelief:
    """What is held of a subject under one key.

    An exception has an `expires_at`, after which its `standing` value is back. `parent` is the key of the longer goal.
    It is `contested` while a claim against it waits. `evidence` holds the first claim and the latest four.
    `source` is the claim that gave it its voice, whoever has agreed since.
    """

    key: str
    value: Json
    kind: BeliefKind
    confidence: float
    voice: Voice
    origin: Origin
    valid_from: datetime
    confirmed_at: datetime
    evidence: list[Evidence]
    expires_at: datetime | None = None
    standing: Json = None
    scope: tuple[str, ...] | None = None
    critical: bool = False
    contested: bool = False
    parent: str | None = None
    source: Evidence | None = None


@dataclass(slots=True)
class Move:
    """What became of a claim, and the `value` that was in force afterwards, with its `confidence`.

    `before` was in force until then. `repeated` marks the user saying what an earlier run had already recorded.
    `settlement` is the id of the person's decision that gave the claim this fate.
    """

    at: datetime
    key: str
    fate: Fate
    reason: str
    claim: Claim
    weight: float
    before: Json
    value: Json
    confidence: float
    kind: BeliefKind = "fact"
    critical: bool = False
    repeated: bool = False
    settlement: str | None = None


@dataclass(slots=True)
class Recalled:
    beliefs: list[LastingBelief] = field(default_factory=list)


@dataclass(slots=True)
class Moves:
    """Oldest first."""

    moves: list[Move] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Receipt:
    """Whether the next recall gives a claim's value and, if not, why. One that `has_expired` was taken."""

    in_force: bool
    reason: str
    has_expired: bool = False


def recalled_subject(observation: Observation) -> str | None:
    """Whose beliefs the observation holds, by key, if it is a recall."""
    if observation.source not in RECALL_SOURCES or not isinstance(observation.content, dict):
        return None
    subject = observation.arguments.get("subject") if isinstance(observation.arguments, dict) else None
    return subject if subject and isinstance(subject, str) else None
