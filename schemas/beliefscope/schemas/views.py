"""What the query API answers with, besides the report."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Final, Literal

from beliefscope.schemas.belief import BeliefKind, Json, Origin
from beliefscope.schemas.context import ContextSize, MemoryTier
from beliefscope.schemas.coverage import Unchecked
from beliefscope.schemas.judging import UnjudgedReason
from beliefscope.schemas.measures import Fault
from beliefscope.schemas.replay import Replay, TrialOf
from beliefscope.schemas.report import Cause, Finding, FindingKind, JudgeStatus, Report, Tier
from beliefscope.schemas.run import Failure, Incomplete, Outcome, Status
from beliefscope.schemas.standing import Place, Standing

Operation = Literal["inherit", "add", "update", "edit", "remove", "retract", "repeat"]


@dataclass(slots=True)
class FindingBrief:
    id: str
    kind: str
    step: int
    summary: str
    score: float


@dataclass(slots=True)
class RunSummary:
    """A row of the run list. `score` and `drifted` are null while the run waits for analysis.

    `unchecked` says why an analysed run with no finding can't be called clean. It has a `score`, and no `drifted`.

    `matched` is the strongest finding that fits the list's filter. `fault` is set if the run failed.
    `withheld` says that content capture was off, so that the lack of a finding means little. `trial_of` is set
    for a replay's trial, which is in no list.

    `drifted_handover` is the id of the hand-over that gives its `score`, `kind` and `summary` to a run which didn't
    drift itself. `judge_status` says how much of an analysed run the judge has read, and `judge_reason` why not all.
    """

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
    matched: FindingBrief | None = None
    fault: Fault | None = None
    key_fact_recall: float | None = None
    rollbacks: int | None = None
    information_gain: float | None = None
    withheld: bool = False
    trial_of: TrialOf | None = None
    unchecked: Unchecked | None = None
    drifted_handover: str | None = None
    judge_status: JudgeStatus | None = None
    judge_reason: UnjudgedReason | None = None


@dataclass(slots=True)
class RunPage:
    """Pass `next` as `cursor` for the page after. `total` counts the runs of all pages."""

    runs: list[RunSummary]
    next: str | None
    total: int


@dataclass(slots=True)
class Mark:
    """A change of one belief at one step, with the start of its value.

    One that was read from words has a `standing`, and the `tier` that read it.
    """

    step: int
    op: Operation
    preview: str
    confidence: float | None = None
    standing: Standing | None = None
    tier: Tier | None = None


@dataclass(slots=True)
class Lane:
    """One belief through the run. A `plain_argument` is a tool's argument that carries no belief."""

    key: str
    kind: BeliefKind
    origin: Origin
    marks: list[Mark]
    plain_argument: bool = False


@dataclass(slots=True)
class StepLabel:
    """The tools and other sources heard from in a step."""

    step: int
    name: str | None
    sources: list[str]
    failed: bool
    compacted: bool = False


@dataclass(slots=True)
class Handover:
    """A run that this one led to, directly or not. `step` is the parent's."""

    run_id: str
    agent: str
    drifted: bool | None
    parent_run_id: str | None = None
    step: int | None = None
    request: str = ""
    summary: str | None = None
    unchecked: Unchecked | None = None
    judge_status: JudgeStatus | None = None
    judge_reason: UnjudgedReason | None = None

    @property
    def is_unjudged(self) -> bool:
        """Whether the judge has left some of its words unread."""
        return self.judge_reason not in (None, "empty")


@dataclass(slots=True)
class OutsideFinding:
    """A finding of another run, whose value reached this one."""

    run_id: str
    agent: str
    finding_id: str
    summary: str


@dataclass(slots=True)
class FailedStep:
    step: int
    reason: str


@dataclass(slots=True)
class Extraction:
    """How far a language model has got with a run, in steps. `trouble` says why some are still `waiting`.

    `cut` counts the steps that it saw only part of, and `dropped` the beliefs that their text didn't bear out.
    `leads` rest on extracted beliefs, and are no part of the verdict.
    """

    models: list[str] = field(default_factory=list)
    extracted: int = 0
    waiting: int = 0
    failed: int = 0
    cut: int = 0
    dropped: int = 0
    failures: list[FailedStep] = field(default_factory=list)
    trouble: str | None = None
    leads: list[Finding] = field(default_factory=list)


@dataclass(slots=True)
class ExtractionStatus:
    """`cap` and `spent` are tokens, of this day in UTC. `waiting` counts runs."""

    model: str | None = None
    cap: int = 0
    spent: int = 0
    waiting: int = 0
    trouble: str | None = None


@dataclass(slots=True)
class Timeline:
    """A run in outline: everything but the payloads.

    `confidence` is the mean over the beliefs that have one, at each step. `revision` changes when the run does.
    `capture_switch` is the setting that turns content on, where the sender is not the SDK. `previous_turn` and
    `next_turn` are the ids of the runs beside it in its conversation, among those that were analysed with it.
    `replays` come newest first. `said` has the agent's own words for each finding that rests on them, by its id.
    """

    run: RunSummary
    report: Report
    steps: list[StepLabel]
    lanes: list[Lane]
    outcome: Outcome | None
    failure: Failure | None
    incomplete: list[Incomplete]
    handovers: list[Handover]
    reached_by: list[OutsideFinding]
    confidence: list[float | None]
    revision: str
    capture_switch: str | None = None
    extraction: Extraction | None = None
    previous_turn: str | None = None
    next_turn: str | None = None
    replays: list[Replay] = field(default_factory=list)
    said: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class ObservationView:
    """An observation as the text that quotes index into. `changes` and `bits` are a call's information gain."""

    source: str
    text: str
    call_id: str | None = None
    arguments: Json = None
    failed: bool = False
    answered: bool = True
    child_run_id: str | None = None
    incomplete: Incomplete | None = None
    changes: float | None = None
    bits: float | None = None


@dataclass(frozen=True, slots=True)
class Quote:
    """The words that a belief was read from. `source` is `agent`, `user`, `system` or a tool."""

    text: str
    source: str


@dataclass(slots=True)
class ChangeView:
    """A change of belief. For `edit`, `before` holds the items removed and `after` the items added.

    One that was read from words has a `standing`, and its `quote` stands in that `place`. `evidence` is what gave the
    value or, if it is contradicted, what says otherwise. `working` is the sum behind it, and `tier` is what read it.
    """

    key: str
    kind: BeliefKind
    origin: Origin
    op: Operation
    before: Json
    after: Json
    confidence: float | None = None
    pinned: bool = False
    reason: str | None = None
    quote: Quote | None = None
    standing: Standing | None = None
    place: Place | None = None
    evidence: Cause | None = None
    working: str | None = None
    tier: Tier | None = None


@dataclass(slots=True)
class StepDetail:
    """What came in at a step, what changed, and what the agent said."""

    step: int
    name: str | None
    observations: list[ObservationView]
    changes: list[ChangeView]
    replies: list[str]
    reasoning: list[str] = field(default_factory=list)


@dataclass(slots=True)
class HeldBelief:
    """A belief as it stands at the end of a step. It last changed at step `since`."""

    key: str
    kind: BeliefKind
    origin: Origin
    value: Json
    since: int
    confidence: float | None
    pinned: bool
    source: str | None
    expires_at: datetime | None
    standing: Standing | None = None
    tier: Tier | None = None


@dataclass(slots=True)
class HistoryEntry:
    """`evidence` is where the new value came from, and `heard` what came in at that step."""

    step: int
    change: ChangeView
    evidence: Cause | None
    heard: list[str]


@dataclass(slots=True)
class BeliefHistory:
    """Some of one belief's `total` changes, oldest first."""

    key: str
    origin: Origin
    total: int
    entries: list[HistoryEntry]


@dataclass(slots=True)
class SizeChange:
    """The context's size from this step on."""

    step: int
    size: ContextSize


@dataclass(slots=True)
class MemoryView:
    step: int
    op: Literal["read", "write"]
    tier: MemoryTier
    key: str
    preview: str | None


@dataclass(slots=True)
class SkillView:
    step: int
    name: str
    reason: str


@dataclass(slots=True)
class LostBelief:
    """It was `dropped` from the agent's state, or is `unmentioned` in what was left of the context."""

    key: str
    origin: Origin
    preview: str
    how: Literal["dropped", "unmentioned"]


@dataclass(slots=True)
class CompactionView:
    """`text_known` says whether what was left of the context could be searched for the beliefs."""

    step: int
    before: int | None
    after: int | None
    reason: str
    text_known: bool
    lost: list[LostBelief]


@dataclass(slots=True)
class ContextView:
    """A run's context, in tokens, and what happened to it."""

    sizes: list[SizeChange] = field(default_factory=list)
    memory: list[MemoryView] = field(default_factory=list)
    skills: list[SkillView] = field(default_factory=list)
    compactions: list[CompactionView] = field(default_factory=list)


# In seconds. Below this, a lag is the ordinary time that analysis takes.
LAG_TO_WARN: Final = 10


@dataclass(slots=True)
class Revision:
    """It changes whenever there is something new to read. `lag` is analysis' delay in seconds, or 0 if small."""

    revision: str
    lag: int = 0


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
