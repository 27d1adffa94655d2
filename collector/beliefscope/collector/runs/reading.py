"""Loads runs together with those that they share evidence with, and analyses them."""

import hashlib
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias, cast

from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.analysis.measures import MEASURES_VERSION, measure
from beliefscope.collector.analysis.measures.changes import BeliefChange, changes_of
from beliefscope.collector.analysis.read.stated import with_stated_beliefs
from beliefscope.collector.engine import Engine
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.store import Head, RunKey, Store, StoredSpan
from beliefscope.schemas.measures import Measures
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Outcome, Run, Status
from beliefscope.schemas.standing import BeliefPoint

ABANDONED_AFTER_MINUTES = 30

# A run is analysed with its block of a conversation and the block before: 50 to 99 earlier runs.
_BLOCK = 50

Assembled: TypeAlias = dict[Head, tuple[Run, Outcome | None]]


@dataclass(frozen=True, slots=True)
class Window:
    """Runs that are analysed together. The reports count for those in `judged`; the rest are their past."""

    heads: tuple[Head, ...]
    judged: tuple[Head, ...]
    whole: bool

    def revision(self, engine_version: str) -> str:
        return hashlib.sha256(repr((self, engine_version, MEASURES_VERSION)).encode()).hexdigest()[:16]


@dataclass(slots=True)
class Analyzed:
    head: Head
    run: Run
    outcome: Outcome | None
    report: Report
    points: Sequence[BeliefPoint] = ()
    _changes: list[BeliefChange] | None = None
    _measures: Measures | None = None

    @property
    def changes(self) -> list[BeliefChange]:
        self._changes = self._changes or changes_of(with_stated_beliefs(self.run), self.points)
        return self._changes

    @property
    def measures(self) -> Measures:
        try:
            self._measures = self._measures or measure(self.run, self.changes, self.report, self.outcome)
        except Exception:  # which mustn't cost the run its verdict
            logging.getLogger("beliefscope").exception("Run %r could not be measured.", self.head.run_id)
            self._measures = Measures()
        return self._measures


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
    silent = time.time_ns() - head.received_at > ABANDONED_AFTER_MINUTES * 60 * 10**9
    return cast(Status, head.ending or ("abandoned" if silent else "running"))


def windows(store: Store, heads: Collection[Head], *, with_later: bool = False) -> Iterator[Window]:
    """The windows that judge these runs and, `with_later`, those that have them as their past."""
    wanted = {head.key for head in heads}
    groups: defaultdict[tuple[str, str], list[Head]] = defaultdict(list)
    for head in store.heads_in({head.context for head in heads}):
        groups[head.project, head.context].append(head)
    for group in groups.values():
        group.sort(key=lambda head: (head.started_at, head.run_id))
        blocks = {at // _BLOCK for at, head in enumerate(group) if head.key in wanted}
        for block in sorted(blocks | {block + with_later for block in blocks}):
            first, end = block * _BLOCK, (block + 1) * _BLOCK
            if judged := tuple(group[first:end]):
                past = max(first - _BLOCK, 0)
                yield Window((*_parents(group[:past], group[past:end]), *group[past:end]), judged, whole=block < 2)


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


def assembled(window: Window, spans: dict[RunKey, list[StoredSpan]]) -> Assembled:
    return {head: assemble(spans[head.key]) for head in window.heads if head.key in spans}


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
    reports, points = engine.examine(
        [run for run, _ in runs.values()], window.whole, wait, when_answered, pause, memories
    )
    pairs = zip(runs.items(), reports, strict=True)
    return [
        Analyzed(head, run, outcome, report, points[report.run_id])
        for (head, (run, outcome)), report in pairs
        if head in window.judged
    ]
