"""The state of one conversation's analysis: each event is read, entered in the ledger, checked and blamed."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from beliefscope.collector.analysis.blame.findings import Findings
from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.checks import CHECKS
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.coverage import with_unchecked_handovers
from beliefscope.collector.analysis.judge.judged import Judged, as_cleared
from beliefscope.collector.analysis.judge.passages import Passage
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.analysis.ledger.timelines import OutOfOrder
from beliefscope.collector.analysis.read.entailment import Entailment
from beliefscope.collector.analysis.readers import READERS
from beliefscope.collector.analysis.report import report_of
from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.schemas.judgement import Judgement
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Dropped, End, Identity, Run, Start, Step
from beliefscope.schemas.standing import BeliefPoint


class Analyser:
    """Takes a conversation a piece at a time: for each run its `start`, each `step`, and its `end`.

    What has been given is entered when something is next asked for, at a cost that follows what is new. A piece that
    belongs before others that have been entered, such as a late or a grown step, makes it read everything again.
    So does the step of a hand-over's parent, or a run's first step, if something was asked for just before it.

    `whole` is false where earlier runs of the conversation were left out. `memories` are the ledgers of the subjects
    that the runs are about or recalled. `checks` run after the built-in ones.
    `afresh` is for the guard: a call that it stopped gets no finding, since the user may have approved it since.
    """

    def __init__(
        self,
        whole: bool = True,
        tuning: Tuning | None = None,
        entailment: Entailment | None = None,
        memories: Memories | None = None,
        checks: Sequence[Callable[[Ledger], Check]] = (),
        afresh: bool = False,
    ) -> None:
        self._new_ledger = partial(Ledger, whole, tuning or Tuning(), entailment, memories, afresh)
        self._kinds: list[Callable[[Ledger], Check]] = [*CHECKS, *checks]
        self._given: dict[str, Run] = {}
        self._judgements: dict[str, list[Judgement]] = {}
        self._begin()

    def start(self, identity: Identity, start: Start | None, dropped: Sequence[Dropped] = ()) -> None:
        """Begin a turn or a hand-over. `start` is None where it was lost."""
        known = self._given.get(identity.run_id)
        steps, end = (known.steps, known.end) if known else ([], None)
        self._given[identity.run_id] = Run(identity, start, steps, end, list(dropped))
        self._arrived(identity.run_id, in_order=known is None)

    def step(self, run_id: str, step: Step) -> None:
        """Add a step to a run that has been started, or replace the one of its number."""
        run = self._given[run_id]
        at = bisect_left(run.steps, step.number, key=attrgetter("number"))
        self._arrived(run_id, in_order=at == len(run.steps) and _is_between_steps(run))
        run.steps[at : at + (at < len(run.steps) and run.steps[at].number == step.number)] = [step]

    def end(self, run_id: str, end: End) -> None:
        run = self._given[run_id]
        self._arrived(run_id, in_order=run.start is not None and _is_between_steps(run))
        run.end = end

    def judgement(self, run_id: str, judgement: Judgement) -> None:
        """Add an answer of the judge's, at any time. It counts while the run has the passages that it covers."""
        self._judgements.setdefault(run_id, []).append(judgement)

    def take(self, runs: Iterable[Run]) -> None:
        """Take whole runs."""
        for run in runs:
            self.start(run.identity, run.start, run.dropped)
            for step in run.steps:
                self.step(run.identity.run_id, step)
            if run.end:
                self.end(run.identity.run_id, run.end)
            for judgement in run.judgements:
                self.judgement(run.identity.run_id, judgement)

    def forget_judgements(self) -> None:
        self._judgements.clear()

    def close(self) -> None:
        """Let its runs be freed without the garbage collector. Nothing more may be given to it."""
        self._ledger.close()

    def work(self, frontiers: Mapping[str, int] = {}) -> Iterator[None]:
        """Enter what has been given, and yield after each event. Nothing else may be called until it is through.

        `frontiers` has, for runs that go on, the time from which they may add something. Others' later events wait.
        """
        try:
            yield from self._catch_up(frontiers)
        except OutOfOrder:
            self._begin()
            yield from self._catch_up(frontiers)

    @property
    def ledger(self) -> Ledger:
        """The ledger, with everything that has been given entered and checked."""
        self._bring_up_to_date()
        return self._ledger

    def reports(self) -> list[Report]:
        """Return a report for each run, in the order of their starts here. Asking changes no later report."""
        return self._reports(self._given)

    def report(self, run_id: str) -> Report:
        """Return one run's report, without the cost of those of the conversation's other runs."""
        return self._reports([run_id])[0]

    def beliefs(self, run_id: str) -> list[BeliefPoint]:
        """Return what the run's agent asserted or assumed in words, in order."""
        self._bring_up_to_date()
        return self._judged.beliefs(run_id)

    def unjudged(self, run_id: str, is_over: bool = False) -> list[Passage]:
        """Return the run's passages that no judgement covers. Those of an open step count only if the run `is_over`."""
        self._bring_up_to_date()
        return self._judged.unjudged(run_id, is_over)

    def _reports(self, run_ids: Iterable[str]) -> list[Report]:
        ledger = self.ledger
        suspicions = [each for check, settled in self._checks for each in (*settled, *check.pending())]
        findings = dict(self._findings.by_run([*suspicions, *self._judged.suspicions()]))
        cleared = {each: self._judged.cleared(each, findings.get(each, ())) for each in self._judgements}
        for run_id, gone in cleared.items():
            findings[run_id] = [
                each for each in findings.get(run_id, ()) if all(each is not one.finding for one in gone)
            ]
        unchecked = with_unchecked_handovers(ledger, findings)
        return [
            report_of(
                ledger,
                ledger.run_of(each),
                list(findings.get(each, ())),
                each in unchecked,
                self._judged.report(each, cleared.get(each, [])),
            )
            for each in run_ids
        ]

    def _bring_up_to_date(self) -> None:
        deque(self.work(), maxlen=0)

    def _begin(self) -> None:
        self._ledger = ledger = self._new_ledger()
        self._readers = [reader(ledger) for reader in READERS]
        self._checks = [(check(ledger), list[Suspicion]()) for check in self._kinds]
        self._findings, self._judged = Findings(ledger), Judged(ledger, self._judgements)
        self._entered: set[str] = set()
        self._waiting = dict.fromkeys(self._given)

    def _arrived(self, run_id: str, in_order: bool) -> None:
        if not in_order and run_id in self._entered:
            self._begin()
        self._waiting[run_id] = None

    def _catch_up(self, frontiers: Mapping[str, int]) -> Iterator[None]:
        waiting, self._waiting = self._waiting, {}
        self._entered.update(waiting)
        for event in self._ledger.enter([self._given[run_id] for run_id in waiting], frontiers):
            self._judged.see(event)
            assertions = [each for reader in self._readers for each in reader.read(event)]
            for assertion in assertions:
                self._ledger.record(assertion)
            for each in (event, *assertions):
                for check, settled in self._checks:
                    settled.extend(check.see(each))
            yield


def _is_between_steps(run: Run) -> bool:
    """A step that was entered while still open turns out to be a gap once anything follows it."""
    return run.end is None and bool(run.steps) and run.steps[-1].closed


class Examined(NamedTuple):
    """A report for each run, and by run id the beliefs that were read from its words."""

    reports: list[Report]
    beliefs: dict[str, list[BeliefPoint]]


def analyze(runs: Sequence[Run], **options: Any) -> list[Report]:
    """Return the reports of `examine`, which has the same options."""
    return examine(runs, **options).reports


def examine(runs: Sequence[Run], **options: Any) -> Examined:
    """Analyse runs that share evidence: a conversation, or a run and those it handed over to.

    The options are those of `Analyser`.
    """
    analyser = Analyser(**options)
    analyser.take(runs)
    reports = analyser.reports()
    analyser.close()
    return Examined(reports, {each.run_id: as_cleared(analyser.beliefs(each.run_id), each) for each in reports})
