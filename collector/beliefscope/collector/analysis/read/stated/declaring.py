"""Makes declared beliefs of what the model stated."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import is_

from beliefscope.collector.analysis.read.observations import heard_in
from beliefscope.collector.analysis.read.stated.blocks import separated
from beliefscope.collector.analysis.read.stated.statements import Statement
from beliefscope.schemas.belief import Belief, kind_of
from beliefscope.schemas.diff import change_between
from beliefscope.schemas.run import End, Run, Step
from beliefscope.schemas.thinking import split_thinking

# Each snapshot repeats them, so without a limit a long run's cost would grow with its square.
MAX_HELD = 2000

_TAKEN_BACK = "The model set it to null."


class Misstated(Exception):
    """The agent's code has declared a key that was taken for the model's, so the run has to be read again."""


def with_stated_beliefs(run: Run) -> Run:
    """A copy in which they have moved from the replies and the answer into the diffs, or else the run itself.

    The copy is for reading. What is stored or sent on is always the run as it was recorded.
    """
    steps, end = StatedBeliefs().read(run, run.steps)
    return run if end is run.end and all(map(is_, steps, run.steps)) else replace(run, steps=steps, end=end)


class StatedBeliefs:
    """Reads one run, some steps at a time."""

    def __init__(self) -> None:
        self._stated = _Stated()

    def read(self, run: Run, steps: Sequence[Step]) -> tuple[list[Step], End | None]:
        """Return the run's next steps and its end as the engine is to see them. The end comes with the last step."""
        self._stated.leave_to_code(_declared_by_code(run, steps))
        steps, end = _with_plain_answer(steps, run.end)
        in_answer, answer = separated(end.answer if end else None)
        if in_answer and _was_heard(run, in_answer):
            in_answer = []
        read, last = [], run.step_count - 1
        for step in steps:
            thoughts, replies = list(map(separated, step.reasoning)), list(map(separated, step.replies))
            statements = [each for found, _ in thoughts + replies for each in found]
            statements += in_answer if step.number == last and step.closed else []
            said, thought = [rest for _, rest in replies], [rest for _, rest in thoughts]
            if statements or self._stated.keys or (said, thought) != (step.replies, step.reasoning):
                step = self._stated.after(replace(step, reasoning=thought), statements, said)
            read.append(step)
        return read, replace(end, answer=answer) if end and (in_answer or self._stated.keys) else end


def _with_plain_answer(steps: Sequence[Step], end: End | None) -> tuple[Sequence[Step], End | None]:
    """An agent may return its model's text as it came, with the thinking still in it."""
    if not (end and steps and isinstance(end.answer, str)):
        return steps, end
    (answer, thought), last = split_thinking(end.answer), steps[-1]
    if answer == end.answer:
        return steps, end
    if thought and thought not in last.reasoning:
        last = replace(last, reasoning=[*last.reasoning, thought])
    return [*steps[:-1], last], replace(end, answer=answer)


class _Stated:
    """`keys` are all that the model has stated so far."""

    def __init__(self) -> None:
        self.keys: set[str] = set()
        self._taken: set[str] = set()
        self._held: dict[str, Belief] = {}
        self._under = defaultdict[str, dict[str, None]](dict)

    def leave_to_code(self, keys: set[str]) -> None:
        if not self.keys.isdisjoint(keys):
            raise Misstated
        self._taken |= keys

    def after(self, step: Step, statements: list[Statement], replies: list[str]) -> Step:
        before: dict[str, Belief | None] = {}
        for statement in statements:
            if statement.value is None:
                for key in (statement.key, *self._under.pop(statement.key, ())):
                    before.setdefault(key, self._held.get(key))
                    self._held.pop(key, None)
            elif statement.key not in self._taken and (statement.key in self._held or len(self._held) < MAX_HELD):
                before.setdefault(statement.key, self._held.get(statement.key))
                self._hold(statement)
        diff = [change for key, was in before.items() if (change := change_between(was, self._held.get(key)))]
        return replace(
            step,
            replies=replies,
            diff=step.diff + diff,
            snapshot=None if step.snapshot is None else [*step.snapshot, *self._held.values()],
            retractions={each.key: _TAKEN_BACK for each in diff if each.op == "remove"} | step.retractions,
        )

    def _hold(self, statement: Statement) -> None:
        key, value, kind, confidence = statement
        if was := self._held.get(key):
            kind = kind or was.kind
            confidence = was.confidence if confidence is None and was.value == value else confidence
        else:
            for prefix in _prefixes(key):
                self._under[prefix][key] = None
        self.keys.add(key)
        self._held[key] = Belief(key, value, kind or kind_of(key), confidence=confidence)


def _prefixes(key: str) -> Iterator[str]:
    parts = key.split(".", 8)
    return (".".join(parts[:count]) for count in range(1, len(parts)))


def _declared_by_code(run: Run, steps: Sequence[Step]) -> set[str]:
    keys = {belief.key for belief in run.start.inherited} if run.start else set()
    for step in steps:
        keys.update((change.key for change in step.diff), (belief.key for belief in step.snapshot or ()))
    return keys


def _was_heard(run: Run, statements: list[Statement]) -> bool:
    """An agent's code may return a tool's result, or the user's words, as its answer."""
    return any(separated(heard.value)[0] == statements for step in run.steps for heard in heard_in(run, step))
