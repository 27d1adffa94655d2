"""Traces a value to the observation where it entered."""

from dataclasses import dataclass

from beliefscope.collector.drift.events import Entry, Shift
from beliefscope.collector.drift.evidence import Sighting
from beliefscope.collector.drift.spelling import Terms, gist, is_distinctive, name_gist, terms_of
from beliefscope.collector.drift.story import Story
from beliefscope.schemas.belief import Json

NAMED = 0.5


@dataclass(frozen=True, slots=True)
class Difference:
    """The part of a value that changed, and the words that say what it is."""

    old: Terms
    new: Terms
    name: frozenset[str]


def difference(key: str, old: Json, new: Json) -> Difference | None:
    """None where the two are only spelled differently."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = (difference(f"{key}.{name}", old[name], new[name]) for name in new if name in old)
        return next((each for each in found if each), None)
    before, after, name = terms_of(old), terms_of(new), name_gist(key)
    if before == after or (all(map(str.isalpha, after)) and sorted(before) == sorted(after)):
        return None
    shortest = min(len(before), len(after))
    head = next((at for at in range(shortest) if before[at] != after[at]), shortest)
    tail = next((at for at in range(shortest - head) if before[-1 - at] != after[-1 - at]), shortest - head)
    if head + tail == shortest and before and after:
        return None  # one only adds to the other
    if head + tail < 3 or not isinstance(new, str) or " " not in new:
        return Difference(before, after, name)
    # In a sentence such as "the window is 30 days", what stayed names what changed.
    kept = after[:head] + after[len(after) - tail :]
    return Difference(before[head : len(before) - tail], after[head : len(after) - tail], gist(kept) or name)


def origins(story: Story, shift: Shift, value: Terms, name: frozenset[str]) -> list[Sighting]:
    """Where a shift's value could have come from, likeliest first. A declared source wins over inference."""
    found = story.evidence.sightings(value, name, shift.at)
    if source := shift.after.source if shift.after else None:
        if declared := [each for each in found if _is_source(each.entry, source)]:
            found = declared
        else:
            entries = [each for each in story.evidence.between(-1, shift.at, 256) if _is_source(each, source)]
            if entries:
                return [Sighting(entries[-1], 0, min(len(entries[-1].text), 200), 1.0)]
    else:
        # An unnamed 3 or "open" counts only where the agent has just seen it.
        found = [each for each in found if each.fit >= NAMED or is_distinctive(value) or is_fresh(each, shift)]
    distinctive = is_distinctive(value)

    def rank(sighting: Sighting) -> tuple[bool, bool, float, int]:
        at, recent = sighting.entry.at, sighting.entry.at > shift.since
        entered_first = recent and (distinctive or sighting.fit == 1)
        return (
            distinctive or sighting.fit >= NAMED,
            recent,
            1 if distinctive else sighting.fit,
            -at if entered_first else at,
        )

    return sorted(found, key=rank, reverse=True)


def is_fresh(sighting: Sighting, shift: Shift) -> bool:
    return sighting.entry.run is shift.run and sighting.entry.step == shift.step


def setting_shift(shift: Shift) -> Shift:
    """The shift that set this one's value, before any that only changed its confidence or other details."""
    for _ in range(64):
        if shift.previous is None or shift.previous.new != shift.new:
            break
        shift = shift.previous
    return shift


def _is_source(entry: Entry, source: str) -> bool:
    return source in (entry.source, entry.call.id if entry.call else None)
