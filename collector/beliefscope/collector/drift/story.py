"""Related runs as one ordered list of events, which is what every detector reads."""

import heapq
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import itemgetter
from typing import TypeAlias

from beliefscope.collector.drift.derived import passed
from beliefscope.collector.drift.events import (
    Action,
    Answer,
    Entry,
    Event,
    Mind,
    Shift,
    Truth,
    between,
    mind_of,
    position,
)
from beliefscope.collector.drift.evidence import Evidence
from beliefscope.collector.drift.judge import Judge
from beliefscope.collector.drift.memory import Memories
from beliefscope.collector.drift.observations import Heard, choices_in, heard_in, steps_of
from beliefscope.collector.drift.tuning import Tuning
from beliefscope.collector.drift.uses import Uses
from beliefscope.collector.drift.verbs import writes
from beliefscope.schemas.belief import Belief, Json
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


class Story:
    """From `blind_at` on, the agent has observed something that the story lacks."""

    def __init__(
        self, runs: Sequence[Run], whole: bool, tuning: Tuning, judge: Judge | None, memories: Memories | None = None
    ) -> None:
        self.runs, self.tuning, self.judge, self.memories = runs, tuning, judge, memories or {}
        self.truths: list[Truth] = []
        self.entries: list[Entry] = []
        self.actions: list[Action] = []
        self.shifts: list[Shift] = []
        self.answers: list[Answer] = []
        self.sayings: list[Answer] = []
        self.blind_at = float("inf") if whole else 0
        self._unheard: list[int] = []
        self._gaps: list[int] = []
        self._at = 0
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
        for shift in reversed(self.shifts):
            if later := shift.following:
                shift.replacement = later.replacement if later.after and later.new == shift.new else later
        told: list[Event] = [*self.entries, *self.actions, *self.shifts, *self.answers]
        self.events = sorted(told, key=position)
        self.evidence = Evidence(self.entries)
        self._writes = [action for action in self.actions if writes(action.call) and not action.call.failure]
        self.recalls = [entry for entry in self.entries if entry.recalled_subject]
        self._user_turns = [entry for entry in self.entries if entry.trusted and not entry.relayed]

    def close(self) -> None:
        """Unties the shifts from each other, so that the runs are freed at once and not by the garbage collector."""
        for shift in self.shifts:
            shift.previous = shift.following = shift.replacement = None
            shift.siblings.clear()

    @cached_property
    def uses(self) -> Uses:
        return Uses(self.events, self.evidence)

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
        calls: list[_Timed] = [
            (call.started, partial(self._act, run, chosen, call, turn)) for call, chosen in choices_in(step)
        ]
        calls += [(each.call.ended, partial(self._hear, run, step, at, each)) for at, each in heard if each.call]
        yield from sorted(calls, key=itemgetter(0))
        if step.replies:
            yield step.ended, partial(self._say, run, step.number, step.replies)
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
        what = heard.source, heard.value, heard.text, heard.call, self.tuning.standing(heard.source), heard.arguments
        subject = None if heard.call else recalled_subject(Observation(heard.source, heard.value, heard.arguments))
        self.entries.append(
            Entry(self._next(), run, step.number, index, *what, subject, self.memories.get(subject or ""))
        )
        if heard.call.incomplete if heard.call else step.incomplete:
            self._go_blind()

    def _act(self, run: Run, step: int, call: Call, turn: _Turn) -> None:
        arguments = passed(call)
        earlier = {key: turn.passed.get(key) for key in arguments}
        self.actions.append(Action(self._next(), run, step, call, arguments, earlier))
        turn.passed.update(arguments)

    def _answer(self, run: Run, value: Json) -> None:
        self._say(run, run.step_count - 1, value)
        self.answers.append(self.sayings[-1])

    def _say(self, run: Run, step: int, value: Json) -> None:
        self.sayings.append(Answer(self._next(), run, step, value))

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
        self.truths += [Truth(self._next(), run, step.number, each.key, each.value) for each in known]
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
            self.shifts.append(shift)
        return siblings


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
