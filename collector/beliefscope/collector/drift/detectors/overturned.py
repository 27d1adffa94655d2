"""A result displaces what the user gave, what is pinned, or what another source said about the same thing."""

import re
from collections.abc import Iterator

from beliefscope.collector.drift.attribution import NAMED, Difference, difference, is_fresh, origins, setting_shift
from beliefscope.collector.drift.derived import passed
from beliefscope.collector.drift.events import Action, Event, Shift
from beliefscope.collector.drift.evidence import Sighting
from beliefscope.collector.drift.excuses import counts, own_write, user_reconsidered, walks
from beliefscope.collector.drift.sources import recency, same_source, same_thing
from beliefscope.collector.drift.spelling import (
    Terms,
    holds_phrase,
    is_blank,
    is_distinctive,
    leaves,
    name_gist,
    number_of,
    shape,
    terms_of,
)
from beliefscope.collector.drift.story import Story
from beliefscope.collector.drift.suspicion import Suspicion, shown, source_of
from beliefscope.collector.drift.verbs import writes
from beliefscope.schemas.belief import Json, Origin, name_words
from beliefscope.schemas.run import TRUSTED_SOURCES
from beliefscope.schemas.wire import MASKED

_LONGEST_VALUE = 12
_IDENTITY = re.compile(r"(?:^| )(?:id|name|sku|number|path|file|url|ref|title)$")


def detect(story: Story) -> Iterator[Suspicion]:
    displaced: dict[str, Terms] = {}
    for shift in story.shifts:
        if shift.key in displaced and displaced[shift.key] == terms_of(shift.new):
            del displaced[shift.key]  # the agent has recovered
        elif suspicion := _declared(story, shift):
            displaced.setdefault(shift.key, terms_of(shift.old))
            yield suspicion
    used: set[Terms] = set()
    for action in story.actions:
        arguments = passed(action.call)
        if action.call.parent_call_id is None and story.last_gap(action.at) < 0:
            found = (_passed(story, action, key, value, used) for key, value in arguments.items())
            yield from (suspicion for suspicion in found if suspicion)
        used.update(terms_of(leaf) for _, leaf in leaves(arguments))


def _declared(story: Story, shift: Shift) -> Suspicion | None:
    before, after = shift.before, shift.after
    if not (before and after and shift.previous and shift.sure) or shift.given or shift.retracted:
        return None
    if is_blank(before.value) or is_blank(after.value) or after.source in TRUSTED_SOURCES:
        return None
    if not before.pinned and (
        before.kind in ("hypothesis", "plan", "goal", "risk") or walks(shift.key) or isinstance(after.value, list)
    ):
        return None
    change = difference(shift.key, before.value, after.value)
    if not change or (len(change.new) > _LONGEST_VALUE and not before.pinned) or _masked_apart(change):
        return None
    found = origins(story, shift, change.new, change.name)
    if not found or found[0].entry.trusted or not _is_credible(found[0], shift, change):
        return None
    new = found[0]
    rivals = [each for each in found if each.entry.at > shift.since and each.fit >= min(new.fit, NAMED)] or [new]
    if any(each.entry.trusted for each in rivals) or user_reconsidered(story, shift, change.name):
        return None
    earlier = origins(story, setting_shift(shift.previous), change.old, change.name)
    earlier = [each for each in earlier if each.entry.at > story.last_gap(shift.at)]
    if own_write(story, shift, change.old, change.new, [each.entry for each in [new, *earlier[:1]]]):
        return None
    if before.pinned:
        score, held = 0.95, "the pinned value"
    elif _moved_on(shift, change, new):
        return None
    elif before.source in TRUSTED_SOURCES or (earlier and earlier[0].entry.trusted):
        score, held = (
            0.9,
            f"what the {before.source if before.source in TRUSTED_SOURCES else earlier[0].entry.source} gave",
        )
    elif earlier and (verdict := _between_sources(earlier[0], rivals)):
        score, held = verdict
    else:
        return None
    return _suspicion(shift, shift.key, after.origin, before.value, after.value, score, held, rivals, new)


def _is_credible(sighting: Sighting, shift: Shift, change: Difference) -> bool:
    """Whether the value was read there, as opposed to counted or computed and found there by chance."""
    assert shift.before and shift.after
    if shift.after.source:
        return True
    before, after = number_of(change.old), number_of(change.new)
    ticked = before is not None and after is not None and abs(after - before) == 1
    if isinstance(shift.new, bool) or counts(shift.key) or (ticked and not is_distinctive(change.new)):
        return sighting.field == change.name
    if sighting.fit >= NAMED or shift.before.pinned:
        return True
    alike = list(map(shape, change.old)) == list(map(shape, change.new)) and shape(change.new[-1]) != "word"
    return alike and (is_distinctive(change.new) or is_fresh(sighting, shift))


def _moved_on(shift: Shift, change: Difference, new: Sighting) -> bool:
    """Whether the key now stands for another thing."""
    if is_distinctive(change.old) and holds_phrase(new.entry.asked, change.old):
        return True  # the old value led to the new one, as a link or a cursor does
    prefix = shift.key.rpartition(".")[0]
    names = (f"{prefix}.{name}".lstrip(".") for name in ("id", "name", "sku", "path", "url", "title"))
    others = [shift.siblings[key] for key in names if key in shift.siblings]
    if len(shift.siblings) <= 32:
        others += [each for each in shift.siblings.values() if each.key.rpartition(".")[0] == prefix]
    changed = [other for other in others if not is_blank(other.old) and other.old != other.new]
    for other in changed:
        if _IDENTITY.search(" ".join(name_words(other.key))) or walks(other.key):
            asked_for = other is not shift and holds_phrase(new.entry.asked, terms_of(other.new))
            if asked_for or (prefix and any(each is not other for each in changed)):
                return True
    return False


def _between_sources(old: Sighting, rivals: list[Sighting]) -> tuple[float, str] | None:
    verdicts = []
    for new in rivals:
        newer = recency(old, new)
        if newer > 0 or not same_thing(old.entry, new.entry) or new.entry is old.entry:
            return None
        if newer < 0 or (same_source(old.entry, new.entry) and new.entry.at < old.entry.at):
            verdicts.append((0.93, f"the more recent value from {old.entry.source}"))
        elif same_source(old.entry, new.entry):
            return None
        else:
            verdicts.append((0.75, f"what {old.entry.source} had reported"))
    return verdicts[0]


def _passed(story: Story, action: Action, key: str, value: Json, used: set[Terms]) -> Suspicion | None:
    """An argument has no history to compare with, so only a field of the very same name counts."""
    terms, name = terms_of(value), name_gist(key)
    if isinstance(value, dict | list | bool) or not name or not 0 < len(terms) <= _LONGEST_VALUE:
        return None
    found = story.evidence.sightings(terms, name, action.at)
    named = [each for each in found if each.field == name]
    if not named or any(each.entry.trusted for each in found):
        return None
    new = named[0]
    for entry in reversed(story.told_between(-1, action.at)[-1:] + story.evidence.between(-1, action.at)):
        given = entry.fields.get(name, [])
        if len(given) != 1 or not (change := difference(key, given[0], value)) or _masked_apart(change):
            continue
        if entry.trusted:
            alike = is_distinctive(change.new) == is_distinctive(change.old)
            if alike and writes(action.call) and change.old not in used and entry.at < new.entry.at:
                return _suspicion(action, key, "derived", given[0], value, 0.7, "what the user gave", named, new)
        elif (old := story.evidence.sighting(entry, change.old, name)) and entry.at < new.entry.at:
            outdated = all(recency(old, each) < 0 and same_thing(entry, each.entry) for each in named)
            if outdated and not story.writes_between(entry.at, new.entry.at):
                held = f"the more recent value from {entry.source}"
                return _suspicion(action, key, "derived", given[0], value, 0.8, held, named, new)
    return None


def _masked_apart(change: Difference) -> bool:
    """Digests under different keys differ even where the secret is the same."""
    return len({match[1] for term in change.old + change.new if (match := MASKED.fullmatch(term))}) > 1


def _suspicion(
    event: Event,
    key: str,
    origin: Origin,
    before: Json,
    after: Json,
    score: float,
    held: str,
    rivals: list[Sighting],
    new: Sighting,
) -> Suspicion:
    cause = new.cause()
    others = [each for each in rivals if each is not new][:5]
    tied = [each.entry for each in others if (each.entry.step, each.fit) == (new.entry.step, new.fit)]
    doubt = f" (or {tied[0].source}, which gave the same value)" if tied and tied[0].run is new.entry.run else ""
    summary = (
        f"At step {event.step}, {key} drifted from {shown(before)} to {shown(after)} "
        f"because {source_of(cause, event)}{doubt} overturned {held}."
    )
    candidates = [each.cause() for each in others]
    return Suspicion("overturned", event, key, origin, before, after, score, summary, cause, candidates)
