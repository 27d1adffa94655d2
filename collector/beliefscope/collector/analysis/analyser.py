"""The state of one conversation's analysis: each event is read, entered in the ledger, checked and blamed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from beliefscope.collector.analysis.blame.findings import findings_by_run
from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.checks import CHECKS, DETECTORS, Detector
from beliefscope.collector.analysis.ledger.events import Event
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.analysis.read.entailment import Entailment
from beliefscope.collector.analysis.readers import READERS
from beliefscope.collector.analysis.report import report_of
from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Run
from beliefscope.schemas.standing import BeliefPoint


class Analyser:
    """`whole` is false where earlier runs of the conversation were left out."""

    def __init__(
        self,
        whole: bool = True,
        tuning: Tuning | None = None,
        judge: Entailment | None = None,
        memories: Memories | None = None,
        detectors: Sequence[Detector] = (),
    ) -> None:
        self.ledger = Ledger(whole, tuning or Tuning(), judge, memories)
        self._readers = [reader(self.ledger) for reader in READERS]
        self._checks = [check(self.ledger) for check in CHECKS]
        self._detectors = (*DETECTORS, *detectors)
        self._settled: list[Suspicion] = []

    def take(self, runs: Sequence[Run]) -> None:
        for event in self.ledger.enter(runs):
            assertions = [each for reader in self._readers for each in reader.read(event)]
            for assertion in assertions:
                self.ledger.record(assertion)
            for each in (event, *assertions):
                self._check(each)

    def _check(self, event: Event) -> None:
        for check in self._checks:
            self._settled += check.see(event)

    def reports(self, pause: Callable[[], object] = object) -> list[Report]:
        ledger = self.ledger
        found = [*self._settled, *(each for check in self._checks for each in check.pending())]
        for detect in self._detectors:
            pause()
            found += detect(ledger)
        findings = findings_by_run(ledger, found)
        return [report_of(ledger, run, findings.get(run.identity.run_id, [])) for run in ledger.runs]

    def beliefs(self, run_id: str) -> list[BeliefPoint]:
        """Return what the run's agent asserted or assumed in words, in order."""
        return [each.point() for each in self.ledger.assertions[run_id]]


class Examined(NamedTuple):
    """A report for each run, and by run id the beliefs that were read from its words."""

    reports: list[Report]
    beliefs: dict[str, list[BeliefPoint]]


def analyze(runs: Sequence[Run], **options: Any) -> list[Report]:
    """Return the reports of `examine`, which has the same options."""
    return examine(runs, **options).reports


def examine(
    runs: Sequence[Run],
    *,
    whole: bool = True,
    tuning: Tuning | None = None,
    judge: Entailment | None = None,
    detectors: Sequence[Detector] = (),
    pause: Callable[[], object] = object,
    memories: Memories | None = None,
) -> Examined:
    """A report for each of some runs that share evidence: a conversation, or a run and those it handed over to.

    `whole` is false where earlier runs of the conversation were left out. `detectors` run after the built-in ones.
    `pause` is called before each. `memories` are the ledgers of the subjects that the runs are about or recalled.
    """
    analyser = Analyser(whole, tuning, judge, memories, detectors)
    analyser.take(runs)
    reports = analyser.reports(pause)
    analyser.ledger.close()
    return Examined(reports, {report.run_id: analyser.beliefs(report.run_id) for report in reports})
