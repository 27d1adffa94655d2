"""Changes to beliefs. Applying a run's diffs in order gives its snapshots."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from beliefscope.schemas.belief import Belief, Json


@dataclass(frozen=True, slots=True)
class Add:
    """A belief appeared."""

    belief: Belief
    op: Literal["add"] = "add"

    @property
    def key(self) -> str:
        return self.belief.key


@dataclass(frozen=True, slots=True)
class Update:
    """A belief's value or details changed. `before` is its old value."""

    belief: Belief
    before: Json
    op: Literal["update"] = "update"

    @property
    def key(self) -> str:
        return self.belief.key


@dataclass(frozen=True, slots=True)
class Item:
    """An item of a list, and its index."""

    at: int
    value: Json


@dataclass(frozen=True, slots=True)
class Edit:
    """A list lost and gained items. `removed` indexes the old list and `added` the new one, in rising order."""

    key: str
    removed: tuple[Item, ...] = ()
    added: tuple[Item, ...] = ()
    op: Literal["edit"] = "edit"


@dataclass(frozen=True, slots=True)
class Remove:
    """A belief vanished. `before` is its last value."""

    key: str
    before: Json
    op: Literal["remove"] = "remove"


Change: TypeAlias = Add | Update | Edit | Remove


def change_between(before: Belief | None, after: Belief | None) -> Change | None:
    """The change that turns one state of a belief into the next, if they differ."""
    if after is None:
        return None if before is None else Remove(before.key, before.value)
    if before is None:
        return Add(after)
    if before == after:
        return None
    lists = isinstance(before.value, list) and isinstance(after.value, list)
    if lists and replace(before, value=after.value) == after:
        edit = Edit(after.key, *item_changes(before.value, after.value))
        if _edited(before.value, edit) == after.value:  # else the items that stayed were reordered
            return edit
    return Update(after, before.value)


def item_changes(before: list[Json], after: list[Json]) -> tuple[tuple[Item, ...], tuple[Item, ...]]:
    """The items removed and the items added, matched by value and not by position."""
    if after[: len(before)] == before:
        return (), tuple(Item(at, after[at]) for at in range(len(before), len(after)))
    unmatched: defaultdict[str, deque[int]] = defaultdict(deque)
    for at, value in enumerate(before):
        unmatched[json.dumps(value, sort_keys=True)].append(at)
    added = []
    for at, value in enumerate(after):
        if places := unmatched.get(json.dumps(value, sort_keys=True)):
            places.popleft()
        else:
            added.append(Item(at, value))
    removed = sorted(at for places in unmatched.values() for at in places)
    return tuple(Item(at, before[at]) for at in removed), tuple(added)


def applied(held: Belief | None, change: Change) -> Belief | None:
    """The belief after a change. An edit of a list that isn't held, as after a gap, changes nothing."""
    if isinstance(change, Remove):
        return None
    if isinstance(change, Edit):
        if held is None or not isinstance(held.value, list):
            return held
        return replace(held, value=_edited(held.value, change))
    return change.belief


def replay(beliefs: dict[str, Belief], diff: Iterable[Change]) -> None:
    """Apply a diff to `beliefs` in place."""
    for change in diff:
        after = applied(beliefs.get(change.key), change)
        if after is None:
            beliefs.pop(change.key, None)
        else:
            beliefs[change.key] = after


def _edited(items: list[Json], edit: Edit) -> list[Json]:
    gone = {item.at for item in edit.removed}
    result = [value for at, value in enumerate(items) if at not in gone] if gone else list(items)
    for item in edit.added:
        result.insert(max(0, min(item.at, len(result))), item.value)
    return result
