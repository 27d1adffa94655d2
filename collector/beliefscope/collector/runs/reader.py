"""Opens runs for the API. What it says is never behind the spans that were acknowledged."""

import json
import threading
import zlib
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, cast

from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.measures.changes import BeliefChange, by_step, changes_of
from beliefscope.collector.analysis.read.observations import steps_of
from beliefscope.collector.analysis.read.stated import with_stated_beliefs
from beliefscope.collector.engine import Engine, is_provisional
from beliefscope.collector.models.extraction.extractor import Extractor
from beliefscope.collector.models.extraction.overlay import Overlay
from beliefscope.collector.models.extraction.results import Results
from beliefscope.collector.runs.handovers import MAX_LISTED
from beliefscope.collector.runs.judging import as_of_now
from beliefscope.collector.runs.outlines import COURSE, MEASURES, Course, course_of
from beliefscope.collector.runs.reading import (
    MODELS_WAIT,
    Analyzed,
    Assembled,
    Loaded,
    Remembering,
    Window,
    analyzed,
    status_of,
    windows,
)
from beliefscope.collector.runs.replays import StoredTrial, with_replays
from beliefscope.collector.runs.views.lanes import lanes_of
from beliefscope.collector.runs.views.steps import step_detail
from beliefscope.collector.runs.views.timeline import with_drifted_handovers
from beliefscope.collector.store import Head, Store
from beliefscope.schemas.coverage import Coverage
from beliefscope.schemas.judging import WHY_UNJUDGED
from beliefscope.schemas.measures import CallGain, Measures
from beliefscope.schemas.recording import RECORDING_VERSION, Recording
from beliefscope.schemas.records import from_data
from beliefscope.schemas.replay import Replay
from beliefscope.schemas.report import DriftedHandover
from beliefscope.schemas.run import Run, Step
from beliefscope.schemas.views import StepDetail, Timeline

T = TypeVar("T")

_CACHED = 8


class _Memo:
    """Works each thing out once, however many requests want it at the same time."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks = defaultdict[Hashable, threading.Lock](threading.Lock)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._locks[key]:
            if (value := self._values.get(key)) is None:
                value = self._values[key] = make()
            return cast(T, value)

    def within(self, key: Hashable, state: Hashable) -> "_Memo":
        """A memo of its own, which starts afresh when the state changes."""
        with self._locks[key]:
            if key not in self._values or self._values[key][0] != state:
                self._values[key] = state, _Memo()
            return cast(_Memo, self._values[key][1])

    def forget(self, *keys: Hashable) -> None:
        for key in keys:
            self._values.pop(key, None)


class OpenRun:
    """Each part is loaded when it is first asked for. Callers must not change what they get."""

    def __init__(
        self,
        store: Store,
        engine: Engine,
        subjects: Remembering,
        head: Head,
        window: Window,
        results: Results,
        memo: _Memo,
        trial: StoredTrial | None = None,
        holdup: str | None = None,
    ) -> None:
        self.head, self.window, self.trial, self._subjects = head, window, trial, subjects
        self._holdup = holdup
        self._store, self._engine, self._memo = store, engine, memo
        self._revision = window.revision(engine.version(head.project))
        self._results, self._extraction_revision = results, "" if trial else results.revision(head)
        self._ledger_revision = f".{subjects.revision(head.project, head.subject)}" if head.subject else ""

    @property
    def run(self) -> Run:
        return self._assembled()[self.head][0]

    @property
    def changes(self) -> list[BeliefChange]:
        recorded = self._own("changes", lambda: changes_of(with_stated_beliefs(self.run), self._course().points))
        if (extracted := self._overlay()) is None:
            return recorded
        return self._shown("changes", lambda: sorted(recorded + extracted.changes, key=lambda change: change.step))

    @property
    def ledger(self) -> Ledger:
        def entered() -> Ledger:
            runs = [with_stated_beliefs(run) for run, _ in self._assembled().values()]
            return Ledger.of(runs, self.window.whole, self._engine.tuning(self.head.project))

        return self._memo.get("ledger", entered)

    @cached_property
    def replays(self) -> list[Replay]:
        bodies = self._store.replays.of_runs([self.head.key])[self.head.key]
        return [from_data(Replay, json.loads(each)) for each in bodies]

    @cached_property
    def _drifted_elsewhere(self) -> list[DriftedHandover]:
        """Hand-overs that aren't analysed with it: of another conversation, or far into a long one."""
        stored = {} if self.trial else self._store.listing.drifted_handovers([self.head.key], MAX_LISTED)
        here = {head.run_id for head in self.window.judged}
        return [each for each in stored.get(self.head.key, ()) if each.run_id not in here]

    def recording(self) -> Recording:
        """Later turns are left out, since a replay must not know of them."""
        own, judged = self._analyzed()
        reports, heads = {each.head: each.report for each in judged}, self.window.heads
        family = {own.head.run_id}
        for head in heads:
            family |= {head.run_id} if head.parent_run_id in family else set()
        last = max(at for at, head in enumerate(heads) if head.run_id in family)
        earlier = set(heads[: last + 1])
        runs = {head: run for head, (run, _) in self._assembled().items() if head in earlier}
        # The runs from before the window's own are there as evidence alone.
        unjudged = replace(own.report, score=0.0, drifted=None, findings=[], notes=[], coverage=Coverage(), judge=None)
        listed = [reports.get(head) or replace(unjudged, run_id=head.run_id, agent=head.agent) for head in runs]
        return Recording(RECORDING_VERSION, own.head.run_id, list(runs.values()), listed, self.window.whole)

    def revision(self, provisional: bool) -> str:
        replayed = f".{self.replays[0].replayed_at.timestamp()}" if self.replays else ""
        outside = self._extraction_revision + self._ledger_revision + replayed
        outside += f".{zlib.crc32(repr(handed).encode()):x}" if (handed := self._drifted_elsewhere) else ""
        outside += f".{zlib.crc32(repr((setups, self._holdup)).encode()):x}" if (setups := self.window.setups) else ""
        return f"{self._revision}.{status_of(self.head)}{'.rules' * provisional}{outside}"

    def timeline(self) -> Timeline:
        course = self._course()
        drawn = with_drifted_handovers(course.timeline, course.drifted_handovers + self._drifted_elsewhere)
        if provisional := is_provisional(drawn.report):
            self._memo.forget("analyzed", (self.head, "course"), (self.head, "measures"))
        drawn = replace(drawn, revision=self.revision(provisional))
        if status_of(self.head) == "abandoned":
            drawn.run, drawn.report = replace(drawn.run, status="abandoned"), replace(drawn.report, status="abandoned")
        if self.window.setups:
            drawn.report = replace(drawn.report, judge=as_of_now(drawn.report.judge, self._holdup))
        if extracted := self._overlay():
            drawn.lanes, drawn.extraction = drawn.lanes + lanes_of(extracted.changes), extracted.summary
        if self.replays:
            drawn.report, drawn.replays = with_replays(drawn.report, self.replays), self.replays
        if self.trial:
            drawn.run = replace(drawn.run, trial_of=self.trial.of, judge_status=None, judge_reason=None)
        return drawn

    def measures(self) -> Measures:
        def load() -> Measures:
            stored = self._store.outline(self.head.key, self._revision, "measures")
            return MEASURES.validate_json(stored) if stored else self._analyzed()[0].measures

        return self._own("measures", load)

    def step(self, number: int) -> StepDetail:
        steps = self._own("steps", lambda: {step.number: step for step in steps_of(self.run)})
        changes = self._shown("changes by step", lambda: by_step(self.changes)).get(number, [])
        gains = self._own("gains", self._gains).get(number, {})
        return self._shown(number, lambda: step_detail(self.run, steps.get(number, Step(number, 0, 0)), changes, gains))

    def _course(self) -> Course:
        def load() -> Course:
            if stored := self._store.outline(self.head.key, self._revision, "timeline"):
                return COURSE.validate_json(stored)
            return course_of(*self._analyzed(), self.window, self._revision)

        return self._own("course", load)

    def _gains(self) -> dict[int, dict[str, CallGain]]:
        gain, found = self.measures().information_gain, defaultdict[int, dict[str, CallGain]](dict)
        for each in gain.calls if gain else ():
            found[each.step][each.call_id] = each
        return found

    def _own(self, name: Hashable, make: Callable[[], T]) -> T:
        return self._memo.get((self.head, name), make)

    def _shown(self, name: Hashable, make: Callable[[], T]) -> T:
        """For what also changes as extraction goes on."""
        return self._memo.within((self.head, "shown"), self._extraction_revision).get(name, make)

    def _overlay(self) -> Overlay | None:
        if not self._extraction_revision:
            return None
        return self._shown("overlay", lambda: self._results.overlay(self.run, self._engine.tuning(self.head.project)))

    def _assembled(self) -> Assembled:
        if self.trial:
            return self.trial.runs
        return self._memo.get("runs", lambda: Loaded(self._store, [self.window]).assembled(self.window))

    def _analyzed(self) -> tuple[Analyzed, Sequence[Analyzed]]:
        def judge() -> Sequence[Analyzed]:
            memories = self._subjects.memories([run for run, _ in self._assembled().values()])
            return analyzed(self._engine, self.window, self._assembled(), memories, MODELS_WAIT)

        results = self._memo.get("analyzed", judge)
        return next(each for each in results if each.head == self.head), results


class Reader:
    """`judge_holdup` gives the reason why runs that wait for the judge have to, if there is one."""

    def __init__(self, store: Store, engine: Engine, subjects: Remembering, extractor: Extractor | None = None) -> None:
        self.judge_holdup: Callable[[], str | None] = lambda: WHY_UNJUDGED["off"]
        self._subjects = subjects
        self._store, self._engine, self._results = store, engine, Results(store, extractor)
        self._lock = threading.Lock()
        self._recent: OrderedDict[Hashable, tuple[Hashable, _Memo]] = OrderedDict()

    def forget(self) -> None:
        with self._lock:
            self._recent.clear()

    def open(self, run_id: str, project: str | None) -> OpenRun | None:
        head = self._store.head(run_id, project)
        window = next(windows(self._store, [head]), None) if head else None
        if head is None or window is None:
            return self._open_trial(run_id, project)
        head = next(each for each in window.judged if each.key == head.key)
        # A live run takes the place of what it was a moment ago, and not that of other runs.
        place, state = (
            window.judged[0].key,
            (window, self._engine.version(head.project), self._subjects.revision(head.project, head.subject)),
        )
        memo, holdup = self._memo(place, state), self.judge_holdup()
        return OpenRun(self._store, self._engine, self._subjects, head, window, self._results, memo, holdup=holdup)

    def _open_trial(self, run_id: str, project: str | None) -> OpenRun | None:
        if (row := self._store.replays.trial(run_id, project)) is None:
            return None
        memo = self._memo((row.project, row.replay_id, row.arm), (row.written_at, self._engine.version(row.project)))
        trial = memo.get("trial", lambda: StoredTrial(row))
        head = next(each for each in trial.runs if each.run_id == run_id)
        return OpenRun(self._store, self._engine, self._subjects, head, trial.window, self._results, memo, trial)

    def _memo(self, place: Hashable, state: Hashable) -> _Memo:
        with self._lock:
            was, memo = self._recent.pop(place, (None, _Memo()))
            self._recent[place] = state, (memo := memo if was == state else _Memo())
            while len(self._recent) > _CACHED:
                self._recent.popitem(last=False)
        return memo
