"""Tombstones for processes that share the store. What one of them holds, it holds for all."""

import time
from collections.abc import Collection

from beliefscope.collector.erasure.tombstones import Tombstones, digests_of
from beliefscope.collector.pipeline import Examiner
from beliefscope.collector.store import SpanRow, Store
from beliefscope.collector.store.erasures import Mark
from beliefscope.collector.store.rows import LATENESS

_HELD = "held:"
_NOTICES_EVERY = 5.0


class SharedTombstones(Tombstones):
    def __init__(self, store: Store, examiner: Examiner) -> None:
        self._since, self._looked_at = 0, 0.0
        super().__init__(store, examiner)

    def _load(self) -> None:
        self.refresh()

    def refresh(self) -> None:
        with self._lock:
            began = time.time_ns()
            for digest, began_before in self._store.tombstones(self._since).items():
                among = self._barred.held if digest.startswith(_HELD) else self._barred.settled
                if began_before:
                    among[digest.removeprefix(_HELD)] = began_before
                else:
                    among.pop(digest.removeprefix(_HELD), None)
            self._since = began - LATENESS

    def new_notices(self, again: bool = False) -> list[tuple[Mark, int]]:
        if time.monotonic() - self._looked_at > _NOTICES_EVERY:  # for those of the other processes
            self._has_notices, self._looked_at = True, time.monotonic()
        return super().new_notices(again)

    def admitted(self, rows: list[SpanRow]) -> list[SpanRow]:
        self.refresh()
        return super().admitted(rows)

    def hold(self, marks: Collection[Mark], began_before: int) -> None:
        with self._lock:
            self._write_held(digests_of(dict.fromkeys(marks, began_before)))
            super().hold(marks, began_before)

    def release(self, marks: Collection[Mark]) -> None:
        with self._lock:
            self._write_held(digests_of(dict.fromkeys(marks, 0)))
            super().release(marks)

    def hold_only(self, marks: Collection[Mark], began_before: int) -> None:
        """A crash may have left others held, of an erasure that never began."""
        self.refresh()
        self._write_held(dict.fromkeys(self._barred.held.keys() - digests_of(dict.fromkeys(marks, 0)).keys(), 0))
        self.refresh()
        self.hold(marks, began_before)

    def _write_held(self, times: dict[str, int]) -> None:
        self._store.write_tombstones({_HELD + digest: at for digest, at in times.items()})
