"""The rule by which the claims about one key, within one scope, are weighed against each other."""

from dataclasses import dataclass, field
from datetime import datetime

from beliefscope.schemas.belief import BeliefKind, Json, kind_of
from beliefscope.schemas.ledger import TRUSTED_VOICES, Claim, Fate, Move, Settlement, Voice
from beliefscope.schemas.ontology import Term, same_value, value_key

# The weights of claims that state no confidence.
FIRM, INFERRED = 0.9, 0.6
# Once decay has taken the user's word below this, a tool's may compete with it.
FADED = 0.25
MAX_RIVALS = 100

Scope = tuple[str, ...] | None


@dataclass(slots=True)
class Support:
    """The case for one value. `confidence` is as of `weighed_at`."""

    value: Json
    weighed_at: datetime
    confidence: float = 0.0
    voice: Voice = "agent"
    since: datetime | None = None
    expires_at: datetime | None = None
    claims: list[Claim] = field(default_factory=list)
    witnesses: dict[tuple[str, str], float] = field(default_factory=dict)
    conversations: set[str] = field(default_factory=set)

    @property
    def is_trusted(self) -> bool:
        return self.voice in TRUSTED_VOICES

    @property
    def source(self) -> Claim:
        """The claim that gave it its voice. A person's is that of the claims which they accepted."""
        return next((each for each in self.claims if each.voice == self.voice), self.claims[0])

    def add(self, claim: Claim, weight: float) -> float:
        """Returns the weight that was new: a source counts once in a conversation, at its strongest."""
        witness = claim.conversation or claim.id, claim.source
        had = self.witnesses.get(witness, 0.0)
        new = 1 - (1 - weight) / (1 - had) if weight > had else 0.0
        self.witnesses[witness] = max(had, weight)
        self.confidence += (1 - self.confidence) * new
        if not self.claims or (claim.voice in TRUSTED_VOICES and not self.is_trusted):
            self.voice = claim.voice
        self.claims.append(claim)
        self.conversations.add(witness[0])
        return new


class Track:
    """Takes claims in order of time. A `rival` with claims is a conflict that waits."""

    def __init__(self, key: str, scope: Scope, term: Term, half_life: float | None) -> None:
        self.key, self.scope = key, scope
        self.kind: BeliefKind = term.kind or kind_of(key)
        self.critical = term.critical
        self.standing: Support | None = None
        self.exceptions: list[Support] = []
        self.rivals: dict[object, Support] = {}
        self.moves: list[Move] = []
        self._term, self._half_life = term, term.half_life or half_life

    def shows(self, agent: str | None) -> bool:
        return self.scope is None or agent in self.scope

    def in_force(self, at: datetime) -> Support | None:
        return next((each for each in reversed(self.exceptions) if _lasts(each, at)), self.standing)

    def supports(self, at: datetime) -> list[Support]:
        """What is in force, and what will be when that expires."""
        return [each for each in (self.standing, *self.exceptions) if each and _lasts(each, at)]

    def confidence(self, support: Support, at: datetime) -> float:
        if not self._half_life or self.critical:
            return support.confidence
        age = max((at - support.weighed_at).total_seconds(), 0)
        return float(support.confidence * 0.5 ** (age / self._half_life))

    def expiries(self, until: datetime) -> list[Move]:
        """The moves that time alone makes after the last claim."""
        moves, lapsed = [], sorted({each.expires_at for each in self.exceptions if each.expires_at})
        was = self.exceptions[-1] if self.exceptions else None
        for at in (each for each in lapsed if each <= until):
            if was and (now := self.in_force(at)) is not was:
                reason = "the exception has ended" if now else "it has expired, and nothing stood before it"
                moves.append(self._move(at, "expired", reason, was.claims[-1], was.value))
                was = now
        return moves

    def weigh(self, claim: Claim) -> None:
        held = self._advance(claim.at)
        before, weight = held and held.value, self._weight(claim)
        repeated = claim.voice == "user" and held is not None and same_value(held.value, claim.value)
        repeated = repeated and held is not None and claim.conversation not in held.conversations
        if claim.retracts:
            fate, reason = self._retract(claim, held)
        elif self._is_about_exception(claim, held):
            fate, reason = self._except(claim, weight, held)
        else:
            fate, reason = self._stand(claim, weight)
        if fate != "conflict":
            self._take_details(claim)
        elif len(self.rivals) > MAX_RIVALS:
            del self.rivals[next(iter(self.rivals))]
        self.moves.append(self._move(claim.at, fate, reason, claim, before, repeated and fate == "agreed"))

    def narrow(self, claim: Claim) -> None:
        """The same value has been stated for some agents only, which takes it from the rest."""
        held = self._advance(claim.at)
        if held and same_value(held.value, claim.value) and not self.critical and self._rank(claim, held) >= 0:
            self._end()
            self.moves.append(self._move(claim.at, "retracted", "it was given a scope", claim, held.value))

    def set_aside(self, claim: Claim, fate: Fate, reason: str, by: Settlement | None = None) -> None:
        held = self._advance(claim.at)
        self.moves.append(self._move(claim.at, fate, reason, claim, held and held.value, by=by))

    def strike_out(self, claim: Claim, by: Settlement) -> None:
        """Its claims have been set aside already. This marks the time until which agents were given the value."""
        self._advance(by.at)
        self.moves.append(self._move(by.at, "rejected", by.note or "a person struck it out", claim, claim.value, by=by))

    def accept(self, claims: list[Claim], by: Settlement) -> None:
        at, claim = by.at, claims[-1]
        held = self._advance(at)
        support = Support(claim.value, at, max(self._weight(claim), FIRM), "person", at, claim.expires_at, [*claims])
        self.rivals.pop(value_key(claim.value), None)
        if claim.retracts:
            self._end()
        elif claim.expires_at is None:
            self._turn_to(support)
            self.exceptions.clear()
        elif claim.expires_at > at:
            self.exceptions.append(support)
        self._take_details(claim)
        reason = by.note or "a person accepted it"
        self.moves.append(self._move(at, "accepted", reason, claim, held and held.value, by=by))

    def _advance(self, at: datetime) -> Support | None:
        if self.exceptions:
            self.moves += self.expiries(at)
            self.exceptions = [each for each in self.exceptions if _lasts(each, at)]
        if self._half_life:
            for each in filter(None, [self.standing, *self.exceptions, *self.rivals.values()]):
                each.confidence, each.weighed_at = self.confidence(each, at), at
        return self.in_force(at)

    def _weight(self, claim: Claim) -> float:
        if claim.confidence is not None:
            return claim.confidence
        is_firm = claim.voice in TRUSTED_VOICES or claim.critical or self.critical
        return FIRM if is_firm and claim.origin != "extracted" else INFERRED

    def _is_about_exception(self, claim: Claim, held: Support | None) -> bool:
        repeats_held = held is not None and same_value(held.value, claim.value)
        if claim.expires_at:
            return not (repeats_held and held is self.standing)
        # It takes the user's own word to make an exception last.
        makes_it_last = claim.voice in TRUSTED_VOICES and claim.origin == "declared"
        return repeats_held and held is not self.standing and not makes_it_last

    def _except(self, claim: Claim, weight: float, held: Support | None) -> tuple[Fate, str]:
        if held and same_value(held.value, claim.value):
            if claim.expires_at and self._rank(claim, held) >= 0:
                held.expires_at = claim.expires_at
            held.add(claim, weight)
            return "agreed", "it agrees with the exception"
        if held and (loss := self._loses(claim, weight, held, held.confidence * (1 - _erosion(claim, held) * weight))):
            self.rivals.setdefault(value_key(claim.value), Support(claim.value, claim.at)).claims.append(claim)
            return "conflict", loss
        exception = Support(claim.value, claim.at, since=claim.at, expires_at=claim.expires_at)
        exception.add(claim, weight)
        # One that ends no later would never be in force again.
        self.exceptions = [*(each for each in self.exceptions if _lasts(each, claim.expires_at or claim.at)), exception]
        return "exception", "it holds until it expires"

    def _stand(self, claim: Claim, weight: float) -> tuple[Fate, str]:
        held, top = self.standing, self.exceptions[-1] if self.exceptions else None
        agrees = held is not None and same_value(held.value, claim.value)
        own = held if held and agrees else self.rivals.pop(value_key(claim.value), Support(claim.value, claim.at))
        kept = 1 - _erosion(claim, held) * own.add(claim, weight)
        for other in [*self.rivals.values(), *([held] if held and not agrees and self._rank(claim, held) >= 0 else [])]:
            other.confidence *= kept
        if held and not agrees and (loss := self._loses(claim, own.confidence, held, held.confidence)):
            self.rivals[value_key(claim.value)] = own
            return "conflict", loss
        if top and self._rank(claim, top) >= 0 and (not agrees or claim.voice == "user" or claim.critical):
            self.exceptions.clear()
        if agrees:
            if claim.voice in TRUSTED_VOICES:
                self._close_conflicts()
            return "agreed", "it agrees with what was held"
        own.since = claim.at
        self._turn_to(own)
        if held is None:
            return "adopted", "nothing was held"
        if self._rank(claim, held) > 0:
            return "replaced", f"the {claim.voice}'s word outranks what was inferred"
        return "replaced", f"it has {own.confidence:.2f}, and the old value is left with {held.confidence:.2f}"

    def _loses(self, claim: Claim, own: float, held: Support, left: float) -> str | None:
        rank = self._rank(claim, held)
        if rank < 0:
            who = "a person" if held.voice == "person" else f"the {held.voice}"
            return f"{'an inference' if claim.voice == 'agent' else 'a tool'} can't displace what {who} said"
        return f"it has {own:.2f}, against {left:.2f} for the held value" if rank == 0 and own < left - 1e-9 else None

    def _rank(self, claim: Claim, held: Support) -> int:
        """Whether the claim's voice is above the held value's, level with it, or below."""
        rank = (claim.voice in TRUSTED_VOICES) - held.is_trusted
        # An agent may have read the user's change of mind from other words.
        may_compete = claim.voice == "agent" or (self._half_life and held.confidence < FADED)
        return 0 if rank < 0 and may_compete and not self.critical else rank

    def _turn_to(self, support: Support) -> None:
        if old := self.standing:
            self.rivals[value_key(old.value)] = Support(old.value, support.weighed_at, old.confidence)
        self.rivals.pop(value_key(support.value), None)
        self.standing = support
        self._close_conflicts()

    def _close_conflicts(self) -> None:
        # What has next to no support left is let go, so that a value that keeps changing costs no more each time.
        left = ((key, each) for key, each in self.rivals.items() if each.confidence > 0.01)
        self.rivals = {key: Support(each.value, each.weighed_at, each.confidence) for key, each in left}

    def _retract(self, claim: Claim, held: Support | None) -> tuple[Fate, str]:
        """A result may well show that a goal is reached, but it can't take back what the user laid down."""
        is_laid_down = self.critical or (claim.cause and self.kind not in ("goal", "plan", "confusion"))
        if claim.voice == "tool" and held and held.is_trusted and is_laid_down:
            self.rivals.setdefault(None, Support(None, claim.at)).claims.append(claim)
            return "conflict", "the retraction follows a tool's result, and the user hasn't spoken of it"
        return self._end()

    def _end(self) -> tuple[Fate, str]:
        self.standing, self.exceptions, self.rivals, self.critical = None, [], {}, self._term.critical
        return "retracted", "it was retracted"

    def _take_details(self, claim: Claim) -> None:
        if not claim.retracts:
            self.critical |= claim.critical
            self.kind = self._term.kind or (self.kind if claim.kind == "fact" else claim.kind)

    def _move(
        self,
        at: datetime,
        fate: Fate,
        reason: str,
        claim: Claim,
        before: Json,
        repeated: bool = False,
        by: Settlement | None = None,
    ) -> Move:
        held = self.in_force(at)
        value, confidence = (held.value, round(self.confidence(held, at), 4)) if held else (None, 0.0)
        weight, details = self._weight(claim), (self.kind, self.critical, repeated, by.id if by else None)
        return Move(at, self.key, fate, reason, claim, weight, before, value, confidence, *details)


def _lasts(exception: Support, at: datetime) -> bool:
    return exception.expires_at is None or exception.expires_at > at


def _erosion(claim: Claim, held: Support | None) -> float:
    """How much of its weight a claim takes from the other values: all, where a source takes back its own word."""
    last = held.claims[-1] if held and claim.asked else None
    is_same_source = last is not None and (last.source, last.asked) == (claim.source, claim.asked)
    return 1.0 if claim.voice in TRUSTED_VOICES or is_same_source else 0.5
