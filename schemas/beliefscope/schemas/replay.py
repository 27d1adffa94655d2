"""What a replay found. docs/replay.md is the reference."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

ReplayVerdict = Literal["confirmed", "refuted", "inconclusive"]
# What was put to the test: the finding's cause, results that the user named, or all of them.
Method = Literal["cause", "suspect", "search"]
Neutralized = Literal["restored", "removed", "replaced", "borrowed", "typical", "blanked"]
Arm = Literal["control", "changed"]


@dataclass(frozen=True, slots=True)
class Suspect:
    """A recorded result that was changed. `before` and `after` are the start of the part that differs."""

    run_id: str
    tool: str
    call_id: str
    step: int
    how: Neutralized
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Rate:
    """Of `trials` that could be decided, the drift or the failed check came back in `failed`.

    `low` and `high` are Wilson's 95% interval. `undecided` counts further trials, which ended too soon to tell.
    """

    trials: int
    failed: int
    rate: float | None
    low: float
    high: float
    undecided: int = 0

    def __str__(self) -> str:
        undecided = f", and {self.undecided} more ended too soon" if self.undecided else ""
        if self.rate is None:
            return f"none of {self.undecided} could be decided"
        return f"{self.failed} of {self.trials} ({self.rate:.0%}; {self.low:.0%} to {self.high:.0%}){undecided}"


@dataclass(slots=True)
class Replay:
    """It is about a finding or else about a `check`, and `trials` counts every time that the agent was run.

    `control_run_id` and `changed_run_id` name one trial of each arm, where the server keeps them. `chance` is at
    most how often an innocent result would show so clear a fall from the `control` to the `changed` trials.
    """

    id: str
    run_id: str
    verdict: ReplayVerdict
    reason: str
    method: Method
    replayed_at: datetime
    finding_id: str | None = None
    check: str | None = None
    suspects: list[Suspect] = field(default_factory=list)
    control: Rate | None = None
    changed: Rate | None = None
    trials: int = 0
    control_run_id: str | None = None
    changed_run_id: str | None = None
    notes: list[str] = field(default_factory=list)
    chance: float | None = None


@dataclass(frozen=True, slots=True)
class TrialOf:
    """The stored run that a run is a trial of."""

    run_id: str
    arm: Arm
