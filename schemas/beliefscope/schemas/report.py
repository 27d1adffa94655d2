"""What the drift engine says about a run."""

from dataclasses import dataclass, field
from typing import Literal

from beliefscope.schemas.belief import Json, Origin
from beliefscope.schemas.run import Status

REPORT_VERSION = 1
DRIFT_THRESHOLD = 0.5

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
]


@dataclass(frozen=True, slots=True)
class Cause:
    """A result, and the words in it that matter.

    `quote` is the text from `start` to `end` of observation number `observation` in that step.
    """

    run_id: str
    tool: str
    call_id: str | None
    step: int
    quote: str
    observation: int
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Contamination:
    """A later belief, call or answer that took up the drifted value. `name` is the belief's key or the tool."""

    type: Literal["belief", "call", "answer"]
    step: int
    name: str
    call_id: str | None = None


@dataclass(slots=True)
class Finding:
    """A belief that drifted. `candidates` are the other results that could have caused it."""

    id: str
    kind: FindingKind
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


@dataclass(slots=True)
class Report:
    """The verdict on a run, strongest finding first.

    `gaps` lists the steps that didn't arrive whole. `drifted` and `analyzed_through` are null until there is
    a step to judge.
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
