"""Opens runs for the API. It reads what the pipeline has stored, once that covers the spans that were acknowledged."""

import hashlib
import json
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.measures.changes import BeliefChange, by_step
from beliefscope.collector.analysis.read.observations import steps_of
from beliefscope.collector.analysis.read.stated import with_stated_beliefs
from beliefscope.collector.engine import Engine
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.models.extraction.extractor import Extractor
from beliefscope.collector.models.extraction.overlay import Overlay
from beliefscope.collector.models.extraction.results import Results as Extracted
from beliefscope.collector.models.judge.service import JudgeService
from beliefscope.collector.pipeline import Results, Staging, Stamps, WindowResults
from beliefscope.collector.runs.analyzed import Analyzed
from beliefscope.collector.runs.handovers import MAX_LISTED, by_ancestor, drifted_handovers
from beliefscope.collector.runs.judging import as_of_now
from beliefscope.collector.runs.replays import StoredTrial, with_replays
from beliefscope.collector.runs.stored import Details
from beliefscope.collector.runs.views.lanes import lanes_of
from beliefscope.collector.runs.views.steps import step_detail
from beliefscope.collector.runs.views.timeline import among, timeline, with_drifted_handovers
from beliefscope.collector.runs.windows import Assembled, Window, assembled, status_of, windows
from beliefscope.collector.store import Head, Store, SubjectKey
from beliefscope.schemas.coverage import Coverage
from beliefscope.schemas.judging import WHY_UNJUDGED
from beliefscope.schemas.measures import CallGain, Measures
from beliefscope.schemas.recording import RECORDING_VERSION, Recording
from beliefscope.schemas.records import from_data
from beliefscope.schemas.replay import Replay
from beliefscope.schemas.report import DriftedHandover
from beliefscope.schemas.run import Identity, Outcome, Run, Step
from beliefscope.schemas.views import StepDetail, Timeline

T = TypeVar("T")

# The runs that were opened last stay parsed, so that stepping through one is quick.
_CACHED = 8


class _Parsed:
    """Works each thing out once, however many requests want it at the same time."""

    def __init__(self, state: Hashable = None) -> None:
        self.state = state
        self._values: dict[Hashable, Any] = {}
        self._locks = defaultdict[Hashable, threading.Lock](threading.Lock)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._locks[key]:
            if key not in self._values:
                self._values[key] = make()
            return cast(T, self._values[key])

    def within(self, key: Hashable, state: Hashable) -> "_Parsed":
        """Return one of its own, which starts afresh when the state changes."""
        with self._locks[key]:
            if key not in self._values or self._values[key].state != state:
                self._values[key] = _Parsed(state)
            return cast(_Parsed, self._values[key])


@dataclass(frozen=True, slots=True)
class _Sources:
    store: Store
    engine: Engine
    results: Results
    staging: Staging
    extracted: Extracted
    judge: JudgeService | None


class OpenRun:
    """Each part is loaded when it is first asked for. Callers must not change what they get."""

    def __init__(
        self, sources: _Sources, head: Head, window: Window, parsed: _Parsed, trial: StoredTrial | None = None
    ) -> None:
        self.head, self.window, self.trial = head, window, trial
        self._sources, self._store, self._parsed, self._once = sources, sources.store, parsed, _Parsed()
        self._holdup = sources.judge.why_waiting() if sources.judge else WHY_UNJUDGED["off"]
        self._extraction = "" if trial else sources.extracted.revision(head)

    @property
    def run(self) -> Run:
        return self._own_run()[0]

    @property
    def changes(self) -> list[BeliefChange]:
        recorded = self._analyzed().changes
        if (extracted := self._overlay()) is None:
            return recorded
        return self._shown("changes", lambda: sorted(recorded + extracted.changes, key=lambda change: change.step))

    @property
    def ledger(self) -> Ledger:
        def entered() -> Ledger:
            runs = [with_stated_beliefs(run) for run, _ in self._window_runs().values()]
            return Ledger.of(runs, self.window.whole, self._sources.engine.tuning(self.head.project))

        return self._current("ledger", entered)

    @property
    def replays(self) -> list[Replay]:
        bodies = self._once.get("replays", lambda: self._store.replays.of_runs([self.head.key])[self.head.key])
        return [from_data(Replay, json.loads(each)) for each in bodies]

    def recording(self) -> Recording:
        """Later turns are left out, since a replay must not know of them."""
        reports, heads, family = self._results().reports, self.window.heads, {self.head.run_id}
        for head in heads:
            family |= {head.run_id} if head.parent_run_id in family else set()
        last = max(at for at, head in enumerate(heads) if head.run_id in family)
        earlier = set(heads[: last + 1])
        runs = {head: run for head, (run, _) in self._window_runs().items() if head in earlier}
        # The runs from before the window's own are there as evidence alone.
        own = reports[self.head.key].report
        unjudged = replace(own, score=0.0, drifted=None, findings=[], notes=[], coverage=Coverage(), judge=None)
        listed = [
            reports[head.key].report if head.key in reports else replace(unjudged, run_id=head.run_id, agent=head.agent)
            for head in runs
        ]
        return Recording(RECORDING_VERSION, self.head.run_id, list(runs.values()), listed, self.window.whole)

    def revision(self) -> str:
        """It doesn't wait for the pipeline."""
        return self._revision({} if self.trial else self._sources.results.stamps([self.window]))

    def timeline(self) -> Timeline:
        drawn = with_drifted_handovers(self._current("timeline", self._drawn), self._drifted_handovers())
        drawn = replace(drawn, revision=self._revision(self._stamps() or {}))
        if status_of(self.head) == "abandoned":
            drawn.run, drawn.report = replace(drawn.run, status="abandoned"), replace(drawn.report, status="abandoned")
        if not self.trial and self._store.judgements.setups():
            drawn.report = replace(drawn.report, judge=as_of_now(drawn.report.judge, self._holdup))
        if extracted := self._overlay():
            drawn.lanes, drawn.extraction = drawn.lanes + lanes_of(extracted.changes), extracted.summary
        if replays := self.replays:
            drawn.report, drawn.replays = with_replays(drawn.report, replays), replays
        if self.trial:
            drawn.run = replace(drawn.run, trial_of=self.trial.of, judge_status=None, judge_reason=None)
        return drawn

    def measures(self) -> Measures:
        return self._details().measures or self._analyzed().measures

    def step(self, number: int) -> StepDetail:
        steps = self._parsed.get("steps", lambda: {step.number: step for step in steps_of(self.run)})
        changes = self._shown("changes by step", lambda: by_step(self.changes)).get(number, [])
        gains = self._current("gains", self._gains).get(number, {})
        return step_detail(self.run, steps.get(number, Step(number, 0, 0)), changes, gains)

    def _stamps(self) -> Stamps | None:
        """Return them once they are current, or None if the run has no stored results to go by."""

        def current() -> Stamps | None:
            try:
                self._ledger_rows()
                return self._sources.results.catch_up([self.window], [self.head])
            except StoreUnavailable:  # as on a full disk, where runs can still be read
                return None

        return None if self.trial else self._once.get("stamps", current)

    def _results(self) -> WindowResults:
        def read() -> WindowResults:
            results, judged = self._sources.results, self.window.judged
            if self._stamps() is not None and self.head.key in (stored := results.read(judged, [self.head])).details:
                return stored
            if self.head not in (runs := self._window_runs()):
                raise StoreUnavailable("the run is being deleted")
            examined = results.examine(self.window, runs)
            return replace(examined, reports={h.key: examined.reports[h.key] for h in judged if h in runs})

        return self._current("results", read)

    def _details(self) -> Details:
        return self._results().details[self.head.key]

    def _analyzed(self) -> Analyzed:
        def made() -> Analyzed:
            own = self._results().reports[self.head.key]
            return Analyzed(self.head, *self._own_run(), own.report, self._details().points, own.judge_reason)

        return self._current("analyzed", made)

    def _drawn(self) -> Timeline:
        reports = self._results().reports
        return among(
            self._details().timeline or timeline(self._analyzed()), reports[self.head.key], [*reports.values()]
        )

    def _drifted_handovers(self) -> list[DriftedHandover]:
        parents = {head.run_id: head.parent_run_id for head in self.window.heads}
        judged = ((_identity(each.head), each.report) for each in self._results().reports.values())
        return by_ancestor(drifted_handovers(judged, parents))[self.head.run_id] + self._drifted_elsewhere()

    def _drifted_elsewhere(self) -> list[DriftedHandover]:
        """Hand-overs that aren't analysed with it: of another conversation, or far into a long one."""
        listing, key, here = self._store.listing, self.head.key, {head.run_id for head in self.window.judged}
        stored = {} if self.trial else self._once.get("handed", lambda: listing.drifted_handovers([key], MAX_LISTED))
        return [each for each in stored.get(key, ()) if each.run_id not in here]

    def _ledger_rows(self) -> int:
        """Claims that wait to be staged may change the run's verdict, so this has them staged."""
        key = SubjectKey(self.head.project, self.head.subject)
        return self._once.get("ledger", lambda: self._sources.staging.current(key).rows) if key.subject else 0

    def _revision(self, stamps: Stamps) -> str:
        judge = (setups := self._store.judgements.setups()) and (setups, self._holdup)
        replayed = [each.replayed_at for each in self.replays[:1]]
        outside = self._extraction, self._ledger_rows(), replayed, self._drifted_elsewhere(), judge
        return hashlib.sha256(repr((self._state(stamps), status_of(self.head), outside)).encode()).hexdigest()[:16]

    def _state(self, stamps: Stamps) -> Hashable:
        fingerprints = tuple(stamps[head.key].fingerprint for head in self.window.judged if head.key in stamps)
        return self.window, self._sources.engine.version(self.head.project), fingerprints

    def _gains(self) -> dict[int, dict[str, CallGain]]:
        gain, found = self.measures().information_gain, defaultdict[int, dict[str, CallGain]](dict)
        for each in gain.calls if gain else ():
            found[each.step][each.call_id] = each
        return found

    def _current(self, name: Hashable, make: Callable[[], T]) -> T:
        """For what changes with the results. Those that aren't stored are kept only for this request."""
        stamps = self._stamps()
        kept = (
            self._once.within("results", None)
            if stamps is None
            else self._parsed.within("results", self._state(stamps))
        )
        return kept.get(name, make)

    def _shown(self, name: Hashable, make: Callable[[], T]) -> T:
        """For what also changes as extraction goes on."""
        return self._current("shown", _Parsed).within("shown", self._extraction).get(name, make)

    def _overlay(self) -> Overlay | None:
        if not self._extraction:
            return None
        extracted, results = self._sources.extracted, self._sources.results
        return self._shown("overlay", lambda: extracted.overlay(self.run, results.findings_in))

    def _own_run(self) -> tuple[Run, Outcome | None]:
        runs = self.trial.runs if self.trial else self._parsed.get("run", lambda: assembled(self._store, [self.head]))
        if self.head not in runs:
            raise StoreUnavailable("the run is being deleted")
        return runs[self.head]

    def _window_runs(self) -> Assembled:
        return self.trial.runs if self.trial else assembled(self._store, self.window.heads)


class Reader:
    def __init__(
        self,
        store: Store,
        engine: Engine,
        results: Results,
        staging: Staging,
        extractor: Extractor | None,
        judge: JudgeService | None,
    ) -> None:
        self._store, self._sources = (
            store,
            _Sources(store, engine, results, staging, Extracted(store, extractor), judge),
        )
        self._lock = threading.Lock()
        self._recent: OrderedDict[Hashable, _Parsed] = OrderedDict()

    def forget(self) -> None:
        with self._lock:
            self._recent.clear()

    def open(self, run_id: str, project: str | None) -> OpenRun | None:
        head = self._store.head(run_id, project)
        window = next(windows(self._store, [head]), None) if head else None
        if head is None or window is None:
            return self._open_trial(run_id, project)
        head = next(each for each in window.judged if each.key == head.key)
        return OpenRun(self._sources, head, window, self._parsed(head))

    def _open_trial(self, run_id: str, project: str | None) -> OpenRun | None:
        if (row := self._store.replays.trial(run_id, project)) is None:
            return None
        trial = StoredTrial(row)
        head = next(each for each in trial.runs if each.run_id == run_id)
        return OpenRun(self._sources, head, trial.window, _Parsed(), trial)

    def _parsed(self, head: Head) -> _Parsed:
        """A live run takes the place of what it was a moment ago, and not that of other runs."""
        with self._lock:
            was = self._recent.pop(head.key, None)
            self._recent[head.key] = parsed = was if was and was.state == head else _Parsed(head)
            while len(self._recent) > _CACHED:
                self._recent.popitem(last=False)
        return parsed


def _identity(head: Head) -> Identity:
    root = head.context.removeprefix("run:") if head.context.startswith("run:") else None
    return Identity(head.run_id, head.agent, head.project, parent_run_id=head.parent_run_id or None, root_run_id=root)
