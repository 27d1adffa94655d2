"""Writes the claims of analysed runs into the ledgers. No claim gets there before its run has been judged."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from beliefscope.collector.pipeline.news import Urgency, news_of_runs
from beliefscope.collector.pipeline.unstaged import Waiting
from beliefscope.collector.pipeline.work_queue import AnalysisFailed, WorkQueue
from beliefscope.collector.store import Head, RunKey, Store, SubjectKey
from beliefscope.collector.store.extractions import ExtractedStep
from beliefscope.collector.store.subjects import SubjectRun
from beliefscope.collector.subjects.claiming import Claimed
from beliefscope.collector.subjects.frozen import frozen_claims
from beliefscope.collector.subjects.ledgers import Ledger, Ledgers, Revision
from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.ledger import Claim, LedgerEntry
from beliefscope.schemas.run import Run

_LOCKS = 64


class Staging:
    """`lock` is held while it writes. It `extracts` if a model may be finding claims in runs."""

    def __init__(self, store: Store, queue: WorkQueue, ledgers: Ledgers, unstaged: Waiting, extracts: bool) -> None:
        self.ledgers, self.lock = ledgers, ledgers.lock
        self._store, self._queue, self._unstaged, self._extracts = store, queue, unstaged, extracts
        # So that the recalls of one subject share the work of catching up.
        self._catching_up = [threading.Lock() for _ in range(_LOCKS)]

    def current(self, key: SubjectKey) -> Ledger:
        """With every claim whose span has been acknowledged. Don't call it with `lock` held."""
        self.catch_up(key)
        return self.ledgers.fresh([key])[key]

    def catch_up(self, key: SubjectKey, but: Collection[str] = ()) -> None:
        """Have the subject's runs that may hold new claims analysed next, and wait for that."""
        if all(run.run_id in but for run in self._unstaged.of(key)):
            return
        with self._catching_up[hash(key) % _LOCKS]:
            waiting = {run: mark for run, mark in self._unstaged.of(key).items() if run.run_id not in but}
            with suppress(AnalysisFailed):  # which mustn't cost the subject every recall from now on
                self._queue.catch_up(news_of_runs(self._store.heads(waiting), Urgency.ASKED))
            for run, mark in waiting.items():
                self._unstaged.settle(key, run, mark)

    def add(self, key: SubjectKey, revisions: Sequence[Revision]) -> None:
        """Entries that come from no run."""
        self.ledgers.append({key: revisions})
        self._reconsider({key: revisions})

    def extracted(self, heads: Collection[Head]) -> dict[RunKey, dict[int, ExtractedStep]]:
        runs = {head.key for head in heads if head.subject and self.ledgers.ontologies.of(head.project).keys}
        return self._store.extractions.of_runs(runs) if runs and self._has_extractions else {}

    def record(
        self,
        claims: Sequence[Claimed],
        involvement: Sequence[SubjectRun],
        rested_on: Sequence[tuple[Sequence[Head], Mapping[SubjectKey, int]]],
    ) -> None:
        """Before the verdicts are stored. `rested_on` has, for some runs, the rows of the ledgers that they saw."""
        if not (read := {key for _, rows in rested_on for key in rows}):
            return
        with self.lock:
            ledgers = self.ledgers.fresh({each.key for each in claims})
            changes = defaultdict[SubjectKey, list[Revision]](list)
            for each in claims:
                changes[each.key] += _changed(ledgers[each.key], each.run, each.claims, each.through)
            self.ledgers.append(changes)
            try:
                self._store.subjects.add_runs(involvement)
            finally:  # the next try would find nothing new in the ledger
                self._reconsider(changes)
        # Whoever has appended meanwhile may have looked for these runs before they were there to find.
        now = self.ledgers.fresh(read)
        for heads, rows in rested_on:
            if any(now[key].rows != seen + len(changes.get(key, ())) for key, seen in rows.items()):
                self._queue.reconsider(heads)

    def analysed(self, heads: Iterable[Head]) -> None:
        for head in (head for head in heads if head.subject):
            self._unstaged.analysed(SubjectKey(head.project, head.subject), head)

    def _reconsider(self, changes: Mapping[SubjectKey, Sequence[Revision]]) -> None:
        """Another agent may have acted between a claim and its arrival."""
        if since := {key: min(nanoseconds(each.entry.at) for each in new) for key, new in changes.items() if new}:
            makers = ((key, {getattr(each.entry, "run_id", None) for each in new}) for key, new in changes.items())
            # A run's verdict doesn't rest on its own claims.
            alone = {(key.project, *runs) for key, runs in makers if len(runs) == 1}
            # By their heads, so that whoever opens one of them next finds its conversation waiting.
            self._queue.reconsider(self._store.heads({*self._store.subjects.runs_ending_after(since)} - alone))

    @cached_property
    def _has_extractions(self) -> bool:
        return self._extracts or self._store.extractions.exist()


def _changed(ledger: Ledger, run: Run, claims: Sequence[Claim], through: int) -> Iterator[Revision]:
    """What the ledger lacks. A judgement that rests on fewer spans than the stored one changes nothing."""
    stored = ledger.of_run.get(run.identity.run_id, {})
    now = {claim.id: claim for claim in frozen_claims(run, claims, stored)}
    gone = {name: replace(old, withdrawn=True) for name, old in stored.items() if name not in now}
    for name, claim in (now | gone).items():
        if (old := ledger.latest.get(name)) is None:
            yield Revision(claim, through)
        elif old.through <= through and (again := _no_later(claim, old.entry)) != old.entry:
            yield Revision(again, through)


def _no_later(claim: Claim, stored: LedgerEntry) -> Claim:
    """A step that is sent again ends later and arrives later, and its claims mustn't move with it."""
    if isinstance(stored, Claim) and claim.at > stored.at:
        return replace(claim, at=stored.at, stated_at=stored.stated_at)
    return claim
