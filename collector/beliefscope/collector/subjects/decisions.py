"""What people have decided on a ledger's claims. A rejection is about a value, and so reaches later claims too."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from beliefscope.collector.subjects.spelling import is_alike, plain_key, restates
from beliefscope.schemas.belief import Json
from beliefscope.schemas.ledger import Claim, LedgerEntry, Settlement
from beliefscope.schemas.ontology import Ontology, value_key


@dataclass(frozen=True, slots=True)
class _Bar:
    """A value that is kept out of one key. None stands for a retraction. An old rejection lists no `spared`."""

    value: Json
    rejection: Settlement
    spared: frozenset[str] | None

    def covers(self, claim: Claim) -> bool:
        is_spared = claim.at <= self.rejection.at if self.spared is None else claim.id in self.spared
        return not is_spared and restates(claim.value, self.value)

    def is_lifted_by(self, claim: Claim) -> bool:
        # A claim that is as old as such a rejection has no `said_at`.
        said = claim.said_at or (claim.at if self.spared is None and claim.voice == "user" else None)
        return said is not None and said > self.rejection.at and restates(claim.value, self.value)


class Decisions:
    """For one pass over the `entries`, which are in order of time."""

    def __init__(self, entries: Sequence[LedgerEntry], ontology: Ontology) -> None:
        self._ontology = ontology
        made = [each for each in entries if isinstance(each, Settlement)]
        undone = {each.undoes for each in made}
        # Those that count, by id, and the latest of them on each claim.
        self.in_force = {each.id: each for each in made if each.claims and each.id not in undone}
        self.of_claim = {name: each for each in self.in_force.values() for name in each.claims}
        bars: dict[tuple[str, str, object], _Bar] = {}
        for claim in (each for each in entries if isinstance(each, Claim) and each.id in self.of_claim):
            rejection = self.of_claim[claim.id]
            place = self._key(claim), rejection.id, value_key(claim.value)
            if not rejection.accepts and place not in bars:
                spared = None if rejection.spares is None else frozenset(rejection.spares)
                bars[place] = _Bar(claim.value, rejection, spared)
        self._bars = defaultdict[str, list[_Bar]](list)
        for (key, _, _), bar in bars.items():
            self._bars[key].append(bar)

    def against(self, claim: Claim) -> Settlement | None:
        """The rejection that keeps the claim's value out, unless the user has said it since."""
        bars = self._bars.get(self._key(claim), ()) if self._bars else ()
        return next((each.rejection for each in bars if each.covers(claim) and not each.is_lifted_by(claim)), None)

    def weighed(self, claim: Claim, is_new_value: bool) -> None:
        """The user's word lets the value in again. To keep one value from ending says nothing of the next."""
        if self._bars and (bars := self._bars.get(self._key(claim))):
            ended = [each for each in bars if is_new_value and each.value is None and claim.at > each.rejection.at]
            bars[:] = [each for each in bars if not (each in ended or each.is_lifted_by(claim))]

    def accepted(self, claim: Claim, acceptance: Settlement) -> None:
        bars = self._bars[self._key(claim)]
        bars[:] = [each for each in bars if each.rejection.at > acceptance.at or not is_alike(claim.value, each.value)]

    def _key(self, claim: Claim) -> str:
        return plain_key(self._ontology.resolve(claim.key)[0])
