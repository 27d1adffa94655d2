"""Traces a value to the observation where it entered, and says why that one and not another."""

from dataclasses import dataclass, field

from beliefscope.collector.analysis.ledger.events import Action, Entry, Shift
from beliefscope.collector.analysis.ledger.evidence import NAMED, Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.paraphrase import as_statement, in_other_units, in_other_words
from beliefscope.collector.analysis.read.difference import Difference
from beliefscope.collector.analysis.text.terms import (
    Terms,
    holds_phrase,
    is_distinctive,
    is_identifier,
    is_sentence,
    is_sizeable,
    name_gist,
    terms_of,
)
from beliefscope.schemas.report import Cause

MAX_CANDIDATES = 5

_HOW = {
    "paraphrased": "It says the same in other words",
    "implied": "The text models find that it implies the belief",
    "circumstantial": "It doesn't hold the value, but it came just before the change",
}


@dataclass(frozen=True, slots=True)
class Blame:
    """It is `ambiguous` where the evidence for a candidate is as good as that for the cause."""

    cause: Cause | None = None
    candidates: list[Cause] = field(default_factory=list)
    ambiguous: bool = False


def origins(
    ledger: Ledger, shift: Shift, value: Terms, name: frozenset[str], said: str | None = None
) -> list[Sighting]:
    """Where a shift's value could have come from, likeliest first. A declared source wins over inference.

    `said` is the value as a sentence, to look for in other words.
    """
    found = ledger.evidence.sightings(value, name, shift.at)
    source = shift.after.source if shift.after else None
    distinctive = is_distinctive(value)
    if not source:
        # An unnamed 3 or "open" counts only where the agent has just seen it.
        lone = is_sizeable(value) and sum(each.entry.at > shift.since for each in found) == 1 and shift.before
        found = [
            each
            for each in found
            if each.fit >= NAMED or distinctive or is_fresh(each, shift) or (lone and each.entry.at > shift.since)
        ]
    if said is None and isinstance(shift.new, bool):
        said, found = as_statement(shift.key, shift.new), [each for each in found if each.fit >= NAMED]
    if not any(each.entry.at > shift.since and (not source or _is_source(each.entry, source)) for each in found):
        found += [
            each for each in in_other_units(ledger, value, name, shift.at) if each.fit >= NAMED or is_fresh(each, shift)
        ]
        held = {each.entry for each in found}
        found += [each for each in (in_other_words(ledger, said, shift.at) if said else ()) if each.entry not in held]
    if source and not any(_is_source(each.entry, source) for each in found):
        entries = [each for each in ledger.evidence.between(-1, shift.at, 256) if _is_source(each, source)]
        found += [Sighting(each, 0, min(len(each.text), 200), 1.0, how="declared") for each in entries[-1:]]
    sent = _first_sent(ledger, shift, value, name, found)

    # In `orders.A-1.total`, the middle says which thing the belief is about.
    thing = terms_of(shift.key.rpartition(".")[0].partition(".")[2])

    def rank(sighting: Sighting) -> tuple[bool, bool, bool, bool, bool, float, int]:
        at, recent = sighting.entry.at, sighting.entry.at > shift.since
        asked = holds_phrase(sighting.entry.asked, thing)
        entered_first = recent and (distinctive or (sighting.fit == 1 and shift.before is not None))
        return (
            bool(source and _is_source(sighting.entry, source)),
            distinctive or sighting.fit >= NAMED or (asked and is_fresh(sighting, shift)),
            asked and recent and not is_identifier(value),
            recent,
            at < sent,
            1 if distinctive else sighting.fit,
            -at if entered_first else at,
        )

    return sorted(found, key=rank, reverse=True)


def origins_of_change(ledger: Ledger, shift: Shift, change: Difference) -> list[Sighting]:
    return origins(ledger, shift, change.new, change.name, change.sentences[1] if change.sentences else None)


def origins_before_change(ledger: Ledger, shift: Shift, change: Difference) -> list[Sighting]:
    """Where the value that a shift replaced had come from."""
    assert shift.previous
    said = change.sentences[0] if change.sentences else None
    return origins(ledger, setting_shift(shift.previous), change.old, change.name, said)


def origins_of_value(ledger: Ledger, shift: Shift) -> list[Sighting]:
    shift = setting_shift(shift)
    return origins(
        ledger, shift, terms_of(shift.new), name_gist(shift.key), shift.new if is_sentence(shift.new) else None
    )


def blame(found: list[Sighting], shift: Shift | None = None) -> Blame:
    """The first of the sightings as the cause, and the next as its runners-up."""
    if not found:
        return Blame()
    chosen, others = found[0], found[1 : MAX_CANDIDATES + 1]
    source = shift.after.source if shift and shift.after else None
    declared = bool(source and _is_source(chosen.entry, source))
    tied = [each for each in others if _is_tie(each, chosen) and (not declared or _is_source(each.entry, source or ""))]
    why = _HOW.get(chosen.how) or f"It gives the value{' beside its name' if chosen.fit >= NAMED else ''}"
    if declared:
        why = "The belief names it as its source"
    if tied:
        why += ", but another result of the same step fits as well"
    elif not declared and not others:
        why += ", and no other result does"
    elif not declared and all(each.entry.at > chosen.entry.at for each in others):
        why += ", and it was the first to"
    elif not declared:
        why += ", and the others fit less well"
    candidates = [each.cause(_why_not(each, chosen, each in tied, declared, shift)) for each in others]
    return Blame(chosen.cause(f"{why}."), candidates, bool(tied))


def circumstantial(ledger: Ledger, shift: Shift, topic: frozenset[str], sure: bool) -> list[Sighting]:
    """The results of a shift's own step that speak of the topic, or any prose where the change of meaning is `sure`."""
    found = []
    for entry in ledger.evidence.between(shift.since, shift.at, 16):
        shares = [
            (len(topic & meaning.topic), span)
            for span, meaning in entry.clauses[:200]
            if topic & meaning.topic or (sure and len(meaning.topic) > 2)
        ]
        if shares and entry.run is shift.run and entry.step == shift.step:
            found.append(Sighting(entry, *max(shares)[1], 1.0, how="circumstantial"))
    return found


def is_fresh(sighting: Sighting, shift: Shift) -> bool:
    return sighting.entry.run is shift.run and sighting.entry.step == shift.step


def setting_shift(shift: Shift) -> Shift:
    """The shift that set this one's value, before any that only changed its confidence or other details."""
    for _ in range(64):
        if shift.previous is None or shift.previous.new != shift.new:
            break
        shift = shift.previous
    return shift


def _first_sent(ledger: Ledger, shift: Shift, value: Terms, name: frozenset[str], found: list[Sighting]) -> int:
    """When the agent first passed the value on. What gives it back after that may be an echo."""
    seen = [each.entry.at for each in found if each.entry.at > shift.since]
    uses = ledger.uses.mentions(value, name, min(seen), shift.at) if len(seen) > 1 else ()
    return next((use.event.at for use in uses if isinstance(use.event, Action)), shift.at)


def _is_tie(one: Sighting, other: Sighting) -> bool:
    together = one.entry.run is other.entry.run and one.entry.step == other.entry.step
    return together and one.fit == other.fit


def _why_not(other: Sighting, chosen: Sighting, tied: bool, declared: bool, shift: Shift | None) -> str:
    if tied:
        return "It gives the same value in the same step, so it may as well be the cause."
    if declared:
        return "It gives the same value, but the belief names another source."
    if shift and other.entry.at < shift.since < chosen.entry.at:
        return "It gave the same value before the belief last changed."
    if other.entry.at > chosen.entry.at:
        return "It came later, so it may only repeat the value."
    if other.fit < chosen.fit:
        return "It holds the value, but less of the belief's name stands beside it."
    return "It gave the same value longer before the change."


def _is_source(entry: Entry, source: str) -> bool:
    return source in (entry.source, entry.call.id if entry.call else None)
