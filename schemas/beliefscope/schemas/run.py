"""A run and its steps: the one form that every source is turned into. Times are Unix nanoseconds."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from beliefscope.schemas.belief import Belief, Expectation, Json
from beliefscope.schemas.context import ContextEvent, ContextSize
from beliefscope.schemas.diff import Change
from beliefscope.schemas.judgement import Judgement

DEFAULT_PROJECT = "default"
TRUSTED_SOURCES = frozenset({"user", "system"})
# How the result of a call begins that asked the model to try again.
RETRY_REQUESTED = "Retry requested: "

Ending = Literal["ok", "error", "interrupted"]
Status = Literal["running", "ok", "error", "interrupted", "abandoned"]
# Why a recording shows less than the agent saw: too large, not readable as data, or capture turned off.
Incomplete = Literal["cut", "opaque", "withheld"]


@dataclass(frozen=True, slots=True)
class Identity:
    """Whose run this is. Every span of the run repeats it."""

    run_id: str
    agent: str
    project: str = DEFAULT_PROJECT
    version: str | None = None
    subject: str | None = None
    conversation: str | None = None
    parent_run_id: str | None = None
    root_run_id: str | None = None
    # Out of the repr, from which an imported run's trace id is made.
    imported: bool = field(default=False, repr=False)

    @property
    def context(self) -> tuple[str, str, str]:
        """Equal for runs that share evidence."""
        family = "" if self.conversation else self.root_run_id or self.parent_run_id or self.run_id
        return self.project, self.conversation or "", family

    @property
    def conversation_or_family(self) -> str:
        return self.context[1] or self.context[2]


@dataclass(frozen=True, slots=True)
class Failure:
    """An exception."""

    type: str
    message: str


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a run turned out, by its owner's judgement."""

    success: bool | None = None
    score: float | None = None


@dataclass(frozen=True, slots=True)
class Observation:
    """Something that came in other than through a call. The sources `user` and `system` are trusted.

    `arguments` is for the result of a call that was made before the run, and for a recall.
    """

    source: str
    content: Json
    arguments: Json = None


@dataclass(slots=True)
class Call:
    """A tool call or a hand-over, in the step that its result belongs to."""

    id: str
    tool: str
    step: int
    arguments: Json
    started: int
    ended: int
    result: Json = None
    failure: Failure | None = None
    answered: bool = True
    writes: bool | None = None
    streamed: bool = False
    parent_call_id: str | None = None
    child_run_id: str | None = None
    incomplete: Incomplete | None = None
    # For replay: whether it went through `@tool`, and the Python types of its result or exception.
    decorated: bool = field(default=False, repr=False)
    types: Json = field(default=None, repr=False)

    @property
    def was_sent_back(self) -> bool:
        """With a request to try again. It hasn't failed, and it hasn't done its job either."""
        return isinstance(self.result, str) and self.result.startswith(RETRY_REQUESTED)

    @property
    def went_wrong(self) -> bool:
        return self.failure is not None or self.was_sent_back

    @property
    def was_stopped(self) -> bool:
        """By a guard, before it was made."""
        return (
            not self.answered and self.failure is not None and self.failure.type in ("DriftError", "GuardUnavailable")
        )


@dataclass(slots=True)
class Start:
    """What a run began with. `capture_switch` is the setting that would have its sender include content."""

    time: int
    request: Json
    inherited: list[Belief] = field(default_factory=list)
    incomplete: Incomplete | None = None
    capture_switch: str | None = None
    # For replay: the Python types in the request.
    types: Json = field(default=None, repr=False)


@dataclass(slots=True)
class Step:
    """Observations, and the changes of belief after them. Until its own span arrives it isn't `closed`."""

    number: int
    started: int
    ended: int
    name: str | None = None
    calls: list[Call] = field(default_factory=list)
    call_count: int = 0
    observations: list[Observation] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    diff: list[Change] = field(default_factory=list)
    snapshot: list[Belief] | None = None
    retractions: dict[str, str] = field(default_factory=dict)
    expectations: list[Expectation] = field(default_factory=list)
    incomplete: Incomplete | None = None
    closed: bool = True
    context: ContextSize | None = None
    context_events: list[ContextEvent] = field(default_factory=list)
    # The keys that are retracted from the subject's ledger too, and when.
    lasting_retractions: dict[str, datetime] = field(default_factory=dict, repr=False)
    # What the model thought before its replies, and told nobody.
    reasoning: list[str] = field(default_factory=list, repr=False)
    # The model had messages here that weren't recorded: not one long value, but whole turns.
    history_cut: bool = field(default=False, repr=False)


@dataclass(slots=True)
class End:
    """How a run finished."""

    started: int
    ended: int
    status: Ending
    steps: int
    answer: Json = None
    failure: Failure | None = None
    outcome: Outcome | None = None
    incomplete: Incomplete | None = None


@dataclass(frozen=True, slots=True)
class Dropped:
    """Spans of a run that their sender gave up on. Of `steps`, no more than an early copy can have arrived."""

    id: str
    spans: int
    reason: str = ""
    steps: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Frozen:
    """The findings of a run from when an erasure took some of its evidence. Its first `steps` get no others."""

    steps: int = 0
    findings: tuple[Json, ...] = ()


@dataclass(slots=True)
class Run:
    """One call of an agent, as far as it has arrived. `steps` is in order and may skip numbers."""

    identity: Identity
    start: Start | None
    steps: list[Step]
    end: End | None
    dropped: list[Dropped] = field(default_factory=list, repr=False)
    frozen: Frozen | None = field(default=None, repr=False)
    # These are stored beside the spans, so no sender can make one.
    judgements: list[Judgement] = field(default_factory=list, repr=False)

    @property
    def step_count(self) -> int:
        return max(self.end.steps if self.end else 0, self.steps[-1].number + 1 if self.steps else 1)

    @property
    def incomplete(self) -> list[Incomplete]:
        """The ways in which any part of it is."""
        parts = [self.start, self.end, *self.steps, *(call for step in self.steps for call in step.calls)]
        return sorted({part.incomplete for part in parts if part and part.incomplete})

    @property
    def gaps(self) -> list[int]:
        """The steps that should have arrived whole by now, and haven't."""
        closed = [step for step in self.steps if step.closed]
        whole = {step.number for step in closed if len(step.calls) >= step.call_count}
        if self.start is None:
            whole.discard(0)
        for each in self.dropped:
            whole.difference_update(each.steps)
        due = self.step_count if self.end else max(self.step_count - 1, closed[-1].number + 1 if closed else 0)
        return [number for number in range(due) if number not in whole]
