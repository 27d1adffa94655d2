"""Reads the messages that spans share. Each is parsed once, however many prompts repeat it."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeVar, cast

import msgspec

from beliefscope.collector.analysis.text.memo import by_text
from beliefscope.collector.message_lists import Place, put_back
from beliefscope.collector.store.histories import Histories, SharedLists
from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import Message
from beliefscope.schemas.conventions.attributes import Attributes
from beliefscope.schemas.text import loaded, parsed
from beliefscope.schemas.wire import MAX_DEPTH

T = TypeVar("T")
# Across traces, since each turn of a conversation repeats those before it.
_CHARACTERS_REMEMBERED = 8 * 2**20
_encode = msgspec.json.Encoder().encode


class Shared:
    """What the spans of a trace, or of a thread, have in common."""

    def __init__(self) -> None:
        self.histories, self.prompts, self.seen = Histories(), SharedLists[Message](), SharedLists[Message]()
        self._events: dict[bytes, Attributes] = {}
        self._size_of_events = 0
        self._tables: dict[Callable[[str], Any], _Table] = {}

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        read = self._size_of_events + sum(each.size for each in self._tables.values())
        return self.histories.size + 8 * self.prompts.length + read

    def event(self, attributes: dict[str, Json]) -> Attributes:
        """Return the same object for equal events, since some senders repeat the history as an event a message."""
        if (key := hashlib.sha256(text := _encode(attributes)).digest()) not in self._events:
            self._events[key] = _Event(attributes)
            self._size_of_events += 1500 + 2 * len(text)
        return self._events[key]

    def read(self, texts: Sequence[str], read: Callable[[str], T]) -> list[T]:
        if read not in self._tables:
            self._tables[read] = _Table(read)
        return list(map(self._tables[read].__getitem__, texts))


class _Table(dict[str, Any]):
    def __init__(self, read: Callable[[str], Any]) -> None:
        self._read, self.size = read, 0

    def __missing__(self, text: str) -> Any:
        self.size += 600 + len(text)
        self[text] = found = _remembered(text, self._read)
        return found


class _Event(Attributes):
    def __init__(self, values: dict[str, Json]) -> None:
        super().__init__(values)
        self._results: dict[object, Any] = {}

    def read_whole(self, read: Callable[[Attributes], T]) -> T:
        if read not in self._results:
            self._results[read] = read(self)
        return cast(T, self._results[read])


class StoredAttributes(Attributes):
    """The attributes of a span whose lists of messages were taken out. What is read from those must not be changed."""

    def __init__(self, values: dict[str, Json], lists: dict[Place, Sequence[str]], shared: Shared) -> None:
        super().__init__(values)
        self._shared = shared
        self.seen_before: list[Message] = []
        self._whole = {place.key: (place, texts) for place, texts in lists.items() if place.first is None}
        self._indexed = {place.key: (place, texts) for place, texts in lists.items() if place.first is not None}

    def first(self, *keys: str) -> Json:
        for key in self._whole.keys() & keys:
            put_back(self._values, *self._whole.pop(key))
        return super().first(*keys)

    def read_items(self, key: str, read: Callable[[Json], T]) -> list[T]:
        if key not in self._whole:
            return super().read_items(key, read)
        try:
            return self._read(*self._whole[key], _reader(_loaded, read))
        except (ValueError, RecursionError):
            self.is_cut = True
            return []

    def read_indexed(self, prefix: str, read: Callable[[Json], T]) -> list[T]:
        if prefix not in self._indexed:
            return super().read_indexed(prefix, read)
        return self._read(*self._indexed[prefix], _reader(_unflattened, read))

    def with_last_message(self, key: str) -> Json:
        """Return a request with only the last of its messages, or None if they weren't taken out."""
        place, texts = self._whole.get(key, (None, ()))
        if place is None or place.joint is None:
            return None
        put_back(held := {key: self._values[key]}, place, texts[-1:])
        return parsed(held[key])

    def has_under(self, *prefixes: str) -> bool:
        return any(f"{key}." in prefixes for key in self._indexed) or super().has_under(*prefixes)

    def length_limit(self) -> int | None:
        limit = super().length_limit()
        # A list that is longer, and whole, shows that there is no such limit.
        in_strings = (each for each in self._whole.values() if each[0].joint is not None)
        return None if limit and any(self._length(*each) > limit for each in in_strings) else limit

    def _read(self, place: Place, texts: Sequence[str], read: Callable[[str], T]) -> list[T]:
        found = self._shared.read(texts, read)
        if seen := cast(list[Any], found[place.seen_from : place.seen_to]):
            # In a request as it was sent, one item may be several messages.
            self.seen_before = list(chain.from_iterable(seen)) if isinstance(seen[0], list) else seen
        return found

    def _texts(self) -> set[str]:
        return super()._texts().union(*(self._shared.read(each, _longest_text) for _, each in self._indexed.values()))

    def _length(self, place: Place, texts: Sequence[str]) -> int:
        around = len(self._values[place.key]) - len(str(place.id))
        return around + sum(map(len, texts)) + len(place.joint or "") * (len(texts) - 1)


def _applied(text: str, read: Callable[[str], T]) -> T:
    return read(text)


_remembered = by_text(_applied, _CHARACTERS_REMEMBERED)
_READERS: dict[object, Callable[[str], Any]] = {}


def _reader(load: Callable[[str], Json], read: Callable[[Json], T]) -> Callable[[str], T]:
    """The same one each time, since what was read is remembered by its reader."""
    return _READERS.setdefault((load, read), partial(_read_loaded, load, read))


def _read_loaded(load: Callable[[str], Json], read: Callable[[Json], T], text: str) -> T:
    return read(load(text))


def _loaded(text: str) -> Json:
    return loaded(text, MAX_DEPTH - 1)


def _unflattened(text: str) -> Json:
    return next(iter(Attributes({f"m.0.{key}": value for key, value in json.loads(text).items()}).indexed("m")), {})


def _longest_text(text: str) -> str:
    return max((each for each in json.loads(text).values() if isinstance(each, str)), key=len, default="")
