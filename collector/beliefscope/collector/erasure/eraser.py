"""Erases subjects in a thread, one after another, and sweeps up what late spans bring to light."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass, replace

from beliefscope.collector.alerts.forgetting import Forgetting
from beliefscope.collector.erasure.editing import Editing, Edits
from beliefscope.collector.erasure.footprint import END_OF_TIME, Footprint, named
from beliefscope.collector.erasure.jobs import Jobs
from beliefscope.collector.erasure.plan import plan_of
from beliefscope.collector.erasure.tombstones import Tombstones
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.models.extraction.extractor import Extractor
from beliefscope.collector.models.queue import ModelQueue
from beliefscope.collector.pipeline import Results, Staging, WorkQueue
from beliefscope.collector.store import RunKey, Store, SubjectKey
from beliefscope.collector.store.erasures import Kind, Mark, entry_mark
from beliefscope.schemas.erasure import Erased, Erasure, ErasurePlan
from beliefscope.schemas.run import Identity

_PAUSE, _LONGEST_PAUSE = 0.2, 300.0

_logger = logging.getLogger("beliefscope")


@dataclass(frozen=True, slots=True)
class Holders:
    """The parts that hold a subject's data in memory, or write it."""

    queue: WorkQueue
    staging: Staging
    results: Results
    alerts: Forgetting
    extractor: Extractor | None
    model_queue: ModelQueue
    # Returns once every process has finished the writes that it had begun, and has forgotten what it held of some of
    # a project's runs, traces and subjects.
    sync: Callable[[str, Collection[str]], None]


@dataclass(slots=True)
class _Sweep:
    """`horizon` is when the erasure was that it is part of, or END_OF_TIME while that goes on."""

    project: str
    horizon: int
    marks: set[Mark]

    def runs(self, kind: Kind) -> set[RunKey]:
        return {RunKey(self.project, run) for run in named(self.marks, kind)}


class Eraser:
    def __init__(self, store: Store, tombstones: Tombstones, holders: Holders, is_leading: Callable[[], bool]) -> None:
        self._store, self._tombstones, self._holders = store, tombstones, holders
        self._asked, self._stopping = threading.Event(), threading.Event()
        self._jobs, self._is_caught_up = Jobs(store.erasure_jobs, is_leading), False
        self._queued: dict[tuple[str, int], _Sweep] = {}
        # It stays here until it is done, since the store has room for the marks of only one.
        self._begun: _Sweep | None = None
        self._resume()
        tombstones.hold_only(self._begun.marks if self._begun else (), self._begun.horizon if self._begun else 0)
        self._thread = threading.Thread(target=self._work, name="beliefscope-erasure", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """What is unfinished goes on at the next start."""
        for event in (self._stopping, self._store.sql.stopping, self._asked):
            event.set()
        self._thread.join()
        self._store.sql.stopping.clear()

    def plan(self, key: SubjectKey) -> ErasurePlan:
        return plan_of(self._store, self._holders.results, self._holders.staging, key)

    def erase(self, key: SubjectKey) -> tuple[Erasure, Future[Erasure]]:
        """Returns once the erasure is in the store's queue. The future has it once it is done or held up."""
        try:
            return self._jobs.add(key)
        finally:
            self._asked.set()

    def _queue_notices(self, again: bool = False) -> None:
        for mark, horizon in self._tombstones.new_notices(again):
            self._queued.setdefault((mark.project, horizon), _Sweep(mark.project, horizon, set())).marks.add(mark)

    def _resume(self) -> None:
        """Takes up what the last process left unfinished."""
        if marked := self._store.erasures.marked():
            self._begun = _Sweep(marked[0][0].project, marked[0][1], {mark for mark, _ in marked})
        self._jobs.load()
        self._queue_notices(again=True)

    def _work(self) -> None:
        pause = 0.0
        while not self._stopping.is_set():
            self._asked.clear()
            pause = _PAUSE if self._try() else min(max(2 * pause, 2.0), _LONGEST_PAUSE)
            if not self._stopping.is_set():
                self._asked.wait(pause)

    def _try(self) -> bool:
        try:
            self._next()
        except StoreUnavailable as error:
            if not self._stopping.is_set() and (self._begun or self._queued or self._jobs.first()):
                _logger.warning("An erasure is held up, and will be tried again: %s", error)
                self._jobs.hold_up(str(error))
        except Exception:
            _logger.exception("An erasure failed, and will be tried again.")
            self._jobs.hold_up("it met an error, which is in the server's log")
        else:
            return True
        return False

    def _next(self) -> None:
        """The first job, with what is queued by the end of it and no more, so that it ends."""
        # Not at the start, which a replica that is down mustn't hold up.
        if self._store.sql.database.cluster and not self._is_caught_up:
            self._store.sql.catch_up("erasing", "erasure_jobs", "notices")
            self._resume()
            self._is_caught_up = True
        self._queue_notices()
        job = self._jobs.first()
        if not (job or self._begun or self._queued):
            return
        if job and job.subject is not None:
            job = self._jobs.update(job, state="running", reason=None)
            self._asked.clear()  # or a job that is held up at once would be tried twice
            mark = Mark(job.project, "subject", str(job.subject))
            if self._begun and mark not in self._begun.marks:
                self._sweep(self._begun)
            job = self._sweep(self._begun or _Sweep(job.project, END_OF_TIME, {mark}), job)
        elif self._begun:
            self._sweep(self._begun)
        self._queue_notices()
        for place in list(self._queued):
            sweep = self._queued.pop(place)
            self._sweep(replace(sweep, horizon=min(sweep.horizon, time.time_ns())))
        if job:
            self._store.erasure_jobs.delete_name(job)
        self._store.erasures.remove_old_files()
        if job:
            self._jobs.finish(job)

    def _sweep(self, sweep: _Sweep, job: Erasure | None = None) -> Erasure | None:
        """Returns the job, without its subject."""
        self._begun, erasures, begun = sweep, self._store.erasures, time.time_ns()
        editing, edits = self._mark(sweep)
        if job and job.erased is None:  # a second try would count only what the first had left
            counts = len(self._store.heads(sweep.runs("run"))), erasures.count_spans(), erasures.count_ledger_entries()
            job = self._jobs.update(job, erased=Erased(*counts), edited_runs=len(sweep.runs("edited")))
        edited_at = self._edit(sweep, editing, edits)
        alerts = self._delete(sweep, editing, edits, begun)
        if table := erasures.table_with(sweep.project, sweep.marks):
            raise StoreUnavailable(f"a replica still has rows of the subject in {table}")
        self._tombstones.settle(dict.fromkeys(sweep.marks, min(sweep.horizon, time.time_ns())))
        erasures.delete_phrases(edited_at)
        if job:
            job = self._jobs.update(job, subject=None, erased=replace(job.erased or Erased(), alerts=alerts))
        erasures.finish()
        self._tombstones.release(sweep.marks)
        self._begun = None
        return job

    def _bar(self, sweep: _Sweep, marks: Collection[Mark]) -> None:
        """No span of theirs is stored as it came after this, so what is found of them next is all there will be."""
        sweep.marks.update(marks)
        self._tombstones.hold(marks, sweep.horizon)
        self._holders.sync(sweep.project, ())
        self._store.sql.catch_up("spans", "run_heads")

    def _mark(self, sweep: _Sweep) -> tuple[Editing, list[Edits]]:
        store, project = self._store, sweep.project
        self._bar(sweep, set(sweep.marks))
        store.erasures.catch_up()
        found = Footprint(store, project, sweep.horizon).around(sweep.marks, lambda new: self._bar(sweep, new))
        self._tombstones.release(sweep.marks - found)
        sweep.marks = found
        editing = Editing(store, self._holders.results, self._holders.staging, project, found)
        edits = editing.survey()
        sweep.marks |= editing.marks(edits)
        store.erasures.mark(sweep.marks, sweep.horizon)
        # An agent's clock may be ahead, and its start must not pass for a new run's when it is sent again.
        ahead = [head for head in store.heads(sweep.runs("run")) if head.started_at >= time.time_ns()]
        self._tombstones.settle({Mark(project, "run", head.run_id): head.started_at for head in ahead})
        return editing, edits

    def _edit(self, sweep: _Sweep, editing: Editing, edits: list[Edits]) -> int:
        """Returns the time by which it had the digests of all that it took out."""
        if not edits:
            return 0
        editing.freeze(edits)
        self._bar(sweep, set(sweep.marks))
        edited_at = time.time_ns()
        marks, ends = editing.edit(edits)
        sweep.marks |= marks
        self._store.erasures.mark(marks, sweep.horizon)
        self._tombstones.settle({mark: max(ended + 1, edited_at) for mark, ended in ends.items()})
        return edited_at

    def _delete(self, sweep: _Sweep, editing: Editing, edits: list[Edits], begun: int) -> int:
        """It holds no lock while the store works, so nobody else waits. Returns how many alerts were touched."""
        erasures, holders = self._store.erasures, self._holders
        runs, neighbours = sweep.runs("run"), sweep.runs("neighbour")
        names = {mark.name for mark in sweep.marks} | {head.subject for each in edits for head in each.heads}
        # All work on a run begins with its head, so only work that is already under way can still write of it.
        erasures.delete_heads()
        self._wait_for_writers(sweep, names)
        self._delete_ledgers(sweep, editing, edits)
        erasures.delete_spans()
        self._wait_for_writers(sweep, names)
        if self._store.judgements.setups() and erasures.delete_judgements():
            self._wait_for_writers(sweep, names)  # a pass of analysis may have read them
        alerts = holders.alerts.forget(runs, neighbours, sweep.horizon) if runs | neighbours else 0
        erasures.delete_verdicts()
        holders.queue.redo(self._store.heads(neighbours))
        erasures.delete_the_rest(begun)
        if holders.extractor:
            heads = self._store.heads(sweep.runs("edited") | sweep.runs("tied"))
            holders.extractor.runs_grew(
                Identity(each.run_id, each.agent, each.project, imported=True) for each in heads
            )
        holders.sync(sweep.project, names)
        return alerts

    def _wait_for_writers(self, sweep: _Sweep, names: set[str]) -> None:
        holders = self._holders
        holders.model_queue.outdate(
            {run for kind in ("run", "neighbour", "edited", "tied") for run in sweep.runs(kind)}
        )
        holders.sync(sweep.project, names)
        self._store.wait_for_late_writes()
        with holders.staging.lock:
            pass
        self._store.erasures.catch_up()

    def _delete_ledgers(self, sweep: _Sweep, editing: Editing, edits: list[Edits]) -> None:
        erasures, staging = self._store.erasures, self._holders.staging
        subjects = named(sweep.marks, "subject")
        for subject in subjects:
            staging.current(SubjectKey(sweep.project, subject))  # it finds no runs, and stops waiting
        subjects |= {head.subject for each in edits for head in each.heads}
        # Twice, since a person may have settled a conflict while the ledger was still there.
        for _ in range(2):
            try:
                erasures.mark([entry_mark(row) for row in editing.edit_ledgers(edits)], sweep.horizon)
                erasures.delete_ledgers()
            finally:
                with staging.ledgers.lock:
                    for subject in subjects:
                        staging.ledgers.forget(SubjectKey(sweep.project, subject))
