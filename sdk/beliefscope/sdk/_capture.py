"""Copies any Python value into plain JSON data, at bounded cost, without changing or consuming it."""

import datetime
import math
import types
import zlib
from collections import UserDict, UserList, deque
from collections.abc import Iterable, Iterator, Mapping, Reversible
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from typing import Any, TypeAlias
from uuid import UUID

from beliefscope.schemas.belief import Json
from beliefscope.schemas.cutting import GAP_KEY, ITEM_SIZE, gap, shared, size_of, without_binary
from beliefscope.schemas.run import Incomplete
from beliefscope.schemas.text import TOO_DEEP
from beliefscope.schemas.wire import MAX_REQUEST_BYTES, MAX_VALUE_DEPTH, MAX_VALUE_SIZE
from beliefscope.sdk._limits import cut_at
from beliefscope.sdk._plain import INTEGER_BITS, NotPlain, copy_of_dict, copy_of_list

CIRCULAR = "[circular]"

# Deeper than this, plain objects are the insides of clients and connections and not data.
_MAX_OBJECT_DEPTH = 6
_MAX_PLAIN_DEPTH = 6
_LEAST_READ, _LEAST_BUDGET, _WIDEST_ROW = 32, 1024, 32
_SEQUENCES: tuple[type, ...] = (
    list,
    tuple,
    deque,
    UserList,
    range,
    type({}.keys()),
    type({}.values()),
    type({}.items()),
)
_SPELLED = (Decimal, Fraction, UUID, PurePath, complex, datetime.timedelta, BaseException)
_CODE = (type, types.ModuleType, types.FunctionType, types.MethodType, types.BuiltinFunctionType)
_LEAVES = (str, int, float, bytes, bytearray, set, frozenset, Enum, datetime.date, datetime.time, Iterator)

Members: TypeAlias = list[tuple[Any, Any]]


class _TooLarge(BaseException):
    """Passes the handlers that are there for the host's own exceptions."""


class Capture:
    """One budget, in characters, for one or more values. None of them takes more than `limit`."""

    __slots__ = ("_budget", "_cycles", "_objects", "_open", "has_objects", "has_words", "incomplete", "left", "limit")

    def __init__(self, budget: int = MAX_VALUE_SIZE, limit: int = MAX_VALUE_SIZE) -> None:
        self._budget = self.left = budget
        self.limit = limit
        self.incomplete: Incomplete | None = None
        self._open: dict[int, object] = {}
        self._cycles = 0
        self._objects = 0
        # Whether the copy has lost a type.
        self.has_objects = False
        # Whether nothing but binary data was cut.
        self.has_words = True

    @property
    def size(self) -> int:
        return self._budget - self.left

    @property
    def incomplete_request(self) -> Incomplete | None:
        """A request that has lost only a picture still says what was asked."""
        return "opaque" if self.incomplete and self.has_words else self.incomplete

    def value(self, obj: Any, depth: int = 0) -> Json:
        kind = type(obj)
        self.left -= ITEM_SIZE
        if kind is str:
            return self.text(obj, depth)
        if obj is None or kind is bool:
            return obj
        if kind is int:
            return obj if obj.bit_length() <= INTEGER_BITS else self.text(hex(obj), depth)
        if kind is float:
            if math.isfinite(obj):
                return obj
            self.has_objects = True
            return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[repr(obj)]
        if (kind is dict or kind is list) and depth + _MAX_PLAIN_DEPTH <= MAX_VALUE_DEPTH:
            room = self.left if self.left < self.limit else self.limit
            try:
                copy, size = (copy_of_dict if kind is dict else copy_of_list)(obj, room, _MAX_PLAIN_DEPTH)
                if size <= room:
                    self.left -= size
                    return copy
            except (NotPlain, RecursionError):
                pass
        if depth >= MAX_VALUE_DEPTH:
            self.incomplete, self.has_words = cut_at("depth"), False
            return TOO_DEEP
        if (mark := self.enter(obj)) is None:
            return CIRCULAR
        if not depth:
            return self._whole(obj, mark)
        try:
            return self._compound(obj, kind, depth + 1)
        except Exception:
            return self._opaque(f"<{kind.__name__}>", depth)
        finally:
            self.leave(obj, mark)

    def text(self, text: str, depth: int = 0) -> str:
        if len(text) > self.left or len(text) > self.limit:
            return self._long_text(text, depth)
        self.left -= len(text)
        return text

    def key(self, key: Any, depth: int = 0) -> str:
        plain = self.value(key, depth)
        if type(key) is not str:
            self.has_objects = True
        return plain if isinstance(plain, str) else str(tuple(plain) if isinstance(plain, list) else plain)

    def enter(self, obj: object) -> int | None:
        """Begin to read a container. None means that it is part of a cycle that has been read."""
        if id(obj) in self._open:
            self._cycles += 1
            return None
        self._open[id(obj)] = obj
        return self._cycles

    def leave(self, obj: object, mark: int) -> None:
        # What lies on a cycle stays marked, or objects that all point at each other would cost n! visits.
        if mark == self._cycles:
            del self._open[id(obj)]

    def members(self, obj: Any) -> Members | None:
        """The entries of a mapping or the public attributes of an object. None for anything else."""
        kind: Any = type(obj)
        if kind is dict and len(obj) * ITEM_SIZE <= self.left:
            return list(obj.items())
        if (entries := _pairs(obj, kind)) is not None:
            return list(islice(entries, max(self.left, 0) // ITEM_SIZE + 2))
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return list(zip(obj._fields, obj, strict=False))
        slots = _public_slots(kind)
        if slots is None:
            return None
        found = [(name, getattr(obj, name)) for name in slots if hasattr(obj, name)]
        for holder in ("__dict__", "__pydantic_extra__"):
            try:
                found += list((object.__getattribute__(obj, holder) or {}).items())
            except AttributeError:
                continue
        hidden, has_properties = _unread(kind)
        if hidden or has_properties:
            self.incomplete = self.incomplete or "opaque"
        return [(name, value) for name, value in found if not str(name).startswith("_") and name not in hidden] or None

    def _whole(self, obj: Any, mark: int) -> Json:
        """Most values fit. One that doesn't is read again, since what to cut depends on all of it."""
        left, opened = self.left, self._open.copy()
        room = self.left = min(left, self.limit)
        try:
            copy = self._compound(obj, type(obj), 1)
        except Exception:
            copy = self._opaque(f"<{type(obj).__name__}>", 0)
        except _TooLarge:
            self._open, self._objects, self.left = opened, 0, room
            sample = _Sample(max(room, 0))
            copy = self._fitted(sample.value(obj, 1))
            self.has_objects |= sample.has_objects
            self.has_words &= sample.has_words
            self.incomplete = "cut" if sample.incomplete == "cut" else self.incomplete or sample.incomplete
        finally:
            self.leave(obj, mark)
        self.left += left - room
        return copy

    def _long_text(self, text: str, depth: int) -> str:
        if depth:
            raise _TooLarge
        fitted: str = self._fitted(text)
        return fitted

    def _fitted(self, whole: Json) -> Json:
        room = min(self.left, self.limit) + ITEM_SIZE
        words = without_binary(whole) if size_of(whole) > room else whole
        if (copy := shared(words, room)) != whole:
            self.incomplete = cut_at("size")
            self.has_words &= copy == words
        self.left -= size_of(copy) - ITEM_SIZE
        return copy

    def _compound(self, obj: Any, kind: type, depth: int) -> Json:
        if kind is list:
            return self._items(obj, depth)
        if kind is not dict:
            self.has_objects = True
        if (members := self.members(obj)) is None:
            return self._unnamed(obj, kind, depth)
        plain = kind is not dict and not _is_record(kind)
        if plain and self._objects >= _MAX_OBJECT_DEPTH:
            return self._opaque(f"<{kind.__name__}>", depth)
        self._objects += plain
        entries = self._entries(obj, members, depth)
        self._objects -= plain
        return entries

    def _entries(self, obj: Any, members: Members, depth: int) -> dict[str, Json]:
        entries: dict[str, Json] = {}
        for key, value in members:
            if type(key) is str and type(value) is str and key not in entries:  # the common case, without calls
                size = len(key) + len(value) + 2 * ITEM_SIZE
                if size <= self.left:
                    self.left -= size
                    entries[key] = value
                    continue
            if self.left <= 0:
                raise _TooLarge
            name = self.key(key, depth)
            while name in entries:  # 1 and "1" are two keys
                name += "'"
            entries[name] = self.value(value, depth)
        return entries

    def _unnamed(self, obj: Any, kind: type, depth: int) -> Json:
        if issubclass(kind, Enum):
            return self.value(obj.value, depth)
        if kind.__module__ == "numpy" and hasattr(kind, "tolist"):
            return self._array(obj, depth)
        if issubclass(kind, str):
            return self.text(str.__str__(obj), depth)
        if issubclass(kind, int | float):
            return self.value(int(obj) if issubclass(kind, int) else float(obj), depth)
        if issubclass(kind, _SEQUENCES):
            return self._items(obj, depth)
        if issubclass(kind, set | frozenset):
            return sorted(self._items(obj, depth), key=repr)
        if issubclass(kind, bytes | bytearray):
            return self._bytes(obj, depth)
        if issubclass(kind, datetime.date | datetime.time):
            return self.text(obj.isoformat(), depth)
        if issubclass(kind, _SPELLED):
            return self.text(str(obj), depth)
        if issubclass(kind, _CODE):
            return self.text(f"<{obj.__name__}>", depth)
        # The default repr holds an address, which would look like a change of belief.
        unreadable = issubclass(kind, Iterator) or kind.__repr__ is object.__repr__
        return self._opaque(f"<{kind.__name__}>" if unreadable else repr(obj), depth)

    def _items(self, obj: Any, depth: int) -> list[Json]:
        if len(obj) * ITEM_SIZE > self.left:
            raise _TooLarge
        items = []
        for item in list(obj):
            if self.left <= 0:
                raise _TooLarge
            items.append(self.value(item, depth))
        return items

    def _array(self, array: Any, depth: int) -> Json:
        if array.ndim and array.size * ITEM_SIZE > self.left:
            return self._large_array(array, depth)
        if array.dtype.kind in "Mm":
            array = array.astype(str)  # else times come out as bare integers
        plain = array.tolist()
        return self.value(str(plain) if type(plain) is type(array) else plain, depth)

    def _large_array(self, array: Any, depth: int) -> Json:
        raise _TooLarge

    def _bytes(self, data: bytes | bytearray, depth: int) -> str:
        head = bytes(data[:MAX_VALUE_SIZE])
        if b"\0" in head or "\ufffd" in head.decode(errors="replace")[:-1]:
            return self._opaque(f"<{len(data):,} bytes, crc {zlib.crc32(head):08x}>", depth)
        return self.text(data[:MAX_REQUEST_BYTES].decode(errors="replace"), depth)

    def _opaque(self, label: str, depth: int) -> str:
        self.incomplete = self.incomplete or "opaque"
        return self.text(label, depth)


class _Sample(Capture):
    """Reads a value that is too large. Texts stay whole, as they needn't be copied, so only items use up the budget.

    Each part of a container gets a share of the budget, and a container that is too long is read at both ends.
    """

    __slots__ = ("_room",)

    def __init__(self, room: int) -> None:
        super().__init__(2 * room, limit=0)  # twice, since a part can't pass on what it leaves to those before it
        self._room = room

    def text(self, text: str, depth: int = 0) -> str:
        return text

    def _entries(self, obj: Any, members: Members, depth: int) -> dict[str, Json]:
        pairs: Any = _pairs(obj, type(obj)) or members
        head, tail = self._ends(pairs, 2 * ITEM_SIZE)
        names = [self.key(key, depth) for key, _ in head + tail]
        read = list(zip(names, self._values([value for _, value in head + tail], depth), strict=True))
        if len(read) < len(pairs):
            read.insert(len(head), (GAP_KEY, gap(len(pairs), "entries")))
        entries: dict[str, Json] = {}
        for name, value in read:
            while name in entries:
                name += "'"
            entries[name] = value
        return entries

    def _items(self, obj: Any, depth: int) -> list[Json]:
        head, tail = self._ends(obj, ITEM_SIZE)
        items = self._values(head + tail, depth)
        if len(items) < len(obj):
            items.insert(len(head), gap(len(obj), "items"))
        return items

    def _large_array(self, array: Any, depth: int) -> Json:
        self.incomplete, self.has_words = cut_at("size"), False
        start = array.flat[: max(self.left, 0) // (4 * ITEM_SIZE)]
        return [*self._items(start.tolist(), depth), f"[cut: shape {array.shape}]"]

    def _ends(self, parts: Any, least: int) -> tuple[list[Any], list[Any]]:
        first = next(iter(parts), None)
        cost = least + 2 * ITEM_SIZE * min(_length(first), _WIDEST_ROW)  # the rows of a table are alike
        if len(parts) <= (most := max(min(self.left, self._room) // cost, _LEAST_READ if self.left > 0 else 0)):
            return list(parts), []
        self.incomplete, self.has_words = cut_at("size"), False
        tail = list(islice(reversed(parts), most // 2))[::-1] if isinstance(parts, Reversible) else []
        return list(islice(parts, most - len(tail))), tail

    def _values(self, parts: list[Any], depth: int) -> list[Json]:
        """The shortest first, so that the longer ones get what they leave."""
        copies: list[Json] = [None] * len(parts)
        for done, at in enumerate(sorted(range(len(parts)), key=lambda at: _length(parts[at]))):
            if (kind := type(part := parts[at])) in (dict, list) and len(part) <= _WIDEST_ROW and self.left > 0:
                with suppress(NotPlain):  # a flat row, without calls
                    copies[at], _ = (copy_of_dict if kind is dict else copy_of_list)(part, MAX_VALUE_SIZE, 1)
                    self.left -= ITEM_SIZE * (1 + 2 * len(part))
                    continue
            spare = self.left - max(self.left // (len(parts) - done), min(self.left, _LEAST_BUDGET))
            self.left -= spare
            copies[at] = self.value(part, depth)
            self.left += spare
        return copies


def _length(obj: Any) -> int:
    return len(obj) if type(obj) in (list, dict, tuple, set, deque) else 0


def _pairs(obj: Any, kind: type) -> Iterable[tuple[Any, Any]] | None:
    """Only of plain containers. Reading any other mapping runs the host's code: it may fetch, or reorder a cache."""
    if issubclass(kind, UserDict):
        return _pairs(obj.data, type(obj.data))
    if issubclass(kind, dict):
        return dict.items(obj)
    return obj.items() if kind is types.MappingProxyType else None


@lru_cache(maxsize=512)
def _unread(kind: type) -> tuple[frozenset[str], bool]:
    """The fields that a class keeps out of its repr, and whether it may hold data behind properties."""
    declared = {**getattr(kind, "__dataclass_fields__", {}), **getattr(kind, "__pydantic_fields__", {})}
    hidden = frozenset(name for name, field in declared.items() if getattr(field, "repr", True) is False)
    described = ((name, value) for base in kind.__mro__ for name, value in vars(base).items())
    return hidden, not _is_record(kind) and any(
        isinstance(value, property) and name[0] != "_" for name, value in described
    )


@lru_cache(maxsize=512)
def _public_slots(kind: type) -> tuple[str, ...] | None:
    """None for a type whose instances aren't read by attribute."""
    if (
        issubclass(kind, _LEAVES + _SEQUENCES + _SPELLED + _CODE)
        or issubclass(kind, Mapping)
        or kind.__module__ == "numpy"
    ):
        return None
    described = ((name, value) for base in reversed(kind.__mro__) for name, value in vars(base).items())
    slots = [name for name, value in described if isinstance(value, types.MemberDescriptorType) and name[0] != "_"]
    declared = [name for name in getattr(kind, "__dataclass_fields__", ()) if name in slots]
    return tuple(dict.fromkeys(declared + slots))


def _is_record(kind: type) -> bool:
    declared = any(hasattr(kind, name) for name in ("__dataclass_fields__", "__pydantic_fields__", "__attrs_attrs__"))
    return declared or issubclass(kind, Mapping | tuple)
