"""Writes the claims of analysed runs into the ledgers. No claim gets there before its run has been judged."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from beliefscope.collector.analysis.ledger.events import Shift
from beliefscope.collector.analysis.ledger.ledger import Ledger as RunLedger
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.analysis.read.stated import with_stated_beliefs
from beliefscope.collector.engine import Engine
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.runs.reading import Analyzed, Judged, Loaded, analyzed, windows
from beliefscope.collector.store import Head, RunKey, Store, SubjectKey
from beliefscope.collector.store.extractions import ExtractedStep
from beliefscope.collector.store.subjects import SubjectRun
from beliefscope.collector.subjects.arrivals import Arrivals
from beliefscope.collector.subjects.claims import declared_claims, makes_claims
from beliefscope.collector.subjects.extracted import extracted_claims
from beliefscope.collector.subjects.frozen import frozen_claims
from beliefscope.collector.subjects.involvement import involvement, subjects_of
from beliefscope.collector.subjects.ledgers import Ledger, Ledgers, Revision
from beliefscope.collector.subjects.quarantine import Quarantines
from beliefscope.collector.subjects.unstaged import Waiting
from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.ledger import Claim, LedgerEntry
from beliefscope.schemas.run import Run

_LOCKS = 64

_logger = logging.getLogger("beliefscope")


class Staging:
    """`judge_again` is given the runs whose verdict a new entry may change. `lock` is held while it writes."""

    def __init__(self, store: Store, engine: Engine, ledgers: Ledgers, unstaged: Waiting, extracts: bool) -> None:
        self.ledgers, self.lock = ledgers, ledgers.lock
        self.judge_again: Callable[[Iterable[RunKey]], object] = list
        self._store, self._engine, self._extracts = store, engine, extracts
        self._unstaged = unstaged
        # So that the recalls of one subject share the work of catching up.
        self._catching_up = [threading.Lock() for _ in range(_LOCKS)]

    def current(self, key: SubjectKey) -> Ledger:
        """With every claim whose span has been acknowledged. It doesn't wait for the background analysis."""
        self._catch_up(key)
        return self.ledgers.of(key)

    def memories(self, runs: Sequence[Run]) -> Memories:
        """For runs of one project."""
        ledgers = self.ledgers.load([SubjectKey(runs[0].identity.project, name) for name in subjects_of(runs)])
        return {key.subject: ledger.state for key, ledger in ledgers.items() if ledger.rows}

    def prepare(self, heads: Collection[Head]) -> None:
        """Reads at once the ledgers that these runs will need."""
        self.ledgers.load({SubjectKey(head.project, head.subject) for head in heads if head.subject})

    def revision(self, project: str, subject: str) -> int:
        """Of the subject's ledger, once it is current. A run with no subject has an empty one."""
        return self.current(SubjectKey(project, subject)).rows if subject else 0

    def record(self, judged: Sequence[Judged]) -> None:
        """For the background analysis, before it stores the verdicts: a run that has one has been staged."""
        with self.lock:
            changes = self._append(judged)
            results = [each for together in judged for each in together.results]
            self._store.subjects.add_runs([row for each in results for row in self._involvement(each)])
        self._recorded(judged, changes)
        for each in results:
            if key := _subject_of(each):
                self._unstaged.analysed(key, each.head)

    def add(self, key: SubjectKey, revisions: Sequence[Revision]) -> None:
        """Entries that come from no run."""
        self.ledgers.append({key: revisions})
        self._reconsider({key: revisions})

    def _catch_up(self, key: SubjectKey) -> None:
        if self._unstaged.of(key):
            with self._catching_up[hash(key) % _LOCKS]:
                if waiting := self._unstaged.of(key):
                    self._reconsider(self._append(list(self._judged(waiting))))
                for run, mark in waiting.items():
                    self._unstaged.settle(key, run, mark)

    def _recorded(self, judged: Sequence[Judged], changes: Mapping[SubjectKey, Sequence[Revision]]) -> None:
        self._reconsider(changes)

    def _involvement(self, result: Analyzed) -> Iterator[SubjectRun]:
        return involvement(result, self.ledgers.of(key).state if (key := _subject_of(result)) else None)

    def _judged(self, wanted: Collection[RunKey]) -> Iterator[Judged]:
        found = list(windows(self._store, self._store.heads(wanted)))
        loaded = Loaded(self._store, found)
        for window in found:
            try:
                if together := loaded.assembled(window):
                    runs = [run for run, _ in together.values()]
                    # A recall waits for this, and needn't know which runs the judge has yet to read.
                    results = analyzed(self._engine, replace(window, setups=()), together, self.memories(runs), 0)
                    yield Judged(runs, results, loaded.spans)
            except StoreUnavailable:
                raise
            except Exception:  # which mustn't cost the subject every recall from now on
                _logger.exception("Run %r could not be judged for its claims.", window.judged[-1].run_id)

    def _append(self, judged: Sequence[Judged]) -> Mapping[SubjectKey, Sequence[Revision]]:
        keys = {key for together in judged for each in together.results if (key := _subject_of(each))}
        if not keys:
            return {}
        extracted = self._extracted(judged)
        made = [each for together in judged for each in self._claims(together, extracted)]
        with self.lock:
            ledgers, changes = self.ledgers.load(keys), defaultdict[SubjectKey, list[Revision]](list)
            for key, run, claims, through in made:
                changes[key] += _changed(ledgers[key], run, claims, through)
            self.ledgers.append(changes)
        return changes

    def _reconsider(self, changes: Mapping[SubjectKey, Sequence[Revision]]) -> None:
        """Another agent may have acted between a claim and its arrival."""
        if since := {key: min(nanoseconds(each.entry.at) for each in new) for key, new in changes.items() if new}:
            makers = ((key, {getattr(each.entry, "run_id", None) for each in new}) for key, new in changes.items())
            # A run's verdict doesn't rest on its own claims.
            alone = {(key.project, *runs) for key, runs in makers if len(runs) == 1}
            self.judge_again([run for run in self._store.subjects.runs_ending_after(since) if run not in alone])

    def _claims(
        self, judged: Judged, extracted: dict[RunKey, dict[int, ExtractedStep]]
    ) -> Iterator[tuple[SubjectKey, Run, list[Claim], int]]:
        own = [(key, each) for each in judged.results if (key := _subject_of(each))]
        claiming = {each.head.key for _, each in own if each.head.key in extracted or makes_claims(each.run)}
        # A head is read before its spans, and may be older.
        heads = [each.head for each in judged.results]
        arrivals = [span.received_at for head in heads for span in judged.spans[head.key]]
        through = max(arrivals + [head.received_at for head in heads], default=0)
        told = _Told(judged, self._engine, self.memories(judged.runs)) if claiming else None
        for key, result in own:
            try:
                ontology, rows = self.ledgers.ontologies.of(key.project), extracted.get(result.head.key, {})
                claims: list[Claim] = []
                if told and result.head.key in claiming:
                    run_ledger, run = told.run_ledger, told.runs[result.head.run_id]
                    claims += declared_claims(
                        run_ledger, run, told.shifts[result.head.run_id], told.quarantines, ontology
                    )
                    declared = {ontology.resolve(claim.key)[0] for claim in claims}
                    claims += (
                        extracted_claims(run_ledger, run, rows, told.quarantines, ontology, declared) if rows else ()
                    )
            except Exception:
                _logger.exception("The claims of run %r could not be staged.", result.head.run_id)
                continue
            claims = list(map(Arrivals(judged.spans[result.head.key]).dated, claims)) if claims else []
            yield key, result.run, claims, through

    def _extracted(self, judged: Sequence[Judged]) -> dict[RunKey, dict[int, ExtractedStep]]:
        results = (each for together in judged for each in together.results if each.run.identity.subject)
        runs = [each.head.key for each in results if self.ledgers.ontologies.of(each.head.project).keys]
        return self._store.extractions.of_runs(runs) if runs and self._has_extractions else {}

    @cached_property
    def _has_extractions(self) -> bool:
        return self._extracts or self._store.extractions.exist()


class _Told:
    """Runs that were judged together, in one ledger."""

    def __init__(self, judged: Judged, engine: Engine, memories: Memories) -> None:
        self.runs = {run.identity.run_id: with_stated_beliefs(run) for run in judged.runs}
        tuning = engine.tuning(judged.runs[0].identity.project)
        self.run_ledger = RunLedger.of(list(self.runs.values()), True, tuning, memories)
        self.quarantines = Quarantines(self.run_ledger, (each.report for each in judged.results))
        self.shifts = defaultdict[str, list[Shift]](list)
        for shift in self.run_ledger.shifts:
            self.shifts[shift.run.identity.run_id].append(shift)


def _subject_of(result: Analyzed) -> SubjectKey | None:
    return SubjectKey(result.head.project, subject) if (subject := result.run.identity.subject) else None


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
