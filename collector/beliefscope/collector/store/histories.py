"""How a message that spans repeat is stored once.

Each list of messages in a foreign span is a row of its own in the span's trace: a history. It holds the messages that
are new, and takes the others from an earlier history of that trace. A history's row never changes, and is written in
the same insert as the span, whose `details` name it.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Final, Generic, TypeAlias, TypeVar, overload

import msgspec

from beliefscope.collector.message_lists import Place, put_back
from beliefscope.collector.store.rows import SpanRow
from beliefscope.schemas import attributes as attr

ROLE: Final = "history"
# A process builds on a trace's histories only this long after it last stored one, and retention waits for longer.
SECONDS_BUILT_ON: Final = 1200
SECONDS_KEPT: Final = 1800

# A message, or the start and end of a run of messages in the earlier history.
Piece: TypeAlias = str | Sequence[int]
T = TypeVar("T")

_PIECES, _PLACES = "gen_ai.history", "histories"
# The SQL for a span with a `Place.seen_to`: it holds words of earlier turns that its own run lacks.
REPEATS_A_TURN: Final = (
    f"arrayExists(p -> JSONExtractInt(p.2, 5) > 0, JSONExtractKeysAndValuesRaw(details, '{_PLACES}'))"
)
_LISTS_TRIED = 32
_encode = msgspec.json.Encoder().encode


def history_row(span: SpanRow, own_id: int, earlier: int, pieces: list[Piece], near: str, is_masked: bool) -> SpanRow:
    """`earlier` is 0 where there is none. The row sorts after the span `near`, and is compressed with it."""
    attributes = {_PIECES: [earlier, *pieces], **({attr.MASKING: "done"} if is_masked else {})}
    place = span.project, span.trace_id, f"{near}-{own_id}", span.span_id
    held = _encode(attributes).decode(), "{}", "{}", "{}"
    return SpanRow(*place, "beliefscope.history", 0, span.started_at, span.started_at, 0, "", *held, role=ROLE)


def is_history(row: SpanRow) -> bool:
    """No sender can give a span such an id."""
    return "-" in row.span_id


def history_id(row: SpanRow) -> int:
    return int(row.span_id.partition("-")[2])


def with_places(details: str, places: Iterable[Place]) -> str:
    named = _encode({key: rest for key, *rest in places}).decode()
    return f'{details[:-1]}{"," * (details != "{}")}"{_PLACES}":{named}}}'


def places_in(details: str) -> list[Place]:
    named = json.loads(details).get(_PLACES, {}) if _PLACES in details else {}
    return [Place(key, *rest) for key, rest in named.items()]


class Prefix(Sequence[T]):
    """The beginning of a list that may grow."""

    __slots__ = ("_items", "_length")

    def __init__(self, items: list[T], length: int) -> None:
        self._items, self._length = items, length

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return iter(self[:])

    @overload
    def __getitem__(self, at: int) -> T: ...
    @overload
    def __getitem__(self, at: slice) -> list[T]: ...
    def __getitem__(self, at: int | slice) -> T | list[T]:
        if isinstance(at, slice):
            return self._items[slice(*at.indices(self._length)[:2])]
        return self._items[range(self._length)[at]]


class SharedLists(Generic[T]):
    """Keeps lists that go on from each other as one. `length` counts the items that it has made room for."""

    def __init__(self) -> None:
        self.length = 0
        self._recent: list[list[T]] = []

    def of(self, items: list[T]) -> Sequence[T]:
        if not items:
            return items
        kept: list[T] = []
        for at, each in enumerate(self._recent):
            shared = min(len(each), len(items))
            if each[shared - 1] == items[shared - 1] and each[:shared] == items[:shared]:
                kept = self._recent.pop(at)
                break
        self.length += max(len(items) - len(kept), 0)
        kept += items[len(kept) :]
        self._recent = [kept, *self._recent[:_LISTS_TRIED]]
        return Prefix(kept, len(items))


class Histories:
    """Reads the rows of histories, which may come in any order and any number of times."""

    def __init__(self) -> None:
        self._characters = 0
        self._texts: dict[str, str] = {}
        self._lists = SharedLists[str]()
        self._unread: dict[int, tuple[int, list[Piece]]] = {}
        self._read: dict[int, Sequence[str]] = {0: []}

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        return self._characters + 150 * (len(self._texts) + len(self._read)) + 8 * self._lists.length

    def add(self, row: SpanRow) -> None:
        if (own_id := history_id(row)) not in self._read:
            earlier, *pieces = msgspec.json.decode(row.attributes)[_PIECES]
            self._unread[own_id] = earlier, self._interned(pieces)

    def put(self, own_id: int, messages: list[bytes]) -> None:
        """Keep a history that has no row."""
        self._read[own_id] = self._lists.of(self._interned(list(map(bytes.decode, messages))))

    def messages(self, own_id: int) -> Sequence[str] | None:
        """Return None while a row that it needs is missing."""
        path, at = [], own_id
        while at not in self._read:
            if at not in self._unread:
                return None
            path.append(at)
            at = self._unread[at][0]
        for at in reversed(path):
            earlier, pieces = self._unread.pop(at)
            before = self._read[earlier]
            runs = ((each,) if isinstance(each, str) else before[each[0] : each[1]] for each in pieces)
            self._read[at] = self._lists.of(list(chain.from_iterable(runs)))
        return self._read[own_id]

    def has_all_of(self, span: SpanRow) -> bool:
        return all(self.messages(place.id) is not None for place in places_in(span.details))

    def as_sent(self, span: SpanRow) -> SpanRow:
        """Return the span with its messages in their places."""
        if not (places := places_in(span.details)):
            return span
        attributes, details = json.loads(span.attributes), json.loads(span.details)
        del details[_PLACES]
        for place in places:
            put_back(attributes, place, self.messages(place.id) or ())
        return span._replace(attributes=_encode(attributes).decode(), details=_encode(details).decode())

    def _interned(self, pieces: list[T]) -> list[T]:
        texts, found = self._texts, []
        for each in pieces:
            if isinstance(each, str):
                if each not in texts:
                    texts[each] = each
                    self._characters += len(each)
                each = texts[each]  # type: ignore[assignment]
            found.append(each)
        return found
