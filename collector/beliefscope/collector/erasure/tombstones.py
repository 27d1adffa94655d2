"""Keeps out the spans of what was erased, which may come late or again. It knows them by digests alone."""

import hashlib
import json
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache

from beliefscope.collector.erasure.footprint import END_OF_TIME, origin_of
from beliefscope.collector.guard.recent import context_of
from beliefscope.collector.store import RunKey, SpanRow
from beliefscope.collector.store.erasures import Erasures, Kind, Mark
from beliefscope.collector.store.relations import RECALL_MARKER, SUBJECT_KEYS
from beliefscope.schemas import attributes as attr
from beliefscope.schemas.conventions.attributes import Attributes, field_of, objects_in
from beliefscope.schemas.ledger import RECALL_SOURCES

_Bar = Callable[[str, Kind, str], int]


class Tombstones:
    """`found` is told what late spans show to be an erased subject's, with the project and the erasure's time."""

    def __init__(self, store: Erasures) -> None:
        self.found: Callable[[set[Mark], str, int], object] = lambda *_: None
        self._store = store
        self._lock = threading.Lock()
        self._began_before = {digest: at for digest, at in store.tombstones().items() if at}
        # The same for what is being erased now. Nothing lifts these.
        self._held: dict[str, int] = {}

    def hold(self, marks: Collection[Mark], began_before: int) -> None:
        self._held.update(digests_of(dict.fromkeys(marks, began_before)))

    def hold_only(self, marks: Collection[Mark], began_before: int) -> None:
        """For the eraser, when it starts."""
        self.hold(marks, began_before)

    def settle(self, began_before: Mapping[Mark, int]) -> None:
        """From now on, and after a restart, each bars what began before its time."""
        with self._lock:
            times = {each: max(at, self._began_before.get(each, 0)) for each, at in digests_of(began_before).items()}
            self._store.write_tombstones(times)
            self._began_before |= times

    def release(self, marks: Collection[Mark]) -> None:
        for mark in marks:
            self._held.pop(_digest(*mark), None)

    def covers(self, run: RunKey) -> bool:
        return bool(self._bar(run.project, "run", run.run_id))

    def admitted(self, rows: list[SpanRow]) -> list[SpanRow]:
        """For the writer's thread."""
        if not (self._began_before or self._held):
            return rows
        self._lift(rows)
        bar, found = cache(self._bar), set[Mark]()
        for row in rows:
            place = _place_of(row)
            if not (place in found or bar(*place)) and (erased_at := _erased_at(row, bar)):
                found.add(place)
                # Its other spans may have come before, and so may those of the runs around it.
                around = [Mark(row.project, "trace", row.trace_id), Mark(row.project, "context", context_of(row)[1])]
                self.found({place, *(around if row.run_id else ())}, row.project, erased_at)
                self.hold([place], erased_at)
        return [row for row in rows if not ((place := _place_of(row)) in found or bar(*place) or _hands_over(row, bar))]

    def _bar(self, project: str, kind: Kind, name: str) -> int:
        digest = _digest(project, kind, name)
        return max(self._held.get(digest, 0), self._began_before.get(digest, 0))

    def _lift(self, rows: list[SpanRow]) -> None:
        """An erased run's id is in use again once it is imported, or a later run starts under it."""
        begun = {
            _digest(*_place_of(row)): END_OF_TIME if _is_imported(row) else row.started_at
            for row in rows
            if row.role == "start" or _is_imported(row)
        }
        if not (known := [each for each in begun if each in self._began_before and each not in self._held]):
            return
        with self._lock:
            lifted = [each for each in known if begun[each] > self._began_before[each]]
            self._store.write_tombstones(dict.fromkeys(lifted, 0))
            for digest in lifted:
                del self._began_before[digest]


def _place_of(row: SpanRow) -> Mark:
    return Mark(row.project, "run", row.run_id) if row.run_id else Mark(row.project, "trace", row.trace_id)


def _erased_at(row: SpanRow, bar: _Bar) -> int:
    """When the subject or conversation that the span belongs to was erased, if that was after it began."""
    times = [bar(row.project, "subject", subject) for subject in _subjects_in(row)]
    if row.run_id and not row.subject:
        times += [
            bar(row.project, "context", context_of(row)[1]),
            bar(row.project, "trace", origin_of(row.run_id) or ""),
        ]
    erased_at = max(times, default=0)
    if _is_imported(row):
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
    if row.role == "step" and RECALL_MARKER in row.attributes:
        for seen in objects_in(Attributes(json.loads(row.attributes)).items(attr.OBSERVATIONS)):
            if seen.get("source") in RECALL_SOURCES:
                yield str(field_of(seen, "arguments", "subject") or "")


def _hands_over(row: SpanRow, bar: _Bar) -> bool:
    """The span of a hand-over holds the request and the answer of the run that took it."""
    if row.role != "call" or f'"{attr.CHILD_RUN_ID}":' not in row.attributes or _is_imported(row):
        return False
    return bool(bar(row.project, "run", str(json.loads(row.attributes).get(attr.CHILD_RUN_ID))))


def _is_imported(row: SpanRow) -> bool:
    return bool(row.run_id) and f'"{attr.IMPORTED}":true' in row.attributes


def digests_of(times: Mapping[Mark, int]) -> dict[str, int]:
    return {_digest(*mark): at for mark, at in times.items() if mark.kind not in ("neighbour", "alert")}


def _digest(project: str, kind: Kind, name: str) -> str:
    return hashlib.sha256(f"{len(project)} {project} {kind} {name}".encode()).hexdigest()[:32]
