"""What the API says about a server's judge, and about the runs that it hasn't read. docs/judge.md is the reference."""

from dataclasses import dataclass, field
from typing import Final, Literal

UnjudgedReason = Literal["waiting", "refused", "not_sampled", "content_off", "erased", "empty", "stored_earlier"]
# Why all the runs that are waiting have to.
Holdup = Literal["cap_reached", "trouble", "off"]

# Each finishes the sentence "The run wasn't judged, because ...".
WHY_UNJUDGED: Final[dict[UnjudgedReason | Holdup, str]] = {
    "waiting": "it is waiting for the judge",
    "refused": "the model gave no usable answer",
    "not_sampled": "it is not in the sample",
    "content_off": "content capture is off",
    "erased": "an erasure has edited it",
    "empty": "the agent has said and done nothing",
    "stored_earlier": "it was stored while no judge was set up",
    "cap_reached": "the daily token cap has been reached",
    "trouble": "the judge is in trouble",
    "off": "the judge has been turned off",
}
# Asking for such a run changes nothing.
NOTHING_TO_READ: Final = WHY_UNJUDGED["content_off"], WHY_UNJUDGED["erased"], WHY_UNJUDGED["empty"]


@dataclass(slots=True)
class JudgeOverview:
    """`model` is null while the judge is off, and `in_use` says whether one has ever been on.

    `cap` and `spent` are the whole server's tokens, for this day in UTC, with those of extraction. `holdup` says why
    the waiting runs are not being judged, and `trouble` says so in a sentence. The rest counts the runs that fit the
    filters: `unjudged` has those that are not judged in full, by reason, and `dropped` the findings that failed
    verification. `tokens` is what their stored answers cost.
    """

    in_use: bool = False
    model: str | None = None
    host: str | None = None
    cap: int = 0
    spent: int = 0
    holdup: Holdup | None = None
    trouble: str | None = None
    judged: int = 0
    waiting: int = 0
    unjudged: dict[UnjudgedReason, int] = field(default_factory=dict)
    dropped: dict[str, int] = field(default_factory=dict)
    tokens: int = 0
