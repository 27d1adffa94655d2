"""Brings a live conversation up to date, for a pass of analysis and for the guard alike."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

from beliefscope.collector.engine import Engine, Question
from beliefscope.collector.pipeline.live import Live
from beliefscope.collector.pipeline.news import Key, Urgency
from beliefscope.collector.pipeline.process.conversation import Update, memory_for
from beliefscope.collector.pipeline.process.job import Job, Lane
from beliefscope.collector.pipeline.recent import Lack, is_behind, read_lacking
from beliefscope.collector.pipeline.residents import Resident
from beliefscope.collector.store import Head, RunKey, Store, StoredSpan, SubjectKey
from beliefscope.collector.store.judgements import Progress
from beliefscope.collector.store.rows import Extent, Measured, as_stored
from beliefscope.collector.subjects.ledgers import Ledger, Ledgers

T = TypeVar("T")


@dataclass(eq=False)
class LiveConversation(Resident):
    """One window of a conversation. If it has all of its runs, it has every span that was stored by `current_at`."""

    current_at: int = -1
    # What it was last sent: how many rows of each subject's ledger, and the time of each run's last judgement.
    ledger_rows: dict[str, int] = field(default_factory=dict)
    judged_at: dict[str, int] = field(default_factory=dict)
    # Those of its last pass, for the text models.
    questions: list[Question] = field(default_factory=list)
    # For each run that is still going, its steps and measures when it was last stored in detail.
    detailed: dict[str, tuple[int, Measured]] = field(default_factory=dict)


@dataclass(eq=False)
class Load:
    """What one conversation lacks. `ledger_rows` says, once it is sent, which ledgers the job rests on."""

    resident: LiveConversation
    lacks: list[Lack[StoredSpan]]
    current_at: int
    whole: bool
    afresh: bool = False
    ledger_rows: dict[SubjectKey, int] = field(default_factory=dict)

    @property
    def unread(self) -> list[RunKey]:
        """The runs that are to be read in full."""
        return [RunKey(*each.key) for each in self.lacks if each.spans is None and not each.seen.arrivals]


class Loader:
    def __init__(self, store: Store, engine: Engine, ledgers: Ledgers, live: Live) -> None:
        self._store, self._engine, self._ledgers, self._live = store, engine, ledgers, live

    def resident(self, key: Key, place: object, heads: Collection[Head]) -> LiveConversation:
        """Return the one at this place in the conversation. It begins anew if it has other runs than these."""
        residents = self._live.residents
        resident = residents.get(LiveConversation, key.project, (key, place))
        if set(resident.seen) - {head.run_id for head in heads}:
            residents.drop(resident)
            resident = residents.get(LiveConversation, key.project, (key, place))
        resident.subjects.update(head.subject for head in heads if head.subject)
        return resident

    def lacks(self, key: Key, resident: LiveConversation, heads: Iterable[Head]) -> list[Lack[StoredSpan]]:
        """Those whose spans are all among the recent ones have them already."""
        seen = dict(resident.seen)
        every = (Lack[StoredSpan](head.key, seen.get(head.run_id, Extent()), head.extent) for head in heads)
        lacks = [each for each in every if is_behind(each.seen, each.stored)]
        recent = self._recent(key, min(each.seen.received_at for each in lacks)) if lacks else {}
        for each in lacks:
            each.offer((span, span.received_at) for span in recent.get(each.key[1], ()))
        return lacks

    def recent_lacks(self, key: Key, resident: LiveConversation, since: int) -> list[Lack[StoredSpan]]:
        """Without a query, where the recent spans are known to be all that have come since then."""
        lacks, seen = [], dict(resident.seen)
        for run_id, spans in self._recent(key, since).items():
            had = seen.get(run_id, Extent())
            if new := [span for span in spans if span.received_at > had.received_at]:
                lacks.append(
                    Lack((key.project, run_id), had, Extent(new[-1].received_at, had.arrivals + len(new)), new)
                )
        return lacks

    def send(
        self,
        jobs: Sequence[tuple[Load, Callable[[Update], Job[T]]]],
        urgency: Urgency,
        progress: Mapping[RunKey, Progress],
    ) -> list[Future[T]]:
        """Read what they lack, all at once, and send each its job. `progress` is with the judge."""
        residents = [load.resident for load, _ in jobs]
        read_lacking([each for load, _ in jobs for each in load.lacks], self._read)
        ledgers = self._ledgers.fresh({SubjectKey(e.project, name) for e in residents for name in set(e.subjects)})
        answered = [_newly_judged(load, progress) for load, _ in jobs]
        judgements = self._store.judgements.of_runs({run for runs in answered for run in runs})
        futures = []
        for (load, job), runs in zip(jobs, answered, strict=True):
            resident = load.resident
            with resident.lock:
                update = self._update(load, ledgers)
                update.judgements = {run.run_id: judgements.get(run, []) for run in runs}
                futures.append(resident.process.submit(resident.slot, Lane(resident.project, urgency), job(update)))
                resident.note_sent({each.key[1]: each.stored for each in load.lacks})
                resident.judged_at |= {run.run_id: progress[run].answered_at for run in runs}
                resident.current_at, load.lacks = load.current_at, []
            # It counts from now, so that others make room before it has grown.
            self._live.residents.keep(resident, resident.size + sum(map(memory_for, update.spans)))
        return futures

    def _update(self, load: Load, ledgers: Mapping[SubjectKey, Ledger]) -> Update:
        resident, project, models = load.resident, load.resident.project, self._engine.models
        spans = [span for each in load.lacks for span in each.spans or ()]
        rules, ontology = self._engine.rules(project), self._ledgers.ontologies.of(project)
        update = Update(not resident.is_begun, rules, ontology, load.whole, load.afresh, spans)
        for key in (key for name in set(resident.subjects) if (key := SubjectKey(project, name)) in ledgers):
            ledger = ledgers[key]
            if resident.ledger_rows.get(key.subject) != ledger.rows:
                update.ledgers[key.subject] = {name: each.entry for name, each in ledger.latest.items()}
            load.ledger_rows[key] = resident.ledger_rows[key.subject] = ledger.rows
        update.answers = models.answers(resident.questions) if models else {}
        return update

    def _recent(self, key: Key, since: int) -> dict[str, list[StoredSpan]]:
        by_run = defaultdict[str, list[StoredSpan]](list)
        for row, received_at in self._live.recent.since((key.project, key.name), since):
            by_run[row.run_id].append(as_stored(row, received_at))
        return by_run

    def _read(self, runs: set[tuple[str, str]], after: int) -> Iterator[tuple[tuple[str, str], StoredSpan, int]]:
        for span in self._store.spans([RunKey(*run) for run in runs], after):
            yield (span.project, span.run_id), span, span.received_at


def _newly_judged(load: Load, progress: Mapping[RunKey, Progress]) -> list[RunKey]:
    resident = load.resident
    runs = (RunKey(resident.project, name) for name in {*resident.seen, *(each.key[1] for each in load.lacks)})
    return [run for run in runs if run in progress and progress[run].answered_at != resident.judged_at.get(run[1], 0)]
