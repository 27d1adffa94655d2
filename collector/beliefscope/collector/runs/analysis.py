"""A thread that keeps the stored verdicts, digests and outlines up to date."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from beliefscope.collector.engine import Engine, is_provisional
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.metrics import MEASURES_VERSION
from beliefscope.collector.runs.digest import digests_of, verdict_of
from beliefscope.collector.runs.outlines import outlines_of
from beliefscope.collector.runs.reading import Analyzed, Assembled, Window, analyzed, assembled, spans_by_run, windows
from beliefscope.collector.store import RunKey, Store, Verdict
from beliefscope.collector.store.rows import Digest, Outline

_RUNS_A_PASS = 200
_STEPS_A_READ = 10_000
_PAUSE = 0.2

_logger = logging.getLogger("beliefscope")


class Analysis:
    def __init__(self, store: Store, engine: Engine) -> None:
        self._store, self._engine = store, engine
        self._lock = threading.Lock()
        self._due: dict[RunKey, None] = {}
        # Stored runs to be worked out again. They wait while new spans are due, and leave once they are done.
        self._backlog: dict[RunKey, None] = {}
        self._with_models: set[RunKey] = set()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="beliefscope-analysis", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def touch(self, runs: Iterable[RunKey]) -> None:
        with self._lock:
            self._due.update(dict.fromkeys(runs))

    def redo(self, runs: Iterable[RunKey]) -> None:
        with self._lock:
            self._backlog.update(dict.fromkeys(runs))

    def waiting(self) -> int:
        """How many runs are yet to be worked out again."""
        with self._lock:
            return len(self._backlog.keys() | self._with_models)

    def _work(self) -> None:
        caught_up, pause = False, 0.0
        while not self._stopping.wait(pause):
            with self._lock:
                runs = list(islice(self._due, _RUNS_A_PASS))
                for run in runs:
                    del self._due[run]
                old = list(islice(self._backlog, _RUNS_A_PASS - len(runs)))
            began = time.monotonic()
            try:
                if not caught_up:  # what a crash or an older engine left behind
                    self.redo(self._store.unanalyzed(*self._engine.versions(), MEASURES_VERSION))
                    caught_up = True
                self._analyze_again(runs, old)
            except Exception as error:
                if not isinstance(error, StoreUnavailable):
                    _logger.exception("A pass of analysis failed, and will be tried again.")
                self.touch(runs)
                pause = 2.0
            else:
                # A long live run is due again at once, and mustn't keep the process busy all the time.
                pause = (
                    0.0
                    if self._backlog or len(runs) == _RUNS_A_PASS
                    else min(max(_PAUSE, time.monotonic() - began), 5.0)
                )

    def _analyze_again(self, runs: list[RunKey], old: list[RunKey]) -> None:
        versions = self._engine.versions()
        if runs or old:
            self._analyze(runs + old)
        with self._lock:
            # If the tuning changed meanwhile, they are not done.
            for run in old if versions == self._engine.versions() else ():
                self._backlog.pop(run, None)

    def _analyze(self, runs: list[RunKey]) -> None:
        for group in _grouped(windows(self._store, self._store.heads(runs), with_later=True)):
            spans = spans_by_run(self._store, [head for window in group for head in window.heads])
            verdicts, outlines = list[tuple[Verdict, Digest]](), list[Outline]()
            for window in group:
                if self._stopping.is_set():
                    return
                try:
                    together = assembled(window, spans)
                    results = self._judged(window, together)
                    digests = digests_of(results, [run for run, _ in together.values()])
                    verdicts += zip(map(verdict_of, results), digests, strict=True)
                    outlines += outlines_of(window, results, spans)
                except Exception:
                    _logger.exception("Run %r could not be analysed.", window.judged[-1].run_id)
            # Whoever sees a verdict can then open its run at once.
            self._store.add_outlines(outlines)
            self._store.add_verdicts(verdicts)

    def _judged(self, window: Window, runs: Assembled) -> Sequence[Analyzed]:
        """It never waits for the models, but comes back to the runs when they have answered."""
        keys = [head.key for head in window.judged]
        results = analyzed(self._engine, window, runs, 0, partial(self.touch, keys))
        models = self._engine.models
        waits = models and not models.failure and any(is_provisional(each.report) for each in results)
        with self._lock:
            (self._with_models.update if waits else self._with_models.difference_update)(keys)
        return results


def _grouped(each: Iterable[Window]) -> Iterator[list[Window]]:
    group: list[Window] = []
    steps = 0
    for window in each:
        group.append(window)
        steps += sum(head.steps for head in window.heads)
        if steps >= _STEPS_A_READ:
            yield group
            group, steps = [], 0
    if group:
        yield group
