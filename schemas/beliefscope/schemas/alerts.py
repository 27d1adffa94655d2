"""Alerts, and the messages that tell of them. docs/alerts.md describes both."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Final, Literal

from beliefscope.schemas.belief import Json
from beliefscope.schemas.report import Tier, cause_pattern

MESSAGE_VERSION: Final = 1

Severity = Literal["critical", "error", "warning", "info"]
MessageStatus = Literal["firing", "acknowledged", "resolved", "test"]


@dataclass(frozen=True, slots=True)
class AlertedFinding:
    """A finding with its run. A long `before` or `after` is cut to the start of its text.

    `stopped` names the tools whose every call that the finding reached was stopped by a guard.
    """

    id: str
    project: str
    run_id: str
    agent: str
    version: str | None
    kind: str
    step: int
    belief: str
    before: Json
    after: Json
    score: float
    summary: str
    tool: str | None
    quote: str | None
    stopped: tuple[str, ...] = ()
    tier: Tier = "rules"
    also_found_by: Tier | None = None

    @property
    def pattern(self) -> str:
        return cause_pattern(self.belief, self.tier)


@dataclass(slots=True)
class Alert:
    """One cause, or one agent's window, for as long as it goes on. `group` says which.

    A `cause` has a kind, a tool and a belief, and `finding` is its latest. `value` is a window's measure. `path` leads
    to either in the dashboard.
    `told` holds the ids of the channels that have had a message, or have one waiting. `condition` marks what its rule
    fired on when the alert was last found to fit it.
    """

    id: str
    rule_id: str
    rule: str
    group: str
    title: str
    severity: Severity
    project: str | None
    agents: list[str]
    path: str
    started_at: datetime
    last_seen_at: datetime
    runs: int = 0
    cause: dict[str, str] | None = None
    finding: AlertedFinding | None = None
    value: float | None = None
    state: Literal["firing", "resolved"] = "firing"
    resolved_at: datetime | None = None
    resolution: str | None = None
    acknowledged_at: datetime | None = None
    silenced: bool = False
    notified_at: datetime | None = None
    told: list[str] = field(default_factory=list)
    condition: str = ""


@dataclass(frozen=True, slots=True)
class Message:
    """What a webhook gets. `id` is the idempotency key, and `count` is the runs so far."""

    version: int
    id: str
    status: MessageStatus
    alert_id: str
    rule: str
    title: str
    severity: Severity
    project: str | None
    agents: list[str]
    count: int
    value: float | None
    finding: AlertedFinding | None
    resolution: str | None
    started_at: datetime
    last_seen_at: datetime
    link: str
    alert_link: str


@dataclass(frozen=True, slots=True)
class Attempt:
    """One that is `unanswered` may have arrived all the same."""

    at: datetime
    delivered: bool
    outcome: str
    milliseconds: int
    unanswered: bool = False


@dataclass(slots=True)
class Delivery:
    """One message on its way to one channel. `reason` says why it was sent, and `cancellation` why it never was."""

    rule_id: str
    channel_id: str
    channel: str
    reason: Literal["firing", "repeat", "acknowledged", "resolved"]
    created_at: datetime
    message: Message
    state: Literal["pending", "delivered", "failed", "cancelled"] = "pending"
    attempts: list[Attempt] = field(default_factory=list)
    cancellation: str | None = None


@dataclass(slots=True)
class AlertHistory:
    alert: Alert
    deliveries: list[Delivery]


@dataclass(slots=True)
class AlertPage:
    """Firing alerts first, then the latest. `undelivered` holds the ids of those with a message that has failed."""

    alerts: list[Alert]
    total: int
    undelivered: list[str]


@dataclass(frozen=True, slots=True)
class Silence:
    """While it lasts, nobody is told that an alert which fits all of its fields is firing.

    `rule_ids` are the rules that `rule` named, whatever they are called since. `tool` and `belief` are shell patterns,
    unless it is `exact`.
    """

    id: str
    starts_at: datetime
    ends_at: datetime
    comment: str = ""
    rule: str | None = None
    project: str | None = None
    agent: str | None = None
    kind: str | None = None
    tool: str | None = None
    belief: str | None = None
    exact: bool = False
    rule_ids: tuple[str, ...] = ()


@dataclass(slots=True)
class Rules:
    """`file_error` says why the rules file's latest content was refused."""

    rules: list[dict[str, Json]]
    file_error: str | None


@dataclass(slots=True)
class Episode:
    """An alert that a rule would have raised."""

    title: str
    started_at: datetime
    runs: int
    path: str


@dataclass(slots=True)
class Preview:
    """The latest of the `total` alerts of the last week. `imported` counts the runs left out for being imported."""

    alerts: list[Episode]
    total: int
    imported: int


@dataclass(slots=True)
class TestResult:
    channel: str
    delivered: bool
    outcome: str
