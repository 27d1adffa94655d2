"""The claims that a run makes, each with the observation behind it and any finding that it is part of."""

import hashlib
import json
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC

from beliefscope.collector.analysis.ledger.events import Shift, time_of
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.subjects.quarantine import Quarantines
from beliefscope.collector.subjects.spelling import lineage
from beliefscope.collector.subjects.voices import of_retraction, sightings_of, traced
from beliefscope.collector.times import moment, nanoseconds
from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.ledger import Claim
from beliefscope.schemas.ontology import Ontology, oversize
from beliefscope.schemas.run import Run
from beliefscope.schemas.wire import MASKED


def claim_id(run_id: str, step: int, key: str, how: str = "declared") -> str:
    return hashlib.sha256(json.dumps([run_id, step, key, how]).encode()).hexdigest()[:20]


def makes_claims(run: Run) -> bool:
    beliefs = (getattr(change, "belief", None) for step in run.steps for change in step.diff)
    return bool(run.identity.subject) and (
        any(belief and belief.lasting for belief in beliefs) or any(step.lasting_retractions for step in run.steps)
    )


def declared_claims(
    ledger: Ledger, run: Run, shifts: Sequence[Shift], quarantines: Quarantines, ontology: Ontology
) -> Iterator[Claim]:
    """`shifts` are the run's."""
    # By key, where the run last changed the ledger. To go back to what it recalled before that is no echo.
    changed: dict[str, int] = {}
    retracted: dict[str, int] = {}
    retractions = deque(
        (ledger.position_of(run, step.number), key) for step in run.steps for key in step.lasting_retractions
    )
    for shift in shifts:
        belief = shift.after
        is_inherited = shift.given and run.start is not None and belief in run.start.inherited
        if belief is None or not belief.lasting or is_inherited or _only_says_it_again(ledger, shift, belief, ontology):
            continue
        found = sightings_of(ledger, shift)
        said = made(run, shift.step, belief, time_of(shift))
        while retractions and retractions[0][0] < shift.at:
            at, key = retractions.popleft()
            retracted[key] = at
        recalls = range(
            max(changed.get(belief.key, 0), *(retracted.get(key, 0) for key in lineage(belief.key))), shift.at
        )
        if claim := traced(ledger, said, found, belief.source, recalls, ontology):
            changed[belief.key] = shift.at
            yield replace(claim, quarantine=quarantines.of(claim, shift.at, found), fault=_fault(run, belief.value))
    for step in run.steps:
        for key, time in step.lasting_retractions.items():
            said = made(run, step.number, Belief(key, None, stated_at=time), step.ended)
            claim = replace(said, id=claim_id(run.identity.run_id, step.number, key, "retracted"), retracts=True)
            claim = of_retraction(ledger, run, claim, position := ledger.position_of(run, step.number))
            yield replace(claim, quarantine=quarantines.of(claim, position, []))


def made(run: Run, step: int, belief: Belief, time: int) -> Claim:
    """As the agent's own word."""
    identity = run.identity
    return Claim(
        id=claim_id(identity.run_id, step, belief.key, belief.origin),
        key=belief.key,
        value=belief.value,
        at=moment(max(nanoseconds(belief.stated_at), 0) if belief.stated_at and belief.stated_at.year < 2262 else time),
        voice="agent",
        agent=identity.agent,
        kind=belief.kind,
        origin="extracted" if belief.origin == "extracted" else "declared",
        confidence=None if belief.confidence is None else min(max(belief.confidence, 0.0), 1.0),
        expires_at=belief.expires_at and belief.expires_at.replace(tzinfo=belief.expires_at.tzinfo or UTC),
        scope=belief.scope,
        critical=belief.critical,
        run_id=identity.run_id,
        step=step,
        conversation=identity.conversation_or_family,
    )


def _only_says_it_again(ledger: Ledger, shift: Shift, belief: Belief, ontology: Ontology) -> bool:
    before, is_critical = shift.before, belief.critical or ontology.resolve(belief.key)[1].critical
    is_same = before is not None and replace(before, stated_at=belief.stated_at) == belief
    is_in_same_run = shift.previous is not None and shift.previous.run is shift.run
    has_spoken = any(each.from_user for each in ledger.told_between(shift.since, shift.at))
    return is_same and is_in_same_run and not (is_critical or has_spoken)


def _fault(run: Run, value: Json) -> str | None:
    if "withheld" in run.incomplete:
        return "content capture is off, so its value never reached the collector"
    if MASKED.search(json.dumps(value)):
        return "its value is masked, and so could never be recalled"
    return oversize(value)
