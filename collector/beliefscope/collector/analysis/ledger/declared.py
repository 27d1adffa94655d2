"""Follows the beliefs that an agent declares, and gives a shift for each change of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from beliefscope.collector.analysis.ledger.events import Shift
from beliefscope.schemas.belief import Belief
from beliefscope.schemas.diff import Add, Edit, Remove, Update, applied
from beliefscope.schemas.run import Run, Step


@dataclass(slots=True)
class AcrossTurns:
    """What one agent has declared, through all of its turns."""

    latest: dict[str, Shift] = field(default_factory=dict)
    inherited_keys: set[str] = field(default_factory=set)
    expected: set[str] = field(default_factory=set)


class Declared:
    """The beliefs of one run, which are `stale` from a gap until the next snapshot.

    `at` is the position that the shifts get in the ledger, and `gap` that of the last gap before it, or -1.
    """

    def __init__(self, run: Run, mind: AcrossTurns) -> None:
        self.stale = False
        self._run, self._mind = run, mind
        self._held: dict[str, Belief] = {}

    def inherit(self, inherited: Sequence[Belief], at: int, gap: int) -> list[Shift]:
        mind, changes = self._mind, list[tuple[str, Belief | None]]()
        for belief in inherited:
            self._held[belief.key] = belief
            changes.append((belief.key, belief))
        if inherited:
            changes += [(key, None) for key in sorted(mind.inherited_keys - self._held.keys())]
            mind.inherited_keys = set(self._held)
        return self._shifts(0, changes, at, gap, given=True)

    def change(self, step: Step, at: int, gap: int) -> list[Shift]:
        self._mind.expected.update(expectation.key for expectation in step.expectations)
        changes = []
        for change in step.diff:
            held = self._held.get(change.key)
            if isinstance(change, Update | Remove) and (held is None or held.value != change.before):
                self._mind.latest.pop(change.key, None)  # it was set in a span that is missing
            after = applied(held, change)
            if after is None:
                self._held.pop(change.key, None)
            else:
                self._held[change.key] = after
            changes.append((change.key, after))
        shifts = self._shifts(step.number, changes, at, gap, given=False)
        by_key = {shift.key: shift for shift in shifts}
        for change in step.diff:
            if shift := by_key.get(change.key):
                if isinstance(change, Edit) and isinstance(shift.old, list):  # this spares comparing two long lists
                    shift.lost, shift.gained = (
                        [item.value for item in each] for each in (change.removed, change.added)
                    )
                shift.retracted = _is_named(change.key, step.retractions)
                shift.given = step.number == 0 and isinstance(change, Add)
        return shifts

    def restore(self, step: int, snapshot: Sequence[Belief], at: int, gap: int) -> list[Shift]:
        self._held, self.stale = {belief.key: belief for belief in snapshot}, False
        latest = self._mind.latest
        self._mind.latest = {key: latest[key] for key in self._held if key in latest and latest[key].at > gap}
        return self._shifts(step, list(self._held.items()), at, gap, given=True)

    def _shifts(
        self, step: int, changes: Sequence[tuple[str, Belief | None]], at: int, gap: int, given: bool
    ) -> list[Shift]:
        mind, siblings, shifts = self._mind, dict[str, Shift](), []
        for key, after in changes:
            previous = mind.latest.get(key)
            before = previous.after if previous else None
            if before == after or (given and before and after and before.value == after.value):
                continue
            sure = gap <= (previous.at if previous else -1) or not (before or self.stale)
            shift = Shift(at, self._run, step, key, before, after, previous, given, sure, siblings=siblings)
            shift.expected, shift.left = _is_named(key, mind.expected), len(self._held)
            if previous:
                previous.following = shift
            replaced = previous if previous and not (after and after.value == previous.new) else None
            while replaced and replaced.replacement is None:
                replaced.replacement, replaced = shift, replaced.previous
            siblings[key] = mind.latest[key] = shift
            shifts.append(shift)
        return shifts


def _is_named(key: str, names: set[str] | dict[str, str]) -> bool:
    if not names:
        return False
    parts = key.split(".", 32)
    spans = ((start, end) for start in range(len(parts)) for end in range(start + 1, len(parts) + 1))
    return any(".".join(parts[start:end]) in names for start, end in spans)
