"""Reads a span's attributes, which may be missing, of any type, flattened or cut short."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TypeVar

from beliefscope.schemas.attributes import SUBJECT
from beliefscope.schemas.belief import Json
from beliefscope.schemas.text import loaded, parsed, tamed
from beliefscope.schemas.wire import fitted

# Of an event, whether it is on the span or came as a log record.
# Where a span may name its subject, in order.
SUBJECT_KEYS = (SUBJECT, "user.id", "enduser.id")
EVENT_NAME = "event.name"
BODY = "beliefscope.event.body"

# Set by the SDK: the id of its run that has the span's content.
RECORDED_IN = "beliefscope.recorded_in"

_REDACTED = "__REDACTED__"
_MAX_KEY_PARTS = 16
# Shorter texts, such as ids, are often of one length by design.
_SHORTEST_LIMIT = 100

T = TypeVar("T")


class Attributes:
    def __init__(self, values: dict[str, Json]) -> None:
        self._values = values
        self.is_cut = False

    def first(self, *keys: str) -> Json:
        for key in keys:
            if (value := self._values.get(key)) is not None and value != _REDACTED:
                return value
        return None

    def name(self, *keys: str) -> str | None:
        return None if self.lacks(keys) else as_name(self.first(*keys))

    def lacks(self, keys: Iterable[str]) -> bool:
        return self._values.keys().isdisjoint(keys)

    def content(self, *keys: str) -> Json:
        """A structured value, JSON in a string, or else text."""
        value = self.first(*keys)
        return parsed(value) if isinstance(value, str) else tamed(value)

    def items(self, key: str) -> list[Json]:
        """A list, structured or in a string. An attribute limit may have cut the string."""
        value = self.first(key)
        try:
            value = loaded(value) if isinstance(value, str) and value else tamed(value)
        except (ValueError, RecursionError):
            self.is_cut = True
            return []
        return value if isinstance(value, list) else [value] if value else []

    def indexed(self, prefix: str) -> list[Json]:
        """`prefix.0.role` and its like, as the list that was flattened."""
        tree: dict[str, Json] = {}
        for key, value in self._flattened:
            if key.startswith(f"{prefix}."):
                *path, last = key[len(prefix) + 1 :].split(".", _MAX_KEY_PARTS)
                holder = tree
                for part in path:
                    if not isinstance(holder.get(part), dict):
                        holder[part] = {}
                    holder = holder[part]
                holder.setdefault(last, value)
        found = _with_lists({key: value for key, value in tree.items() if _is_index(key)})
        return found or []

    def read_items(self, key: str, read: Callable[[Json], T]) -> list[T]:
        return [read(each) for each in self.items(key) if each is not None]

    def read_indexed(self, prefix: str, read: Callable[[Json], T]) -> list[T]:
        return [read(each) for each in self.indexed(prefix) if each is not None]

    def read_whole(self, read: Callable[["Attributes"], T]) -> T:
        """For an event that several spans may repeat."""
        return read(self)

    def length_limit(self) -> int | None:
        """Return the length at which an exporter has cut its texts, which it does without a word."""
        texts = self._texts()
        limit = max(map(len, texts), default=0)
        is_round = limit % 50 == 0 or 1 in (limit.bit_count(), (limit + 1).bit_count())
        if not is_round and self.lacks(("input.mime_type", "output.mime_type")):
            return None
        longest = [text for text in texts if len(text) == limit]
        for key, kind in (("input.value", "input.mime_type"), ("output.value", "output.mime_type")):
            text, is_json = self._values.get(key), self._values.get(kind) == "application/json"
            if is_json and text in longest and isinstance(parsed(text), str):
                return limit
        return limit if is_round and limit >= _SHORTEST_LIMIT and len(longest) > 1 else None

    def has_under(self, *prefixes: str) -> bool:
        return any(key.startswith(prefixes) for key in self._values)

    def _texts(self) -> set[str]:
        return {value for value in self._values.values() if isinstance(value, str)}

    @cached_property
    def _flattened(self) -> list[tuple[str, Json]]:
        return [(key, value) for key, value in self._values.items() if value != _REDACTED]


def as_name(value: Json) -> str | None:
    return fitted(str(value)) if isinstance(value, (str, int)) and value != "" else None


def field_of(value: Json, *path: str) -> Json:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects_in(value: Json) -> list[dict[str, Json]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _is_index(key: str) -> bool:
    return key.isascii() and key.isdigit() and len(key) < 10


def _with_lists(tree: Json) -> Json:
    if not isinstance(tree, dict):
        return tree
    if tree and all(map(_is_index, tree)):
        return [_with_lists(tree[key]) for key in sorted(tree, key=int)]
    return {key: _with_lists(value) for key, value in tree.items()}
