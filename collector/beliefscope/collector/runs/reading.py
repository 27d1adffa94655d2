"""Loads runs together with those that they share evidence with, and analyses them."""

import hashlib
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple, Protocol, cast

from beliefscope.collector.analysis.judge import Transcript
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.analysis.measures import MEASURES_VERSION, measure
from beliefscope.collector.analysis.measures.changes import BeliefChange, changes_of
from beliefscope.collector.analysis.read.stated import with_stated_beliefs
from beliefscope.collector.engine import Engine
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.runs.judging import JudgeState, state_of, with_reason
from beliefscope.collector.store import Head, RunKey, Store, StoredSpan
from beliefscope.collector.store.judgements import Progress, Setup
from beliefscope.collector.store.rows import TraceKey
from beliefscope.schemas.attributes import IMPORTED
from beliefscope.schemas.measures import Measures
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Outcome, Run, Status
from beliefscope.schemas.standing import BeliefPoint

ABANDONED_AFTER_MINUTES = 30
# How many seconds a reader waits for the text models.
MODELS_WAIT = 2.0

# A run is analysed with its block of a conversation and the block before: 50 to 99 earlier runs.
_BLOCK = 50

_ABANDONED_AFTER = ABANDONED_AFTER_MINUTES * 60 * 10**9


class Assembled(dict[Head, tuple[Run, Outcome | None]]):
    """A window's runs. `first_stored` has the time of each one's first span, where the store has had a judge."""

    first_stored: Mapping[Head, int] = {}


@dataclass(frozen=True, slots=True)
class Window:
    """Runs that are analysed together. The reports count for those in `judged`; the rest are their past.

    `setups` and `progress` are the judge's, so that a new judgement makes it another window.
    """

    heads: tuple[Head, ...]
    judged: tuple[Head, ...]
    whole: bool
    # Out of the revision, so that turning the judge on leaves the stored outlines valid.
    setups: tuple[Setup, ...] = field(default=(), repr=False)
    progress: tuple[tuple[RunKey, Progress], ...] = ()

    def revision(self, engine_version: str) -> str:
        return hashlib.sha256(repr((self, engine_version, MEASURES_VERSION)).encode()).hexdigest()[:16]


@dataclass(slots=True)
class Analyzed:
    head: Head
    run: Run
    outcome: Outcome | None
    report: Report
    points: Sequence[BeliefPoint] = ()
    # These three are set where the store has had a judge.
    judging: JudgeState | None = None
    first_stored: int = 0
    transcript: Callable[[], Transcript] = lambda: Transcript((), ((), {}))
    _changes: list[BeliefChange] | None = None
    _measures: Measures | None = None

    @property
    def abandoned_at(self) -> int:
        return self.head.received_at + _ABANDONED_AFTER

    @property
    def is_abandoned(self) -> bool:
        return not self.run.end and time.time_ns() >= self.abandoned_at

    @property
    def changes(self) -> list[BeliefChange]:
        self._changes = self._changes or changes_of(with_stated_beliefs(self.run), self.points)
        return self._changes

    @property
    def measures(self) -> Measures:
        try:
            self._measures = self._measures or measure(self.run, self._measured(), self.report, self.outcome)
        except Exception:  # which mustn't cost the run its verdict
            logging.getLogger("beliefscope").exception("Run %r could not be measured.", self.head.run_id)
            self._measures = Measures()
        return self._measures

    def _measured(self) -> list[BeliefChange]:
        """The beliefs that the judge named are left out, or a run would gain more for having been judged."""
        points = [each for each in self.points if each.tier != "judge"]
        return self.changes if len(points) == len(self.points) else changes_of(with_stated_beliefs(self.run), points)


class Judged(NamedTuple):
    """The runs of a window, the results of those that count, and the spans that were read."""

    runs: list[Run]
    results: Sequence[Analyzed]
    spans: Mapping[RunKey, Sequence[StoredSpan]]


class Remembering(Protocol):
    """The subjects' ledgers, as analysis needs them."""

    def memories(self, runs: Sequence[Run]) -> Memories: ...

    def prepare(self, heads: Collection[Head]) -> None: ...

    def revision(self, project: str, subject: str) -> int: ...

    def record(self, judged: Sequence[Judged]) -> None: ...


def status_of(head: Head) -> Status:
    silent = time.time_ns() - head.received_at > _ABANDONED_AFTER
    return cast(Status, head.ending or ("abandoned" if silent else "running"))


def windows(store: Store, heads: Collection[Head], *, with_later: bool = False) -> Iterator[Window]:
    """The windows that judge these runs and, `with_later`, those that have them as their past."""
    wanted = {head.key for head in heads}
    groups: defaultdict[tuple[str, str], list[Head]] = defaultdict(list)
    together, setups = store.heads_in({head.context for head in heads}), store.judgements.setups()
    progress = store.judgements.progress([head.key for head in together]) if setups else {}
    for head in together:
        groups[head.project, head.context].append(head)
    for group in groups.values():
        group.sort(key=lambda head: (head.started_at, head.run_id))
        blocks = {at // _BLOCK for at, head in enumerate(group) if head.key in wanted}
        for block in sorted(blocks | {block + with_later for block in blocks}):
            first, end = block * _BLOCK, (block + 1) * _BLOCK
            if judged := tuple(group[first:end]):
                past = max(first - _BLOCK, 0)
                read = (*_parents(group[:past], group[past:end]), *group[past:end])
                made = tuple((head.key, progress[head.key]) for head in read if head.key in progress)
                yield Window(read, judged, block < 2, setups, made)


def _parents(earlier: list[Head], heads: list[Head]) -> list[Head]:
    """An agent that hands over hundreds of times is the past of every one of them."""
    wanted, found = {head.parent_run_id for head in heads} - {""}, []
    for head in reversed(earlier) if wanted else ():
        if head.run_id in wanted:
            wanted.add(head.parent_run_id)
            found.append(head)
    return found[::-1]


def parents_in(store: Store, heads: Collection[Head]) -> defaultdict[str, dict[str, str | None]]:
    """By project, the parent of each run and of its ancestors. Only one in another conversation takes a query."""
    found, asked = defaultdict[str, dict[str, str | None]](dict), {head.key for head in heads}
    while heads:
        for head in heads:
            found[head.project][head.run_id] = head.parent_run_id
        missing = {RunKey(head.project, head.parent_run_id) for head in heads if head.parent_run_id} - asked
        heads, asked = store.heads(missing), asked | missing
    return found


def spans_by_run(store: Store, heads: Collection[Head]) -> dict[RunKey, list[StoredSpan]]:
    spans: defaultdict[RunKey, list[StoredSpan]] = defaultdict(list)
    for span in store.spans({head.key for head in heads}):
        spans[RunKey(span.project, span.run_id)].append(span)
    return spans


class Loaded:
    """The spans and the judgements of some windows, read at once."""

    def __init__(self, store: Store, windows: Collection[Window]) -> None:
        self.spans = spans_by_run(store, [head for window in windows for head in window.heads])
        answered = {run for window in windows for run, made in window.progress if made.answered_at}
        self._judgements = store.judgements.of_runs(answered)
        # A new translation stores old runs again, as imports, and the judge mustn't take them for new ones.
        heads = (head for window in windows if window.setups for head in window.heads if head.key in self.spans)
        imported = {
            _trace_of(head) for head in heads if any(says_imported(each.attributes) for each in self.spans[head.key])
        }
        self._translated = store.foreign.last_received(imported)

    def assembled(self, window: Window) -> Assembled:
        runs = Assembled((head, assemble(self.spans[head.key])) for head in window.heads if head.key in self.spans)
        if window.setups:
            runs.first_stored = {head: self._first_stored(head) for head in runs}
            for head, (run, _) in runs.items():
                run.judgements = self._judgements.get(head.key, [])
        return runs

    def _first_stored(self, head: Head) -> int:
        first = min(span.received_at for span in self.spans[head.key])
        return min(first, self._translated.get(_trace_of(head), first))


def says_imported(attributes: str) -> bool:
    """Whether a span's stored attributes say so, without the cost of parsing them."""
    return f'"{IMPORTED}":true' in attributes


def _trace_of(head: Head) -> TraceKey:
    """The trace that a translated run is named after."""
    return TraceKey(head.project, head.run_id.partition("-")[0])


def analyzed(
    engine: Engine,
    window: Window,
    runs: Assembled,
    memories: Memories,
    wait: float,
    when_answered: Callable[[], object] | None = None,
    pause: Callable[[], object] = object,
) -> Sequence[Analyzed]:
    """The last four are as for `Engine.examine`."""
    together = [run for run, _ in runs.values()]
    examined = engine.examine(together, window.whole, wait, when_answered, pause, memories)
    results = [
        Analyzed(head, run, outcome, report, examined.beliefs[report.run_id])
        for (head, (run, outcome)), report in zip(runs.items(), examined.reports, strict=True)
        if head in window.judged
    ]

    @cache
    def transcript() -> Transcript:
        return Transcript(together, examined, window.whole, engine.tuning(window.heads[0].project))

    progress = dict(window.progress)
    for each in results if window.setups else ():
        each.first_stored, each.transcript = runs.first_stored[each.head], transcript
        try:
            each.judging = state_of(each, progress.get(each.head.key, Progress()), window.setups)
        except Exception:  # which mustn't cost the run its verdict
            logging.getLogger("beliefscope").exception("Run %r could not be put to the judge.", each.head.run_id)
        else:
            each.report = replace(each.report, judge=with_reason(each.report.judge, each.judging))
    return results
