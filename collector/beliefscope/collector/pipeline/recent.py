"""The spans that were stored last, so that the pipeline seldom has to read back what has only just arrived."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Generic, TypeVar

from beliefscope.collector.runs.windows import context_of
from beliefscope.collector.store import SpanRow
from beliefscope.collector.store.rows import Extent

T = TypeVar("T")

_BYTES = 32 * 2**20
_ROW_SIZE = 600
_SECONDS = 30
_BUCKETS = 2**16

# A project, and a context or a trace's id.
_Place = tuple[str, str]


class RecentSpans:
    """Where this process `is_alone` on the store, every span passes through here. The last came at `latest`."""

    def __init__(self, is_alone: bool) -> None:
        self.is_alone = is_alone
        self.latest = time.time_ns()
        # By the hash of a place, when the last span was received that it has let go of.
        self._floors = [self.latest] * _BUCKETS
        self._lock, self._size = threading.Lock(), 0
        self._commits: deque[tuple[int, list[_Place], int]] = deque()
        self._rows: dict[_Place, deque[tuple[int, list[SpanRow]]]] = {}

    def add(self, rows: Sequence[SpanRow], received_at: int) -> None:
        by_place, size = defaultdict[_Place, list[SpanRow]](list), 0
        for row in rows:
            by_place[context_of(row) if row.run_id else (row.project, row.trace_id)].append(row)
            size += len(row.attributes) + len(row.details) + _ROW_SIZE
        with self._lock:
            for place, own in by_place.items():
                self._rows.setdefault(place, deque()).append((received_at, own))
            self._commits.append((received_at, list(by_place), size))
            self._size, self.latest = self._size + size, received_at
            self._trim(_BYTES)

    def since(self, place: _Place, received_at: int) -> list[tuple[SpanRow, int]]:
        """Return the spans that it has from after a time, each with its own."""
        with self._lock:
            commits = list(takewhile(lambda each: each[0] > received_at, reversed(self._rows.get(place, ()))))
        return [(row, at) for at, rows in reversed(commits) for row in rows]

    def has_all(self, place: _Place, received_after: int) -> bool:
        """Ask after `since`, since it may let go of spans in between."""
        return self.is_alone and received_after >= self._floors[hash(place) % _BUCKETS]

    def expire(self) -> None:
        with self._lock:
            self._trim(_BYTES, time.time_ns() - _SECONDS * 10**9)

    def clear(self) -> None:
        with self._lock:
            self._trim(0)

    def _trim(self, limit: int, oldest: int = 0) -> None:
        while self._commits and (self._size > limit or self._commits[0][0] < oldest):
            received_at, places, size = self._commits.popleft()
            self._size -= size
            for place in places:
                self._floors[hash(place) % _BUCKETS] = received_at
                self._rows[place].popleft()
                if not self._rows[place]:
                    del self._rows[place]


@dataclass(eq=False, slots=True)
class Lack(Generic[T]):
    """The spans of one run or trace that an analysis process lacks: it has `seen`, and the store has `stored`.

    Spans count as all of them only if their number is right, since a row may show up after later ones.
    """

    key: tuple[str, str]
    seen: Extent
    stored: Extent
    spans: list[T] | None = None

    def offer(self, spans: Iterable[tuple[T, int]]) -> None:
        new = [(span, at) for span, at in spans if at > self.seen.received_at]
        if sum(at <= self.stored.received_at for _, at in new) == self.stored.arrivals - self.seen.arrivals > 0:
            self.spans = [span for span, _ in new]


def is_behind(seen: Extent, stored: Extent) -> bool:
    return stored.received_at > seen.received_at or stored.arrivals > seen.arrivals


def read_lacking(
    lacks: Collection[Lack[T]], read: Callable[[set[tuple[str, str]], int], Iterable[tuple[tuple[str, str], T, int]]]
) -> None:
    """Give each its spans. `read` gives those of some keys that were received after a time, with key and time."""

    def by_key(wanted: list[Lack[T]], after: int) -> defaultdict[tuple[str, str], list[tuple[T, int]]]:
        found = defaultdict[tuple[str, str], list[tuple[T, int]]](list)
        for key, span, at in read({each.key for each in wanted}, after) if wanted else ():
            found[key].append((span, at))
        return found

    begun = [each for each in lacks if each.spans is None and each.seen.arrivals]
    found = by_key(begun, min((each.seen.received_at for each in begun), default=0))
    for each in begun:
        each.offer(found[each.key])
    found = by_key(rest := [each for each in lacks if each.spans is None], 0)
    for each in rest:
        each.spans = [span for span, _ in found[each.key]]
