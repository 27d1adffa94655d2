"""A thread that keeps the verdicts in the run list up to date."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import islice

from beliefscope.collector.drift import ENGINE_VERSION
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.runs.reading import Analyzed, Window, analyzed, spans_by_run, windows
from beliefscope.collector.store import RunKey, Store, Verdict

_RUNS_A_PASS = 200
_STEPS_A_READ = 10_000
_PAUSE = 0.2

_logger = logging.getLogger("beliefscope")


class Analysis:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._due: dict[RunKey, None] = {}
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

    def _work(self) -> None:
        caught_up, pause = False, 0.0
        while not self._stopping.wait(pause):
            with self._lock:
                runs = list(islice(self._due, _RUNS_A_PASS))
                for run in runs:
                    del self._due[run]
            began = time.monotonic()
            try:
                if not caught_up:  # what a crash or an older engine left behind
                    self.touch(self._store.unanalyzed(ENGINE_VERSION))
                    caught_up = True
                if runs:
                    self._analyze(runs)
            except StoreUnavailable:
                self.touch(runs)
                pause = 2.0
            else:
                # A long live run is due again at once, and mustn't keep the process busy all the time.
                pause = 0.0 if len(runs) == _RUNS_A_PASS else min(max(_PAUSE, time.monotonic() - began), 5.0)

    def _analyze(self, runs: list[RunKey]) -> None:
        for group in _grouped(windows(self._store, self._store.heads(runs), with_later=True)):
            spans = spans_by_run(self._store, [head for window in group for head in window.heads])
            verdicts: list[Verdict] = []
            for window in group:
                if self._stopping.is_set():
                    return
                try:
                    verdicts += map(verdict_of, analyzed(window, spans))
                except Exception:
                    _logger.exception("Run %r could not be analysed.", window.judged[-1].run_id)
            self._store.add_verdicts(verdicts)


def verdict_of(result: Analyzed) -> Verdict:
    head, report = result.head, result.report
    kind, summary = (report.findings[0].kind, report.findings[0].summary) if report.findings else ("", "")
    return Verdict(
        head.project,
        head.run_id,
        report.engine_version,
        head.received_at,
        report.steps,
        len(report.gaps),
        report.score,
        report.drifted,
        kind,
        summary,
    )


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
