"""An index of the calls, beliefs and answers, which tells where the agent used a value."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from beliefscope.collector.analysis.ledger.events import Action, Cursor, Event, Saying, Shift, between, rarest
from beliefscope.collector.analysis.ledger.evidence import NAMED, Evidence
from beliefscope.collector.analysis.read.derived import ANSWER
from beliefscope.collector.analysis.text.terms import (
    Terms,
    gist,
    holds_phrase,
    is_distinctive,
    is_identifier,
    leaves,
    name_gist,
    terms_of,
    words,
)
from beliefscope.schemas.belief import Json, name_words

_MOST_READ = 128
_FLAGS = (("true",), ("false",))
_NEGATING = words("not t longer never previously")


@dataclass(frozen=True, slots=True)
class Use:
    """`key` is the argument or belief that took the value. It is `whole` where it holds nothing else.

    It is `hinted` where a word of the value's name, such as its unit, stands near it, and `named` where most do.
    """

    event: Event
    key: str
    whole: bool
    named: bool
    hinted: bool
    denied: bool


class Uses:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._parts: dict[Event, list[tuple[str, Terms]]] = {}
        self._users: defaultdict[str, list[Event]] = defaultdict(list)

    def add(self, event: Event) -> None:
        if parts := [(key, terms_of(leaf)) for key, leaf in _values(event)]:
            self._parts[event] = parts
            for term in {term for _, terms in parts for term in terms}:
                self._users[term].append(event)

    def terms(self, event: Event) -> dict[str, None]:
        """Return the distinct terms of an event, in order."""
        return {term: None for _, terms in self._parts.get(event, ()) for term in terms}

    def mentions(self, value: Terms, name: frozenset[str], after: int, before: int) -> Iterator[Use]:
        """The events between two positions that hold the value, in order."""
        users = self._users.get(rarest(value, self._users, before), []) if value else []
        return filter(
            None, (self._mention(event, value, name) for event in Cursor(users, after, _MOST_READ).read(before))
        )

    def candidates(self, value: Terms, origin: Event) -> Cursor[Event]:
        """Return the events from the origin on, those yet to come included, that may hold the value."""
        return Cursor(self._users[rarest(value, self._users, origin.at)] if value else [], origin.at - 1, _MOST_READ)

    def by(self, event: Event, value: Terms, name: frozenset[str], origin: Event, on_hints: bool = False) -> Use | None:
        """Return the event's use of the origin's value, unless it holds that by chance or on something else's word.

        `on_hints` adds answers that only hint at it: too little to raise a finding on, but enough to say where one led.
        """
        if not (use := self._mention(event, value, name)):
            return None
        hints = on_hints and isinstance(event, Saying) and use.hinted and value not in _FLAGS
        telling = not use.denied and (use.named or hints or is_distinctive(value) or _is_telling(value, use))
        return use if is_identifier(value) or (telling and not self._has_rival(value, name, origin, use)) else None

    def _mention(self, event: Event, value: Terms, name: frozenset[str]) -> Use | None:
        parts = self._parts.get(event, ())
        found = [_use(event, key, terms, value, name) for key, terms in parts if holds_phrase(terms, value)]
        return max(found, key=lambda use: (use.named, use.whole), default=None)

    def holds(self, event: Event, value: Terms) -> bool:
        return any(holds_phrase(terms, value) for _, terms in self._parts.get(event, ()))

    def _has_rival(self, value: Terms, name: frozenset[str], origin: Event, use: Use) -> bool:
        """Whether a like belief holds the value too, or a result has given it since, and the use may be of that."""
        if isinstance(origin, Shift):
            record, _, field = origin.key.rpartition(".")
            if "." in record and self.holds(use.event, terms_of(record.rpartition(".")[2])):
                return False  # it names the very thing, as in `orders.A-1.total`
            others = between(self._users.get(value[0], []), -1, use.event.at + 1, _MOST_READ)
            for other in (each for each in others if isinstance(each, Shift)):
                alike = other.key != origin.key and "." in record and other.key.endswith(f".{field}")
                if alike and other.until > use.event.at and terms_of(other.new) == value:
                    return True
        seen = [each for each in self._evidence.sightings(value, name, use.event.at) if each.entry.at > origin.at]
        return any(not use.named or (each.fit >= NAMED and each.entry.asked) for each in seen)


def _values(event: Event) -> Iterator[tuple[str, Json]]:
    if isinstance(event, Action):
        yield from leaves(event.passed)
    elif isinstance(event, Shift):
        yield from leaves(event.gained, event.key)
    elif isinstance(event, Saying):
        yield from leaves(event.value, ANSWER)


def _use(event: Event, key: str, terms: Terms, value: Terms, name: frozenset[str]) -> Use:
    at = terms.index(value[0])
    around = gist(name_words(key)) | gist(terms[max(at - 12, 0) : at + 12])
    own = name_gist(key)
    share = 1 if value in _FLAGS else NAMED
    named = bool(name) and (len(name & around) >= share * len(name) or bool(own and own <= name))
    denied = not _NEGATING.isdisjoint(terms[max(at - 2, 0) : at])
    return Use(event, key, terms == value, named, not name.isdisjoint(around), denied)


def _is_telling(value: Terms, use: Use) -> bool:
    return value not in _FLAGS and len("".join(value)) >= (2 if use.whole else 4 if value[0].isalpha() else 3)
