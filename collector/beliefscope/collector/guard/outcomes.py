"""How a check can end, as the metrics count it."""

from typing import Literal, TypeAlias

from beliefscope.schemas.report import GuardVerdict

Outcome: TypeAlias = Literal["allowed", "stopped", "unjudged", "dropped", "busy", "invalid", "failed"]


def outcome_of(verdict: GuardVerdict) -> Outcome:
    return "stopped" if verdict.findings else "unjudged" if verdict.unjudged else "allowed"
