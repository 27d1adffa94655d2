"""The parts that only one process may have at a time. A process on its own is its own leader."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from beliefscope.collector.alerts.alerting import Alerting
from beliefscope.collector.alerts.findings import RunFindings
from beliefscope.collector.api.reader import Reader
from beliefscope.collector.erasure.eraser import Eraser, Holders
from beliefscope.collector.models.budget import Budget
from beliefscope.collector.models.extraction.extractor import Extractor
from beliefscope.collector.models.judge.service import JudgeService
from beliefscope.collector.models.queue import ModelQueue
from beliefscope.collector.pipeline import Heard, Refill
from beliefscope.collector.repeating import Repeating, Threads
from beliefscope.collector.runs.judging import setup_text
from beliefscope.collector.service.parts import Parts
from beliefscope.collector.service.retention import retention
from beliefscope.schemas.run import Identity

_JUDGE_TICK, _REFILL_TICK = 0.25, 0.5


class Others(Protocol):
    """The other processes of a fleet."""

    def sync(self, project: str, names: Collection[str]) -> None:
        """As `Parts.sync`, in each of them."""

    def reload(self) -> None:
        """Have each read its tuning file again."""


class Leader:
    """Alerts and erasures stop once it no longer `is_leading`. Raises Refusal if the rules file can't be used."""

    def __init__(self, parts: Parts, others: Others | None = None, is_leading: Callable[[], bool] = lambda: True):
        self._parts, self._others = parts, others
        store, engine, settings, queue, results = parts.store, parts.engine, parts.settings, parts.queue, parts.results
        store.judgements.set_up(setup_text(settings.judge, settings.judge_wait))
        models = ModelQueue(Budget(store.extractions, settings.tokens_a_day))
        extraction, ontology_of = settings.extraction, settings.ontologies.of
        self.extractor = Extractor(store, extraction, models, ontology_of, queue.reconsider) if extraction else None
        self.judge = JudgeService(store, engine, results, queue, models, settings.judge) if settings.judge else None
        self.alerting = Alerting(store, settings.alerts, engine.kinds, results.findings_of, is_leading)
        self.reader = Reader(store, engine, results, parts.staging, self.extractor, self.judge)
        held = queue, parts.staging, results, self.alerting.forgetting, self.extractor, models, self._sync
        self.eraser = Eraser(store, parts.tombstones, Holders(*held), is_leading)
        refill = Refill(store, engine, queue, parts.translating, settings.judge.model if settings.judge else "")
        self.threads = Threads(models, self.alerting, self.eraser, Repeating("refill", refill.tick, _REFILL_TICK))
        if self.judge:
            self.threads.append(Repeating("judge's clock", self.judge.tick, _JUDGE_TICK))
        if settings.retention:
            self.threads.append(retention(store, settings.retention, self._forget_old_runs))

    def before_verdicts(self, findings: Sequence[RunFindings]) -> None:
        self.alerting.see(findings)

    def after_verdicts(self, runs: Sequence[Heard]) -> None:
        self.alerting.hear(each.agent for each in runs if each.is_news and not each.imported)
        if self.extractor:
            grown = (each for each in runs if each.has_grown)
            self.extractor.runs_grew(Identity(e.run.run_id, e.agent, e.run.project, imported=e.imported) for e in grown)
        if self.judge:
            self.judge.schedule({each.run: each.due for each in runs})

    def reload(self) -> None:
        """Read the tuning file again, or raise Refusal."""
        self._parts.engine.reload()
        if self._others:
            self._others.reload()

    def _sync(self, project: str, names: Collection[str]) -> None:
        self._parts.sync(project, names)
        if self._others:
            self._others.sync(project, names)
        self.reader.forget()

    def _forget_old_runs(self) -> None:
        self._parts.queue.backlog.wait_for_current()
        self._sync("", ())
