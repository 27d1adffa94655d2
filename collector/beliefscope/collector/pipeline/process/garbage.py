"""Keeps the garbage collector's pauses short. One over 20 live runs takes half a second, while a guard check waits."""

import gc
import sys

_NEW_OBJECTS = 20_000
# What dies after it was set aside, and is in a cycle, is about a twentieth of all.
_TURNOVER, _AT_LEAST = 10, 5_000_000


class Garbage:
    """Each collection looks only at the objects that are new since the last one."""

    def __init__(self) -> None:
        self._set_aside, self._due = 0, _AT_LEAST
        gc.set_threshold(_NEW_OBJECTS)
        gc.callbacks.append(self._after)

    def collect_if_due(self) -> None:
        if self._set_aside > self._due:
            self._due = max(_TURNOVER * sys.getallocatedblocks(), _AT_LEAST)
            if self._set_aside > self._due:
                self._set_aside, self._due = 0, _AT_LEAST
                collect_all()

    def _after(self, phase: str, _: object) -> None:
        if phase == "stop":
            gc.freeze()
            self._set_aside += _NEW_OBJECTS


def collect_all() -> None:
    gc.unfreeze()
    gc.collect()
