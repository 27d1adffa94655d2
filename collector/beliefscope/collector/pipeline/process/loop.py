"""An analysis process: it runs many jobs by turns, a moment at a time, so that none has to wait for a long one."""

import gc
import os
import pickle
import signal
import time
import traceback
from collections import Counter, deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from typing import Any, NoReturn

from beliefscope.collector.engine import installed_plugins
from beliefscope.collector.pipeline.news import Urgency
from beliefscope.collector.pipeline.process.garbage import Garbage
from beliefscope.collector.pipeline.process.job import Cancel, Failure, Lane, Lost, Request, Slot, Steps, Trial

_TURN = 0.002
# A lane's share of the time, and how many of its trials may run at once.
_WEIGHTS = {Urgency.ASKED: 64, Urgency.LIVE: 16, Urgency.STORED: 1}
_TRIALS = {Urgency.ASKED: 2, Urgency.LIVE: 1, Urgency.STORED: 1}
# In weighted seconds. A lane that has been idle is this far ahead of the busy ones.
_HEAD_START = 0.002
# A trial is a process, which the system schedules. One of a lane that has had its share goes after those of the others.
_NICENESS = {Urgency.ASKED: 0, Urgency.LIVE: 4, Urgency.STORED: 12}
_NICENESS_IF_BUSY, _BUSY_SECONDS = 8, 0.1


@dataclass(eq=False, slots=True)
class _Task:
    """`steps` is None until it has begun, and `trial` is set once only that is left."""

    request: Request
    steps: Steps[Any] | None = None
    trial: Trial | None = None
    is_cancelled: bool = False


@dataclass(slots=True)
class _Copy:
    pid: int
    ticket: int
    lane: Lane


class _Shares:
    """Weighted fair queueing: the lane that has had the least of its share goes next."""

    def __init__(self) -> None:
        self._used: dict[Lane, float] = {}
        self._clock = 0.0
        # The seconds that each lane has had lately, halved every second, and when that was.
        self._lately: dict[Lane, float] = {}
        self._halved_at = time.monotonic()

    def next_of(self, lanes: Collection[Lane]) -> Lane:
        floor = self._clock - _HEAD_START
        self._used = dict.fromkeys(lanes, floor) | {lane: used for lane, used in self._used.items() if used > floor}
        lane = min(lanes, key=lambda each: (self._used[each], -each.urgency))
        self._clock = max(self._clock, self._used[lane])
        return lane

    def charge(self, lane: Lane, seconds: float) -> None:
        self._used[lane] = self._used.get(lane, self._clock) + seconds / _WEIGHTS[lane.urgency]
        if (passed := time.monotonic() - self._halved_at) > 1:
            faded = ((each, had * 0.5**passed) for each, had in self._lately.items())
            self._lately, self._halved_at = {each: had for each, had in faded if had > _TURN}, self._halved_at + passed
        self._lately[lane] = self._lately.get(lane, 0) + seconds

    def is_busy(self, lane: Lane) -> bool:
        return self._lately.get(lane, 0) > _BUSY_SECONDS


class Loop:
    def __init__(self, server: Connection, forks: bool) -> None:
        self._forks, self._garbage = forks, Garbage() if forks else None
        self._server, self._plugins, self._shares = server, installed_plugins(), _Shares()
        self._slots: dict[int, Slot] = {}
        self._tasks: dict[int, deque[_Task]] = {}
        self._copies: dict[Connection, _Copy] = {}
        self._exiting: list[_Copy] = []
        self._turns = Counter[Lane]()

    def run(self) -> None:
        """Until the server has gone."""
        with suppress(EOFError, OSError), self._server:
            while True:
                ready = self._ready()
                if arrived := wait([self._server, *self._copies], 0 if ready else 0.1 if self._exiting else None):
                    self._hear(arrived)
                elif ready:
                    self._take_turn(ready)
                self._reap()
                if self._garbage:
                    self._garbage.collect_if_due()

    def _hear(self, arrived: list[Any]) -> None:
        for pipe in (each for each in arrived if each is not self._server):
            self._pass_on(pipe)
        if self._server not in arrived:
            return
        if (message := pickle.loads(self._server.recv_bytes())) is None:
            raise EOFError
        if isinstance(message, Cancel):
            self._cancel(message.ticket)
        else:
            self._tasks.setdefault(message.slot, deque()).append(_Task(message))

    def _ready(self) -> dict[Lane, list[int]]:
        """Return the slots that can go on. One that an urgent job waits for is in that job's lane."""
        ready, trials = dict[Lane, list[int]](), Counter(copy.lane for copy in self._copies.values())
        for slot, tasks in self._tasks.items():
            lane = max((task.request.lane for task in tasks), key=lambda each: each.urgency)
            if not tasks[0].trial or tasks[0].is_cancelled or trials[lane] < _TRIALS[lane.urgency]:
                ready.setdefault(lane, []).append(slot)
        return ready

    def _take_turn(self, ready: dict[Lane, list[int]]) -> None:
        lane, began = self._shares.next_of(ready), time.perf_counter()
        # The newest gets every other turn, so that a long job holds up no short one.
        self._turns = Counter({each: self._turns[each] + (each == lane) for each in ready})
        number = ready[lane][-(self._turns[lane] % 2)]
        slot, task = self._slots.setdefault(number, Slot(self._plugins)), self._tasks[number][0]
        if self._advance(task, slot, lane, began + _TURN):
            self._tasks[number].popleft()
            if not self._tasks[number]:
                del self._tasks[number]
            if slot.state is None:
                del self._slots[number]
        self._shares.charge(lane, time.perf_counter() - began)

    def _advance(self, task: _Task, slot: Slot, lane: Lane, until: float) -> bool:
        """Return whether the slot is free for its next job."""
        try:
            if task.trial:
                self._try(task, task.trial, slot, lane)
                return True
            task.steps = task.steps or task.request.job.run(slot)
            next(task.steps)
            while time.perf_counter() < until:
                next(task.steps)
            return False
        except StopIteration as stop:
            if isinstance(result := stop.value, Trial):
                task.trial = result
                return False
        except Exception as error:
            slot.state, result = None, _failure(error)
        self._server.send_bytes(_answer(task.request.ticket, result))
        return True

    def _try(self, task: _Task, trial: Trial, slot: Slot, lane: Lane) -> None:
        ticket = task.request.ticket
        if task.is_cancelled:
            self._server.send_bytes(_answer(ticket, None))
        elif not self._forks:  # so the next job has to read the conversation again
            slot.state = None
            self._server.send_bytes(_answer(ticket, _outcome(trial)))
        else:
            reading, writing = Pipe(duplex=False)
            with writing:
                if not (pid := os.fork()):
                    self._be_copy(task, trial, lane, writing)
            self._copies[reading] = _Copy(pid, ticket, lane)

    def _be_copy(self, task: _Task, trial: Trial, lane: Lane, pipe: Connection) -> NoReturn:
        try:
            gc.disable()  # a collection would touch, and so copy, every page
            self._server.close()
            os.nice(_NICENESS[lane.urgency] + _NICENESS_IF_BUSY * self._shares.is_busy(lane))
            pipe.send_bytes(_answer(task.request.ticket, _outcome(trial)))
        finally:
            os._exit(0)

    def _pass_on(self, pipe: Connection) -> None:
        self._exiting.append(copy := self._copies.pop(pipe))
        with pipe:
            try:
                answer = pipe.recv_bytes()
            except (EOFError, OSError):
                answer = _answer(copy.ticket, Failure(is_lost=True, trace="Its trial was killed."))
        self._server.send_bytes(answer)

    def _cancel(self, ticket: int) -> None:
        """What comes before a trial is still done, since the next job on the slot builds on it."""
        for task in (task for tasks in self._tasks.values() for task in tasks if task.request.ticket == ticket):
            task.is_cancelled = True
        for copy in (copy for copy in self._copies.values() if copy.ticket == ticket):
            os.kill(copy.pid, signal.SIGKILL)

    def _reap(self) -> None:
        for copy in list(self._exiting):
            pid, _, usage = os.wait4(copy.pid, os.WNOHANG)
            if pid:
                self._exiting.remove(copy)
                self._shares.charge(copy.lane, usage.ru_utime + usage.ru_stime)


def _outcome(trial: Trial) -> object:
    try:
        steps = trial.work()
        while True:
            next(steps)
    except StopIteration as stop:
        return stop.value
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> Failure:
    # The system may have room for it at the next try.
    is_lost = isinstance(error, Lost | MemoryError | OSError)
    return Failure(is_lost, "" if isinstance(error, Lost) else traceback.format_exc())


def _answer(ticket: int, result: object) -> bytes:
    try:
        return pickle.dumps((ticket, result), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        return pickle.dumps((ticket, _failure(error)))
