"""One conversation under a project's rules: the analyser, with users' detectors and the text models' answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Final

from beliefscope.collector.analysis import Analyser, Examined
from beliefscope.collector.analysis.judge.judged import as_cleared
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.analysis.read.stated import StatedBeliefs
from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.collector.engine.frozen import keep_findings
from beliefscope.collector.engine.models import Answers, Question, Questions
from beliefscope.collector.engine.plugins import Plugin, PluginCheck
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Run
from beliefscope.schemas.standing import BeliefPoint

# The text models' answers to some questions lead to others, up to this many times.
ROUNDS: Final = 8

_PROVISIONAL = ".rules"


@dataclass(frozen=True, slots=True)
class Rules:
    """What shapes one project's verdicts. `models_failure` says why the text models have stopped, if they have."""

    tuning: Tuning
    version: str
    has_models: bool = False
    models_failure: str | None = None


@dataclass(slots=True)
class Given:
    """How much of a run the analyser has. `run` has all of that but the steps, of which `last` is the latest."""

    run: Run
    stated: StatedBeliefs
    steps: int = 0
    last: int = -1
    judgements: int = 0


class Analysis:
    """`whole` must be false if an erasure has taken evidence from one of the runs. The rest is as for `Analyser`."""

    def __init__(
        self, rules: Rules, plugins: Sequence[Plugin], whole: bool, memories: Memories, answers: Answers, afresh: bool
    ) -> None:
        self.rules, self.whole = rules, whole
        self.given: dict[str, Given] = {}
        self.questions = Questions(answers)
        self._plugins, self._failures = plugins, dict[tuple[str, str], str]()
        checks = [partial(PluginCheck, plugin, self._failures) for plugin in plugins]
        entailment = self.questions if rules.has_models else None
        self.analyser = Analyser(whole, rules.tuning, entailment, memories, checks, afresh)

    def __del__(self) -> None:
        self.analyser.close()

    def give(self, run: Run, steps: int | None = None) -> None:
        """Add what is new in the run, or only in its first `steps`. What was given before must be unchanged.

        Raise Misstated where a new Analysis has to take it all again.
        """
        run_id = run.identity.run_id
        if (given := self.given.get(run_id)) is None:
            given = self.given[run_id] = Given(replace(run, steps=[], end=None), StatedBeliefs())
            self.analyser.start(run.identity, run.start, run.dropped)
        new, ends = run.steps[given.steps : steps], steps is None and run.end is not None and given.run.end is None
        if new or ends:
            read, end = given.stated.read(run if ends else replace(run, end=None), new)
            for step in read:
                self.analyser.step(run_id, step)
                given.steps, given.last = given.steps + 1, step.number
            if end:
                self.analyser.end(run_id, end)
                given.run.end = run.end
        for judgement in run.judgements[given.judgements :]:
            self.analyser.judgement(run_id, judgement)
        given.judgements = len(run.judgements)

    def reports(self, is_last_round: bool = False) -> dict[str, Report]:
        """Return them by run id. While the text models have questions open, they are provisional."""
        return {each.run_id: self._finished(each, is_last_round) for each in self.analyser.reports()}

    def beliefs(self, report: Report) -> list[BeliefPoint]:
        return as_cleared(self.analyser.beliefs(report.run_id), report)

    def _finished(self, report: Report, is_last_round: bool) -> Report:
        rules, is_open = self.rules, bool(self.questions.open)
        if frozen := self.given[report.run_id].run.frozen:
            keep_findings(report, frozen, rules.tuning)
        report.engine_version = rules.version
        report.notes += filter(None, (self._failures.get((report.run_id, each.name)) for each in self._plugins))
        if is_open and rules.models_failure:
            report.engine_version += _PROVISIONAL
            report.notes.append(f"The text models were left out, because {rules.models_failure}.")
        elif is_open and not is_last_round:
            report.engine_version += _PROVISIONAL
            report.drifted = report.drifted or None
            report.notes.append("The text models haven't judged this run yet.")
        elif is_open or self.questions.are_too_many:
            report.notes.append("The text models judged only some of the sentences, since there are too many.")
        return report


@dataclass(frozen=True, slots=True)
class Examination:
    """Whole runs that share evidence, with all that it takes to analyse them in any process."""

    rules: Rules
    runs: Sequence[Run]
    whole: bool
    memories: Memories
    answers: Answers
    afresh: bool = False
    is_last_round: bool = False

    def begin(self, plugins: Sequence[Plugin]) -> Analysis:
        whole = is_whole(self.runs, self.whole)
        analysis = Analysis(self.rules, plugins, whole, self.memories, self.answers, self.afresh)
        for run in self.runs:
            analysis.give(run)
        return analysis

    def result(self, analysis: Analysis) -> tuple[Examined, list[Question]]:
        """Return it with the questions that the text models have yet to answer."""
        reports = analysis.reports(self.is_last_round)
        beliefs = {run_id: analysis.beliefs(report) for run_id, report in reports.items()}
        return Examined(list(reports.values()), beliefs), [] if self.is_last_round else list(analysis.questions.open)


def is_whole(runs: Iterable[Run], has_every_run: bool) -> bool:
    return has_every_run and not any(run.frozen for run in runs)


def is_provisional(report: Report) -> bool:
    """Such a report is under another version, so that it is worked out again."""
    return report.engine_version.endswith(_PROVISIONAL)
