"""The warning for each limit. docs/sdk.md lists them."""

from typing import Literal

from beliefscope.schemas import wire
from beliefscope.sdk._guard import warn_once

Limit = Literal["size", "depth", "watched", "all watched", "stated", "expected", "step"]

_OVER: dict[Limit, str] = {
    "size": f"a value is over the limit of {wire.MAX_VALUE_SIZE:,} characters",
    "depth": f"a value is nested deeper than the limit of {wire.MAX_VALUE_DEPTH} levels",
    "watched": f"a watched object is over the limit of {wire.MAX_WATCHED_BELIEFS:,} beliefs or "
    f"{wire.MAX_WATCHED_SIZE:,} characters, which include= and exclude= can bring it under",
    "all watched": f"a run's watched objects are over the limit of {wire.MAX_WATCHED_IN_RUN:,} beliefs in all",
    "stated": f"a new belief was stated in a run that holds the limit of {wire.MAX_STATED_BELIEFS:,}",
    "expected": f"a step is over the limit of {wire.MAX_EXPECTATIONS:,} expectations",
    "step": f"a step's observations, words and events are over the limit of {wire.MAX_STEP_TEXT:,} characters",
}


def cut_at(limit: Limit) -> Literal["cut"]:
    """Warns, and gives the mark for the span."""
    warn_once(f"limit {limit}", f"{_OVER[limit]}. The rest is not recorded, and the run is marked as cut.")
    return "cut"
