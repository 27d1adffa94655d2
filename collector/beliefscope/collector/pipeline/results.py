"""Reads what the pipeline has stored, for pages, exports, alerts and the judge."""

import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Final, TypeAlias

from beliefscope.collector.alerts.findings import alerted
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.engine import Engine
from beliefscope.collector.pipeline.analysing import is_current
from beliefscope.collector.pipeline.examiner import Examiner
from beliefscope.collector.pipeline.news import Need, News, Urgency, conversation_key
from beliefscope.collector.pipeline.work_queue import WorkQueue
from beliefscope.collector.runs.stored import DETAILS, HANDOVERS, REPORT, Details, Reported
from beliefscope.collector.runs.views.timeline import handovers_of
from beliefscope.collector.runs.windows import Assembled, Window, assembled, windows
from beliefscope.collector.store import Head, RunKey, Store, SubjectKey
from beliefscope.collector.store.analyses import Stamp
from beliefscope.collector.store.judgements import Progress
from beliefscope.collector.subjects.involvement import subjects_of
from beliefscope.collector.subjects.ledgers import Ledgers
from beliefscope.schemas.alerts import AlertedFinding
from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Run

# How many seconds a reader waits for the text models.
MODELS_WAIT: Final = 2.0

Stamps: TypeAlias = dict[RunKey, Stamp]


@dataclass(frozen=True, slots=True)
class WindowResults:
    """A run that has been deleted meanwhile is missing."""

    reports: dict[RunKey, Reported]
    details: dict[RunKey, Details]


class Results:
    def __init__(self, store: Store, engine: Engine, queue: WorkQueue, ledgers: Ledgers, examiner: Examiner) -> None:
        self._store, self._engine, self._queue = store, engine, queue
        self._ledgers, self._examiner = ledgers, examiner

    def stamps(self, among: Collection[Window]) -> Stamps:
        return self._store.analyses.stamps({head.key for window in among for head in window.heads})

    def catch_up(
        self,
        among: Collection[Window],
        detailed: Collection[Head] = (),
        urgency: Urgency = Urgency.ASKED,
        anew: bool = False,
    ) -> Stamps:
        """Return once their results cover these heads, with details for some. Those are looked at `anew` anyway.

        Raise StoreUnavailable where the results can't be stored.
        """
        # In this order, since work that ends in between has stored its results.
        busy = {window.context for window in among if self._queue.backlog.has(conversation_key(*window.context))}
        stamps, judgements, news = self.stamps(among), self._store.judgements, []
        judged = [head.key for window in among for head in window.judged]
        progress = judgements.progress(judged) if judgements.setups() else {}
        for window in among:
            needs = dict(self._needs(window, stamps, progress, detailed, anew))
            if window.context in busy:
                needs.setdefault(window.judged[-1].run_id, 0)
            if needs:
                news.append(News(conversation_key(*window.context), urgency, needs))
        if not news:
            return stamps
        self._queue.catch_up(news)
        deadline, models = time.monotonic() + MODELS_WAIT, self._engine.models
        while True:
            stamps = self.stamps(among)
            is_open = any(each.engine_version != self._engine.version(run.project) for run, each in stamps.items())
            if not (is_open and models and not models.failure) or time.monotonic() > deadline:
                return stamps
            time.sleep(0.1)

    def read(self, heads: Collection[Head], detailed: Collection[Head] = ()) -> WindowResults:
        analyses, wanted = self._store.analyses, {head.key for head in detailed}
        rows = analyses.reports({head.key for head in heads} - wanted) | analyses.reports(wanted, with_details=True)
        results = WindowResults({}, {})
        for head, row in ((head, rows[head.key]) for head in heads if head.key in rows):
            report, handovers = REPORT.validate_json(row.report), HANDOVERS.validate_json(row.handovers)
            results.reports[head.key] = Reported(head, report, row.judge_reason, handovers)
            if row.details:
                results.details[head.key] = DETAILS.validate_json(row.details)
        return results

    def examine(self, window: Window, runs: Assembled, memories: Memories | None = None) -> WindowResults:
        """Work them out without storing them, for runs that aren't as they are stored, or while nothing can be."""
        together, results = [run for run, _ in runs.values()], WindowResults({}, {})
        if memories is None:
            ledgers = self._ledgers.fresh({SubjectKey(window.context[0], name) for name in subjects_of(together)})
            memories = {key.subject: ledger.state for key, ledger in ledgers.items() if ledger.rows}
        examined = self._examiner.examine(together, window.whole, MODELS_WAIT, memories)
        for (head, (run, _)), report in zip(runs.items(), examined.reports, strict=True):
            results.reports[head.key] = Reported(head, report, "stored_earlier", handovers_of(run))
            results.details[head.key] = Details(examined.beliefs[head.run_id])
        return results

    def findings_in(self, run: Run) -> list[Finding]:
        """For a run that is made up, as of what was extracted. It is taken without its conversation."""
        return self._examiner.examine([run], whole=False, wait=0).reports[0].findings

    def findings_of(self, key: RunKey, anew: bool) -> list[AlertedFinding]:
        """It never waits for the pipeline, which may be waiting for the caller."""
        for window in windows(self._store, self._store.heads([key])):
            head = next(each for each in window.judged if each.key == key)
            runs = assembled(self._store, window.heads if anew else [head])
            if head in runs and (own := (self.examine(window, runs) if anew else self.read([head])).reports.get(key)):
                return [alerted(runs[head][0], each) for each in own.report.findings]
        return []

    def _needs(
        self,
        window: Window,
        stamps: Stamps,
        progress: Mapping[RunKey, Progress],
        detailed: Collection[Head],
        anew: bool,
    ) -> Iterator[tuple[str, int]]:
        version, judged = self._engine.version(window.context[0]), {*window.judged}
        for head in window.heads:
            if (stamp := stamps.get(head.key)) is None or not stamp.covers(head):
                yield head.run_id, int(Need.DETAILS * (head in detailed))
            elif head in judged:
                is_behind_judge = head.key in progress and progress[head.key].through > stamp.judged_through
                if head in detailed and (anew or not stamp.is_detailed):
                    yield head.run_id, int(Need.DETAILS | Need.LOOK)
                elif is_behind_judge or not is_current(stamp, head, version):
                    yield head.run_id, int(Need.LOOK | Need.DETAILS * (head in detailed))
