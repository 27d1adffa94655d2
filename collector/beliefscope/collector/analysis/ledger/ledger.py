"""Related runs as one ordered list of events, which grows a step at a time and which every check reads."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from operator import itemgetter
from typing import TypeAlias

from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.declared import AcrossTurns, Declared
from beliefscope.collector.analysis.ledger.events import (
    Action,
    Answer,
    Entry,
    Event,
    Mind,
    Reasoning,
    Reply,
    Saying,
    Shift,
    StoppedCall,
    Summary,
    Truth,
    between,
    mind_of,
)
from beliefscope.collector.analysis.ledger.evidence import Evidence
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.analysis.ledger.timelines import Happening, OutOfOrder, Timeline, Timelines
from beliefscope.collector.analysis.ledger.totals import Totals
from beliefscope.collector.analysis.ledger.uses import Uses
from beliefscope.collector.analysis.read.derived import passed
from beliefscope.collector.analysis.read.english.verbs import writes
from beliefscope.collector.analysis.read.entailment import Entailment
from beliefscope.collector.analysis.read.observations import Heard, choices_in, heard_in, steps_of
from beliefscope.collector.analysis.read.records import MAX_CHARACTERS
from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.schemas.belief import Json
from beliefscope.schemas.context import OPENING_SUMMARY, Compaction
from beliefscope.schemas.ledger import recalled_subject
from beliefscope.schemas.report import Cause
from beliefscope.schemas.run import Call, End, Observation, Run, Step

_Timed: TypeAlias = tuple[int, Happening]
# How many of the latest entries keep their records, which are far larger than their text.
_WITH_RECORDS = 48


@dataclass(slots=True)
class _Mind:
    """What one agent has declared and said, through all of its turns."""

    declared: AcrossTurns = field(default_factory=AcrossTurns)
    said: Counter[str] = field(default_factory=Counter)


@dataclass(slots=True)
class _Turn:
    """One run as far as it has been entered. `clock` is the latest time that it has reached."""

    run: Run
    mind: _Mind
    declared: Declared
    passed: dict[str, Json] = field(default_factory=dict)
    number: int = -1
    clock: int = 0


class Ledger:
    """From `blind_at` on, the agent has observed something that the ledger lacks.

    `runs` are the ledger's own copies, which hold only the steps entered so far, so nothing can look ahead.
    With `afresh`, they lack the calls that the guard stopped.
    """

    def __init__(
        self,
        whole: bool,
        tuning: Tuning,
        entailment: Entailment | None,
        memories: Memories | None = None,
        afresh: bool = False,
    ) -> None:
        self._afresh = afresh
        self.tuning, self.entailment, self.memories = tuning, entailment, memories or {}
        self.runs: list[Run] = []
        self.evidence = Evidence()
        self.uses = Uses(self.evidence)
        # Replies are kept apart, since they show where a value led, and aren't enough to raise a finding on.
        self.uses_in_replies = Uses(self.evidence)
        self.events: list[Event] = []
        self.truths: list[Truth] = []
        self.entries = self.evidence.entries
        self.recalls: list[Entry] = []
        self.actions: list[Action] = []
        self.shifts: list[Shift] = []
        self.sayings: list[Saying] = []
        # By run.
        self.assertions = defaultdict[str, list[Assertion]](list)
        self.totals = defaultdict[str, Totals](Totals)
        # By belief.
        self.histories = defaultdict[str, list[Assertion]](list)
        self.begun_with_summary: set[str] = set()
        self.blind_at = float("inf") if whole else 0
        self._writes: list[Action] = []
        self._user_turns: list[Entry] = []
        self._first_told_in: dict[str, Run] = {}
        self._copies = defaultdict[int, Iterator[int]](count)
        self._unheard: list[int] = []
        self._gaps: list[int] = []
        self._of_step = defaultdict[tuple[str, int], list[Event]](list)
        self._results: dict[tuple[str, str], Entry] = {}
        self._turns: dict[str, _Turn] = {}
        self._minds = defaultdict[Mind, _Mind](_Mind)
        self._lost_parents: set[str] = set()
        self._timelines = Timelines()
        self._new: list[Event] = []
        self._at = 0

    @classmethod
    def of(cls, runs: Sequence[Run], whole: bool, tuning: Tuning, memories: Memories | None = None) -> "Ledger":
        """Return the ledger of some runs, with nothing checked."""
        ledger = cls(whole, tuning, None, memories)
        deque(ledger.enter(runs), maxlen=0)
        return ledger

    def enter(self, runs: Sequence[Run], frontiers: Mapping[str, int] = {}) -> Iterator[Event]:
        """Enter what is new in these runs, in order of time, and yield each event as soon as it is entered.

        What lies at or after another run's time in `frontiers` waits for a later call. Raise OutOfOrder, before the
        first event, where some of it belongs before what has been entered.
        """
        self._admit(runs)
        for happen in self._timelines.merged(runs, self._timeline, frontiers):
            happen()
            new, self._new = self._new, []
            for event in new:
                self._index(event)
            yield from new

    def _admit(self, runs: Sequence[Run]) -> None:
        new = [run for run in runs if run.identity.run_id not in self._turns]
        for run in new:
            own, mind = replace(run, steps=[], end=None), self._minds[mind_of(run)]
            self._turns[run.identity.run_id] = _Turn(own, mind, Declared(own, mind.declared))
            self.runs.append(own)
            self.totals[run.identity.run_id].note(run.start)
        lost = {run.identity.parent_run_id or "" for run in new} - {""}
        lost = {run_id for run_id in lost if run_id not in self._turns}
        # Without a hand-over's parent, nothing in the conversation is known to be unsupported.
        if (lost and self._at and self.blind_at) or any(run.identity.run_id in self._lost_parents for run in new):
            raise OutOfOrder
        if lost:
            self._lost_parents |= lost
            self.blind_at = 0

    def record(self, assertion: Assertion) -> None:
        assertion = assertion.kept()
        self.assertions[assertion.run.identity.run_id].append(assertion)
        assertion.tally = self.totals[assertion.run.identity.run_id].standings
        assertion.tally[assertion.standing] += assertion.checked
        self.histories[assertion.belief].append(assertion)

    def _index(self, event: Event) -> None:
        if isinstance(event, Entry):
            self.evidence.add(event)
            event.copy = next(self._copies[hash(event.text[: MAX_CHARACTERS + 1])])
            if len(self.entries) > _WITH_RECORDS:
                self.entries[-_WITH_RECORDS - 1].forget_records()
            if event.call:
                self._results.setdefault((event.run.identity.run_id, event.call.id), event)
            self.recalls += [event] * bool(event.recalled_subject)
            self._user_turns += [event] * (event.trusted and not event.relayed)
            if event.from_user:
                self._first_told_in.setdefault(event.text, event.run)
        elif isinstance(event, Action):
            self.actions.append(event)
            self._writes += [event] * (writes(event.call) and not event.call.went_wrong)
        elif isinstance(event, Shift):
            self.shifts.append(event)
        elif isinstance(event, Truth):
            self.truths.append(event)
        elif isinstance(event, Reply | Answer):
            self.sayings.append(event)
        if isinstance(event, Entry | Action | Shift | Answer):
            self.events.append(event)
            self._of_step[event.run.identity.run_id, event.step].append(event)
            self.uses.add(event)
        elif isinstance(event, Reply):
            self.uses_in_replies.add(event)

    def close(self) -> None:
        """Unties the shifts from each other, so that the runs are freed at once and not by the garbage collector."""
        for shift in self.shifts:
            shift.previous = shift.following = shift.replacement = None
            shift.siblings.clear()

    def run_of(self, run_id: str) -> Run:
        return self._turns[run_id].run

    def shift_of(self, run: Run, step: int, key: str) -> Shift | None:
        return next((each for each in self._events_of(run, step) if isinstance(each, Shift) and each.key == key), None)

    def position_of(self, run: Run, step: int) -> int:
        return max((each.at for each in self._events_of(run, step)), default=0)

    def entries_of(self, run: Run, step: int) -> list[Entry]:
        return [each for each in self._events_of(run, step) if isinstance(each, Entry)]

    def recall_at(self, cause: Cause) -> Entry | None:
        entries = (each for each in self._of_step.get((cause.run_id, cause.step), ()) if isinstance(each, Entry))
        return next((each for each in entries if each.recalled_subject and each.index == cause.observation), None)

    def result_of(self, run: Run, call_id: str) -> Entry | None:
        return self._results.get((run.identity.run_id, call_id))

    def _events_of(self, run: Run, step: int) -> Sequence[Event]:
        return self._of_step.get((run.identity.run_id, step), ())

    def last_gap(self, before: int) -> int:
        return _last(self._gaps, before)

    def last_unheard(self, before: int) -> int:
        """The last gap that may hold words of the user's, or -1."""
        return _last(self._unheard, before)

    @staticmethod
    def knows_request(run: Run) -> bool:
        return run.start is not None and not (run.start.incomplete and run.start.request is None)

    def actions_between(self, after: int, before: int) -> list[Action]:
        return between(self.actions, after, before, 64)

    def writes_between(self, after: int, before: int) -> list[Action]:
        return between(self._writes, after, before, 64)

    def told_between(self, after: int, before: int) -> list[Entry]:
        """What the user or the system said."""
        return between(self._user_turns, after, before, 16)

    def _timeline(self, given: Run) -> Timeline:
        """Step numbers order a run. Times only place it among other runs, and its id breaks a tie."""
        run_id = given.identity.run_id
        turn = self._turns[run_id]
        for time, happen in self._news(given, turn):
            turn.clock = max(time, turn.clock)
            yield (turn.clock, run_id), happen

    def _news(self, given: Run, turn: _Turn) -> Iterator[_Timed]:
        run, totals = turn.run, self.totals[given.identity.run_id]
        if not (given.start or given.steps or given.end):
            return
        # As the run is now, since it may get more while some of this waits.
        dropped, given = {number for each in given.dropped for number in each.steps}, replace(given)
        for step in given.steps[len(run.steps) :] if turn.number >= 0 else steps_of(given)[:]:
            now = run.start.time if run.start and step.number == 0 else step.started
            stopped = [(call, at) for call, at in choices_in(step) if call.was_stopped] if self._afresh else []
            if stopped:
                made = [call for call in step.calls if not call.was_stopped]
                step = replace(step, calls=made, call_count=step.call_count - len(stopped))
            skipped, turn.number = range(turn.number + 1, step.number), step.number
            if given.steps and step.number >= given.steps[0].number:  # else it only stands in for step 0
                yield now, partial(self._begin_step, run, step)
            headless = step.number == 0 and run.start is None
            is_whole = step.closed and len(step.calls) >= step.call_count and step.number not in dropped
            is_due = step.closed or given.end is not None or step.number < given.step_count - 1
            is_gap = is_due and (headless or not is_whole)
            totals.gaps += [*skipped, *[step.number] * is_gap]
            if skipped or is_gap:
                yield now, partial(self._lose, turn, bool(skipped) or headless or not (step.closed or step.calls))
            yield from self._step_timeline(run, step, turn, now, stopped)
            if is_gap:
                yield step.ended, partial(self._lose, turn, False)
        if given.end and not run.end:
            if missing := range(turn.number + 1, given.end.steps):
                totals.gaps += missing
                yield given.end.ended, partial(self._lose, turn, True)
            yield given.end.ended, partial(self._end, run, given.end)

    def _step_timeline(
        self, run: Run, step: Step, turn: _Turn, now: int, stopped: list[tuple[Call, int]]
    ) -> Iterator[_Timed]:
        heard = list(enumerate(heard_in(run, step)))
        yield from ((now, partial(self._hear, run, step, index, each)) for index, each in heard if not each.call)
        if step.number == 0 and run.start:
            yield now, partial(self._inherit, run, turn)
        calls: list[_Timed] = [
            (call.started, partial(self._act, run, chosen, call, turn)) for call, chosen in choices_in(step)
        ]
        calls += [(call.started, partial(self._stop, run, chosen, call)) for call, chosen in stopped]
        calls += [(each.call.ended, partial(self._hear, run, step, at, each)) for at, each in heard if each.call]
        yield from sorted(calls, key=itemgetter(0))
        for each in step.context_events:
            if isinstance(each, Compaction) and each.kept is not None and not _opens_with(step, each.kept):
                yield step.ended, partial(self._say, Summary, run, step.number, each.kept)
        for thought in self._new_words(run, step, step.reasoning, turn.mind):
            yield step.ended, partial(self._say, Reasoning, run, step.number, thought)
        if replies := self._new_words(run, step, step.replies, turn.mind):
            yield step.ended, partial(self._say, Reply, run, step.number, "\n\n".join(replies))
        if step.closed:
            yield step.ended, partial(self._change, run, step, turn)

    def _new_words(self, run: Run, step: Step, words: list[str], mind: _Mind) -> list[str]:
        """A turn may begin with the whole chat again, and what the agent said in earlier turns counts there only."""
        told = (each.text for each in self.entries_of(run, 0)[1:] if each.from_user) if step.number == 0 else ()
        if words and any(self._first_told_in[text] is not run for text in told):
            copies, first_new = Counter[str](), 0
            for at, text in enumerate(words):
                copies[text] += 1
                first_new = at + 1 if copies[text] <= mind.said[text] else first_new
            words = words[first_new:]
        mind.said.update(words)
        return words

    def _next(self) -> int:
        self._at += 1
        return self._at

    def _next_and_gap(self) -> tuple[int, int]:
        return (at := self._next()), self.last_gap(at)

    def _go_blind(self) -> None:
        self.blind_at = min(self.blind_at, self._at)

    def _lose(self, turn: _Turn, unheard: bool) -> None:
        self._gaps.append(self._next())
        self._go_blind()
        turn.declared.stale = True
        if unheard:
            self._unheard.append(self._at)

    def _hear(self, run: Run, step: Step, index: int, heard: Heard) -> None:
        standing = self.tuning.standing(heard.source)
        if heard.source == OPENING_SUMMARY and not heard.call:
            if self.sayings or self.actions:
                self._say(Summary, run, step.number, heard.value)
                return
            # Nothing that it sums up was recorded, so it is all that is known of the user's wishes.
            standing = "trusted"
            self.begun_with_summary.add(run.identity.run_id)
            self._go_blind()
        what = heard.source, heard.value, heard.text, heard.call, standing, heard.arguments
        subject = None if heard.call else recalled_subject(Observation(heard.source, heard.value, heard.arguments))
        self._new.append(Entry(self._next(), run, step.number, index, *what, subject, self.memories.get(subject or "")))
        if heard.call.incomplete if heard.call else step.incomplete:
            self._go_blind()

    def _act(self, run: Run, step: int, call: Call, turn: _Turn) -> None:
        arguments = passed(call)
        earlier = {key: turn.passed.get(key) for key in arguments}
        self._new.append(Action(self._next(), run, step, call, arguments, earlier))
        turn.passed.update(arguments)

    def _stop(self, run: Run, step: int, call: Call) -> None:
        at = self._next()
        self._new.append(StoppedCall(at, run, step, Action(at, run, step, call, passed(call), {})))

    def _begin_step(self, run: Run, step: Step) -> None:
        run.steps.append(step)
        self.totals[run.identity.run_id].add(step)

    def _end(self, run: Run, end: End) -> None:
        self.totals[run.identity.run_id].note(end)
        run.end, value = end, end.answer
        answer, last = Answer(self._next(), run, run.step_count - 1, value), self.sayings[-1:]
        answer.repeated = isinstance(value, str) and any(each.run is run and value in str(each.value) for each in last)
        self._new.append(answer)

    def _say(self, kind: type[Saying], run: Run, step: int, value: Json) -> None:
        self._new.append(kind(self._next(), run, step, value))

    def _inherit(self, run: Run, turn: _Turn) -> None:
        assert run.start
        if run.start.incomplete:
            self._go_blind()
        self._new += turn.declared.inherit(run.start.inherited, *self._next_and_gap())

    def _change(self, run: Run, step: Step, turn: _Turn) -> None:
        if step.incomplete:
            self._go_blind()
        known = [each for each in step.expectations if each.value is not None]
        self._new += [Truth(self._next(), run, step.number, each.key, each.value) for each in known]
        self._new += turn.declared.change(step, *self._next_and_gap())
        if step.snapshot is not None and turn.declared.stale:
            self._new += turn.declared.restore(step.number, step.snapshot, *self._next_and_gap())


def _opens_with(step: Step, summary: Json) -> bool:
    return any(each.source == OPENING_SUMMARY and each.content == summary for each in step.observations)


def _last(positions: list[int], before: int) -> int:
    at = bisect_left(positions, before)
    return positions[at - 1] if at else -1
