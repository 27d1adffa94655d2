"""What the query API answers with, besides the report."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from beliefscope.schemas.belief import BeliefKind, Json, Origin
from beliefscope.schemas.report import FindingKind, Report
from beliefscope.schemas.run import Failure, Incomplete, Outcome, Status

Operation = Literal["inherit", "add", "update", "edit", "remove", "retract"]


@dataclass(slots=True)
class RunSummary:
    """A row of the run list. `score` and `drifted` are null while the run waits for analysis."""

    run_id: str
    project: str
    agent: str
    version: str | None
    subject: str | None
    conversation: str | None
    parent_run_id: str | None
    started_at: datetime
    status: Status
    steps: int
    request: str
    gap_count: int
    score: float | None
    drifted: bool | None
    kind: FindingKind | str | None
    summary: str | None


@dataclass(slots=True)
class RunPage:
    """Runs, newest first. Pass `next` as `cursor` for the page after."""

    runs: list[RunSummary]
    next: str | None


@dataclass(slots=True)
class Mark:
    """A change of one belief at one step, with the start of its value."""

    step: int
    op: Operation
    preview: str


@dataclass(slots=True)
class Lane:
    """One belief through the run."""

    key: str
    kind: BeliefKind
    origin: Origin
    marks: list[Mark]


@dataclass(slots=True)
class StepLabel:
    """The tools and other sources heard from in a step."""

    step: int
    name: str | None
    sources: list[str]
    failed: bool


@dataclass(slots=True)
class Handover:
    """A run that this one led to, directly or not."""

    run_id: str
    agent: str
    drifted: bool | None


@dataclass(slots=True)
class Timeline:
    """A run in outline: everything but the payloads."""

    run: RunSummary
    report: Report
    steps: list[StepLabel]
    lanes: list[Lane]
    outcome: Outcome | None
    failure: Failure | None
    incomplete: list[Incomplete]
    handovers: list[Handover]


@dataclass(slots=True)
class ObservationView:
    """An observation as the text that quotes index into."""

    source: str
    text: str
    call_id: str | None = None
    arguments: Json = None
    failed: bool = False
    answered: bool = True
    child_run_id: str | None = None
    incomplete: Incomplete | None = None


@dataclass(slots=True)
class ChangeView:
    """A change of belief. For `edit`, `before` holds the items removed and `after` the items added."""

    key: str
    kind: BeliefKind
    origin: Origin
    op: Operation
    before: Json
    after: Json
    confidence: float | None = None
    pinned: bool = False
    reason: str | None = None


@dataclass(slots=True)
class StepDetail:
    """What came in at a step, what changed, and what the agent said."""

    step: int
    name: str | None
    observations: list[ObservationView]
    changes: list[ChangeView]
    replies: list[str]


@dataclass(slots=True)
class ReanalysisStart:
    """The runs that will be worked out again, and how many of them had drifted before."""

    runs: int
    drifted: int


@dataclass(slots=True)
class Reanalysis:
    """`waiting` counts the runs of all projects."""

    waiting: int
    drifted: int
