"""Every change of every belief in a run, declared and derived, in the order of the steps."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from beliefscope.collector.analysis.read.derived import derived_beliefs
from beliefscope.schemas.belief import Belief, Json, kind_of
from beliefscope.schemas.diff import Change, Edit, Remove, Update, applied
from beliefscope.schemas.run import Run, Step
from beliefscope.schemas.standing import BeliefPoint
from beliefscope.schemas.views import HeldBelief, Operation


@dataclass(slots=True)
class BeliefChange:
    """`belief` is as it stands afterwards or, if it is gone, as it stood last.

    A change is `healed` where a snapshot shows what a lost span had changed. One that was read from words has
    its `point`.
    """

    step: int
    op: Operation
    belief: Belief
    before: Belief | None = None
    edit: Edit | None = None
    reason: str | None = None
    healed: bool = False
    point: BeliefPoint | None = None

    @property
    def after(self) -> Belief | None:
        return None if self.op in ("remove", "retract") else self.belief

    @property
    def is_derived(self) -> bool:
        return self.belief.origin == "derived"

    @property
    def gained(self) -> Json:
        """The items that joined a list, or else the new value."""
        return [item.value for item in self.edit.added] if self.edit else self.after and self.after.value


def changes_of(run: Run, points: Iterable[BeliefPoint] = ()) -> list[BeliefChange]:
    derived = (
        BeliefChange(step, "update" if before else "add", after, before) for step, before, after in derived_beliefs(run)
    )
    return sorted([*_recorded(run), *_worded(points), *derived], key=lambda change: change.step)


def by_step(changes: Iterable[BeliefChange]) -> dict[int, list[BeliefChange]]:
    grouped = defaultdict[int, list[BeliefChange]](list)
    for change in changes:
        grouped[change.step].append(change)
    return dict(grouped)


def held_at(changes: Sequence[BeliefChange], step: int) -> list[HeldBelief]:
    latest = {(each.belief.origin, each.belief.key): each for each in changes if each.step <= step}
    return [
        HeldBelief(
            key=belief.key,
            kind=belief.kind,
            origin=belief.origin,
            value=belief.value,
            since=change.step,
            confidence=belief.confidence,
            pinned=belief.pinned,
            source=belief.source,
            expires_at=belief.expires_at,
            standing=change.point.standing if change.point else None,
            tier=change.point.tier if change.point else None,
        )
        for change in latest.values()
        if (belief := change.after)
    ]


def declared(changes: Iterable[BeliefChange]) -> list[BeliefChange]:
    return [change for change in changes if not change.is_derived]


def _worded(points: Iterable[BeliefPoint]) -> Iterator[BeliefChange]:
    """What is said again in a later step is a `repeat`, and what is said twice in one step counts once."""
    held, seen = dict[str, Belief](), set[tuple[int, str, str, str]]()
    for point in sorted(points, key=lambda each: each.step):
        if (said := (point.step, point.belief, repr(point.value), point.standing)) not in seen:
            seen.add(said)
            before = held.get(point.belief)
            after = held[point.belief] = Belief(point.belief, point.value, point.kind, "derived")
            op: Operation = "add" if before is None else "repeat" if before.value == after.value else "update"
            yield BeliefChange(point.step, op, after, before, point=point)


def _recorded(run: Run) -> Iterator[BeliefChange]:
    held = {belief.key: belief for belief in run.start.inherited} if run.start else {}
    yield from (BeliefChange(0, "inherit", belief) for belief in list(held.values()))
    for step in run.steps:
        for change in step.diff:
            made = _change(change, held.get(change.key), step)
            if made.after is None:
                held.pop(change.key, None)
            else:
                held[change.key] = made.after
            yield made
        if step.snapshot is not None:
            whole = {belief.key: belief for belief in step.snapshot}
            for key, belief in whole.items():
                if held.get(key) != belief:
                    yield BeliefChange(step.number, "inherit", belief, held.get(key), healed=True)
            for key in sorted(held.keys() - whole.keys()):
                yield BeliefChange(step.number, "remove", held[key], held[key], healed=True)
            held = whole


def _change(change: Change, held: Belief | None, step: Step) -> BeliefChange:
    key, reason = change.key, step.retractions.get(change.key)
    if isinstance(change, Update | Remove) and (held is None or held.value != change.before):
        held = Belief(key, change.before, kind_of(key))  # it was set in a span that is missing
    if isinstance(change, Remove):
        assert held
        return BeliefChange(step.number, "remove" if reason is None else "retract", held, held, reason=reason)
    edit = change if isinstance(change, Edit) else None
    after = applied(held or Belief(key, [], kind_of(key)), change)
    assert after
    return BeliefChange(step.number, change.op, after, held, edit, reason)
