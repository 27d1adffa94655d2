"""The rows of the tables. Times are Unix nanoseconds, and ids are lower-case hex."""

import re
from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

# A row has its time from before its insert, by its writer's clock, so it may show up this much later.
LATENESS: Final = 120 * 10**9

_TRANSLATED = re.compile(r"([0-9a-f]{32})(?:-[0-9]+)?")


class RunKey(NamedTuple):
    project: str
    run_id: str


class TraceKey(NamedTuple):
    project: str
    trace_id: str


def origin_of(run_id: str) -> str | None:
    """Return the trace or thread that a run was translated from, if it was."""
    return found[1] if (found := _TRANSLATED.fullmatch(run_id)) else None


class Link(NamedTuple):
    project: str
    link: str
    thread: str
    trace_id: str


class SpanRow(NamedTuple):
    project: str
    trace_id: str
    span_id: str
    parent_span_id: str
    name: str
    kind: int
    started_at: int
    ended_at: int
    status_code: int
    status_message: str
    attributes: str
    resource: str
    scope: str
    details: str
    run_id: str = ""
    role: str = ""
    agent: str = ""
    version: str = ""
    subject: str = ""
    conversation: str = ""
    parent_run_id: str = ""
    root_run_id: str = ""
    steps: int = 0
    ending: str = ""
    request: str = ""


class StoredSpan(NamedTuple):
    """As much of a span as it takes to put its run together."""

    project: str
    run_id: str
    trace_id: str
    span_id: str
    started_at: int
    ended_at: int
    received_at: int
    status_code: int
    status_message: str
    attributes: str


def as_stored(row: SpanRow, received_at: int) -> StoredSpan:
    place = row.project, row.run_id, row.trace_id, row.span_id
    return StoredSpan(
        *place, row.started_at, row.ended_at, received_at, row.status_code, row.status_message, row.attributes
    )


class Head(NamedTuple):
    project: str
    run_id: str
    agent: str
    version: str
    subject: str
    conversation: str
    parent_run_id: str
    context: str
    steps: int
    ending: str
    request: str
    started_at: int
    received_at: int
    arrivals: int = 0

    @property
    def key(self) -> RunKey:
        return RunKey(self.project, self.run_id)

    @property
    def extent(self) -> "Extent":
        return Extent(self.received_at, self.arrivals)


class Verdict(NamedTuple):
    project: str
    run_id: str
    engine_version: str
    through: int
    steps: int
    gap_count: int
    score: float
    drifted: bool | None
    kind: str
    summary: str
    arrivals: int = 0
    unchecked: str = ""

    def covers(self, head: Head) -> bool:
        return covers(self.through, self.arrivals, head)


def covers(through: int, arrivals: int, head: Head) -> bool:
    """Whether a verdict has seen all of a run's spans. One that was stored before arrivals were counted has 0."""
    return through >= head.received_at and (not arrivals or arrivals >= head.arrivals)


class FindingRow(NamedTuple):
    """`pattern` is the belief's key without the parts that name one thing. `tool` is empty if there is no cause."""

    id: str
    kind: str
    tool: str
    belief: str
    pattern: str
    step: int
    score: float
    summary: str


class ToolRow(NamedTuple):
    """Sums over one run's calls of a tool. The last three are over the `measured` ones."""

    name: str
    calls: int
    failures: int
    writes: bool
    characters: int
    measured: int
    useful: int
    changes: float
    bits: float | None


class DecisionRow(NamedTuple):
    id: str
    step: int
    tool: str


class Measured(NamedTuple):
    """The part of a run's row that takes a pass over all of its steps."""

    fault: str
    recall: float | None
    rollbacks: int | None
    rollback_signal: str
    gain: float | None
    bits: float | None
    calls: int
    input: int
    path: list[int]
    tools: list[ToolRow]
    decisions: list[DecisionRow]
    beliefs: list[str]
    withheld: bool


class Digest(NamedTuple):
    """Stored beside a verdict, for lists and statistics."""

    measures_version: int
    agent: str
    version: str
    subject: str
    started_at: int
    findings: list[FindingRow]
    imported: bool
    handed_by: Sequence[str] = ()
    finding_tiers: Sequence[str] = ()
    judge_status: str = "unjudged"
    judge_reason: str = "stored_earlier"
    judge_due: int = 0
    judge_priority: int = 0
    judge_tokens: int = 0
    judge_dropped: Mapping[str, int] = {}
    judged_through: int = 0


class Highlights(NamedTuple):
    """As much of a digest as the run list shows."""

    fault: str
    recall: float | None
    rollbacks: int | None
    gain: float | None
    withheld: bool
    matched: FindingRow | None
    judge_status: str = ""
    judge_reason: str = ""


class Record(NamedTuple):
    """Stored beside a verdict, for the run's pages. The texts are JSON."""

    fingerprint: int
    is_detailed: bool
    report: str
    handovers: str
    details: str


class Extent(NamedTuple):
    """How far the spans of a run or a trace go: when the last was received, and how many have arrived."""

    received_at: int = 0
    arrivals: int = 0


class ReviewRow(NamedTuple):
    """`entry` orders the reviews of one target, and `leaves` is the entry that is in force after this one."""

    project: str
    run_id: str
    type: str
    target: str
    verdict: str
    note: str
    step: int
    about: str
    culprit: str | None
    reviewed_at: int
    reviewer: str = ""
    entry: int = 0
    leaves: int = 0
