"""Loads runs together with those that they share evidence with, and analyses them."""

import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from beliefscope.collector.engine import Engine, is_provisional
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.store import Head, RunKey, Store, StoredSpan
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Outcome, Run

ABANDONED_AFTER_MINUTES = 30

# A run is analysed with its block of a conversation and the block before: 50 to 99 earlier runs.
_BLOCK = 50
_CACHED = 8
_MODELS_WAIT = 2.0


@dataclass(frozen=True, slots=True)
class Window:
    """Runs that are analysed together. The reports count for those in `judged`; the rest are their past."""

    heads: tuple[Head, ...]
    judged: tuple[Head, ...]
    whole: bool


@dataclass(frozen=True, slots=True)
class Analyzed:
    head: Head
    run: Run
    outcome: Outcome | None
    report: Report
    descendants: tuple[Report, ...] = ()


def is_abandoned(head: Head) -> bool:
    return not head.ending and time.time_ns() - head.received_at > ABANDONED_AFTER_MINUTES * 60 * 10**9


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


def spans_by_run(store: Store, heads: Collection[Head]) -> dict[RunKey, list[StoredSpan]]:
    spans: defaultdict[RunKey, list[StoredSpan]] = defaultdict(list)
    for span in store.spans({head.key for head in heads}):
        spans[RunKey(span.project, span.run_id)].append(span)
    return spans


def analyzed(
    engine: Engine,
    window: Window,
    spans: dict[RunKey, list[StoredSpan]],
    wait: float,
    when_answered: Callable[[], object] | None = None,
) -> Sequence[Analyzed]:
    """The last two are as for `Engine.analyze`."""
    assembled = {head: assemble(spans[head.key]) for head in window.heads if head.key in spans}
    reports = engine.analyze([run for run, _ in assembled.values()], window.whole, wait, when_answered)
    pairs = zip(assembled.items(), reports, strict=True)
    return [Analyzed(head, run, outcome, report) for (head, (run, outcome)), report in pairs if head in window.judged]


class Reader:
    """Answers from the spans themselves, so that what it says is never behind what was acknowledged."""

    def __init__(self, store: Store, engine: Engine) -> None:
        self._store, self._engine = store, engine
        self._lock = threading.Lock()
        self._recent: OrderedDict[tuple[Window, str], Sequence[Analyzed]] = OrderedDict()

    def read(self, run_id: str, project: str | None) -> Analyzed | None:
        head = self._store.head(run_id, project)
        window = next(windows(self._store, [head]), None) if head else None
        if head is None or window is None:
            return None
        key = window, self._engine.version(head.project)
        with self._lock:
            results = self._recent.pop(key, None)
        results = results or analyzed(self._engine, window, spans_by_run(self._store, window.heads), _MODELS_WAIT)
        with self._lock:
            if not any(is_provisional(each.report) for each in results):
                self._recent[key] = results
            while len(self._recent) > _CACHED:
                self._recent.popitem(last=False)
        found = next((each for each in results if each.head.key == head.key), None)
        if found is None:
            return None
        family, descendants = {run_id}, []
        for each in results:  # in order of starting, so parents come first
            if each.head.parent_run_id in family:
                family.add(each.head.run_id)
                descendants.append(each.report)
        report = replace(found.report, status="abandoned") if is_abandoned(found.head) else found.report
        return replace(found, report=report, descendants=tuple(descendants))
