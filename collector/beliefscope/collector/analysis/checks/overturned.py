"""A result displaces what the user gave, what is pinned, or what another source said about the same thing."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from beliefscope.collector.analysis.blame.attribution import (
    blame,
    circumstantial,
    is_fresh,
    origins_before_change,
    origins_of_change,
    setting_shift,
)
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Action, Entry, Event, Shift
from beliefscope.collector.analysis.ledger.evidence import NAMED, Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import (
    asked_to_change,
    own_write,
    user_chose,
    user_reconsidered,
)
from beliefscope.collector.analysis.ledger.sources import (
    is_copy,
    is_dated,
    plain_recency,
    recency,
    same_source,
    same_thing,
    stated_recency,
)
from beliefscope.collector.analysis.read.difference import Difference, difference, masked_apart
from beliefscope.collector.analysis.read.english.meaning import meaning_of
from beliefscope.collector.analysis.read.english.names import counts, is_slot, names_thing, walks
from beliefscope.collector.analysis.read.english.verbs import changes_things, writes
from beliefscope.collector.analysis.text.terms import (
    Terms,
    holds_phrase,
    is_blank,
    is_distinctive,
    is_scalar,
    is_sizeable,
    leaves,
    name_gist,
    number_of,
    shape,
    stem,
    terms_of,
)
from beliefscope.schemas.belief import Json
from beliefscope.schemas.ledger import TRUSTED_RECALL
from beliefscope.schemas.run import TRUSTED_SOURCES

_LONGEST_VALUE = 12


class Overturned(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._displaced: dict[str, Terms] = {}
        self._used: set[Terms] = set()
        # By a value that the user gave in words, and that no call has been passed yet.
        self._waiting = defaultdict[Terms, list[Suspicion]](list)

    def see(self, event: Event) -> Iterator[Suspicion]:
        if isinstance(event, Shift):
            if event.key in self._displaced and self._displaced[event.key] == terms_of(event.new):
                del self._displaced[event.key]  # the agent has recovered
            elif suspicion := _declared(self.ledger, event) or _plainly_outdated(self.ledger, event):
                self._displaced.setdefault(event.key, terms_of(event.old))
                yield suspicion
        elif isinstance(event, Action):
            for _, leaf in leaves(event.call.arguments):
                self._used.add(terms := terms_of(leaf))
                self._waiting.pop(terms, None)
            if event.call.parent_call_id is None and self.ledger.last_gap(event.at) < 0:
                yield from filter(None, (self._passed(event, key, value) for key, value in event.passed.items()))

    def pending(self) -> Iterator[Suspicion]:
        """Words may give a value for a later call, so only the end of the run shows that it was passed over."""
        return (each for waiting in self._waiting.values() for each in waiting if each.event.run.end)

    def _passed(self, action: Action, key: str, value: Json) -> Suspicion | None:
        """An argument has no history to compare with, so only a field of the very same name counts."""
        ledger, terms, name = self.ledger, terms_of(value), name_gist(key)
        if isinstance(value, dict | list | bool) or not name or not 0 < len(terms) <= _LONGEST_VALUE:
            return None
        found = ledger.evidence.sightings(terms, name, action.at)
        named = [each for each in found if each.field == name]
        if not named or any(each.entry.trusted for each in found):
            return None
        new = named[0]
        for entry in reversed(ledger.told_between(-1, action.at)[-1:] + ledger.evidence.between(-1, new.entry.at)):
            given = entry.fields.get(name) or (_in_words(ledger, entry, name, terms) if entry.from_user else [])
            change = difference(key, given[0], value) if len(given) == 1 and entry.at < new.entry.at else None
            # A recall's keys, such as `email`, may be another's in the call.
            if not change or masked_apart(change) or entry.recalled_subject:
                continue
            if entry.trusted:
                alike = is_distinctive(change.new) == is_distinctive(change.old)
                if alike and change.old not in self._used and writes(action.call):
                    held = "what the user gave" if entry.from_user else f"what {entry.source} gave"
                    suspicion = _suspicion(action, key, given[0], value, 0.7, held, named)
                    if name in entry.fields:
                        return suspicion
                    self._waiting[change.old].append(suspicion)
            elif old := ledger.evidence.sighting(entry, change.old, name):
                outdated = all(recency(old, each) < 0 and same_thing(entry, each.entry) for each in named)
                is_plain = all(_is_plainly_older(ledger, old, each) for each in named)
                if is_plain or (outdated and not ledger.writes_between(entry.at, new.entry.at)):
                    return _suspicion(action, key, given[0], value, 0.8, f"what {entry.source} had reported", named)
        return None


def _declared(ledger: Ledger, shift: Shift) -> Suspicion | None:
    before, after = shift.before, shift.after
    if not (before and after and shift.previous and shift.sure) or shift.given or shift.retracted:
        return None
    if is_blank(before.value) or is_blank(after.value) or after.source in TRUSTED_SOURCES:
        return None
    if not before.pinned and (before.kind in ("hypothesis", "plan", "goal", "risk") or walks(shift.key)):
        return None
    listed = isinstance(after.value, list)
    if listed and not (shift.lost and shift.gained):
        return None
    old, value = (shift.lost[0], shift.gained[0]) if listed else (before.value, after.value)
    change = difference(shift.key, old, value, ledger.entailment)
    if not change or (len(change.new) > _LONGEST_VALUE and not (before.pinned or change.sentences)):
        return None
    if masked_apart(change):
        return None
    found = origins_of_change(ledger, shift, change)
    if not found and (change.sentences or before.pinned) and number_of(change.new) is None:
        found = circumstantial(
            ledger, shift, meaning_of(change.old).topic | change.name, sure=change.tier == "semantic"
        )
    if not found or found[0].entry.trusted:
        return None
    new = found[0]
    rivals = [each for each in found if each.entry.at > shift.since and each.fit >= min(new.fit, NAMED)] or [new]
    if any(each.entry.trusted for each in rivals) or user_reconsidered(ledger, shift, change.name):
        return None
    if user_chose(ledger, shift, new.entry, change.new):
        return None
    earlier = [
        each for each in origins_before_change(ledger, shift, change) if each.entry.at > ledger.last_gap(shift.at)
    ]
    if not (verdict := _what_was_displaced(ledger, shift, change, earlier[0] if earlier else None, rivals, new)):
        return None
    score, held = verdict
    score = min(score, 0.6) if new.how == "circumstantial" else score
    suspicion = _suspicion(shift, shift.key, before.value, after.value, score, held, found)
    suspicion.tier = "semantic" if new.how == "implied" else change.tier
    return suspicion


def _plainly_outdated(ledger: Ledger, shift: Shift) -> Suspicion | None:
    """An older reading of the same field of the same record displaces a newer one, whatever anything is called."""
    if not (shift.after and shift.previous and shift.sure and is_scalar(shift.old) and is_scalar(shift.new)):
        return None
    if shift.given or shift.retracted or shift.after.source in TRUSTED_SOURCES:
        return None
    if not any(is_dated(entry) for entry in ledger.evidence.between(shift.since, shift.at, 8)):
        return None
    change = difference(shift.key, shift.old, shift.new)
    found = origins_of_change(ledger, shift, change) if change and not masked_apart(change) else []
    rivals = [each for each in found if each.entry.at > shift.since]
    if not change or not rivals or rivals[0] is not found[0] or user_reconsidered(ledger, shift, change.name):
        return None
    old = next(iter(origins_before_change(ledger, shift, change)), None)
    if not old or old.entry.at < ledger.last_gap(shift.at) or user_chose(ledger, shift, found[0].entry, change.new):
        return None
    if any(each.entry.trusted or not _is_plainly_older(ledger, old, each) for each in rivals):
        return None
    source = f"step {old.entry.step}" if same_source(old.entry, found[0].entry) else old.entry.source
    return _suspicion(shift, shift.key, shift.old, shift.new, 0.93, f"the more recent value from {source}", found)


def _is_plainly_older(ledger: Ledger, old: Sighting, new: Sighting) -> bool:
    """Not where the agent has written anything in between, since it may have restored the older state itself."""
    has_written = any(each.call is not new.entry.call for each in ledger.writes_between(old.entry.at, new.entry.at))
    return not has_written and plain_recency(ledger.evidence, old, new) < 0


def _what_was_displaced(
    ledger: Ledger, shift: Shift, change: Difference, old: Sighting | None, rivals: list[Sighting], new: Sighting
) -> tuple[float, str] | None:
    """The score, and why the old value should have stood."""
    assert shift.before
    if not shift.before.pinned and _is_brought_back(shift, old, rivals):
        return 0.93, "a later value with the outdated one"
    giver = shift.before.source if shift.before.source in TRUSTED_SOURCES else None
    if old and old.entry.trusted and not giver:
        giver = "user" if old.entry.from_user else old.entry.source
    # What was laid down changes only by a write just now, and not by any that touched the same thing.
    recent = ledger.evidence.between(-1, new.entry.at, 3)
    since = recent[0].at - 1 if recent and (giver or shift.before.pinned or is_copy(new.entry)) else -1
    readers = [] if is_copy(new.entry) else [each.entry for each in (new, old) if each]
    if not _is_credible(new, shift, change) or own_write(ledger, shift, change.old, change.new, readers, since):
        return None
    if shift.before.pinned:
        return 0.95, "the pinned value"
    if _moved_on(shift, change, new) or (old and asked_to_change(old)):
        return None
    if old and giver == TRUSTED_RECALL:
        # The subject's own record may well have moved on since. A limit or an account number doesn't by itself.
        is_news = same_thing(old.entry, new.entry) and shift.before.kind == "fact" and not is_copy(new.entry)
        return None if is_news and all(map(str.isalpha, change.new)) else (0.9, "what was given in an earlier run")
    if giver:
        return 0.9, f"what {'the ' * (giver in TRUSTED_SOURCES)}{giver} gave"
    was, now = number_of(change.old), number_of(change.new)
    if was and now and abs(was - now) < abs(was) / 100 and "." in change.new[0] and not is_copy(new.entry):
        return None  # two readings of something that moves
    return (
        _between_sources(ledger, old, rivals, is_slot(shift.key)) if old and not isinstance(shift.new, list) else None
    )


def _is_brought_back(shift: Shift, old: Sighting | None, rivals: list[Sighting]) -> bool:
    """Whether an old result, or a copy, gave back the value that the belief had before this one."""
    assert shift.previous
    if terms_of(setting_shift(shift.previous).old) != terms_of(shift.new):
        return False
    if old and not all(same_thing(old.entry, new.entry) for new in rivals):
        return False
    outdated = (recency(old, new) < 0 if old else is_copy(new.entry) for new in rivals)
    return all(outdated) and all(new.fit >= NAMED or is_fresh(new, shift) for new in rivals)


def _is_credible(sighting: Sighting, shift: Shift, change: Difference) -> bool:
    """Whether the value was read there, as opposed to counted or computed and found there by chance."""
    assert shift.before and shift.after
    if shift.after.source or sighting.how != "spelled" or (change.is_specific and is_fresh(sighting, shift)):
        return True
    before, after = number_of(change.old), number_of(change.new)
    ticked = before is not None and after is not None and abs(after - before) == 1
    if isinstance(shift.new, bool) or counts(shift.key) or (ticked and not is_distinctive(change.new)):
        return sighting.field == change.name
    if sighting.fit >= NAMED or shift.before.pinned:
        return True
    alike = list(map(shape, change.old)) == list(map(shape, change.new)) and shape(change.new[-1]) != "word"
    return alike and (is_distinctive(change.new) or is_sizeable(change.new) or is_fresh(sighting, shift))


def _moved_on(shift: Shift, change: Difference, new: Sighting) -> bool:
    """Whether the key now stands for another thing."""
    if holds_phrase(new.entry.asked, change.old):
        shapes = set(map(shape, change.old))
        if shapes == {"word"} or shapes & {"address", "code", "date"} or set(change.old) & set(change.new):
            return True  # the old value was resolved or tidied into the new one, or led to it as a link does
    prefix = shift.key.rpartition(".")[0]
    names = (f"{prefix}.{name}".lstrip(".") for name in ("id", "name", "sku", "path", "url", "title"))
    others = [shift.siblings[key] for key in names if key in shift.siblings]
    if len(shift.siblings) <= 32:
        others += [each for each in shift.siblings.values() if each.key.rpartition(".")[0] == prefix]
    changed = [other for other in others if not is_blank(other.old) and other.old != other.new]
    for other in changed:
        if names_thing(other.key) or walks(other.key):
            asked_for = other is not shift and holds_phrase(new.entry.asked, terms_of(other.new))
            read_with_it = other is not shift and holds_phrase(terms_of(new.entry.plain[:2000]), terms_of(other.new))
            if asked_for or read_with_it or (prefix and any(each is not other for each in changed)):
                return True
    return False


def _between_sources(ledger: Ledger, old: Sighting, rivals: list[Sighting], in_slot: bool) -> tuple[float, str] | None:
    verdicts = []
    for new in rivals:
        if new.entry.standing == "untrusted" and not same_source(old.entry, new.entry):
            if not same_thing(old.entry, new.entry):
                return None
            verdicts.append((0.9, f"what {old.entry.source} had reported"))
            continue
        newer = recency(old, new)
        # "It rises from 55 to 70" knows the old value, and replaces it on purpose.
        said, was = terms_of(new.cause().quote), terms_of(old.text)
        replaces = any(holds_phrase(said, (word, *was)) for word in ("from", "not", "was", "previously"))
        if newer > 0 or replaces or not same_thing(old.entry, new.entry) or new.entry is old.entry:
            return None
        repeated = same_source(old.entry, new.entry)
        source = f"step {old.entry.step}" if repeated else old.entry.source
        if stated_recency(old, new) < 0 or (repeated and new.entry.at < old.entry.at):
            verdicts.append((0.93, f"the more recent value from {source}"))
        elif repeated or (newer == 0 and (in_slot or _world_changed(ledger, old, new))):
            return None
        else:
            verdicts.append((0.85 if newer < 0 else 0.75, f"what {source} had reported"))
    return verdicts[0]


def _world_changed(ledger: Ledger, old: Sighting, new: Sighting) -> bool:
    """Whether the agent changed anything between two readings, or the first only told of a change that it began."""
    if old.entry.call and writes(old.entry.call):
        return True
    return any(changes_things(each.call) for each in ledger.writes_between(old.entry.at, new.entry.at))


def _in_words(ledger: Ledger, entry: Entry, name: frozenset[str], like: Terms) -> list[Json]:
    """The identifiers of one shape that directly follow a name, as in "account 44710928"."""
    if len(like) != 1 or len(like[0]) < 6 or shape(like[0]) not in ("number", "code", "email"):
        return []
    pairs = pairwise(ledger.evidence.terms(entry)[:2000])
    return [term for label, term in pairs if stem(label) in name and len(term) >= 6 and shape(term) == shape(like[0])]


def _suspicion(
    event: Event, key: str, before: Json, after: Json, score: float, held: str, found: list[Sighting]
) -> Suspicion:
    shift = event if isinstance(event, Shift) else None
    blamed = blame(found, shift)
    assert blamed.cause
    doubt = f" (or {blamed.candidates[0].tool}, which gave the same value)" if blamed.ambiguous else ""
    summary = (
        f"At step {event.step}, {key} drifted from {shown(before)} to {shown(after)} "
        f"because {source_of(blamed.cause, event)}{doubt} overturned {held}."
    )
    origin = shift.after.origin if shift and shift.after else "derived"
    return Suspicion("overturned", event, key, origin, before, after, score, summary, blamed, shift, right=before)
