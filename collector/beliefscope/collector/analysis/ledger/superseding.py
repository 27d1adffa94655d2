"""Finds the later result that puts another value in the place of one that was observed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from beliefscope.collector.analysis.ledger.events import Entry, between
from beliefscope.collector.analysis.ledger.evidence import NAMED, Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.sources import (
    announces_change,
    draws,
    is_dated,
    may_announce,
    plain_recency,
    recency,
    same_thing,
    stated_recency,
)
from beliefscope.collector.analysis.read.english.names import SEARCHES
from beliefscope.collector.analysis.read.english.verbs import writes
from beliefscope.collector.analysis.text.terms import Terms, is_distinctive, number_of, shape, terms_of
from beliefscope.schemas.belief import name_words
from beliefscope.schemas.run import Call

_CONTEXT = 12


class Superseding:
    def __init__(self, ledger: Ledger) -> None:
        self._evidence = ledger.evidence
        self._readings: defaultdict[tuple[str, Terms], list[Entry]] = defaultdict(list)
        self._bears = defaultdict[frozenset[str], dict[Entry, bool]](dict)
        self._dated: list[Entry] = []
        self._is_reading: dict[Entry, bool] = {}

    def add(self, entry: Entry) -> None:
        call = entry.call
        if call and not (call.failure or call.child_run_id or writes(call) or entry.standing == "untrusted"):
            self._dated += [entry] * is_dated(entry)
        self._is_reading[entry] = _is_reading(entry)
        if self._is_reading[entry]:
            self._readings[entry.source, entry.asked].append(entry)

    def successor(self, old: Sighting, before: int, name: frozenset[str], only_plain: bool = False) -> Sighting | None:
        """The value that stands in the old one's place in the latest result to speak of it, if it is another.

        With `only_plain`, or where a tool's name casts doubt, only a later dated reading of the same record counts.
        """
        if not (value := terms_of(old.text)):
            return None
        again, recent = [], list(self._plainly_newer(old, value, before))
        if self._is_reading[old.entry] and not only_plain:
            again = between(self._readings[old.entry.source, old.entry.asked], old.entry.at, before, 8)
            recent = [each for each in recent if draws(each.entry)] + list(self._more_recent(old, value, name, before))
        if not again and not recent:
            return None
        found = [self._in_place_of(old, value, entry) for entry in again if entry.mind == old.entry.mind]
        later = [each for each in found if each and stated_recency(old, each) >= 0]
        later = sorted([*later, *recent], key=lambda each: each.entry.at)
        if not later or terms_of(later[-1].text) == value:
            return None
        # The first result to give the value that still stands is the one that was passed over.
        first = len(later) - 1
        while first and terms_of(later[first - 1].text) == terms_of(later[-1].text):
            first -= 1
        return later[first]

    def _plainly_newer(self, old: Sighting, value: Terms, before: int) -> Iterator[Sighting]:
        for entry in between(self._dated, old.entry.at, before, 8) if old.field and is_dated(old.entry) else ():
            new = self._under_label(old, value, entry)
            if new and plain_recency(self._evidence, old, replace(new, field=old.field)) > 0:
                yield new

    def _more_recent(self, old: Sighting, value: Terms, name: frozenset[str], before: int) -> Iterator[Sighting]:
        """From other sources: a field of the same name, or prose that announces the change."""
        field = old.field or frozenset()
        for entry in self._bearing_on(field, self._evidence.between(old.entry.at, before), old.entry):
            new = self._under_label(old, value, entry)
            if new and same_thing(old.entry, entry) and recency(old, new) > 0:
                yield new
            elif name and entry.asked and may_announce(entry.plain) and _is_about(entry, old):
                yield from self._announced(old, value, name, entry)

    def _bearing_on(self, field: frozenset[str], entries: list[Entry], old: Entry) -> list[Entry]:
        """Those of other sources that have the field or may announce a change. Most have been looked at before."""
        bears, source = self._bears[field], old.source
        for entry in entries:
            if entry not in bears:
                counts = self._is_reading[entry] and entry.standing != "untrusted"
                bears[entry] = counts and bool(self._evidence.labelled(entry, field) or may_announce(entry.plain))
        return [entry for entry in entries if bears[entry] and entry.source != source]

    def _announced(self, old: Sighting, value: Terms, name: frozenset[str], entry: Entry) -> Iterator[Sighting]:
        if all(shape(term) == "word" for term in value):
            return
        for (start, end), meaning in entry.clauses[:100]:
            if name <= meaning.topic:
                found = self._of_shape(entry, start, end, value)
                others = [each for each in found if terms_of(each.text) != value]
                if len(others) == 1 and announces_change(others[0]) and stated_recency(old, others[0]) >= 0:
                    yield others[0]

    def _under_label(self, old: Sighting, value: Terms, entry: Entry) -> Sighting | None:
        """The value of the same field, where each result has that field once."""
        field = old.field or frozenset()
        if len(was := self._evidence.labelled(old.entry, field)) != 1:
            return None
        if len(now := self._evidence.labelled(entry, field)) != 1 or now[0].text.strip() in ("null", "None"):
            return None
        if terms_of(was[0].text) == value:
            numbers = self._of_shape(entry, now[0].start, now[0].end, value) if number_of(value) else []
            return numbers[0] if len(numbers) == 1 else now[0]
        found = self._of_shape(entry, now[0].start, now[0].end, value)  # it stands with a unit or a currency
        return found[0] if len(found) == 1 and shape(value[-1]) != "word" else None

    def _of_shape(self, entry: Entry, start: int, end: int, value: Terms) -> list[Sighting]:
        scanned, shapes = self._evidence.scanned(entry), list(map(shape, value))
        size, places = len(value), range(scanned.place_at(start), scanned.place_at(end) - len(value) + 1)
        runs = ((at, scanned.terms[at : at + size]) for at in places)
        alike = (at for at, run in runs if list(map(shape, run)) == shapes and run[-1] not in entry.asked)
        return [Sighting(entry, *scanned.span(at, size), 1.0) for at in alike]

    def _in_place_of(self, old: Sighting, value: Terms, entry: Entry) -> Sighting | None:
        """What a repeated call gives where the first gave the value."""
        evidence = self._evidence
        if is_distinctive(value) and (kept := evidence.sighting(entry, value, frozenset())):
            return kept
        new = self._under_label(old, value, entry) or self._aligned(old, value, entry)
        new = new or self._only_of_its_shape(old, value, entry)
        return new if new and self._is_same_record(old, value, new) else None

    def _aligned(self, old: Sighting, value: Terms, entry: Entry) -> Sighting | None:
        """The terms between the same neighbours."""
        earlier, scanned = self._evidence.scanned(old.entry), self._evidence.scanned(entry)
        was, now, first = earlier.terms, scanned.terms, earlier.place_at(old.start)
        end, size = first + len(value), len(value)
        starts = {first, *(at + 1 for at in scanned.places(was[first - 1] if first else "")[:256])}
        starts |= {at - size for at in scanned.places(was[end] if end < len(was) else "")[:256]}

        def agreement(start: int) -> int:
            left = _common(was[max(first - _CONTEXT, 0) : first][::-1], now[max(start - _CONTEXT, 0) : start][::-1])
            return left + _common(was[end : end + _CONTEXT], now[start + size : start + size + _CONTEXT])

        alike = [at for at in starts if at >= 0 and _shapes(now[at : at + size]) == _shapes(value)]
        ranked = sorted(((agreement(at), at) for at in alike), reverse=True)
        if not ranked or ranked[0][0] < min(3, len(was) - size) or ranked[0][0] in [fit for fit, _ in ranked[1:]]:
            return None
        return self._evidence.named(entry, *scanned.span(ranked[0][1], size), old.field or frozenset())

    def _only_of_its_shape(self, old: Sighting, value: Terms, entry: Entry) -> Sighting | None:
        """In prose that is worded anew, the one date, code or address that takes over from the one before."""
        if len(value) != 1 or shape(value[0]) == "word":
            return None
        was, now = (
            {term: span for term, *span in self._evidence.scanned(each) if shape(term) == shape(value[0])}
            for each in (old.entry, entry)
        )
        news = [span for term, span in now.items() if term not in was and term not in entry.asked]
        if len(news) != 1 or was.keys() - now.keys() - {value[0]} or (old.fit < NAMED and not is_distinctive(value)):
            return None
        return self._evidence.named(entry, news[0][0], news[0][1], old.field or frozenset())

    def _is_same_record(self, old: Sighting, value: Terms, new: Sighting) -> bool:
        """False where an identifier gave way to another because the result is now about another thing."""
        replacement = terms_of(new.text)
        if replacement == value or not is_distinctive(value) or set(map(shape, value)) <= {"number", "date"}:
            return True
        if self._evidence.sighting(old.entry, replacement, frozenset()):
            return False  # a list has moved up
        was, now = set(self._evidence.terms(old.entry)), set(self._evidence.terms(new.entry))
        lost = [term for term in was - now - set(value) if shape(term) not in ("number", "date")]
        about_one_thing = bool(old.entry.asked) and SEARCHES.isdisjoint(name_words(old.entry.source))
        return about_one_thing or len(lost) <= len(was) // 20


def _is_reading(entry: Entry) -> bool:
    call = entry.call
    if call is None:
        is_said = entry.from_user or entry.from_system or (entry.recalled_subject and entry.trusted)
        return not (is_said or draws(entry) or _is_earlier_write(entry))
    return not (call.failure or call.child_run_id or call.incomplete or draws(entry) or writes(call))


def _is_earlier_write(entry: Entry) -> bool:
    return entry.arguments is not None and writes(Call("", entry.source, 0, entry.arguments, 0, 0))


def _is_about(entry: Entry, old: Sighting) -> bool:
    nearby = terms_of(old.entry.plain[max(old.start - 150, 0) : old.end + 50])
    return set(entry.asked) <= {*nearby, *old.entry.asked}


def _shapes(terms: Terms) -> list[bool]:
    """Random letters may happen to be a word, or hold no letter."""
    return [shape(term) in ("email", "address") for term in terms]


def _common(one: Terms, other: Terms) -> int:
    return next(
        (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), min(len(one), len(other))
    )
