"""A server that is measured from outside, and stopped if a load takes too long or fills the machine's memory."""

import os
import re
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPException
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

import process_tree
from loads.figures import show
from server_load import Refused, send
from server_processes import Running, beliefscope

_LEAST_FREE_MEMORY = 2**29
# In cores. A server that uses less has finished its merges and whatever else a load left it.
_QUIET = 0.1


class GaveUp(Exception):
    """The load has no figure, for the reason given."""


@dataclass(frozen=True)
class Settings:
    scale: float
    checkout: Path | None
    flags: list[str]
    pause: float
    patience: float
    scratch: Path

    def scaled(self, size: int, power: float = 1, least: int = 1) -> int:
        return max(round(size * float(self.scale**power)), least)

    def shrunk(self, size: int, least: int = 1) -> int:
        """For a dimension that doesn't grow with the scale, but should be small in a quick trial."""
        return min(size, self.scaled(size, least=least))

    def new_folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch)) / "data"


class Server:
    def __init__(self, running: Running) -> None:
        self.running, self.peak_bytes, self.polls = running, 0, 0
        self.stopped_because, self.false_alarms = "", dict[str, str]()

    def send(self, bodies: Iterable[bytes], senders: int = 1) -> None:
        send(self.running.port, iter(bodies), senders)

    def metric(self, name: str) -> float:
        """Return the sum over its labels."""
        if not (values := self._samples(name)):
            raise GaveUp(f"/metrics has no beliefscope_{name}")
        return sum(values)

    def lag(self) -> float | None:
        """Return how long the oldest work has waited, if the server publishes that."""
        return max(self._samples("analysis_lag_seconds"), default=None)

    def has_analysed(self, runs: int, steps: int, ended: bool = False, newest: str = "") -> bool:
        """Say whether each of the newest `runs` runs has a verdict that covers `steps` calls.

        Give the id of the `newest` where an earlier run could pass for it.
        """
        self.polls += 1
        rows = self.running.get(f"/api/v1/runs?limit={runs}")["runs"]
        self.false_alarms |= {row["run_id"]: row["summary"] for row in rows if row["drifted"]}
        if newest and not (rows and rows[0]["run_id"] == newest):
            return False
        judged = (row for row in rows if row["score"] is not None and row["steps"] > steps)
        return sum(row["status"] == "ok" or not ended for row in judged) == runs

    def count_analysed(self, filters: str = "") -> int:
        """Count the runs with a verdict, however many there are."""
        kinds = "drifted=false", "drifted=true", "unchecked=true"
        return sum(self.running.get(f"/api/v1/runs?limit=1&{kind}{filters}")["total"] for kind in kinds)

    def wait(self, is_done: Callable[[], bool], pause: float = 0.4) -> None:
        time.sleep(pause)
        while not is_done():
            time.sleep(pause := min(pause * 1.3, 2))

    def settle(self) -> float:
        """Wait up to 30 s for the server to go quiet, and return the cores that it then uses."""
        rates: list[float] = []
        while len(rates) < 3 or (max(rates[-3:]) > _QUIET and len(rates) < 30):
            cpu, began = self.running.cpu_seconds(), time.perf_counter()
            time.sleep(1)
            rates.append((self.running.cpu_seconds() - cpu) / (time.perf_counter() - began))
        return median(rates[-3:])

    def cost_of(self, poll: Callable[[], object]) -> float:
        costs = []
        for _ in range(9):
            cpu = self.running.cpu_seconds()
            poll()
            costs.append(self.running.cpu_seconds() - cpu)
        return median(costs)

    def cpu_of(self, work: Iterable[tuple[Iterable[bytes], Callable[[], bool]]]) -> list[float]:
        """Send each piece of work and poll until it is done. Return their CPU, less that of idling and of the polls.

        The pieces are measured end to end, so what the server puts off is charged to a later one.
        """
        idle, marks = self.settle(), [self._mark()]
        for bodies, is_done in work:
            self.send(bodies)
            self.wait(is_done)
            marks.append(self._mark())
        poll = self.cost_of(is_done)
        net = [cpu - idle * seconds - poll * polls for cpu, seconds, polls in marks]
        return [after - before for before, after in pairwise(net)]

    def _samples(self, name: str) -> list[float]:
        text = self.running.read("/metrics").decode()
        return [float(value) for value in re.findall(rf"^beliefscope_{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)]

    def _mark(self) -> tuple[float, float, int]:
        return self.running.cpu_seconds(), time.perf_counter(), self.polls


@contextmanager
def watched(settings: Settings, folder: Path | None = None, memory: bool = False) -> Iterator[Server]:
    """Start a server. Reading its `memory` slows it a little, so that is done only on request."""
    with beliefscope(folder or settings.new_folder(), settings.checkout, settings.flags) as running:
        server, done = Server(running), threading.Event()
        watcher = threading.Thread(target=_watch, args=(server, settings.patience, memory, done))
        watcher.start()
        try:
            yield server
        except Exception as error:
            if server.stopped_because or isinstance(error, Refused):
                raise GaveUp(server.stopped_because or error) from error
            if isinstance(error, OSError | HTTPException):
                raise GaveUp(f"a request failed ({error})") from error
            raise
        finally:
            done.set()
            watcher.join()
        if server.stopped_because:
            raise GaveUp(server.stopped_because)
        if alarms := list(server.false_alarms.values()):
            show(f"healthy runs that were said to drift: {len(alarms)}, such as: {alarms[0]}")


def _watch(server: Server, patience: float, memory: bool, done: threading.Event) -> None:
    root, deadline = server.running.process.pid, time.monotonic() + patience
    while not server.stopped_because:
        with suppress(OSError):
            server.running.cpu_seconds()  # for the last reading of a process that ends
        if memory:
            server.peak_bytes = max(server.peak_bytes, process_tree.memory_bytes(root))
        if done.wait(0.25):
            return
        if (code := server.running.process.poll()) is not None:
            server.stopped_because = f"the server exited with code {code}"
            return
        if time.monotonic() > deadline:
            server.stopped_because = f"the server hadn't finished after {patience:.0f} s"
        elif process_tree.available_bytes() < _LEAST_FREE_MEMORY:
            server.stopped_because = "the machine's memory was nearly full"
    server.stopped_because += f", and held {process_tree.memory_bytes(root) / 1e6:,.0f} MB"
    for pid in process_tree.members(root):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
