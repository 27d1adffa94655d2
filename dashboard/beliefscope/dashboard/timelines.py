"""The timelines of the runs that are being looked at. Each is fetched once for all the views that ask."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from beliefscope.schemas.views import Timeline

_KEPT = 8


@dataclass
class Slot:
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _timeline: Timeline | None = None

    def filled(self, fetch: Callable[[], Timeline]) -> Timeline:
        with self._lock:
            self._timeline = self._timeline or fetch()
            return self._timeline


class Timelines:
    def __init__(self) -> None:
        self._slots: dict[Hashable, Slot] = {}
        self._lock = threading.Lock()

    def slot(self, key: Hashable) -> Slot:
        with self._lock:
            slot = self._slots[key] = self._slots.pop(key, Slot())
            if len(self._slots) > _KEPT:
                del self._slots[next(iter(self._slots))]
            return slot

    def forget(self) -> None:
        with self._lock:
            self._slots.clear()
