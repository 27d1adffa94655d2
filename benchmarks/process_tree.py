"""The CPU time and memory of a process together with its descendants, on Linux."""

import os
import re
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

# Places in /proc/PID/stat, after the name.
_PARENT, _REAPED_TICKS, _IGNORED_SIGNALS = 1, slice(13, 15), 30


def members(root: int) -> list[int]:
    """Return the process ids, each parent before its children."""
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            children.setdefault(int(_stat(pid)[_PARENT]), []).append(pid)
    found = [root]
    for pid in found:
        found += sorted(children.get(pid, ()))
    return found


class CpuClock:
    """Counts the CPU time of a process and its descendants, those that have ended included."""

    def __init__(self, root: int) -> None:
        self._root, self._lock = root, threading.Lock()
        # A parent that ignores SIGCHLD never gets its children's time, so their last readings are kept here.
        self._never_reaped: dict[int, float] = {}

    def seconds(self) -> float:
        """A child's time passes to its parent when it is reaped, so all is read again if one was meanwhile."""
        with self._lock:
            while True:
                pids = members(self._root)
                with suppress(OSError):
                    reaped = {pid: _reaped_seconds(pid) for pid in pids}
                    used = {pid: time.clock_gettime(_cpu_clock(pid)) + reaped[pid] for pid in pids}
                    self._never_reaped |= {pid: used[pid] for pid in pids[1:] if _parent_ignores_exit(pid)}
                    if reaped == {pid: _reaped_seconds(pid) for pid in pids}:
                        return sum((self._never_reaped | used).values())
                _stat(self._root)  # raises if it is the root that has gone


def memory_bytes(root: int) -> int:
    """Return the summed PSS, in which pages that forked processes share count once."""
    total = 0
    for pid in members(root):
        with suppress(OSError):
            total += _bytes_of("Pss", Path(f"/proc/{pid}/smaps_rollup"))
    return total


def available_bytes() -> int:
    return _bytes_of("MemAvailable", Path("/proc/meminfo"))


def _stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _reaped_seconds(pid: int) -> float:
    return sum(map(int, _stat(pid)[_REAPED_TICKS])) / os.sysconf("SC_CLK_TCK")


def _parent_ignores_exit(pid: int) -> bool:
    ignored = int(_stat(int(_stat(pid)[_PARENT]))[_IGNORED_SIGNALS])
    return bool(ignored >> (signal.SIGCHLD - 1) & 1)


def _cpu_clock(pid: int) -> int:
    """What clock_getcpuclockid(3) gives. It counts nanoseconds, where /proc counts hundredths of a second."""
    return ~pid << 3 | 2


def _bytes_of(field: str, table: Path) -> int:
    return 1024 * sum(map(int, re.findall(rf"^{field}: +(\d+) kB", table.read_text(), re.MULTILINE)))
