"""Reads and appends to the subjects' ledgers, and keeps those in use in memory."""

import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter

from beliefscope.collector.store import SubjectKey
from beliefscope.collector.store.subjects import LedgerRow, Subjects
from beliefscope.collector.subjects.ontology_file import Ontologies
from beliefscope.collector.subjects.state import State
from beliefscope.schemas.ledger import Claim, LedgerEntry
from beliefscope.schemas.ontology import Ontology

ENTRY: TypeAdapter[LedgerEntry] = TypeAdapter(Annotated[LedgerEntry, Field(discriminator="type")])

_CACHED_BYTES = 32 * 2**20
_ROW_SIZE = 300


class Revision(NamedTuple):
    """`through` is when the last span that the entry rests on was received."""

    entry: LedgerEntry
    through: int


class Ledger:
    """One subject's, at one moment. It never changes."""

    def __init__(self, ontology: Ontology, rows: Sequence[LedgerRow], earlier: "Ledger | None" = None) -> None:
        self.ontology = ontology
        self.rows: int = len(rows) + (earlier.rows if earlier else 0)
        self.size: int = _ROW_SIZE + sum(len(row.body) for row in rows) + (earlier.size if earlier else 0)
        self.latest: dict[str, Revision] = dict(earlier.latest) if earlier else {}
        newest = {row.id: row for row in sorted(rows, key=lambda row: (row.through, row.written_at))}
        self.latest |= {name: Revision(ENTRY.validate_json(row.body), row.through) for name, row in newest.items()}

    @cached_property
    def state(self) -> State:
        return State((each.entry for each in self.latest.values()), self.ontology)

    @cached_property
    def of_run(self) -> dict[str | None, dict[str, Claim]]:
        claims = defaultdict[str | None, dict[str, Claim]](dict)
        for entry, _ in self.latest.values():
            if isinstance(entry, Claim):
                claims[entry.run_id][entry.id] = entry
        return claims

    def as_of(self, at: datetime | None) -> State:
        return self.state if at is None else State((each.entry for each in self.latest.values()), self.ontology, at)


class Ledgers:
    """Whoever appends holds `lock` from reading a ledger until the append is done.

    They are `shared` if other processes append too.
    """

    def __init__(self, store: Subjects, ontologies: Ontologies, shared: bool = False) -> None:
        self.ontologies, self.lock, self._is_shared = ontologies, threading.RLock(), shared
        self._store, self._guard = store, threading.Lock()
        self._cached: OrderedDict[SubjectKey, Ledger] = OrderedDict()
        self._size = 0
        # For each read under way, the subjects that have changed since it began.
        self._reads: dict[object, set[SubjectKey]] = {}

    def of(self, key: SubjectKey) -> Ledger:
        return self.load([key])[key]

    def load(self, keys: Collection[SubjectKey]) -> dict[SubjectKey, Ledger]:
        """In one query at most."""
        with self._guard:
            found = {key: self._cached[key] for key in keys if key in self._cached}
            for key in found:
                self._cached.move_to_end(key)
            if not (missing := set(keys) - found.keys()):
                return found
            changed = self._reads[read := object()] = set()
        loaded: dict[SubjectKey, Ledger] = {}
        try:
            rows = _by_subject(self._store.ledgers(missing))
            loaded = {key: Ledger(self.ontologies.of(key.project), rows[key]) for key in missing}
        finally:
            with self._guard:
                del self._reads[read]
                for key in loaded.keys() - changed:
                    self._keep(key, loaded[key])
        return found | loaded

    def append(self, revisions: Mapping[SubjectKey, Sequence[Revision]]) -> None:
        """Returns once they are on disk."""
        with self.lock:
            before, now = self.load([key for key in revisions if revisions[key]]), time.time_ns()
            rows = [_row(key, each, now) for key in before for each in revisions[key]]
            try:
                self._store.append(rows)
            finally:  # a write that failed may have got through
                for key in before:
                    self.forget(key)
            for key, added in _by_subject(rows).items():
                ledger = Ledger(before[key].ontology, added, before[key])
                with self._guard:
                    self._keep(key, ledger)

    def fresh(self, keys: Collection[SubjectKey]) -> dict[SubjectKey, Ledger]:
        """With what other processes have added."""
        for key, rows in self._store.sizes(keys).items() if self._is_shared else ():
            if (ledger := self._cached.get(key)) is None or ledger.rows != rows:
                self.forget(key)
        return self.load(keys)

    def clear(self) -> None:
        for key in list(self._cached):
            self.forget(key)

    def forget(self, key: SubjectKey) -> None:
        with self._guard:
            self._drop(key)
            for changed in self._reads.values():
                changed.add(key)

    def _keep(self, key: SubjectKey, ledger: Ledger) -> None:
        self._drop(key)
        self._cached[key], self._size = ledger, self._size + ledger.size
        while self._size > _CACHED_BYTES and len(self._cached) > 1:
            self._drop(next(iter(self._cached)))

    def _drop(self, key: SubjectKey) -> None:
        if ledger := self._cached.pop(key, None):
            self._size -= ledger.size


def _row(key: SubjectKey, revision: Revision, now: int) -> LedgerRow:
    entry = revision.entry
    run_id = entry.run_id if isinstance(entry, Claim) else None
    body = ENTRY.dump_json(entry).decode()
    return LedgerRow(*key, entry.id, entry.type, run_id or "", revision.through, now, body)


def _by_subject(rows: Iterable[LedgerRow]) -> defaultdict[SubjectKey, list[LedgerRow]]:
    grouped = defaultdict[SubjectKey, list[LedgerRow]](list)
    for row in rows:
        grouped[SubjectKey(row.project, row.subject)].append(row)
    return grouped
