"""One conversation's live state: its runs as they grow, and the engine that has read what is settled of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from beliefscope.collector.analysis.read.stated import Misstated
from beliefscope.collector.engine import Analysis, Answers, Plugin, Rules
from beliefscope.collector.engine.analysis import is_whole
from beliefscope.collector.pipeline.process.job import Steps
from beliefscope.collector.pipeline.process.memories import Entries, SubjectMemories
from beliefscope.collector.pipeline.process.settling import Settled, settled
from beliefscope.collector.runs.assemble import UNCHANGED, Assembly
from beliefscope.collector.store import StoredSpan
from beliefscope.schemas.judgement import Judgement
from beliefscope.schemas.ledger import recalled_subject
from beliefscope.schemas.ontology import Ontology
from beliefscope.schemas.run import Call, Run, Step

# The memory that a conversation takes, measured on real runs.
_BYTES_A_CHARACTER, _BYTES_A_SPAN, _BYTES_AT_LEAST = 10, 13_000, 50_000


@dataclass(slots=True)
class Update:
    """What a conversation lacks. `judgements` and `ledgers` have all of each run or subject that they name."""

    is_first: bool
    rules: Rules
    ontology: Ontology
    whole: bool
    afresh: bool
    spans: list[StoredSpan]
    judgements: dict[str, list[Judgement]] = field(default_factory=dict)
    ledgers: dict[str, Entries] = field(default_factory=dict)
    answers: Answers = field(default_factory=dict)


class Conversation:
    """Each step is analysed once. What changes an earlier step, such as a late span, has it all read again."""

    analysis: Analysis

    def __init__(self, plugins: Sequence[Plugin], update: Update) -> None:
        self.assemblies: dict[str, Assembly] = {}
        self.memories = SubjectMemories(update.ontology)
        self.subjects: set[str] = set()
        self.has_stopped_call = False
        self.size = _BYTES_AT_LEAST
        self._plugins, self._afresh = plugins, update.afresh
        self._rules, self._whole = update.rules, update.whole
        self._judgements: dict[str, list[Judgement]] = {}
        self._answers = Answers()
        self._is_outdated = True
        # Some instrumentations name a turn's agent only in its last span, which changes all of the turn.
        self._learns_late = False
        # The outermost runs are taken for turns until one goes on after the next has begun.
        self._are_turns, self._plan = True, Settled()

    def take(self, update: Update) -> Steps[None]:
        is_answered = not self._is_outdated and not self.analysis.questions.open.keys().isdisjoint(update.answers)
        self._is_outdated |= is_answered or (update.rules, update.whole) != (self._rules, self._whole)
        self._rules, self._whole = update.rules, update.whole
        self._judgements |= update.judgements
        self._answers.update(update.answers)
        self.memories.update(update.ledgers)
        for span in update.spans:
            self.add(span)
            yield

    def add(self, span: StoredSpan, is_stored: bool = True) -> None:
        if (assembly := self.assemblies.get(span.run_id)) is None:
            assembly = self.assemblies[span.run_id] = Assembly()
        if (part := assembly.add(span, is_stored)) is not None:
            self.size += memory_for(span)
        if isinstance(part, Step):
            self.subjects.update(filter(None, map(recalled_subject, part.observations)))
        self.has_stopped_call |= isinstance(part, Call) and part.was_stopped

    def runs(self) -> list[Run]:
        """Return them in order of starting."""
        runs = []
        for run_id, assembly in sorted(self.assemblies.items(), key=lambda each: (each[1].started_at, each[0])):
            runs.append(run := assembly.read()[0])
            run.judgements = self._judgements.get(run_id, [])
            self.subjects.update([run.identity.subject] if run.identity.subject else [])
        return runs

    def missing_subjects(self) -> set[str]:
        """Return those whose ledgers it must be sent before it can be analysed."""
        self.runs()
        return self.subjects - self.memories.known

    def settle(self) -> Steps[bool]:
        """Analyse what is unlikely to change. Return whether that is all there is."""
        yield from self._analyse(self.runs(), only_settled=True)
        return not self._plan.steps

    def finish(self) -> Steps[None]:
        """Analyse the rest too, in a trial."""
        yield from self._analyse(self.runs(), only_settled=False)

    def _analyse(self, runs: list[Run], only_settled: bool) -> Steps[None]:
        self._are_turns &= all(self.assemblies[name].changed_from == UNCHANGED for name in self._plan.overtaken)
        if self._is_outdated or self._has_changed(runs):
            self._begin(runs)
        for assembly in self.assemblies.values():
            assembly.changed_from = UNCHANGED
        try:
            self._give(runs, only_settled)
        except Misstated:
            self._begin(runs)
            self._give(runs, only_settled)
        yield from self.analysis.analyser.work(self._plan.frontiers)

    def _give(self, runs: list[Run], only_settled: bool) -> None:
        given = {run_id: each.steps for run_id, each in self.analysis.given.items()}
        self._plan = settled(runs, given, self._learns_late, self._are_turns) if only_settled else Settled()
        for run in runs:
            if (steps := self._plan.steps.get(run.identity.run_id)) != 0:
                self.analysis.give(run, steps)

    def _begin(self, runs: list[Run]) -> None:
        whole, memories = is_whole(runs, self._whole), self.memories.fresh()
        self.analysis = Analysis(self._rules, self._plugins, whole, memories, self._answers, self._afresh)
        self._is_outdated = False

    def _has_changed(self, runs: list[Run]) -> bool:
        """Whether something is different now that the engine has read."""
        for run in runs:
            if (given := self.analysis.given.get(run.identity.run_id)) is None:
                continue
            was, changed_from = given.run, self.assemblies[run.identity.run_id].changed_from
            if (was.identity, was.start, was.dropped, was.frozen) != (run.identity, run.start, run.dropped, run.frozen):
                self._learns_late = True
                return True
            if changed_from <= given.last or (was.end and (was.end != run.end or changed_from != UNCHANGED)):
                return True
        return self.analysis.whole != is_whole(runs, self._whole) or self.memories.affect(runs)


def memory_for(span: StoredSpan) -> int:
    return _BYTES_A_SPAN + _BYTES_A_CHARACTER * len(span.attributes)
