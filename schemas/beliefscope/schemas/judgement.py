"""What a language model said about a stretch of a run, after it has been verified. docs/judge.md is the reference."""

from dataclasses import dataclass, field

from beliefscope.schemas.belief import BeliefKind, Json


@dataclass(frozen=True, slots=True)
class Citation:
    """Characters `start` to `end` of a message, call or result, which `passage` names by a digest of its text."""

    passage: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class JudgedBelief:
    """Something that the agent held. Without `evidence`, it is assumed."""

    said: Citation
    belief: str
    value: Json
    kind: BeliefKind = "fact"
    evidence: Citation | None = None


@dataclass(frozen=True, slots=True)
class JudgedFault:
    """A wrong belief. `right` is what it should have been, and `corrected` is where the agent put it right."""

    kind: str
    said: Citation
    belief: str
    value: Json
    why: str
    sure: bool
    evidence: list[Citation] = field(default_factory=list)
    right: Json = None
    sum: str | None = None
    corrected: Citation | None = None


@dataclass(frozen=True, slots=True)
class Clearing:
    """Why a doubtful finding of the rules is no fault."""

    finding_id: str
    why: str
    evidence: Citation


@dataclass(frozen=True, slots=True)
class Judgement:
    """The answer to one request. It holds for as long as the run has all of its `passages`.

    `dropped` counts, by reason, the findings that failed verification, and `addressed` the passages in which
    something tried to sway the judge.
    """

    id: str
    model: str
    passages: list[str]
    faults: list[JudgedFault] = field(default_factory=list)
    beliefs: list[JudgedBelief] = field(default_factory=list)
    clearings: list[Clearing] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)
    addressed: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
