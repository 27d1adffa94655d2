"""The rows of the tables. Times are Unix nanoseconds, and ids are lower-case hex."""

from typing import NamedTuple


class RunKey(NamedTuple):
    project: str
    run_id: str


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

    @property
    def key(self) -> RunKey:
        return RunKey(self.project, self.run_id)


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
