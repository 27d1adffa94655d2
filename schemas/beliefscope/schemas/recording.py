"""All that it takes to run a stored run again. Saved beside a test, it is a format that must stay readable."""

from dataclasses import dataclass
from typing import Final

from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Run

RECORDING_VERSION: Final = 1


@dataclass(slots=True)
class Recording:
    """The run `run_id` among those that it shares evidence with, in order of starting, and the report on each.

    `whole` is false where earlier runs of the conversation were left out.
    """

    recording_version: int
    run_id: str
    runs: list[Run]
    reports: list[Report]
    whole: bool = True
