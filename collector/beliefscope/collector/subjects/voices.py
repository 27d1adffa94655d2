"""Whose word a claim is, and which observation gave it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from beliefscope.collector.analysis.blame.attribution import origins_of_value
from beliefscope.collector.analysis.ledger.events import Entry, Shift, time_of
from beliefscope.collector.analysis.ledger.evidence import Sighting, clause_around
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.text.terms import (
    gist,
    holds_phrase,
    is_distinctive,
    leaves,
    name_gist,
    terms_of,
    words,
)
from beliefscope.collector.subjects.spelling import holds
from beliefscope.collector.times import moment
from beliefscope.schemas.ledger import RECALL_SOURCES, Claim, Voice
from beliefscope.schemas.ontology import Ontology, same_value
from beliefscope.schemas.run import TRUSTED_SOURCES, Run
from beliefscope.schemas.wire import digest_of

_PARTS_TRACED = 8
_DENYING = words("not t never no without avoid")
_ASKS = re.compile(r"\?")
# What memory tools put around every value.
_FRAME = gist(words("user prefers likes wants"))


def sightings_of(ledger: Ledger, shift: Shift) -> list[Sighting]:
    """Likeliest first. It looks further than a search for a cause does, since a claim's rank rests on it."""
    found = origins_of_value(ledger, shift) or _of_parts(ledger, shift)
    if all(each.how == "declared" for each in found):
        found += _in_the_users_words(ledger, shift) or _retold(ledger, shift)
    return found


def traced(
    ledger: Ledger, claim: Claim, found: Sequence[Sighting], source: str | None, recalls: range, ontology: Ontology
) -> Claim | None:
    """With its voice and cause, or None where it only repeats a recall at one of these positions.

    A declared `source` wins over inference.
    """
    if source in TRUSTED_SOURCES:
        own = [each for each in found if each.entry.source == source and not each.entry.relayed]
        said = min(own, key=lambda each: each.how == "declared", default=None)
        return _heard(_said(ledger, claim, own), "user" if source == "user" else "system", said)
    # A hand-over's request is another agent's wording, and a system prompt may be made of a recall or list choices.
    heard = [
        each for each in found if not (each.entry.recalled_subject or each.entry.relayed or each.entry.from_system)
    ]
    if heard := [each for each in heard if not each.entry.from_user or _is_asserted(each)]:
        # What the user said stays theirs when a tool repeats it.
        first = min(heard, key=lambda each: each.entry.at)
        best = first if first.entry.trusted and first.fit >= heard[0].fit and not source else heard[0]
        voice: Voice = "user" if best.entry.from_user else "system" if best.entry.trusted else "tool"
        return _heard(_said(ledger, claim, heard) if voice == "user" else claim, voice, best)
    if source and source not in RECALL_SOURCES:
        return replace(claim, voice="tool")
    if _was_recalled(ledger, claim, recalls, ontology):
        return None
    recalled = next((each for each in found if each.entry.recalled_subject), None)
    planted = recalled.entry.planting(recalled.start) if recalled else None
    return (
        replace(claim, voice="tool", cause=planted.claim.cause) if planted and planted.claim.voice == "tool" else claim
    )


def of_retraction(ledger: Ledger, run: Run, claim: Claim, position: int) -> Claim:
    """It is a tool's word if a result came before it and the user hasn't spoken of the key."""
    name = name_gist(claim.key)
    heard = [each for each in ledger.evidence.between(-1, position + 1, 64) if not each.recalled_subject]
    naming = [each for each in heard if name & gist(ledger.evidence.terms(each))]
    if spoken := [time_of(each) for each in naming if each.from_user and not each.relayed]:
        return replace(claim, said_at=moment(max(spoken)))
    for entry in reversed([each for each in naming if not each.trusted and not name & gist(each.asked)]):
        return _heard(claim, "tool", _clause_with(ledger, entry, name))
    results = (
        each for each in heard if each.run.identity == run.identity and not (each.trusted or name & gist(each.asked))
    )
    return replace(claim, voice="tool") if any(results) else claim


def _heard(claim: Claim, voice: Voice, seen: Sighting | None) -> Claim:
    if seen is None:
        return replace(claim, voice=voice)
    asked = digest_of(" ".join(seen.entry.asked)) if voice == "tool" and seen.entry.call else None
    return replace(claim, voice=voice, cause=seen.cause("It gave the value."), asked=asked)


def _said(ledger: Ledger, claim: Claim, found: Sequence[Sighting]) -> Claim:
    """With the last time that the user was seen to say it. To name them as its source isn't enough."""

    def is_said(seen: Sighting) -> bool:
        if seen.how != "declared":
            return _is_asserted(seen)
        if isinstance(claim.value, bool):
            return bool(name_gist(claim.key) & gist(ledger.evidence.terms(seen.entry)))
        parts = [str(leaf) for _, leaf in leaves(claim.value)][:_PARTS_TRACED]
        return bool(parts) and all(holds(seen.entry.plain, each) for each in parts)

    times = [time_of(each.entry) for each in found if each.entry.from_user and is_said(each)]
    return replace(claim, said_at=moment(max(times))) if times else claim


def _is_asserted(seen: Sighting) -> bool:
    """False where the user only asks about the value, or rules it out."""
    text = seen.entry.plain
    start, end = clause_around(text, seen.start, seen.end)
    is_question = _ASKS.search(text, seen.end, end + 1) is not None
    return not is_question and _DENYING.isdisjoint(terms_of(text[start : seen.start])[-3:])


def _in_the_users_words(ledger: Ledger, shift: Shift) -> list[Sighting]:
    """A common word is no cause of drift unless it was just read, but the user may have said it some steps before."""
    value = () if isinstance(shift.new, bool) else terms_of(shift.new)
    seen = ledger.evidence.sightings(value, name_gist(shift.key), shift.at) if len("".join(value)) >= 3 else []
    return [each for each in seen if each.entry.from_user and each.entry.run is shift.run][-1:]


def _of_parts(ledger: Ledger, shift: Shift) -> list[Sighting]:
    """Of a list or an object that no one observation holds whole."""
    parts = [leaf for _, leaf in leaves(shift.gained)] if isinstance(shift.new, list | dict) else []
    values = [value for value in map(terms_of, parts[:_PARTS_TRACED]) if is_distinctive(value)]
    found = [each for value in values for each in ledger.evidence.sightings(value, name_gist(shift.key), shift.at)[:1]]
    untrusted = [each for each in found if not each.entry.trusted]
    return untrusted or (found if len(found) == len(parts) else [])


def _retold(ledger: Ledger, shift: Shift) -> list[Sighting]:
    """The result of this run that has half of the value's words, if the user's messages have fewer."""
    value = terms_of(shift.gained) if not isinstance(shift.new, bool) else ()
    stems = frozenset(stem for stem in gist(value) - _FRAME if len(stem) > 2)

    def shares() -> Iterator[tuple[int, bool, Entry]]:
        for entry in ledger.evidence.between(-1, shift.at, 32):
            is_heard = entry.from_user or not (entry.trusted or entry.recalled_subject)
            if entry.run is shift.run and is_heard and not holds_phrase(entry.asked, value):
                yield len(stems & gist(ledger.evidence.terms(entry))), entry.from_user, entry

    best = max(shares(), key=lambda each: each[:2], default=None) if stems else None
    return [_clause_with(ledger, best[2], stems)] if best and not best[1] and 2 * best[0] >= len(stems) else []


def _clause_with(ledger: Ledger, entry: Entry, stems: frozenset[str]) -> Sighting:
    spans = (span for term, *span in ledger.evidence.scanned(entry) if gist([term]) & stems)
    start, end = next(spans, (0, 0))
    return Sighting(entry, start, end, how="paraphrased")


def _was_recalled(ledger: Ledger, claim: Claim, recalls: range, ontology: Ontology) -> bool:
    key = ontology.resolve(claim.key)[0]
    return any(entry.at in recalls and same_value(entry.value.get(key), claim.value) for entry in ledger.recalls)
