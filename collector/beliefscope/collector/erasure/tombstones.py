"""Keeps out the spans of what was erased, which may come late or again. It knows them by digests alone."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache

from beliefscope.collector.erasure.footprint import END_OF_TIME
from beliefscope.collector.erasure.late import Bar, LateEdits, is_imported
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.pipeline import Examiner
from beliefscope.collector.runs.windows import context_of
from beliefscope.collector.store import SpanRow, Store
from beliefscope.collector.store.barred import tombstone_of
from beliefscope.collector.store.erasures import Kind, Mark
from beliefscope.collector.store.rows import origin_of
from beliefscope.schemas.conventions.attributes import RECORDED_IN, SUBJECT_KEYS, Attributes

_KEPT: tuple[Kind, ...] = ("subject", "run", "context", "trace", "neighbour", "tied", "whole")


class Tombstones:
    def __init__(self, store: Store, examiner: Examiner) -> None:
        self._store, self._notices, self._late = store.erasures, store.notices, LateEdits(store, examiner)
        self._has_notices = True
        # Hashes of the notices that the eraser has been given.
        self._noticed: set[int] = set()
        self._lock = threading.Lock()
        self._barred = store.barred
        self._load()

    def _load(self) -> None:
        self._barred.settled = {digest: at for digest, at in self._store.tombstones().items() if at}

    def hold(self, marks: Collection[Mark], began_before: int) -> None:
        self._barred.held.update(digests_of(dict.fromkeys(marks, began_before)))

    def hold_only(self, marks: Collection[Mark], began_before: int) -> None:
        """For the eraser, when it starts."""
        self.hold(marks, began_before)

    def settle(self, began_before: Mapping[Mark, int]) -> None:
        """From now on, and after a restart, each bars what began before its time."""
        with self._lock:
            times = {each: max(at, self._barred.settled.get(each, 0)) for each, at in digests_of(began_before).items()}
            self._store.write_tombstones(times)
            self._barred.settled |= times

    def release(self, marks: Collection[Mark]) -> None:
        for mark in marks:
            self._barred.held.pop(tombstone_of(*mark), None)

    def refresh(self) -> None:
        """Learn of what other processes bar."""

    def new_notices(self, again: bool = False) -> list[tuple[Mark, int]]:
        """Return what late spans have shown to be an erased subject's, each with the erasure's time, and each once."""
        if not (self._has_notices or again):
            return []
        self._has_notices = False
        try:
            notices = self._notices.unanswered()
        except StoreUnavailable:
            self._has_notices = True
            raise
        noticed, self._noticed = () if again else self._noticed, set(map(hash, notices))
        return [each[:2] for each in notices if hash(each) not in noticed]

    def admitted(self, rows: list[SpanRow]) -> list[SpanRow]:
        """For the writer's thread."""
        if not (self._barred.settled or self._barred.held):
            return rows
        self._lift(rows)
        bar, due = cache(self._barred.before), defaultdict[tuple[str, int], set[Mark]](set)
        # Parents first, since what an erased run hands over goes with it.
        for row in sorted(rows, key=lambda row: row.started_at):
            if not bar(*(place := _place_of(row))) and (erased_at := _erased_at(row, bar)):
                due[row.project, erased_at] |= {place, *_around(row)}
                self.hold([place], erased_at)
                bar = cache(self._barred.before)
        rows = [row for row in rows if not (bar(*_place_of(row)) or _is_sent_again(row, bar))]
        rows, touched = self._late.edited(rows, bar)
        if new := {mark: at for mark, at in touched.items() if not bar(*mark)}:
            self.settle({mark: min(at, time.time_ns()) for mark, at in new.items()})
        for mark, at in touched.items():
            due[mark.project, at].add(mark)
        for (_, erased_at), marks in due.items():
            # In the store, so that a crash doesn't leave what came before these spans.
            self._notices.send(marks, erased_at)
            self._has_notices = True
        return rows

    def _lift(self, rows: list[SpanRow]) -> None:
        """An erased run's id is in use again once it is imported, or a later run starts under it."""
        begun = {
            tombstone_of(*_place_of(row)): END_OF_TIME if is_imported(row) else row.started_at
            for row in rows
            if row.role == "start" or is_imported(row)
        }
        if not (known := [each for each in begun if each in self._barred.settled and each not in self._barred.held]):
            return
        with self._lock:
            lifted = [each for each in known if begun[each] > self._barred.settled[each]]
            self._store.write_tombstones(dict.fromkeys(lifted, 0))
            for digest in lifted:
                del self._barred.settled[digest]


def _place_of(row: SpanRow) -> Mark:
    return Mark(row.project, "run", row.run_id) if row.run_id else Mark(row.project, "trace", row.trace_id)


def _around(row: SpanRow) -> Iterator[Mark]:
    """Its other spans may have come before, and so may those of the runs around it."""
    if row.run_id:
        yield Mark(row.project, "trace", row.trace_id)
        yield Mark(row.project, "near", context_of(row)[1])
    if row.parent_run_id:
        yield Mark(row.project, "tied", row.parent_run_id)


def _erased_at(row: SpanRow, bar: Bar) -> int:
    """When the subject or conversation that the span belongs to was erased, if that was after it began."""
    times = [bar(row.project, "subject", subject) for subject in _subjects_in(row)]
    if row.run_id and not row.subject and not bar(row.project, "neighbour", row.run_id):
        times += [
            bar(row.project, "context", context_of(row)[1]),
            bar(row.project, "trace", origin_of(row.run_id) or ""),
        ]
    if not row.run_id and f'"{RECORDED_IN}":' in row.attributes:
        times.append(bar(row.project, "run", Attributes(json.loads(row.attributes)).name(RECORDED_IN) or ""))
    erased_at = max(times, default=0)
    if is_imported(row):
        return erased_at if erased_at == END_OF_TIME else 0
    # What an erased run hands over, however much later, is what it knew.
    if row.parent_run_id and (erased_at or not row.subject) and (parent := bar(row.project, "run", row.parent_run_id)):
        return parent
    return erased_at if row.started_at < erased_at else 0


def _subjects_in(row: SpanRow) -> Iterator[str]:
    if row.subject:
        yield row.subject
    if not row.run_id and any(f'"{key}":' in row.attributes for key in SUBJECT_KEYS):
        yield Attributes(json.loads(row.attributes)).name(*SUBJECT_KEYS) or ""


def _is_sent_again(row: SpanRow, bar: Bar) -> bool:
    """It would take the place of the edited one."""
    is_part = bool(row.run_id) and row.role != "outcome" and not is_imported(row)
    return is_part and row.started_at < bar(row.project, "whole", row.run_id)


def digests_of(times: Mapping[Mark, int]) -> dict[str, int]:
    return {tombstone_of(*mark): at for mark, at in times.items() if mark.kind in _KEPT}
