"""A thread that keeps the stored verdicts, digests and outlines up to date."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import dropwhile, islice
from typing import Protocol

from beliefscope.collector.engine import Engine, is_provisional
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.passes import Passes
from beliefscope.collector.runs.digest import digests_of, verdict_of
from beliefscope.collector.runs.duty import Duty
from beliefscope.collector.runs.outlines import outlines_of
from beliefscope.collector.runs.reading import (
    Analyzed,
    Assembled,
    Judged,
    Loaded,
    Remembering,
    Window,
    analyzed,
    parents_in,
    says_imported,
    windows,
)
from beliefscope.collector.store import Head, RunFilter, RunKey, SpanRow, Store, Verdict
from beliefscope.collector.store.judgements import Due
from beliefscope.collector.store.rows import Digest, Outline
from beliefscope.schemas.run import Identity

_RUNS_A_PASS = 200
# Few, since a live run that comes meanwhile has to wait for them.
_OLD_RUNS_A_PASS = 40
_STEPS_A_READ = 2000
_PAUSE = 0.1

_logger = logging.getLogger("beliefscope")


class Listener(Protocol):
    """`news` holds the runs that were analysed because spans had come, and not only anew."""

    def before_verdicts(self, results: Sequence[Analyzed], news: set[RunKey]) -> None: ...

    def after_verdicts(self, results: Sequence[Analyzed], news: set[RunKey]) -> None: ...


class Redoing(Protocol):
    def reconsider(self, runs: Iterable[RunKey]) -> None: ...

    def redo(self, runs: Iterable[RunKey]) -> None: ...

    def waiting(self) -> int: ...


class Analysis:
    """`runs_grew` is told of the runs with new spans, once their verdicts are stored.

    `judge_due` is then told of every run when the judge is to be asked about it.
    """

    def __init__(
        self,
        store: Store,
        engine: Engine,
        subjects: Remembering,
        duty: Duty,
        listener: Listener | None = None,
        runs_grew: Callable[[list[Identity]], object] = list,
    ) -> None:
        self._store, self._engine, self._listener, self._runs_grew = store, engine, listener, runs_grew
        self._subjects, self._duty = subjects, duty
        self.judge_due: Callable[[Mapping[RunKey, Due]], object] = len
        self._lock = threading.Lock()
        self._due: dict[RunKey, None] = {}
        # Due too, but nobody is waiting for an alert about them.
        self._unhurried: dict[RunKey, None] = {}
        # Stored runs to be worked out again. They wait while new spans are due, and leave once they are done.
        self._backlog: dict[RunKey, None] = {}
        self._with_models: set[RunKey] = set()
        self.passes, self._stopping = Passes(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="beliefscope-analysis", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def spans_stored(self, spans: Iterable[SpanRow]) -> None:
        runs = {RunKey(span.project, span.run_id): span.attributes for span in spans if span.run_id}
        self.runs_stored({run: says_imported(attributes) for run, attributes in runs.items()})

    def runs_stored(self, runs: Mapping[RunKey, bool]) -> None:
        """The runs with new spans, and whether each was imported."""
        self._touch([run for run, imported in runs.items() if imported], self._unhurried)
        self._touch([run for run in runs if run not in self._unhurried], self._due)

    def redo(self, runs: Iterable[RunKey]) -> None:
        self._touch(runs, self._backlog)

    def reconsider(self, runs: Iterable[RunKey]) -> None:
        """For runs whose verdict may change with no span of their own, and then raise an alert."""
        self._touch(runs, self._due)

    def pick_up(self, runs: Iterable[RunKey]) -> None:
        """For runs with spans that it may not have been told of."""
        self._touch((run for run in runs if run not in self._due and run not in self._backlog), self._unhurried)

    def waiting(self) -> int:
        """How many runs are yet to be worked out again."""
        with self._lock:
            return len(self._backlog.keys() | self._with_models)

    def queued(self) -> int:
        """How many runs wait, for whatever reason."""
        return len(self._due) + len(self._unhurried) + len(self._backlog)

    def _touch(self, runs: Iterable[RunKey], queue: dict[RunKey, None]) -> None:
        with self._lock:
            queue.update(dict.fromkeys(runs))

    def _work(self) -> None:
        caught_up, pause = False, 0.0
        while not self._stopping.wait(pause):
            with self._lock:
                live = _taken(self._due, _RUNS_A_PASS)
                room = min(_RUNS_A_PASS - len(live), _OLD_RUNS_A_PASS)
                unhurried = _taken(self._unhurried, room)
                old = list(islice(self._backlog, room - len(unhurried)))
            began = time.monotonic()
            try:
                if not caught_up:
                    self.redo(self._duty.left_behind())
                    caught_up = True
                with self.passes:
                    self._analyze_again(live, unhurried, old)
            except Exception as error:
                if not isinstance(error, StoreUnavailable):
                    _logger.exception("A pass of analysis failed, and will be tried again.")
                self._touch(live, self._due)
                self._touch(unhurried, self._unhurried)
                pause = 2.0
            else:
                # A long live run is due again at once, and mustn't keep the process busy all the time.
                is_behind = self._backlog or self._unhurried or len(live) == _RUNS_A_PASS
                pause = 0.0 if is_behind else min(max(_PAUSE, (time.monotonic() - began) / 4), 1.0)

    def _analyze_again(self, live: list[RunKey], unhurried: list[RunKey], old: list[RunKey]) -> None:
        versions = self._engine.versions()
        if heads := self._store.heads(live + unhurried + old):
            self._analyze(heads, {*live, *self._never_analysed(heads, {*unhurried, *old})})
        with self._lock:
            # If the tuning changed meanwhile, they are not done.
            for run in old if versions == self._engine.versions() else ():
                self._backlog.pop(run, None)

    def _never_analysed(self, heads: list[Head], among: set[RunKey]) -> Iterator[RunKey]:
        """The runs with spans that no verdict covers, as after a crash."""
        verdicts = self._store.listing.verdicts(among, RunFilter())
        for head in heads:
            if head.key in among and (head.key not in verdicts or not verdicts[head.key][0].covers(head)):
                yield head.key

    def _analyze(self, heads: list[Head], grown: set[RunKey]) -> None:
        # The short ones first, so that they don't wait for a long one.
        for group in grouped(sorted(windows(self._store, heads, with_later=True), key=_steps_in)):
            pause = self._engine.priority.giving_way()
            pause()
            read = [head for window in group for head in window.heads]
            loaded, parents = Loaded(self._store, group), parents_in(self._store, read)
            self._subjects.prepare(read)
            verdicts, outlines = list[tuple[Verdict, Digest]](), list[Outline]()
            judged, news, done = list[Analyzed](), set[RunKey](), list[Judged]()
            for window in group:
                if self._stopping.is_set():
                    return
                # New spans may change the verdict on their own run and on later ones, but not on those before.
                affected = {head.key for head in dropwhile(lambda head: head.key not in grown, window.heads)}
                try:
                    pause()
                    together = loaded.assembled(window)
                    results = self._judged(window, together, affected, pause)
                    pause()
                    digests = digests_of(
                        results, [run for run, _ in together.values()], parents[window.heads[0].project]
                    )
                    verdicts += zip(map(verdict_of, results), digests, strict=True)
                    outlines += outlines_of(window, results, loaded.spans)
                except StoreUnavailable:
                    raise
                except Exception:
                    _logger.exception("Run %r could not be analysed.", window.judged[-1].run_id)
                else:
                    judged += results
                    done.append(Judged([run for run, _ in together.values()], results, loaded.spans))
                    news |= affected
            self._subjects.record(done)
            kept = self._duty.kept(judged, news)
            judged = [each for each in judged if each.head.key in kept]
            if self._listener:
                self._listener.before_verdicts(judged, news)
            # Whoever sees a verdict can then open its run at once.
            self._store.add_outlines([each for each in outlines if each[:2] in kept])
            self._store.add_verdicts([each for each in verdicts if each[0][:2] in kept])
            if self._listener:
                self._listener.after_verdicts(judged, news)
            self._runs_grew([each.run.identity for each in judged if each.head.key in grown])
            self.judge_due({each.head.key: each.judging.due for each in judged if each.judging})

    def _judged(
        self, window: Window, runs: Assembled, affected: set[RunKey], pause: Callable[[], None]
    ) -> Sequence[Analyzed]:
        """It never waits for the models, but comes back to the runs when they have answered."""
        keys = [head.key for head in window.judged]

        def come_back() -> None:
            self._touch((key for key in keys if key in affected), self._due)
            self._touch((key for key in keys if key not in affected), self._unhurried)

        memories = self._subjects.memories([run for run, _ in runs.values()])
        results = analyzed(self._engine, window, runs, memories, 0, come_back, pause)
        models = self._engine.models
        waits = models and not models.failure and any(is_provisional(each.report) for each in results)
        with self._lock:
            (self._with_models.update if waits else self._with_models.difference_update)(keys)
        return results


def _taken(queue: dict[RunKey, None], count: int) -> list[RunKey]:
    runs = list(islice(queue, count))
    for run in runs:
        del queue[run]
    return runs


def _steps_in(window: Window) -> int:
    return sum(head.steps for head in window.heads)


def grouped(each: Iterable[Window]) -> Iterator[list[Window]]:
    group: list[Window] = []
    steps = 0
    for window in each:
        if group and steps + _steps_in(window) > _STEPS_A_READ:
            yield group
            group, steps = [], 0
        group.append(window)
        steps += _steps_in(window)
    if group:
        yield group
