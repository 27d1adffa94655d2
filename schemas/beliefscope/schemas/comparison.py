"""Two runs side by side."""

from dataclasses import dataclass

from beliefscope.schemas.views import RunSummary


@dataclass(slots=True)
class Side:
    """One run's step: its calls, and the start of what came in and of what the agent said or ended with."""

    step: int
    action: str
    result: str
    answer: str


@dataclass(slots=True)
class Parting:
    """A belief on which the runs differ, as the start of each value. Null means that it isn't held."""

    key: str
    a: str | None
    b: str | None


@dataclass(slots=True)
class AlignedStep:
    """A side is null where only the other run has this step.

    `parted` holds the first of the beliefs that changed here and differ, and `apart` counts all that differ by now.
    """

    a: Side | None
    b: Side | None
    actions_differ: bool
    results_differ: bool
    answers_differ: bool
    parted: list[Parting]
    apart: int


@dataclass(slots=True)
class Comparison:
    """Each `…_part_at` is the index of the first such row, or null if the runs never part that way.

    `beliefs_left_out` counts those that only one run speaks of, and extracted ones. Unless both runs were recorded
    `whole`, they may differ in what is missing.
    """

    a: RunSummary
    b: RunSummary
    rows: list[AlignedStep]
    results_part_at: int | None
    beliefs_part_at: int | None
    actions_part_at: int | None
    answers_part_at: int | None
    beliefs_compared: int
    beliefs_left_out: int
    whole: bool
