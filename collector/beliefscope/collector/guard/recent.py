"""The spans of the latest runs, in memory, so that a guard's check needn't wait for the store."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field

from beliefscope.collector.runs.reading import spans_by_run
from beliefscope.collector.store import Head, RunKey, SpanRow, Store, StoredSpan

# As many runs as are analysed together at most.
MAX_RUNS = 100

_MAX_CHARACTERS = 64 * 2**20
_SPAN_SIZE = 400

Context = tuple[str, str]


@dataclass(slots=True)
class _Kept:
    """It is `whole` once it is known to hold all that the store does, but for the runs that are `absent`."""

    spans: dict[tuple[str, str], StoredSpan] = field(default_factory=dict)
    size: int = 0
    whole: bool = False
    absent: set[str] = field(default_factory=set)


def context_of(row: SpanRow) -> Context:
    """As the store names the runs that share evidence."""
    family = row.root_run_id or row.parent_run_id or row.run_id
    return row.project, f"conversation:{row.conversation}" if row.conversation else f"run:{family}"


def as_stored(row: SpanRow, received_at: int) -> StoredSpan:
    place = row.project, row.run_id, row.trace_id, row.span_id
    return StoredSpan(
        *place, row.started_at, row.ended_at, received_at, row.status_code, row.status_message, row.attributes
    )


class RecentSpans:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._kept: OrderedDict[Context, _Kept] = OrderedDict()
        self._size = 0

    def add(self, rows: list[SpanRow]) -> None:
        with self._lock:
            for row in rows:
                if not row.run_id:
                    continue
                context = context_of(row)
                # Nothing comes before the start of a run that is on its own, but a conversation may have a past.
                is_root = not (row.conversation or row.parent_run_id)
                if is_root and row.role == "start":
                    self._kept.setdefault(context, _Kept(whole=True))
                if is_root and row.role == "end":
                    self._size -= self._kept.pop(context, _Kept()).size
                elif context in self._kept:
                    self._keep(context, [as_stored(row, 0)])
            self._trim()

    def of(self, context: Context, is_new: bool, needed: set[str]) -> list[StoredSpan]:
        """At least its latest runs and those `needed`. One that `is_new` has sent nothing, so the store isn't asked."""
        with self._lock:
            if is_new and context not in self._kept:
                return []
            # From here on its new spans are kept, so none falls between this and the read.
            kept = self._kept.setdefault(context, _Kept())
            self._kept.move_to_end(context)
            if kept.whole and needed.isdisjoint(kept.absent):
                return list(kept.spans.values())
        stored, absent = self._read(context, needed)
        with self._lock:
            if self._kept.get(context) is not kept:
                return [*stored, *kept.spans.values()]
            self._keep(context, stored)
            kept.whole, kept.absent = True, absent
            self._trim()
            return list(kept.spans.values())

    def known_hijacks(self, context: Context) -> set[str]:
        """The runs that have such a finding, however old, and the nearest before them, where the order may lie."""
        heads = self._heads(context)
        hijacked = self._store.with_finding([head.key for head in heads], "hijacked")
        distances, distance = {}, MAX_RUNS
        for head in reversed(heads):
            distance = 0 if head.key in hijacked else distance + 1
            if distance < MAX_RUNS:
                distances[head] = distance
        nearest = sorted(distances, key=distances.__getitem__)[:MAX_RUNS]
        return {run_id for head in nearest for run_id in (head.run_id, head.parent_run_id) if run_id}

    def forget(self, runs: set[RunKey]) -> None:
        """What is left of their contexts is read from the store again."""
        with self._lock:
            for context, kept in list(self._kept.items()):
                if not kept.whole or any((span.project, span.run_id) in runs for span in kept.spans.values()):
                    self._size -= self._kept.pop(context).size

    def _heads(self, context: Context) -> list[Head]:
        heads = (head for head in self._store.heads_in([context[1]]) if head.project == context[0])
        return sorted(heads, key=lambda head: head.started_at)

    def _read(self, context: Context, needed: set[str]) -> tuple[list[StoredSpan], set[str]]:
        """The spans, and the runs that are left out."""
        heads = self._heads(context)
        # One more than are judged, which shows that there were more.
        absent = {head.run_id for head in heads[: -MAX_RUNS - 1]} - needed
        wanted = [head for head in heads if head.run_id not in absent]
        return [span for spans in spans_by_run(self._store, wanted).values() for span in spans], absent

    def _keep(self, context: Context, spans: Iterable[StoredSpan]) -> None:
        kept = self._kept[context]
        for span in spans:
            size = (len(span.attributes) + _SPAN_SIZE) * ((span.trace_id, span.span_id) not in kept.spans)
            place = span.trace_id, span.span_id
            # A step may be sent early, and again when it ends.
            kept.spans[place] = max(span, kept.spans.get(place, span), key=lambda each: each.ended_at)
            kept.size, self._size = kept.size + size, self._size + size
        self._kept.move_to_end(context)

    def _trim(self) -> None:
        while self._size > _MAX_CHARACTERS:
            self._size -= self._kept.popitem(last=False)[1].size


class StoredSpans(RecentSpans):
    """For where other processes take spans too, so that the store has to be asked each time."""

    def of(self, context: Context, is_new: bool, needed: set[str]) -> list[StoredSpan]:
        return self._read(context, needed)[0]
