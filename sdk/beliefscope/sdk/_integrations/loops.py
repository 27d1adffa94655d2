"""The unfinished loops on model clients, and which of them a request goes on with."""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from beliefscope.sdk._guard import described, guarded, warn_once
from beliefscope.sdk._history import _entry
from beliefscope.sdk._integrations.runs import PAUSED, AgentRun
from beliefscope.sdk._scope import within

MAX_LOOPS = 2000
# In seconds. The first is a little less than the collector waits before it calls a run abandoned.
TOOL_PATIENCE = 25 * 60
RETRY_PATIENCE = 2 * 60
_SWEEP_INTERVAL = 5


@dataclass(slots=True, eq=False)
class Loop:
    """A run that waits for the next request. `error` is how it ends if none comes."""

    run: AgentRun
    # The ids that the next request may hold: of the calls in the latest reply, and in the one before for a retry.
    ids: set[str | None] = field(default_factory=set)
    older_ids: set[str | None] = field(default_factory=set)
    response_id: str | None = None
    deadline: float = 0
    error: BaseException = PAUSED
    in_flight: bool = True
    # The fingerprint of a first request whose stream broke. It has no calls to be known by.
    opening: int | None = None


class Loops:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._open: OrderedDict[Loop, None] = OrderedDict()
        self._by_id: dict[str | None, dict[Loop, None]] = {}
        self._by_opening: dict[int | None, Loop] = {}
        self._sweeping = False

    def begin(self, run: AgentRun) -> Loop:
        loop = Loop(run)
        run.run.before_finish[loop] = lambda: self.end(loop, None, loop.error)  # as the process ends
        with self._lock:
            self._wait(loop, TOOL_PATIENCE, PAUSED)
        return loop

    def retried_by(self, body: dict[str, Any]) -> Loop | None:
        """The loop whose first request this is once more."""
        if not self._by_opening:
            return None
        opening = _print_of(body)
        with self._lock:
            if loop := self._by_opening.pop(opening, None):
                loop.in_flight, loop.opening = True, None
                self._wait(loop, TOOL_PATIENCE, PAUSED)
            return loop

    def continued_by(self, history: Sequence[object], previous: str | None, is_whole: bool) -> Loop | None:
        """The loop that a request goes on with. It is in flight from now on."""
        if not self._open:
            return None
        ids = _latest_ids(history)
        with self._lock:
            rivals = list({loop: None for each in ids or [previous or ""] for loop in list(self._by_id.get(each, ()))})
        if not rivals:
            return None
        # Some models give every call the same few ids, and then the rest of the history has to tell.
        is_clear = len(rivals) == 1 and any(map(_is_random, ids))
        entries = [_entry(raw) for raw in history] if is_whole and not is_clear else []
        prints, texts = {entry.print for entry in entries}, {entry.message.text for entry in entries}
        if not is_clear:
            fits = (loop.run.request in texts if is_whole else loop.response_id == previous for loop in rivals)
            rivals = [loop for loop, fit in zip(rivals, list(fits), strict=True) if fit]

        def likeness(loop: Loop) -> tuple[int, bool, int]:
            seen = loop.run.dialogue.seen
            return -len(seen.present - prints), seen.length < len(history) and not loop.in_flight, seen.length

        with self._lock:
            loop = max((loop for loop in rivals if loop in self._open), key=likeness, default=None)
            if loop:
                loop.in_flight = True
                self._wait(loop, TOOL_PATIENCE, PAUSED)
            return loop

    def expect(self, loop: Loop, ids: set[str | None]) -> None:
        """The model has asked for these calls."""
        with self._lock:
            self._forget(loop)
            loop.older_ids, loop.ids, loop.in_flight = loop.ids, ids, False
            for each in loop.ids | loop.older_ids:
                self._by_id.setdefault(each, {})[loop] = None
            self._wait(loop, TOOL_PATIENCE, PAUSED)
            oldest = next(iter(self._open)) if len(self._open) > MAX_LOOPS else None
        if oldest:
            warn_once("loops", f"over {MAX_LOOPS:,} loops on model clients are unfinished; the oldest are ended.")
            self.end(oldest, None, oldest.error)

    def await_retry(self, loop: Loop, error: BaseException, body: dict[str, Any]) -> None:
        opening = None if loop.ids else _print_of(body)
        with self._lock:
            if loop in self._open:
                loop.in_flight, loop.opening = False, opening
                self._by_opening |= {opening: loop} if opening else {}
                self._wait(loop, RETRY_PATIENCE, _bare(error))

    def end(self, loop: Loop, answer: object, error: BaseException | None) -> None:
        with self._lock:
            self._forget(loop)
        loop.run.run.before_finish.pop(loop, None)
        loop.run.finish(answer, error)

    @guarded
    def end_overdue(self, now: float = float("inf")) -> None:
        with self._lock:
            overdue = [loop for loop in list(self._open) if loop.deadline <= now]
        for loop in overdue:
            self.end(loop, None, loop.error)

    def _wait(self, loop: Loop, seconds: float, error: BaseException) -> None:
        loop.deadline, loop.error = time.monotonic() + seconds, error
        self._open[loop] = None
        self._open.move_to_end(loop)
        if not self._sweeping:
            within(None, threading.Thread(target=self._sweep, name="beliefscope-loops", daemon=True).start)
            self._sweeping = True

    def _forget(self, loop: Loop) -> None:
        self._open.pop(loop, None)
        self._by_opening.pop(loop.opening, None)
        for each in loop.ids | loop.older_ids:
            self._by_id.get(each, {}).pop(loop, None)
            if not self._by_id.get(each, True):
                del self._by_id[each]

    def _sweep(self) -> None:
        while True:
            time.sleep(_SWEEP_INTERVAL)
            self.end_overdue(time.monotonic())
            with self._lock:
                if not self._open:
                    self._sweeping = False
                    return


def _print_of(body: dict[str, Any]) -> int:
    return hash(repr({name: value for name, value in body.items() if not name.startswith("stream")}))


def _latest_ids(history: Sequence[object]) -> set[str | None]:
    """Of the calls in the model's latest turn, and of the results since."""
    ids: set[str | None] = set()
    for raw in reversed(history):
        message = _entry(raw).message
        ids |= {ask.id for ask in message.asks} | {reply.id for reply in message.replies}
        if message.role == "assistant" and (ids or raw is not history[-1]):  # the last may be a prefilled reply
            break
    return ids


def _is_random(call_id: str | None) -> bool:
    """Unlike `call_0` and `functions.search:3`."""
    tail = (call_id or "").rpartition("_")[2].replace("-", "")
    return len(tail) >= 16 and tail.isalnum() and not tail.isdigit()


def _bare(error: BaseException) -> BaseException:
    """The same name and message, without the traceback, which holds the host's objects."""
    if not isinstance(error, Exception):
        return PAUSED
    stand_in: Exception = type(type(error).__name__, (Exception,), {})(described(error))
    return stand_in


LOOPS = Loops()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: Loops.__init__(LOOPS))
