"""Which model judges, and how much of the runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from beliefscope.collector.models.endpoint import Endpoint

# With the answer and a reasoning model's thinking, it fits a context of 128,000.
WINDOW_TOKENS = 64_000
SMALLEST_WINDOW = 1000
# The daily cap, unless one is given.
TOKENS_WITH_JUDGE = 5_000_000
# How many seconds a live agent's words may wait for more of the run.
JUDGE_WAIT = 120.0


@dataclass(frozen=True, slots=True)
class JudgeSettings:
    """There is no `endpoint` where requests go through batch files.

    `samples` is the share of each agent's runs that is judged, and `sample` that of the other agents'.
    """

    endpoint: Endpoint | None
    model: str
    window_tokens: int = WINDOW_TOKENS
    sample: float = 1.0
    samples: Mapping[str, float] = field(default_factory=dict)
