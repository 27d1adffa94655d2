"""Related runs as one ordered list of events, which is what every detector reads."""

import heapq
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import itemgetter
from typing import TypeAlias

from beliefscope.collector.analysis.ledger.assertions import Assertion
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
    Summary,
    Truth,
    between,
    mind_of,
)
from beliefscope.collector.analysis.ledger.evidence import Evidence
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.analysis.ledger.uses import Uses
from beliefscope.collector.analysis.read.derived import passed
from beliefscope.collector.analysis.read.english.verbs import writes
from beliefscope.collector.analysis.read.entailment import Entailment
from beliefscope.collector.analysis.read.observations import Heard, choices_in, heard_in, steps_of
from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.context import OPENING_SUMMARY, Compaction
from beliefscope.schemas.diff import Add, Edit, Remove, Update, applied
from beliefscope.schemas.ledger import recalled_subject
from beliefscope.schemas.report import Cause
from beliefscope.schemas.run import Call, Observation, Run, Step

_Timed: TypeAlias = tuple[int, Callable[[], None]]


@dataclass(slots=True)
class _Mind:
    """What one agent holds, through all of its turns."""

    latest: dict[str, Shift] = field(default_factory=dict)
    inherited_keys: set[str] = field(default_factory=set)
    expected: set[str] = field(default_factory=set)


@dataclass(slots=True)
class _Turn:
    mind: _Mind
    held: dict[str, Belief] = field(default_factory=dict)
    passed: dict[str, Json] = field(default_factory=dict)
    stale: bool = False


class Ledger:
    """From `blind_at` on, the agent has observed something that the ledger lacks."""

    def __init__(self, whole: bool, tuning: Tuning, judge: Entailment | None, memories: Memories | None = None) -> None:
        self.tuning, self.judge, self.memories = tuning, judge, memories or {}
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
        # By belief.
        self.histories = defaultdict[str, list[Assertion]](list)
        self.begun_with_summary: set[str] = set()
        self.blind_at = float("inf") if whole else 0
        self._writes: list[Action] = []
        self._user_turns: list[Entry] = []
        self._unheard: list[int] = []
        self._gaps: list[int] = []
        self._new: list[Event] = []
        self._at = 0

    @classmethod
    def of(cls, runs: Sequence[Run], whole: bool, tuning: Tuning, memories: Memories | None = None) -> "Ledger":
        """Return the ledger of some runs, with nothing checked."""
        ledger = cls(whole, tuning, None, memories)
        deque(ledger.enter(runs), maxlen=0)
        return ledger

    def enter(self, runs: Sequence[Run]) -> Iterator[Event]:
        """Yield each event as soon as it is entered."""
        self.runs += runs
        minds: defaultdict[Mind, _Mind] = defaultdict(_Mind)
        known = {run.identity.run_id for run in runs}
        timelines = []
        for run in sorted(runs, key=lambda run: run.identity.run_id):
            identity = run.identity
            timelines.append(_monotonic(self._timeline(run, _Turn(minds[mind_of(run)]))))
            if identity.parent_run_id and identity.parent_run_id not in known:
                self.blind_at = 0
        for _, happen in heapq.merge(*timelines, key=itemgetter(0)):
            happen()
            new, self._new = self._new, []
            for event in new:
                self._index(event)
            yield from new
        for shift in reversed(self.shifts):
            if later := shift.following:
                shift.replacement = later.replacement if later.after and later.new == shift.new else later

    def record(self, assertion: Assertion) -> None:
        self.assertions[assertion.run.identity.run_id].append(assertion)
        self.histories[assertion.belief].append(assertion)

    def _index(self, event: Event) -> None:
        if isinstance(event, Entry):
            self.evidence.add(event)
            self.recalls += [event] * bool(event.recalled_subject)
            self._user_turns += [event] * (event.trusted and not event.relayed)
        elif isinstance(event, Action):
            self.actions.append(event)
            self._writes += [event] * (writes(event.call) and not event.call.failure)
        elif isinstance(event, Shift):
            self.shifts.append(event)
        elif isinstance(event, Truth):
            self.truths.append(event)
        elif isinstance(event, Reply | Answer):
            self.sayings.append(event)
        if isinstance(event, Entry | Action | Shift | Answer):
            self.events.append(event)
            self.uses.add(event)
        elif isinstance(event, Reply):
            self.uses_in_replies.add(event)

    def close(self) -> None:
        """Unties the shifts from each other, so that the runs are freed at once and not by the garbage collector."""
        for shift in self.shifts:
            shift.previous = shift.following = shift.replacement = None
            shift.siblings.clear()

    def shift_of(self, run: Run, step: int, key: str) -> Shift | None:
        return next(
            (each for each in self._of_step[id(run), step] if isinstance(each, Shift) and each.key == key), None
        )

    def position_of(self, run: Run, step: int) -> int:
        return max((each.at for each in self._of_step[id(run), step]), default=0)

    def entries_of(self, run: Run, step: int) -> list[Entry]:
        return [each for each in self._of_step[id(run), step] if isinstance(each, Entry)]

    def recall_at(self, cause: Cause) -> Entry | None:
        place = cause.run_id, cause.step, cause.observation
        return next((each for each in self.recalls if (each.run.identity.run_id, each.step, each.index) == place), None)

    def result_of(self, run: Run, call_id: str) -> Entry | None:
        return next((each for each in self.entries if each.run is run and each.call and each.call.id == call_id), None)

    @cached_property
    def _of_step(self) -> defaultdict[tuple[int, int], list[Event]]:
        events = defaultdict[tuple[int, int], list[Event]](list)
        for event in self.events:
            events[id(event.run), event.step].append(event)
        return events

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

    def _timeline(self, run: Run, turn: _Turn) -> Iterator[_Timed]:
        gaps, number = set(run.gaps), -1
        for step in steps_of(run):
            now = run.start.time if run.start and step.number == 0 else step.started
            skipped, number = step.number > number + 1, step.number
            if skipped or number in gaps:
                unheard = skipped or not (step.closed or step.calls) or (number == 0 and run.start is None)
                yield now, partial(self._lose, turn, unheard)
            yield from self._step_timeline(run, step, turn, now)
            if number in gaps:
                yield step.ended, partial(self._lose, turn, False)
        if run.end:
            if run.end.steps > number + 1:
                yield run.end.ended, partial(self._lose, turn, True)
            yield run.end.ended, partial(self._answer, run, run.end.answer)

    def _step_timeline(self, run: Run, step: Step, turn: _Turn, now: int) -> Iterator[_Timed]:
        heard = list(enumerate(heard_in(run, step)))
        yield from ((now, partial(self._hear, run, step, index, each)) for index, each in heard if not each.call)
        if step.number == 0 and run.start:
            yield now, partial(self._inherit, run, turn)
        for each in step.context_events:
            if isinstance(each, Compaction) and each.kept is not None and not _opens_with(step, each.kept):
                yield now, partial(self._say, Summary, run, step.number, each.kept)
        calls: list[_Timed] = [
            (call.started, partial(self._act, run, chosen, call, turn)) for call, chosen in choices_in(step)
        ]
        calls += [(each.call.ended, partial(self._hear, run, step, at, each)) for at, each in heard if each.call]
        yield from sorted(calls, key=itemgetter(0))
        for thought in step.reasoning:
            yield step.ended, partial(self._say, Reasoning, run, step.number, thought)
        if step.replies:
            yield step.ended, partial(self._say, Reply, run, step.number, "\n\n".join(step.replies))
        if step.closed:
            yield step.ended, partial(self._change, run, step, turn)

    def _next(self) -> int:
        self._at += 1
        return self._at

    def _go_blind(self) -> None:
        self.blind_at = min(self.blind_at, self._at)

    def _lose(self, turn: _Turn, unheard: bool) -> None:
        self._gaps.append(self._next())
        self._go_blind()
        turn.stale = True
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

    def _answer(self, run: Run, value: Json) -> None:
        answer, last = Answer(self._next(), run, run.step_count - 1, value), self.sayings[-1:]
        answer.repeated = isinstance(value, str) and any(each.run is run and value in str(each.value) for each in last)
        self._new.append(answer)

    def _say(self, kind: type[Saying], run: Run, step: int, value: Json) -> None:
        self._new.append(kind(self._next(), run, step, value))

    def _inherit(self, run: Run, turn: _Turn) -> None:
        assert run.start
        if run.start.incomplete:
            self._go_blind()
        mind, changes = turn.mind, list[tuple[str, Belief | None]]()
        for belief in run.start.inherited:
            turn.held[belief.key] = belief
            changes.append((belief.key, belief))
        if run.start.inherited:
            changes += [(key, None) for key in sorted(mind.inherited_keys - turn.held.keys())]
            mind.inherited_keys = set(turn.held)
        self._shift(run, 0, turn, changes, given=True)

    def _change(self, run: Run, step: Step, turn: _Turn) -> None:
        if step.incomplete:
            self._go_blind()
        turn.mind.expected.update(expectation.key for expectation in step.expectations)
        known = [each for each in step.expectations if each.value is not None]
        self._new += [Truth(self._next(), run, step.number, each.key, each.value) for each in known]
        changes = []
        for change in step.diff:
            held = turn.held.get(change.key)
            if isinstance(change, Update | Remove) and (held is None or held.value != change.before):
                turn.mind.latest.pop(change.key, None)  # it was set in a span that is missing
            after = applied(held, change)
            if after is None:
                turn.held.pop(change.key, None)
            else:
                turn.held[change.key] = after
            changes.append((change.key, after))
        shifts = self._shift(run, step.number, turn, changes, given=False)
        for change in step.diff:
            if shift := shifts.get(change.key):
                if isinstance(change, Edit) and isinstance(shift.old, list):  # this spares comparing two long lists
                    shift.lost, shift.gained = (
                        [item.value for item in each] for each in (change.removed, change.added)
                    )
                shift.retracted = _is_named(change.key, step.retractions)
                shift.given = step.number == 0 and isinstance(change, Add)
        if step.snapshot is not None and turn.stale:
            turn.held, turn.stale = {belief.key: belief for belief in step.snapshot}, False
            gap, latest = self._gaps[-1], turn.mind.latest
            turn.mind.latest = {key: latest[key] for key in turn.held if key in latest and latest[key].at > gap}
            self._shift(run, step.number, turn, list(turn.held.items()), given=True)

    def _shift(
        self, run: Run, step: int, turn: _Turn, changes: Sequence[tuple[str, Belief | None]], given: bool
    ) -> dict[str, Shift]:
        at, mind, siblings = self._next(), turn.mind, dict[str, Shift]()
        for key, after in changes:
            previous = mind.latest.get(key)
            before = previous.after if previous else None
            if before == after or (given and before and after and before.value == after.value):
                continue
            sure = self.last_gap(at) <= (previous.at if previous else -1) or not (before or turn.stale)
            shift = Shift(at, run, step, key, before, after, previous, given, sure, siblings=siblings)
            shift.expected, shift.left = _is_named(key, mind.expected), len(turn.held)
            if previous:
                previous.following = shift
            siblings[key] = mind.latest[key] = shift
            self._new.append(shift)
        return siblings


def _opens_with(step: Step, summary: Json) -> bool:
    return any(each.source == OPENING_SUMMARY and each.content == summary for each in step.observations)


def _last(positions: list[int], before: int) -> int:
    at = bisect_left(positions, before)
    return positions[at - 1] if at else -1


def _is_named(key: str, names: set[str] | dict[str, str]) -> bool:
    if not names:
        return False
    parts = key.split(".", 32)
    spans = ((start, end) for start in range(len(parts)) for end in range(start + 1, len(parts) + 1))
    return any(".".join(parts[start:end]) in names for start, end in spans)


def _monotonic(timeline: Iterator[_Timed]) -> Iterator[_Timed]:
    """Step numbers order a run. Times only place it among other runs."""
    latest = 0
    for time, happen in timeline:
        latest = time if time > latest else latest
        yield latest, happen
