"""The jobs that an analysis process takes."""

import logging
from dataclasses import dataclass, field
from functools import partial

from beliefscope.collector.analysis import Examined
from beliefscope.collector.caches import clear_caches_of_text
from beliefscope.collector.engine import Examination, Question
from beliefscope.collector.foreign import Links, Translation
from beliefscope.collector.guard.objections import verdict_on, withheld
from beliefscope.collector.pipeline.process.conversation import Conversation, Update
from beliefscope.collector.pipeline.process.garbage import collect_all
from beliefscope.collector.pipeline.process.job import Lost, Slot, Steps, Trial
from beliefscope.collector.pipeline.process.verdicts import Analysed, Wanted, verdicts_on
from beliefscope.collector.store import SpanRow, StoredSpan
from beliefscope.schemas.report import GuardVerdict

# A trace with more memory than this is kept for a moment after its end, since the spans around it may be yet to come.
_LARGE_TRACE = 2**19

_logger = logging.getLogger("beliefscope")


@dataclass(slots=True)
class Needs:
    """In the place of a result: the job must come again with these subjects' ledgers, or `afresh`."""

    subjects: set[str] = field(default_factory=set)
    afresh: bool = False


@dataclass(slots=True)
class Analyse:
    update: Update
    wanted: Wanted

    def run(self, slot: Slot) -> Steps[Analysed | Needs | Trial]:
        conversation = yield from _updated(slot, self.update)
        if subjects := conversation.missing_subjects():
            return Needs(subjects)
        if not (yield from conversation.settle()):
            return Trial(partial(self._with_the_rest, conversation))
        analysed = yield from verdicts_on(conversation, self.wanted)
        if analysed.is_over:
            slot.state = None
        return analysed

    def _with_the_rest(self, conversation: Conversation) -> Steps[Analysed]:
        yield from conversation.finish()
        return (yield from verdicts_on(conversation, self.wanted))


@dataclass(slots=True)
class Checked:
    verdict: GuardVerdict
    size: int


@dataclass(slots=True)
class Check:
    """A guard's. `unsent` holds the pending call's span, and `agents` are those that the caller's key is tied to."""

    update: Update
    unsent: list[StoredSpan]
    run_id: str
    call_id: str
    agents: list[str]

    def run(self, slot: Slot) -> Steps[Checked | Needs | Trial]:
        conversation = yield from _updated(slot, self.update)
        if needs := self._needs(conversation):
            return needs
        yield from conversation.settle()
        return Trial(partial(self._try, conversation))

    def _try(self, conversation: Conversation) -> Steps[Checked | Needs]:
        size = conversation.size
        for span in self.unsent:
            conversation.add(span, is_stored=False)
        if needs := self._needs(conversation):
            return needs
        yield from conversation.finish()
        # What a model has said of the run stops no call, and lets none through.
        conversation.analysis.analyser.forget_judgements()
        runs, reports = conversation.runs(), conversation.analysis.reports()
        run, going = conversation.assemblies[self.run_id].read()[0], {span.run_id for span in self.unsent}
        verdict = verdict_on(runs, [reports[each.identity.run_id] for each in runs], run, self.call_id, going)
        # Any key can name another agent's conversation, or say that its run handed over.
        is_barred = self.agents and any(each.identity.agent not in self.agents for each in runs)
        return Checked(withheld(verdict) if is_barred else verdict, size)

    def _needs(self, conversation: Conversation) -> Needs | None:
        needs = Needs(conversation.missing_subjects(), conversation.has_stopped_call and not self.update.afresh)
        return needs if needs.subjects or needs.afresh else None


@dataclass(slots=True)
class Examine:
    """Whole runs, of which nothing is kept."""

    examination: Examination

    def run(self, slot: Slot) -> Steps[tuple[Examined, list[Question]]]:
        analysis = self.examination.begin(slot.plugins)
        yield from analysis.analyser.work()
        return self.examination.result(analysis)


@dataclass(slots=True)
class Translated:
    """A trace that `is_lone` is one call of a thread, and has no rows of its own. `size` is 0 if it wasn't kept."""

    rows: list[SpanRow]
    is_over: bool
    size: int
    is_lone: bool = False


@dataclass(slots=True)
class Translate:
    """The first job on a trace or a thread has what was `published` of it before."""

    project: str
    name: str
    is_thread: bool
    published: list[StoredSpan] | None
    rows: list[SpanRow]
    is_settled: bool
    imported: bool

    def run(self, slot: Slot) -> Steps[Translated]:
        if self.published is not None:
            slot.state = Translation(self.project, self.name, self.published)
        if (translation := slot.state) is None:
            raise Lost
        for row in self.rows:
            translation.add([row])
            yield
        if not self.is_thread and translation.lone_call():
            slot.state = None
            return Translated([], False, 0, is_lone=True)
        rows = translation.changed_rows(self.is_settled, self.imported)
        if translation.is_over and translation.size < _LARGE_TRACE:
            slot.state = None
        return Translated(rows, translation.is_over, translation.size if slot.state else 0)


@dataclass(slots=True)
class FindLinks:
    """Return, of the traces that are one model call of a thread, when each began and what ties it to the others."""

    project: str
    traces: dict[str, list[SpanRow]]

    def run(self, slot: Slot) -> Steps[dict[str, tuple[int, Links]]]:
        found = {}
        for trace, rows in self.traces.items():
            try:
                (translation := Translation(self.project, trace)).add(rows)
                if call := translation.lone_call():
                    found[trace] = call
            except Exception:  # which is reported when the trace is translated
                _logger.debug("Trace %s could not be read.", trace, exc_info=True)
            yield
        return found


@dataclass(slots=True)
class Forget:
    """Empties the caches. If it is `thorough`, which takes a while, nothing is left of what has been dropped."""

    thorough: bool

    def run(self, slot: Slot) -> Steps[None]:
        clear_caches_of_text()
        if self.thorough:
            collect_all()
        yield


def _updated(slot: Slot, update: Update) -> Steps[Conversation]:
    if update.is_first:
        slot.state = Conversation(slot.plugins, update)
    if (conversation := slot.state) is None:
        raise Lost
    yield from conversation.take(update)
    update.spans = []
    assert isinstance(conversation, Conversation)
    return conversation
