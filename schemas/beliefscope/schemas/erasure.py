"""What an erasure will do, how far it is, and what it did. docs/erasure.md is the reference."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from beliefscope.schemas.text import counted, preview

ErasureState = Literal["waiting", "running", "held_up", "done"]

_RUNS_NAMED = 5


@dataclass(frozen=True, slots=True)
class Erased:
    """How much was removed."""

    runs: int = 0
    spans: int = 0
    ledger_entries: int = 0
    alerts: int = 0

    @property
    def amounts(self) -> str:
        entries = f"{self.ledger_entries:,} ledger {'entry' if self.ledger_entries == 1 else 'entries'}"
        return f"{counted(self.runs, 'run')}, {counted(self.spans, 'span')} and {entries}"


@dataclass(frozen=True, slots=True)
class Erasure:
    """One erasure. `subject` is null once it is erased, and `reason` says what holds the erasure up.

    `edited_runs` counts the runs that were kept without the subject's parts.
    """

    id: str
    project: str
    subject: str | None
    state: ErasureState
    requested_at: datetime
    finished_at: datetime | None = None
    reason: str | None = None
    erased: Erased | None = None
    edited_runs: int = 0

    @property
    def progress(self) -> str:
        """It completes "The erasure …"."""
        if self.state == "held_up":
            return f"is held up, and will be tried again: {self.reason}"
        return {"waiting": "is waiting for its turn", "running": "is running", "done": "is done"}[self.state]

    @property
    def outcome(self) -> str:
        erased = self.erased or Erased()
        kept = f" It was edited out of {counted(self.edited_runs, 'other run')}." * bool(self.edited_runs)
        return f"{erased.amounts}, and its part in {counted(erased.alerts, 'alert')}.{kept}"


@dataclass(frozen=True, slots=True)
class Erasures:
    erasures: list[Erasure]


@dataclass(frozen=True, slots=True)
class TouchedRun:
    run_id: str
    agent: str
    subject: str | None


@dataclass(frozen=True, slots=True)
class ErasurePlan:
    """What erasing a subject would do now. `traces` are those of other instrumentations.

    `edited_claims` counts other subjects' claims that lose some text, and `quarantined` those that stay quarantined.
    """

    deleted_runs: list[TouchedRun] = field(default_factory=list)
    ledger_entries: int = 0
    traces: int = 0
    edited_runs: list[TouchedRun] = field(default_factory=list)
    edited_claims: int = 0
    quarantined: int = 0

    @property
    def sentences(self) -> list[str]:
        entries = f"{self.ledger_entries:,} ledger {'entry' if self.ledger_entries == 1 else 'entries'}"
        traces = f", and {counted(self.traces, 'trace')} of other instrumentations" * bool(self.traces)
        said = [
            f"This deletes {counted(len(self.deleted_runs), 'run')}{_named(self.deleted_runs)} with their findings, "
            f"reviews and alerts, and {entries}{traces}."
        ]
        if runs := self.edited_runs:
            said.append(f"It keeps {counted(len(runs), 'other run')}{_named(runs)}, and edits the subject's parts out.")
        else:
            said.append("It edits no other run.")
        if self.edited_claims:
            said.append(f"It edits the subject's words out of {counted(self.edited_claims, 'claim')} about others.")
        if self.quarantined:
            said.append(f"It leaves {counted(self.quarantined, 'claim')} about others in quarantine.")
        return said


def _named(runs: list[TouchedRun]) -> str:
    names = list(dict.fromkeys(preview(" for ".join(filter(None, (run.agent, run.subject))), 60) for run in runs))
    return f" ({', '.join(names[:_RUNS_NAMED] + ['…'] * (len(names) > _RUNS_NAMED))})" if names else ""
