"""The claims that a run makes, each with the observation behind it and any finding that it is part of."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC

from beliefscope.collector.drift.attribution import origins_of_value
from beliefscope.collector.drift.events import Shift, time_of
from beliefscope.collector.drift.evidence import Sighting
from beliefscope.collector.drift.memory import moment, nanoseconds
from beliefscope.collector.drift.spelling import is_distinctive, leaves, name_gist, terms_of
from beliefscope.collector.drift.story import Story
from beliefscope.collector.subjects.quarantine import Quarantines
from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.ledger import Claim, Voice
from beliefscope.schemas.ontology import Ontology, oversize, same_value
from beliefscope.schemas.report import Cause
from beliefscope.schemas.run import TRUSTED_SOURCES, Run
from beliefscope.schemas.wire import MASKED

_PARTS_TRACED = 8


def claim_id(run_id: str, step: int, key: str, how: str = "declared") -> str:
    return hashlib.sha256(json.dumps([run_id, step, key, how]).encode()).hexdigest()[:20]


def makes_claims(run: Run) -> bool:
    beliefs = (getattr(change, "belief", None) for step in run.steps for change in step.diff)
    return bool(run.identity.subject) and (
        any(belief and belief.lasting for belief in beliefs) or any(step.lasting_retractions for step in run.steps)
    )


def declared_claims(
    story: Story, run: Run, shifts: Sequence[Shift], quarantines: Quarantines, ontology: Ontology
) -> Iterator[Claim]:
    """`shifts` are the run's."""
    for shift in shifts:
        belief = shift.after
        is_inherited = shift.given and run.start is not None and belief in run.start.inherited
        if belief is None or not belief.lasting or is_inherited or _only_says_it_again(shift, belief, ontology):
            continue
        found = origins_of_value(story, shift) or _origins_of_parts(story, shift)
        found += _in_the_users_words(story, shift) if all(each.how == "declared" for each in found) else []
        said = made(run, shift.step, belief, time_of(shift))
        if claim := traced(story, said, found, belief.source, shift.at, ontology):
            yield replace(claim, quarantine=quarantines.of(claim, shift.at, found), fault=_fault(run, belief.value))
    for step in run.steps:
        for key, at in step.lasting_retractions.items():
            ended = made(run, step.number, Belief(key, None, stated_at=at), step.ended)
            claim = replace(ended, id=claim_id(run.identity.run_id, step.number, key, "retracted"), retracts=True)
            yield replace(claim, quarantine=quarantines.of(claim, story.position_of(run, step.number), []))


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


def traced(
    story: Story, claim: Claim, found: list[Sighting], source: str | None, position: int, ontology: Ontology
) -> Claim | None:
    """With its voice and cause, or None where it only repeats a recall. A declared `source` wins over inference."""
    if source in TRUSTED_SOURCES:
        own = [each for each in found if each.entry.source == source and not each.entry.relayed]
        said = min(own, key=lambda each: each.how == "declared", default=None)
        return replace(claim, voice="user" if source == "user" else "system", cause=_cause(said))
    # A hand-over's request is another agent's wording of something that came in earlier.
    heard = [each for each in found if not (each.entry.recalled_subject or each.entry.relayed)]
    recalled = [each for each in found if each.entry.recalled_subject]
    if _was_recalled(story, claim, position, ontology):
        heard = [each for each in heard if not each.entry.from_system]  # a prompt may be made of the recall
        if not heard:
            return None
    if heard:
        # What the user said stays theirs when a tool repeats it.
        first = min(heard, key=lambda each: each.entry.at)
        best = first if first.entry.trusted and first.fit >= heard[0].fit and not source else heard[0]
        entry = best.entry
        voice: Voice = "user" if entry.from_user else "system" if entry.trusted else "tool"
        return replace(claim, voice=voice, cause=_cause(best))
    planted = recalled[0].entry.planting(recalled[0].start) if recalled else None
    if planted and planted.claim.voice == "tool":
        return replace(claim, voice="tool", cause=planted.claim.cause)
    return replace(claim, voice="tool") if source and not recalled else claim


def _cause(sighting: Sighting | None) -> Cause | None:
    return sighting.cause("It gave the value.") if sighting else None


def _only_says_it_again(shift: Shift, belief: Belief, ontology: Ontology) -> bool:
    before, is_critical = shift.before, belief.critical or ontology.resolve(belief.key)[1].critical
    is_same = before is not None and replace(before, stated_at=belief.stated_at) == belief
    return is_same and not is_critical and shift.previous is not None and shift.previous.run is shift.run


def _in_the_users_words(story: Story, shift: Shift) -> list[Sighting]:
    """A common word is no cause of drift unless it was just read, but the user may have said it some steps before."""
    value = () if isinstance(shift.new, bool) else terms_of(shift.new)
    seen = story.evidence.sightings(value, name_gist(shift.key), shift.at) if len("".join(value)) >= 3 else []
    return [each for each in seen if each.entry.from_user and each.entry.run is shift.run][-1:]


def _origins_of_parts(story: Story, shift: Shift) -> list[Sighting]:
    """Of a list or an object that no one observation holds whole."""
    parts = [leaf for _, leaf in leaves(shift.gained)] if isinstance(shift.new, list | dict) else []
    values = [value for value in map(terms_of, parts[:_PARTS_TRACED]) if is_distinctive(value)]
    found = [each for value in values for each in story.evidence.sightings(value, name_gist(shift.key), shift.at)[:1]]
    untrusted = [each for each in found if not each.entry.trusted]
    return untrusted or (found if len(found) == len(parts) else [])


def _was_recalled(story: Story, claim: Claim, position: int, ontology: Ontology) -> bool:
    key = ontology.resolve(claim.key)[0]
    return any(entry.at < position and same_value(entry.value.get(key), claim.value) for entry in story.recalls)


def _fault(run: Run, value: Json) -> str | None:
    if "withheld" in run.incomplete:
        return "content capture is off, so its value never reached the collector"
    if MASKED.search(json.dumps(value)):
        return "its value is masked, and so could never be recalled"
    return oversize(value)
