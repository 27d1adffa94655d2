"""One thing that the doctor looked at. The base install reads these too."""

from dataclasses import dataclass
from typing import Literal

# Seconds. Erasure goes by the agent's clock, and several processes order their writes by their own.
_SKEW_TO_WARN, _SKEW_TO_FAIL = 2, 30


@dataclass(frozen=True, slots=True)
class Check:
    """`advice` says what to do, unless all is well."""

    name: str
    status: Literal["ok", "skipped", "warning", "failed"]
    found: str
    advice: str = ""


def clock_check(name: str, whose: str, ahead: float, of: str) -> Check:
    if abs(ahead) < _SKEW_TO_WARN:
        return Check(name, "ok", f"{whose} clock agrees with {of}.")
    found = f"{whose} clock is {abs(ahead):,.0f} s {'ahead of' if ahead > 0 else 'behind'} {of}."
    return Check(name, "warning" if abs(ahead) < _SKEW_TO_FAIL else "failed", found, "Run NTP on both machines.")
