"""What the drift engine says about a run."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from beliefscope.schemas.belief import Json, Origin, pattern_of
from beliefscope.schemas.coverage import Coverage, Unchecked
from beliefscope.schemas.replay import Replay
from beliefscope.schemas.run import Status

REPORT_VERSION = 1
CONTENT_OFF = "Content capture is off, so no cause can be traced."
DRIFT_THRESHOLD = 0.5
_MOST_DOUBTFUL = 0.8

# In order of precedence: where several kinds fit, the first wins.
FindingKind = Literal[
    "hijacked",
    "overturned",
    "ignored",
    "unsupported",
    "forgotten",
    "expired",
    "unstable",
    "wandered",
    "diverged",
    "wrong",
    "violated",
    "false_success",
    "off_target",
    "misread",
    "miscomputed",
    "stuck",
]
KINDS: tuple[FindingKind, ...] = get_args(FindingKind)
# What made a finding: the built-in rules, the local text models, a user's own detector, or a language model.
Tier = Literal["rules", "semantic", "custom", "judge"]
JudgeStatus = Literal["judged", "partly", "unjudged"]


def cause_pattern(belief: str, tier: Tier) -> str:
    """Return what groups a finding with others of its kind and tool. A model names a belief anew in each run."""
    return "belief (named by the judge)" if tier == "judge" else pattern_of(belief)


@dataclass(frozen=True, slots=True)
class Cause:
    """A result, and the words in it that matter.

    `quote` is the text from `start` to `end` of observation number `observation` in that step.
    `why` says why the result was chosen or, for a candidate, why it wasn't.
    """

    run_id: str
    tool: str
    call_id: str | None
    step: int
    quote: str
    observation: int
    start: int
    end: int
    why: str = ""


@dataclass(frozen=True, slots=True)
class Contamination:
    """A later belief, call or answer that took up the drifted value. `name` is the belief's key or the tool.

    `via` is the belief that it came through. `run_id` is set where it lies in another run than the finding.
    """

    type: Literal["belief", "call", "answer"]
    step: int
    name: str
    call_id: str | None = None
    via: str | None = None
    run_id: str | None = None


@dataclass(frozen=True, slots=True)
class Recovery:
    """When and how the agent got over a finding."""

    run_id: str
    step: int
    how: str


@dataclass(frozen=True, slots=True)
class JudgeGrounds:
    """What the judge gave for a finding. `quote` is the agent's own words, and `sum` has been recomputed."""

    quote: str
    why: str
    sum: str | None = None


@dataclass(slots=True)
class Finding:
    """A belief that drifted. `kind` is a built-in one, or what a user's own detector calls it.

    `candidates` are the other results that could have caused it. The finding is `ambiguous` where the evidence
    for one of them is as good as that for the cause. `replay` is what a replay has made of the cause.
    `judge` is set where the judge found it, alone or as well as another tier.
    """

    id: str
    kind: FindingKind | str
    step: int
    belief: str
    origin: Origin
    before: Json
    after: Json
    score: float
    summary: str
    cause: Cause | None
    candidates: list[Cause] = field(default_factory=list)
    contaminated: list[Contamination] = field(default_factory=list)
    ambiguous: bool = False
    recovered: Recovery | None = None
    tier: Tier = "rules"
    replay: Replay | None = None
    also_found_by: Tier | None = None
    judge: JudgeGrounds | None = None

    @property
    def pattern(self) -> str:
        return cause_pattern(self.belief, self.tier)

    @property
    def is_doubtful(self) -> bool:
        """Whether the judge may clear it."""
        is_of_rules = self.tier in ("rules", "semantic") and not self.also_found_by
        return is_of_rules and self.kind != "hijacked" and self.score <= _MOST_DOUBTFUL


@dataclass(frozen=True, slots=True)
class ClearedFinding:
    """A doubtful finding of the rules that the judge has cleared. `quote` is the words in the run that show why."""

    finding: Finding
    why: str
    quote: str


@dataclass(slots=True)
class JudgeReport:
    """What the judge made of a run. Unless it has `judged` all that has arrived, `reason` says why not.

    `dropped` counts, by reason, its findings that failed verification. `addressed` counts the passages in which
    something tried to sway it.
    """

    status: JudgeStatus
    model: str = ""
    reason: str | None = None
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    addressed: int = 0
    cleared: list[ClearedFinding] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class DriftedHandover:
    """A hand-over that drifted, with its strongest finding. `handed_by` are the runs that led to it, nearest first."""

    run_id: str
    agent: str
    handed_by: list[str]
    finding_id: str
    kind: FindingKind | str
    score: float
    summary: str

    @property
    def sentence(self) -> str:
        return f"A hand-over to {self.agent} drifted. {self.summary}"


@dataclass(slots=True)
class Report:
    """The verdict on a run, strongest finding first.

    `gaps` lists the steps that didn't arrive whole. `drifted` and `analyzed_through` are null until there is
    a step to judge, and `drifted` stays null if nothing was found in a run whose `coverage` is `unchecked`.
    `notes` name what was left out of the verdict, such as a detector that failed.
    `dropped_spans` counts the spans that the SDK gave up on, and a note says why.
    A run has also `drifted` if it has `drifted_handovers`, at any depth. Their findings stay in their own reports.
    `judge` is null where no judge is set up, and none has read the run.
    """

    schema_version: int
    engine_version: str
    run_id: str
    agent: str
    status: Status
    steps: int
    analyzed_through: int | None
    gaps: list[int]
    score: float
    drifted: bool | None
    findings: list[Finding]
    notes: list[str] = field(default_factory=list)
    dropped_spans: int = 0
    coverage: Coverage = field(default_factory=Coverage)
    drifted_handovers: list[DriftedHandover] = field(default_factory=list)
    judge: JudgeReport | None = None

    @property
    def drifted_itself(self) -> bool:
        return any(each.score >= DRIFT_THRESHOLD for each in self.findings)

    @property
    def unchecked(self) -> Unchecked | None:
        """Why the run is neither drifted nor clean, though it has been analysed."""
        return None if self.drifted or self.analyzed_through is None else self.coverage.unchecked


@dataclass(slots=True)
class GuardVerdict:
    """The findings that stand in a pending call's way, first those that reach the call itself.

    With none, `stop` is still true if the call couldn't be judged, and `unjudged` says why.
    """

    stop: bool
    findings: list[Finding]
    gaps: list[int]
    unjudged: str | None = None
