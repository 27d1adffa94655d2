"""The five measures of belief quality, for one run. docs/measures.md defines them."""

from dataclasses import dataclass, field
from typing import Final, Literal

Fault = Literal["belief", "action", "unknown"]
RollbackSignal = Literal["few", "many"]

HOW_TO_SUPPLY: Final = {
    "key_fact_recall": "Name the facts that matter with bs.expect(key).",
    "rollbacks": "Declare beliefs and drop them with bs.retract(key, reason), or record replies with bs.messages.",
    "trajectory_consistency": "Run the same version of the agent to its end on the same input twice or more.",
    "information_gain": "Decorate the tools with @bs.tool, and leave content capture on.",
    "human_agreement": "Rate some sampled actions on the Review page.",
}


@dataclass(slots=True)
class Recall:
    """`value` is the mean over the steps, and `final` the share at the last. `lost` are not held at the last."""

    value: float
    final: float
    lost: list[str]
    by_step: list[float | None]


@dataclass(slots=True)
class Rollback:
    step: int
    how: Literal["retracted", "undone", "said"]
    text: str


@dataclass(slots=True)
class Rollbacks:
    """`value` counts the steps with a correction."""

    value: int
    signal: RollbackSignal | None
    steps: list[Rollback]


@dataclass(slots=True)
class Consistency:
    """1 where all `peers`, the other runs of this input, called the same tools in the same order."""

    value: float
    peers: int


@dataclass(slots=True)
class CallGain:
    """`bits` is null in a run that has no distribution."""

    step: int
    call_id: str
    tool: str
    changes: float
    bits: float | None


@dataclass(slots=True)
class Gain:
    """`value` is belief changes per call, and `bits` is bits per call."""

    value: float
    bits: float | None
    calls: list[CallGain]


@dataclass(slots=True)
class Agreement:
    """The share of the `rated` actions that a person found reasonable."""

    value: float
    rated: int


@dataclass(slots=True)
class Diagnosis:
    """Why a run failed: a wrong `belief`, or an `action` that didn't follow a right one."""

    fault: Fault
    summary: str
    step: int | None = None
    belief: str | None = None


@dataclass(slots=True)
class Measures:
    """A measure without data is null, and `missing` says how to supply it. `failure` is null unless the run failed."""

    key_fact_recall: Recall | None = None
    rollbacks: Rollbacks | None = None
    trajectory_consistency: Consistency | None = None
    information_gain: Gain | None = None
    human_agreement: Agreement | None = None
    failure: Diagnosis | None = None
    missing: dict[str, str] = field(default_factory=dict)


def missing_from(measured: object) -> dict[str, str]:
    return {name: how for name, how in HOW_TO_SUPPLY.items() if getattr(measured, name) is None}
