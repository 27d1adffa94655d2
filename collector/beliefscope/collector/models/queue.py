"""The runs that wait for a model, and the threads that work through them. Nothing else waits for these threads."""

import logging
import threading
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.models.budget import Budget
from beliefscope.collector.models.client import Client
from beliefscope.collector.models.errors import Outage, OverBudget
from beliefscope.collector.models.turn import Outdated, Turn
from beliefscope.collector.store import RunKey

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0
_LONGEST_WAIT = 86_400.0
# Reading runs shares the interpreter with ingest, and gets a fifth of it at most.
_SECONDS_PER_CPU_SECOND = 5
# With more stored runs than this, they could spend each day's cap before its live runs have come.
_LARGE_BACKLOG = 100
# Where there is a judge, the rest of the day's cap is kept for the runs that it must always read.
_ORDINARY_SHARE = 0.8

_logger = logging.getLogger("beliefscope")


class Urgency(IntEnum):
    """Runs go in this order. An urgent run failed, got a poor outcome or has a doubtful finding.

    Verdicts store these numbers.
    """

    ASKED = 4
    URGENT = 3
    LIVE = 2
    URGENT_STORED = 1
    STORED = 0


class Job(Protocol):
    """One use of a model: extraction, or the judge."""

    def backlog(self) -> Iterable[RunKey]:
        """Return the stored runs that an earlier process left undone."""

    def work(self, turn: Turn) -> bool:
        """Return whether the run is done for now. Let Outage, OverBudget and Outdated through, and it waits on."""


class ModelQueue:
    """Each job has a line of its own, so that one endpoint's outage doesn't hold the other up."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._shared = _Shared(budget, threading.Condition())
        self._lines: list[Line] = []

    def line(self, job: Job, client: Client, at_once: int = 1) -> "Line":
        """Add a job, before `start`. It gets up to `at_once` turns at a time, never two of them for one run."""
        self._shared.has_judge |= client.endpoint.purpose == "judge"
        self._lines.append(line := Line(job, client, at_once, self._shared))
        return line

    def start(self) -> None:
        for line in self._lines:
            for thread in line.threads:
                thread.start()

    def stop(self) -> None:
        """Requests that are under way are left behind."""
        with self._shared.changed:
            self._shared.is_stopping = True
            self._shared.changed.notify_all()
            self._shared.changed.wait_for(lambda: not any(line.active for line in self._lines), 2)

    def outdate(self, runs: Collection[RunKey]) -> None:
        """Send and store nothing more of what has been read of these runs. It doesn't wait for a request."""
        with self._shared.changed:
            turns = [turn for line in self._lines for turn in line.active.values()]
        for turn in turns:
            turn.outdate(runs)


@dataclass(slots=True)
class _Shared:
    """`changed` guards this, and the state of every line."""

    budget: Budget
    changed: threading.Condition
    is_stopping: bool = False
    has_judge: bool = False
    has_live_runs: bool = False
    rests_until: float = 0


class Line:
    """The runs that wait for one job. The most urgent goes first, and one that isn't done goes to the back."""

    def __init__(self, job: Job, client: Client, at_once: int, shared: _Shared) -> None:
        self._job, self._client, self._shared, self._changed = job, client, shared, shared.changed
        self._name = "The judge" if client.endpoint.purpose == "judge" else "Extraction"
        self._waiting: dict[Urgency, dict[RunKey, None]] = {urgency: {} for urgency in Urgency}
        self.active: dict[RunKey, Turn] = {}
        # Runs that the cap holds back while others go on.
        self._postponed: dict[RunKey, Urgency] = {}
        self._tomorrow = 0.0
        self._trouble: str | None = None
        self._is_over_budget = False
        self._pause, self._paused_until = _FIRST_PAUSE, 0.0
        self._width = self._at_once = at_once
        name = f"beliefscope-{client.endpoint.purpose}"
        self.threads = [
            threading.Thread(target=self._work, args=[number == 0], name=name, daemon=True) for number in range(at_once)
        ]

    @property
    def trouble(self) -> str | None:
        """A sentence that says why runs are held up, while they are."""
        if self._trouble or not self._postponed:
            return self._trouble
        return f"Some runs wait until 00:00 UTC, to leave what remains of the cap of {self._cap} for others."

    @property
    def is_capped(self) -> bool:
        """Whether the trouble is only the daily cap."""
        return self._is_over_budget if self._trouble else bool(self._postponed)

    def add(self, runs: Iterable[RunKey], urgency: Urgency) -> None:
        """A run that already waits keeps its place, unless this is more urgent."""
        with self._changed:
            for run in runs:
                self._shared.has_live_runs |= urgency in (Urgency.URGENT, Urgency.LIVE)
                self._put(run, urgency)
            self._changed.notify_all()

    def waiting(self) -> int:
        """Return how many runs wait or are being worked on."""
        with self._changed:
            only_active = sum(self._urgency_of(run) is None for run in self.active)
            return sum(map(len, self._waiting.values())) + len(self._postponed) + only_active

    def holds(self, run: RunKey) -> bool:
        with self._changed:
            return run in self.active or self._urgency_of(run) is not None

    @property
    def _cap(self) -> str:
        return f"{self._shared.budget.tokens_a_day:,} tokens a day"

    def _urgency_of(self, run: RunKey) -> Urgency | None:
        return next((urgency for urgency, runs in self._waiting.items() if run in runs), self._postponed.get(run))

    def _put(self, run: RunKey, urgency: Urgency) -> None:
        if (before := self._urgency_of(run)) is not None:
            if before >= urgency:
                return
            self._waiting[before].pop(run, None)
            self._postponed.pop(run, None)
        self._waiting[urgency][run] = None

    def _work(self, catches_up: bool) -> None:
        while catches_up and not self._shared.is_stopping:
            try:
                self.add(list(self._job.backlog()), Urgency.STORED)
                break
            except Exception as error:
                self._hold_up(error)
                time.sleep(max(self._paused_until - time.monotonic(), 0))
        while found := self._next_turn():
            self._take_turn(*found)

    def _next_turn(self) -> tuple[Turn, Urgency] | None:
        """Wait until a run may have a turn, and mark it as active. Return None when the server stops."""
        with self._changed:
            while not self._shared.is_stopping:
                now = time.monotonic()
                if now >= self._tomorrow:
                    due, self._postponed = self._postponed, {}
                    for each, urgency in due.items():
                        self._put(each, urgency)
                ready_at = max(self._paused_until, self._shared.rests_until)
                if now >= ready_at and len(self.active) < self._width:
                    for urgency, runs in self._waiting.items():
                        if run := next((each for each in runs if each not in self.active), None):
                            del runs[run]
                            self.active[run] = turn = Turn(run, self._should_stop, self._answered)
                            return turn, urgency
                self._changed.wait(min((at - now for at in (ready_at, self._tomorrow) if at > now), default=None))
        return None

    def _should_stop(self) -> bool:
        return self._shared.is_stopping or time.monotonic() < self._paused_until

    def _take_turn(self, turn: Turn, urgency: Urgency) -> None:
        shared, run, is_done = self._shared, turn.run, False
        began, worked = time.monotonic(), time.thread_time()
        try:
            self._client.connect()
            worked = time.thread_time()  # importing the library is no reason to rest
            if self._would_crowd_out_others(urgency):
                self._postpone([run, *list(self._waiting[urgency])], urgency)
            else:
                is_done = self._job.work(turn)
        except Outdated:
            pass
        except Exception as error:
            if isinstance(error, OverBudget) and error.leaves_room:
                self._postpone([run], urgency)
            else:
                self._hold_up(error)
            if not isinstance(error, Outage | OverBudget | StoreUnavailable):
                urgency = Urgency.STORED  # or it would stay ahead of the rest for ever
        with self._changed:
            del self.active[run]
            if not is_done:
                self._put(run, urgency)
            if not self.waiting():
                self._trouble = None
            shared.rests_until = max(shared.rests_until, began) + _SECONDS_PER_CPU_SECOND * (
                time.thread_time() - worked
            )
            self._changed.notify_all()

    def _would_crowd_out_others(self, urgency: Urgency) -> bool:
        shared, cap = self._shared, self._shared.budget.tokens_a_day
        is_large = sum(len(runs) for each, runs in self._waiting.items() if each < Urgency.LIVE) > _LARGE_BACKLOG
        if urgency < Urgency.LIVE and is_large and shared.has_live_runs and shared.budget.spent() > cap / 2:
            return True
        is_ordinary = urgency in (Urgency.LIVE, Urgency.STORED)
        return is_ordinary and shared.has_judge and shared.budget.settled() > _ORDINARY_SHARE * cap

    def _postpone(self, runs: Iterable[RunKey], urgency: Urgency) -> None:
        with self._changed:
            if not self._postponed:
                self._tomorrow = time.monotonic() + self._shared.budget.until_tomorrow()
            for run in runs:
                if self._urgency_of(run) in (None, urgency):
                    self._waiting[urgency].pop(run, None)
                    self._postponed[run] = urgency

    def _answered(self) -> None:
        with self._changed:
            if time.monotonic() >= self._paused_until:
                self._trouble, self._pause = None, _FIRST_PAUSE
                self._width = min(self._width + 1, self._at_once)
                self._changed.notify_all()

    def _hold_up(self, error: Exception) -> None:
        """Pause the whole line, and then let it go on with one request at a time."""
        trouble, wait = None, 0.0
        if isinstance(error, Outage):
            whose = "judge" if self._client.endpoint.purpose == "judge" else "model"
            trouble, wait = f"The {whose}'s endpoint {error}, and will be tried again.", error.wait
        elif isinstance(error, OverBudget):
            trouble = (
                f"The next request might pass the cap of {self._cap}, so {self._name.lower()} waits until 00:00 UTC."
            )
            wait = error.seconds
        elif not (isinstance(error, StoreUnavailable) or self._shared.is_stopping):
            _logger.error("%s failed on a run.", self._name, exc_info=error)
            trouble = f"{self._name} met an error, which is in the server's log."
        with self._changed:
            if trouble and trouble != self._trouble:
                _logger.warning("%s", trouble)
                self._is_over_budget = isinstance(error, OverBudget)
            now, pause = time.monotonic(), self._pause
            if now >= self._paused_until:  # requests that fail together count once
                self._pause = min(pause * 2, _LONGEST_PAUSE)
                wait = max(wait, pause)
            self._paused_until = max(self._paused_until, now + min(wait, _LONGEST_WAIT))
            self._trouble, self._width = trouble or self._trouble, 1
