"""Makes declared beliefs of what the model stated."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from beliefscope.collector.analysis.read.observations import heard_in
from beliefscope.collector.analysis.read.stated.blocks import separated
from beliefscope.collector.analysis.read.stated.statements import Statement
from beliefscope.schemas.belief import Belief, kind_of
from beliefscope.schemas.diff import change_between
from beliefscope.schemas.run import Run, Step
from beliefscope.schemas.thinking import split_thinking

# Each snapshot repeats them, so without a limit a long run's cost would grow with its square.
MAX_HELD = 2000

_TAKEN_BACK = "The model set it to null."


def with_stated_beliefs(run: Run) -> Run:
    """A copy in which they have moved from the replies and the answer into the diffs, or else the run itself.

    The copy is for reading. What is stored or sent on is always the run as it was recorded.
    """
    run = _with_plain_answer(run)
    replies = [[separated(reply) for reply in step.replies] for step in run.steps]
    thoughts = [[separated(thought) for thought in step.reasoning] for step in run.steps]
    in_answer, answer = separated(run.end.answer if run.end else None)
    if in_answer and _was_heard(run, in_answer):
        in_answer = []
    is_untouched = all(
        rest is reply
        for step, read in zip(run.steps, replies, strict=True)
        for reply, (_, rest) in zip(step.replies, read, strict=True)
    )
    if is_untouched and not in_answer and not any(found for read in thoughts for found, _ in read):
        return run
    stated, steps, last = _Stated(_declared_by_code(run)), [], run.step_count - 1
    for step, read, thought in zip(run.steps, replies, thoughts, strict=True):
        step = replace(step, reasoning=[rest for _, rest in thought])
        statements = [each for found, _ in thought + read for each in found]
        statements += in_answer if step.number == last and step.closed else []
        steps.append(stated.after(step, statements, [rest for _, rest in read]))
    return replace(run, steps=steps, end=run.end and replace(run.end, answer=answer))


def _with_plain_answer(run: Run) -> Run:
    """An agent may return its model's text as it came, with the thinking still in it."""
    if not (run.end and run.steps and isinstance(run.end.answer, str)):
        return run
    (answer, thought), last = split_thinking(run.end.answer), run.steps[-1]
    if answer == run.end.answer:
        return run
    if thought and thought not in last.reasoning:
        last = replace(last, reasoning=[*last.reasoning, thought])
    return replace(run, steps=[*run.steps[:-1], last], end=replace(run.end, answer=answer))


class _Stated:
    def __init__(self, taken: set[str]) -> None:
        self._taken = taken
        self._held: dict[str, Belief] = {}
        self._under = defaultdict[str, dict[str, None]](dict)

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
        self._held[key] = Belief(key, value, kind or kind_of(key), confidence=confidence)


def _prefixes(key: str) -> Iterator[str]:
    parts = key.split(".", 8)
    return (".".join(parts[:count]) for count in range(1, len(parts)))


def _declared_by_code(run: Run) -> set[str]:
    keys = {belief.key for belief in run.start.inherited} if run.start else set()
    for step in run.steps:
        keys.update((change.key for change in step.diff), (belief.key for belief in step.snapshot or ()))
    return keys


def _was_heard(run: Run, statements: list[Statement]) -> bool:
    """An agent's code may return a tool's result, or the user's words, as its answer."""
    return any(separated(heard.value)[0] == statements for step in run.steps for heard in heard_in(run, step))
