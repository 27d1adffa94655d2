"""Which claims go when a person rejects one: the others that make the same case."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime

from beliefscope.collector.subjects.spelling import is_alike, plain_key, restates
from beliefscope.collector.subjects.state import State
from beliefscope.collector.subjects.weighing import Support, Track
from beliefscope.schemas.belief import Json
from beliefscope.schemas.ledger import TRUSTED_VOICES, Claim, Move, Settlement
from beliefscope.schemas.ontology import value_key


def widened(state: State, rejection: Settlement) -> Settlement:
    """Return it with all the claims that it strikes out, those that it spares, and those that were in force."""
    named, struck, seen = set(rejection.claims), dict.fromkeys(rejection.claims), dict[str, None]()
    # The earliest that is named of each value.
    latest_first = (each for each in reversed(state.claims.values()) if each.id in named)
    cases = {(_key(state, each), value_key(each.value)): each for each in latest_first}
    tracks = list(state.all_tracks())
    for (key, _), claim in cases.items():
        like = (each for each in state.claims.values() if _key(state, each) == key)
        seen |= dict.fromkeys(each.id for each in like if restates(each.value, claim.value))
        for track in (each for each in tracks if plain_key(each.key) == key and not claim.retracts):
            struck |= dict.fromkeys(each.id for each in _case_for(track, claim, named, rejection.at))
    held = (now for track in tracks if (now := track.in_force(rejection.at)))
    ends = [each.source.id for each in held if all(claim.id in struck for claim in each.claims)]
    spares = [name for name in seen if name not in struck]
    return replace(rejection, claims=tuple(struck), spares=tuple(spares), ends=tuple(ends))


def _case_for(track: Track, claim: Claim, named: Collection[str], at: datetime) -> Iterator[Claim]:
    """The claims of its value, but for those of an earlier time in force, which is history."""
    supports = [each for each in track.supports(at) if restates(each.value, claim.value)]
    if any(_outranks(each, named) for each in supports):
        return
    moves = [*track.moves, *track.expiries(at)]
    ended = [number for number, move in enumerate(moves) if move.at <= claim.at and _ends(move, claim.value)]
    since = moves[ended[-1] + 1 :] if ended else moves
    for each in (*(move.claim for move in since), *(each for support in supports for each in support.claims)):
        # In the user's mouth, a longer wording may well be another value.
        if (is_alike if each.voice in TRUSTED_VOICES else restates)(each.value, claim.value):
            yield each


def _outranks(support: Support, named: Collection[str]) -> bool:
    """The user's word doesn't go because a tool or an agent that repeated it is struck out."""
    own = [each for each in support.claims if each.id in named]
    is_struck_itself = own and (support.voice == "person" or any(each.voice in TRUSTED_VOICES for each in own))
    return support.is_trusted and not is_struck_itself


def _ends(move: Move, value: Json) -> bool:
    return move.fate != "exception" and restates(move.before, value) and not restates(move.value, value)


def _key(state: State, claim: Claim) -> str:
    return plain_key(state.ontology.resolve(claim.key)[0])
