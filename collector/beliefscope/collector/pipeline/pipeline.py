"""The threads that take news from the backlog to the analysis processes, and their results to the store."""

import logging
import random
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, Generic

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.pipeline.analysing import Analysing
from beliefscope.collector.pipeline.backlog import Item
from beliefscope.collector.pipeline.live import Live
from beliefscope.collector.pipeline.news import Urgency
from beliefscope.collector.pipeline.passes import P, Pass, Stage
from beliefscope.collector.pipeline.pool import Crashed
from beliefscope.collector.pipeline.process.job import Lost
from beliefscope.collector.pipeline.translating import Translating
from beliefscope.collector.pipeline.work_queue import AnalysisFailed, Moved, WorkQueue

# Every read and write of the store has a fixed cost, so work that nobody waits for is gathered for this long.
_GATHERING = 0.1
# Those that failed together come apart, in case the store refuses a row of one of them.
_AFTER_A_FAILURE = 1.0, 3.0
_MOST_CRASHES = 5
_SECONDS_TO_FINISH = 5

_logger = logging.getLogger("beliefscope")


class Pipeline:
    """Each urgency is read by a thread of its own, so that no urgent work waits behind a large read."""

    def __init__(self, queue: WorkQueue, live: Live, analysing: Analysing, translating: Translating) -> None:
        self._queue, self._backlog, self._stopping = queue, queue.backlog, threading.Event()
        self._analysing = _Runner(analysing, queue, live, self._stopping)
        self._translating = _Runner(translating, queue, live, self._stopping)
        loops: list[Callable[[], None]] = [self._analysing.store, self._translating.store]
        loops += [partial(self._read, urgency) for urgency in Urgency]
        self._threads = [
            threading.Thread(target=self._repeat, args=[each], name="beliefscope-pipeline", daemon=True)
            for each in loops
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """What is under way is left, and is found in the store again."""
        self._stopping.set()
        self._backlog.close()
        for runner in (self._analysing, self._translating):
            runner.wake()
        for thread in self._threads:
            thread.join(_SECONDS_TO_FINISH)

    def _repeat(self, work: Callable[[], None]) -> None:
        """No variable keeps one round's work during the next wait, since it may be erased meanwhile."""
        while not self._stopping.is_set():
            work()

    def _read(self, urgency: Urgency) -> None:
        conversations, foreign = list[Item](), list[Item]()
        for item in self._backlog.take(urgency, timeout=0.5):
            if self._queue.term(item.key):
                (conversations if item.key.kind == "conversation" else foreign).append(item)
            else:
                _pass_on(self._queue, item)
        self._analysing.begin(conversations)
        self._translating.begin(foreign)
        if (conversations or foreign) and urgency is not Urgency.ASKED and not self._backlog.is_long(urgency):
            self._stopping.wait(_GATHERING)


class _Runner(Generic[P]):
    """Sees each item that it is given to its end, whatever its stage meets."""

    def __init__(self, stage: Stage[P], queue: WorkQueue, live: Live, stopping: threading.Event) -> None:
        self._stage, self._queue, self._live, self._stopping = stage, queue, live, stopping
        self._changed = threading.Condition()
        self._running: set[P] = set()
        self._finished: list[P] = []

    def begin(self, items: list[Item]) -> None:
        try:
            passes = self._stage.begin(items) if items else []
        except Exception as error:
            self._retry(items, error)
            return
        with self._changed:
            self._running.update(passes)
        for each in passes:
            if each.comes_again:
                self._end(each)
                self._running.discard(each)
            for future in each.futures:
                future.add_done_callback(partial(self._note, each))
            self._note(each)

    def store(self) -> None:
        gathered = self._gathered()
        self._finish([each for each in gathered if self._is_sound(each)])
        for each in gathered:  # their callbacks make a cycle, which would keep the results in memory
            each.futures.clear()

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _finish(self, passes: list[P]) -> None:
        try:
            if passes:
                self._stage.finish(passes)
        except Exception as error:
            self._retry([each.item for each in passes], error)
        else:
            for each in passes:
                self._end(each)

    def _note(self, each: P, _: Future[Any] | None = None) -> None:
        with self._changed:
            if each in self._running and all(future.done() for future in each.futures):
                self._running.remove(each)
                self._finished.append(each)
                if len(self._finished) == 1 or not self._running or each.item.askers:
                    self._changed.notify_all()

    def _gathered(self) -> list[P]:
        with self._changed:
            self._changed.wait_for(lambda: self._finished or self._stopping.is_set())
            self._changed.wait_for(lambda: not self._running or any(e.item.askers for e in self._finished), _GATHERING)
            passes, self._finished = self._finished, []
        return [] if self._stopping.is_set() else passes

    def _is_sound(self, each: P) -> bool:
        """Deal with it if one of its jobs has failed."""
        if (error := next(filter(None, (future.exception() for future in each.futures)), None)) is None:
            return True
        for resident in each.residents:
            self._live.residents.drop(resident)
        assert isinstance(error, Exception)
        each.item.crashes += isinstance(error, Crashed)
        if isinstance(error, Lost):
            self._live.backlog.put_back(each.item)
        elif isinstance(error, AnalysisFailed) or each.item.crashes > _MOST_CRASHES:
            _logger.error("The %s %r could not be analysed: %s", each.item.key.kind, each.item.key.name, error)
            with suppress(StoreUnavailable):
                self._stage.give_up(each)
            self._live.backlog.done(each.item, AnalysisFailed(str(error)))
        elif isinstance(error, Crashed):
            self._live.backlog.put_back(each.item, _spread(each.item))
        else:
            self._retry([each.item], error)
        return False

    def _end(self, each: Pass) -> None:
        if isinstance(each.error, Moved):
            _pass_on(self._queue, each.item)
        elif each.comes_again:
            self._live.backlog.put_back(each.item, each.pause)
        else:
            self._live.backlog.done(each.item, each.error)

    def _retry(self, items: list[Item], error: Exception) -> None:
        if not (is_passing := isinstance(error, StoreUnavailable)):
            _logger.error("A pass of the pipeline failed, and will be tried again.", exc_info=error)
        for item in items:
            item.crashes += not is_passing
            if item.crashes > _MOST_CRASHES:
                self._live.backlog.done(item, error)
            else:
                pause = random.uniform(*_AFTER_A_FAILURE) if is_passing else _spread(item)
                self._live.backlog.put_back(item, pause, error)


def _spread(item: Item) -> float:
    """Those that failed together come again at different times, so that only the one at fault keeps failing."""
    return random.uniform(0, 2.0 ** (item.crashes - 1)) * (item.crashes > 1)


def _pass_on(queue: WorkQueue, item: Item) -> None:
    queue.add([item.news])
    queue.backlog.done(item, Moved())
