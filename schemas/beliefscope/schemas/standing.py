"""Beliefs that are read from an agent's words, and what each rests on."""

from dataclasses import dataclass
from typing import Literal

from beliefscope.schemas.belief import BeliefKind, Json
from beliefscope.schemas.report import Cause, Tier

Standing = Literal["observed", "computed", "told", "assumed", "contradicted"]
Place = Literal["reply", "answer", "reasoning", "summary", "call", "request"]


@dataclass(frozen=True, slots=True)
class BeliefPoint:
    """One assertion in a belief's history. `quote` is the agent's own words, and `place` says where they stand.

    `evidence` is what gave the value or, if it is contradicted, what says otherwise. `working` is its sum.
    """

    step: int
    belief: str
    kind: BeliefKind
    value: Json
    standing: Standing
    quote: str
    place: Place
    evidence: Cause | None = None
    working: str | None = None
    tier: Tier = "rules"
