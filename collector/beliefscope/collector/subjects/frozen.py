"""The claims of a run that an erasure has taken evidence from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from beliefscope.schemas.frozen import ERASED
from beliefscope.schemas.ledger import Claim
from beliefscope.schemas.run import Run


def frozen_claims(run: Run, made: Sequence[Claim], stored: Mapping[str, Claim]) -> list[Claim]:
    """Those of its frozen steps stay as `stored`: judged again, one could lose its source or its quarantine."""
    if run.frozen is None:
        return list(made)
    # An import may be the first that this ledger sees of the run.
    steps = 0 if run.identity.imported and not stored else run.frozen.steps
    kept = {each.id: each for each in stored.values() if (each.step or 0) < steps or each.quarantine}
    later = (each for each in made if (each.step or 0) >= steps and each.id not in kept)
    return [*kept.values(), *map(refused_if_erased, later)]


def refused_if_erased(claim: Claim) -> Claim:
    """So that no recall gives the placeholder for a value."""
    is_gone = ERASED in (claim.value, claim.key) and not claim.quarantine
    return replace(claim, fault="it came from a subject that has been erased") if is_gone else claim
