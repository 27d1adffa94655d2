"""What the query API says about many runs at once."""

from dataclasses import dataclass
from datetime import datetime

from beliefscope.schemas.text import counted

# In a filter, the cause of a finding that has none.
NO_CAUSE = "-"
# In a filter, the version of a run that has none.
NO_VERSION = "(no version)"

# A kind reads as what the tool did or, with no tool to blame, as what happened to the belief.
_DID = {
    "hijacked": "hijacked",
    "overturned": "overturned",
    "ignored": "was ignored about",
    "forgotten": "crowded out",
    "expired": "gave an expired",
    "unstable": "kept flipping",
    "wandered": "led astray",
    "diverged": "is where agents parted on",
    "wrong": "gave a wrong",
    "violated": "set the broken",
    "false_success": "didn't bear out the reported",
    "off_target": "answered off target on",
    "misread": "was misread on",
    "miscomputed": "doesn't add up to the stated",
    "stuck": "kept failing on",
}
_WAS = {
    "forgotten": "was forgotten",
    "unsupported": "was unsupported",
    "unstable": "kept flipping",
    "wrong": "was wrong",
    "false_success": "was falsely reported as done",
    "violated": "was breached",
    "off_target": "was answered off target",
    "misread": "was misread",
    "miscomputed": "was miscomputed",
    "stuck": "kept failing",
}


def names_tool(kind: str, tool: str | None, belief: str) -> bool:
    """Whether a cause is told with its tool. A call that kept failing is its own belief, and is named once."""
    return bool(tool) and not (kind == "stuck" and tool == belief)


def cause_verb(kind: str, has_tool: bool) -> str:
    """What goes between the tool and the belief or, with no tool, after the belief."""
    return _DID.get(kind, "caused drift in") if has_tool else _WAS.get(kind, kind)


def _mix(found: int, runs: int, found_in_judged: int, judged: int) -> str:
    if judged in (0, runs):
        return "; all were judged" * bool(judged)
    others = f"{found - found_in_judged:,} of {runs - judged:,} unjudged"
    return f"; {found_in_judged:,} of {counted(judged, 'judged run')} and {others}"


@dataclass(slots=True)
class Figures:
    """Over some analysed runs. A measure is null where none of them has it.

    `unchecked` counts the runs with no finding that can't be called clean. `drift_rate` leaves them out.
    `handover_drifted` counts those that drifted only in a hand-over. That is a run of its own, and is counted once.

    `judged` counts the runs behind the rate that the judge has read in full, and `judged_drifted` those of them that
    drifted. `judge_only` counts the runs that drifted by the judge's findings alone.
    """

    runs: int
    drifted: int
    drift_rate: float | None
    failed: int
    wrong_beliefs: int
    wrong_actions: int
    key_fact_recall: float | None
    rollbacks: float | None
    few_rollbacks: int
    many_rollbacks: int
    trajectory_consistency: float | None
    information_gain: float | None
    information_bits: float | None
    human_agreement: float | None
    rated_actions: int
    unchecked: int = 0
    handover_drifted: int = 0
    judged: int = 0
    judged_drifted: int = 0
    judged_drift_rate: float | None = None
    unjudged_drift_rate: float | None = None
    judge_only: int = 0

    def runs_behind(self, measure: str) -> int:
        return self.runs - self.unchecked * (measure == "drift_rate")

    @property
    def left_out(self) -> str:
        """A clause to follow the drift rate."""
        return f"; {counted(self.unchecked, 'unchecked run')} left out" if self.unchecked else ""

    @property
    def unjudged(self) -> int:
        return self.runs_behind("drift_rate") - self.judged

    @property
    def mix(self) -> str:
        """A clause to follow the drift rate, if judged runs are behind it."""
        return _mix(self.drifted, self.runs_behind("drift_rate"), self.judged_drifted, self.judged)

    @property
    def handed_over(self) -> str:
        """A sentence to follow the count of runs that drifted."""
        return f" {counted(self.handover_drifted, 'run')} drifted only in a hand-over." if self.handover_drifted else ""


@dataclass(slots=True)
class Point:
    """The runs that started in one interval, which begins at `time`."""

    time: datetime
    figures: Figures


@dataclass(slots=True)
class Series:
    agent: str
    version: str | None
    figures: Figures
    points: list[Point]


@dataclass(slots=True)
class Trends:
    """`first` and `last` are when the earliest and latest of the runs started. The largest series come first."""

    first: datetime | None
    last: datetime | None
    interval_seconds: int
    figures: Figures
    points: list[Point]
    series: list[Series]
    missing: dict[str, str]


@dataclass(slots=True)
class RecurringCause:
    """Findings of one kind, tool and belief: in `runs` of the `of_runs` runs of their `agents`.

    `first_seen` looks back beyond the filter's time range. `dismissed` counts the runs where a person dismissed it.
    Of the runs that the judge has read in full, it is in `judged_runs` of `of_judged_runs`. `judge_only` counts the
    runs in which the judge found it and no other tier did.
    """

    kind: str
    tool: str | None
    belief: str
    runs: int
    of_runs: int
    dismissed: int
    agents: list[str]
    first_seen: datetime
    last_seen: datetime
    latest_project: str
    latest_run_id: str
    latest_finding_id: str
    latest_summary: str
    judged_runs: int = 0
    of_judged_runs: int = 0
    judge_only: int = 0

    @property
    def mix(self) -> str:
        """A clause to follow its share of the runs, if some of them were judged."""
        return _mix(self.runs, self.of_runs, self.judged_runs, self.of_judged_runs)


@dataclass(slots=True)
class Causes:
    """The most frequent of `total` causes."""

    causes: list[RecurringCause]
    total: int


@dataclass(slots=True)
class ToolFigures:
    """Gain, `bits` and `characters` of result are per call. `useful` is the share of calls that changed a belief.

    `judged_runs` counts those of its `runs` that the judge has read in full, and `judge_only` those of its `findings`
    that no other tier made.
    """

    tool: str
    calls: int
    runs: int
    failures: int
    writes: bool
    characters: float
    information_gain: float | None
    bits: float | None
    useful: float | None
    findings: int
    noise: bool
    judged_runs: int = 0
    judge_only: int = 0


@dataclass(slots=True)
class Choices:
    """The values that the filters can take, most frequent first."""

    projects: list[str]
    agents: list[str]
    versions: list[str]
    kinds: list[str]
    tools: list[str]
