"""Which runs are analysed together, and the loading of them."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Final, TypeAlias, cast

from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.store import Head, RunKey, SpanRow, Store, StoredSpan
from beliefscope.schemas.attributes import IMPORTED
from beliefscope.schemas.run import Outcome, Run, Status

ABANDONED_AFTER_MINUTES: Final = 30
# A run is analysed with its block of a conversation and the block before: 50 to 99 earlier runs.
BLOCK: Final = 50

_ABANDONED_AFTER = ABANDONED_AFTER_MINUTES * 60 * 10**9
_STEPS_A_READ = 2000

# A project, and the name that the store gives to some runs that share evidence.
Context: TypeAlias = tuple[str, str]
Assembled: TypeAlias = dict[Head, tuple[Run, Outcome | None]]


@dataclass(frozen=True, slots=True)
class Window:
    """Runs that are analysed together. The reports count for those in `judged`; the rest are their past.

    `first` is the place in the conversation at which it begins.
    """

    heads: tuple[Head, ...]
    judged: tuple[Head, ...]
    whole: bool
    first: int = 0

    @property
    def context(self) -> Context:
        return self.judged[0].project, self.judged[0].context


def context_of(row: SpanRow) -> Context:
    family = row.root_run_id or row.parent_run_id or row.run_id
    return row.project, f"conversation:{row.conversation}" if row.conversation else f"run:{family}"


def abandoned_at(head: Head) -> int:
    return head.received_at + _ABANDONED_AFTER


def status_of(head: Head) -> Status:
    return cast(Status, head.ending or ("abandoned" if time.time_ns() > abandoned_at(head) else "running"))


def conversations(store: Store, contexts: Collection[Context]) -> dict[Context, list[Head]]:
    """Return the runs of each, in order of starting."""
    found: dict[Context, list[Head]] = {context: [] for context in contexts}
    for head in sorted(store.heads_in({name for _, name in contexts}), key=lambda head: (head.started_at, head.run_id)):
        found.get((head.project, head.context), []).append(head)
    return found


def windows(store: Store, heads: Collection[Head]) -> Iterator[Window]:
    """Yield the windows that judge these runs."""
    wanted = {head.key for head in heads}
    for together in conversations(store, {(head.project, head.context) for head in heads}).values():
        yield from windows_in(together, {head.run_id for head in together if head.key in wanted})


def windows_in(heads: list[Head], wanted: Collection[str], *, with_later: bool = False) -> Iterator[Window]:
    """Yield those of one conversation that judge these runs and, `with_later`, those that have them as their past."""
    blocks = {at // BLOCK for at, head in enumerate(heads) if head.run_id in wanted}
    # The first two blocks are one window.
    for block in sorted({max(block + later, 1) for block in blocks for later in (0, with_later)}):
        past, end = (block - 1) * BLOCK, (block + 1) * BLOCK
        if judged := tuple(heads[block * BLOCK if past else 0 : end]):
            yield Window((*_parents(heads[:past], heads[past:end]), *heads[past:end]), judged, not past, past)


def _parents(earlier: list[Head], heads: list[Head]) -> list[Head]:
    """An agent that hands over hundreds of times is the past of every one of them."""
    wanted, found = {head.parent_run_id for head in heads} - {""}, []
    for head in reversed(earlier) if wanted else ():
        if head.run_id in wanted:
            wanted.add(head.parent_run_id)
            found.append(head)
    return found[::-1]


def grouped(windows: Iterable[Window]) -> Iterator[list[Window]]:
    """Yield as many at a time as make one read."""
    group, steps = list[Window](), 0
    for window in windows:
        size = sum(head.steps for head in window.heads)
        if group and steps + size > _STEPS_A_READ:
            yield group
            group, steps = [], 0
        group.append(window)
        steps += size
    if group:
        yield group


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


def assembled(store: Store, heads: Collection[Head]) -> Assembled:
    """Return the runs that are still there, in the same order, with their judgements."""
    spans = spans_by_run(store, heads)
    judgements = store.judgements.of_runs(spans) if store.judgements.setups() else {}
    runs = {head: assemble(spans[head.key]) for head in heads if head.key in spans}
    for head, (run, _) in runs.items():
        run.judgements = judgements.get(head.key, [])
    return runs


def says_imported(attributes: str) -> bool:
    """Whether a span's stored attributes say so, without the cost of parsing them."""
    return f'"{IMPORTED}":true' in attributes
