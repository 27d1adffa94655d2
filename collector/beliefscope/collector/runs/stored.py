"""What is stored of a run's analysis for its pages, and the JSON that it is stored as."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from pydantic import TypeAdapter

from beliefscope.collector.store import Head
from beliefscope.schemas.measures import Measures
from beliefscope.schemas.report import Report
from beliefscope.schemas.standing import BeliefPoint
from beliefscope.schemas.views import Handover, Timeline


@dataclass(slots=True)
class Reported:
    """As much as the pages of the other runs in its conversation need. `handovers` are those that its calls made."""

    head: Head
    report: Report
    judge_reason: str
    handovers: list[Handover]


@dataclass(slots=True)
class Details:
    """`points` are the beliefs that were read from the run's words.

    The rest follows from those and the run. Only a large run has it stored, so that its page opens at once.
    """

    points: Sequence[BeliefPoint]
    timeline: Timeline | None = None
    measures: Measures | None = None


REPORT: Final = TypeAdapter(Report)
HANDOVERS: Final = TypeAdapter(list[Handover])
DETAILS: Final = TypeAdapter(Details)
