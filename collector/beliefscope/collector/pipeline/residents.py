"""The server's record of what the analysis processes keep in memory, and the limit on that."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import TypeVar, cast

from beliefscope.collector.pipeline.news import Urgency
from beliefscope.collector.pipeline.pool import Pool, Process, new_slot
from beliefscope.collector.pipeline.process.job import Drop, Lane
from beliefscope.collector.pipeline.process.jobs import Forget
from beliefscope.collector.runs.windows import ABANDONED_AFTER_MINUTES
from beliefscope.collector.store.rows import Extent

# How long one is kept without a job, once it has been live, and if it has only been stored.
_IDLE_SECONDS, _STORED_IDLE_SECONDS = ABANDONED_AFTER_MINUTES * 60, 5
# A process gives little memory back, so one that has held this much and is now empty makes way for a new one.
_RENEW_AFTER_BYTES = 32 * 2**20


@dataclass(eq=False)
class Resident:
    """A conversation or a trace in one process. `seen` has how far the spans go that it was sent, by run or trace.

    Whoever sends it a job holds `lock` from then until `seen` says so.
    """

    key: Hashable
    project: str
    process: Process
    slot: int = field(default_factory=new_slot)
    lock: threading.Lock = field(default_factory=threading.Lock)
    seen: dict[str, Extent] = field(default_factory=dict)
    subjects: set[str] = field(default_factory=set)
    is_begun: bool = False
    size: int = 0
    used_at: float = field(default_factory=time.time)
    is_live: bool | None = None

    def note_sent(self, extents: dict[str, Extent]) -> None:
        self.is_begun = True
        for name, extent in extents.items():
            self.seen[name] = max(extent, self.seen.get(name, extent))


R = TypeVar("R", bound=Resident)


class Residents:
    """Past `memory` bytes, those used longest ago are dropped. Their next pass reads them from the store again."""

    def __init__(self, pool: Pool, memory: int) -> None:
        self._pool, self._memory, self._lock = pool, memory, threading.Lock()
        self._all: OrderedDict[Hashable, Resident] = OrderedDict()
        self._most_held = dict.fromkeys(pool.processes, 0)

    @property
    def size(self) -> int:
        return sum(process.held for process in self._pool.processes)

    def find(self, kind: type[R], key: Hashable) -> R | None:
        return cast(R | None, self._all.get(key))

    def get(self, kind: type[R], project: str, key: Hashable) -> R:
        with self._lock:
            if (resident := self._all.pop(key, None)) is None:
                resident = kind(key, project, self._pool.least_busy())
                resident.process.residents += 1
            self._all[key], resident.used_at = resident, time.time()
        return cast(R, resident)

    def keep(self, resident: Resident, size: int, is_live: bool | None = None) -> None:
        """Call it after each job, and say whether more are expected. The last one used stays whatever its size."""
        with self._lock:
            if is_known := self._all.get(resident.key) is resident:
                (process := resident.process).held += size - resident.size
                self._most_held[process] = max(self._most_held[process], process.held)
                resident.size, resident.used_at = size, time.time()
                resident.is_live = resident.is_live if is_live is None else is_live
                self._all.move_to_end(resident.key)
        if not is_known:  # it was dropped while the job that began it was on its way
            self._free(resident)
        while self.size > self._memory and len(self._all) > 1:
            with self._lock:
                oldest = next(iter(self._all.values()))
            self.drop(oldest)

    def drop(self, resident: Resident, is_freed: bool = False) -> None:
        """It `is_freed` if its process has let go of it already."""
        with self._lock:
            if self._all.get(resident.key) is resident:
                del self._all[resident.key]
                resident.process.held -= resident.size
                resident.process.residents -= 1
        if not is_freed:
            self._free(resident)

    def forget(self, project: str, names: Collection[str]) -> None:
        """Return once no process holds anything of these runs, traces or subjects."""
        wanted = set(names)
        # One that hasn't begun may be about to be sent what was read a moment ago.
        wait(
            self._drop_all(lambda e: e.project == project and (not e.is_begun or bool(wanted & {*e.seen, *e.subjects})))
        )
        self.clear_caches(thorough=True)

    def forget_all(self) -> None:
        wait(self._drop_all(lambda _: True))
        self.clear_caches(thorough=True)

    def drop_idle(self, retention: float | None) -> None:
        def is_idle(each: Resident) -> bool:
            if retention and each.seen and now - max(list(each.seen.values())).received_at / 1e9 > retention:
                return True
            return now - each.used_at > (_STORED_IDLE_SECONDS if each.is_live is False else _IDLE_SECONDS)

        now = time.time()
        self._drop_all(is_idle)
        for process, most in self._most_held.items():
            if most > _RENEW_AFTER_BYTES and not process.held and process.end_if_idle():
                self._most_held[process] = 0

    def _drop_all(self, goes: Callable[[Resident], bool]) -> list[Future[None]]:
        with self._lock:
            going = list(filter(goes, self._all.values()))
        for resident in going:
            self.drop(resident, is_freed=True)
        return list(filter(None, map(self._free, going)))

    def _free(self, resident: Resident) -> Future[None] | None:
        with resident.lock:
            if resident.is_begun and resident.process.is_running:
                return resident.process.submit(resident.slot, Lane(resident.project, Urgency.LIVE), Drop())
        return None

    def clear_caches(self, thorough: bool = False) -> None:
        lane = Lane("", Urgency.LIVE)
        wait([each.submit(new_slot(), lane, Forget(thorough)) for each in self._pool.processes if each.is_running])
