"""What the engine is told of a subject's ledger."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.belief import Json
from beliefscope.schemas.ledger import TAKEN, TRUSTED_VOICES, Claim, Move
from beliefscope.schemas.ontology import Ontology, same_value


class Memory(Protocol):
    ontology: Ontology

    def keys(self) -> list[str]: ...

    def moves(self, key: str, agent: str | None) -> Sequence[Move]:
        """Those that the agent may see, oldest first, with the expiries that are yet to come."""


# By subject.
Memories: TypeAlias = Mapping[str, Memory]


class Planting(NamedTuple):
    """The claim that brought a remembered value in, and when that value was last borne out."""

    claim: Claim
    confirmed: int


def planting(moves: Sequence[Move], value: Json, recalled: int) -> Planting | None:
    """A claim that has been quarantined or rejected since the recall is still where the value came from."""
    found: list[Move] = []
    for move in reversed(moves):
        if nanoseconds(move.at) <= recalled and move.fate != "expired":
            if same_value(move.claim.value, value):
                found.append(move)
            if found and found[-1] is move and move.fate in TAKEN - {"agreed"}:
                break
    traced = [move for move in found if move.claim.cause or move.claim.voice in TRUSTED_VOICES] or found
    return Planting(traced[-1].claim, nanoseconds(found[0].at)) if found else None
