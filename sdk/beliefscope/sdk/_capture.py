"""Copies any Python value into plain JSON data, at bounded cost, without changing or consuming it."""

import datetime
import math
import types
import zlib
from collections import UserDict, UserList, deque
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from typing import Any, TypeAlias
from uuid import UUID

from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Incomplete
from beliefscope.schemas.text import TOO_DEEP
from beliefscope.schemas.wire import MAX_VALUE_DEPTH, MAX_VALUE_SIZE
from beliefscope.sdk._limits import cut_at
from beliefscope.sdk._plain import INTEGER_BITS, ITEM_SIZE, NotPlain, copy_of_dict, copy_of_list

CIRCULAR = "[circular]"

# Deeper than this, plain objects are the insides of clients and connections and not data.
_MAX_OBJECT_DEPTH = 6
_MAX_PLAIN_DEPTH = 6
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


class Capture:
    """One budget, in characters, for one or more values."""

    __slots__ = ("_budget", "_cycles", "_objects", "_open", "has_objects", "incomplete", "left")

    def __init__(self, budget: int = MAX_VALUE_SIZE) -> None:
        self._budget = self.left = budget
        self.incomplete: Incomplete | None = None
        self._open: dict[int, object] = {}
        self._cycles = 0
        self._objects = 0
        # Whether the copy has lost a type.
        self.has_objects = False

    @property
    def size(self) -> int:
        return self._budget - self.left

    def value(self, obj: Any, depth: int = 0) -> Json:
        kind = type(obj)
        self.left -= ITEM_SIZE
        if kind is str:
            return self.text(obj)
        if obj is None or kind is bool:
            return obj
        if kind is int:
            return obj if obj.bit_length() <= INTEGER_BITS else self.text(hex(obj))
        if kind is float:
            if math.isfinite(obj):
                return obj
            self.has_objects = True
            return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[repr(obj)]
        if (kind is dict or kind is list) and depth + _MAX_PLAIN_DEPTH <= MAX_VALUE_DEPTH:
            room = self.left if self.left < MAX_VALUE_SIZE else MAX_VALUE_SIZE
            try:
                copy, size = (copy_of_dict if kind is dict else copy_of_list)(obj, room, _MAX_PLAIN_DEPTH)
                if size <= room:
                    self.left -= size
                    return copy
            except (NotPlain, RecursionError):
                pass
        if depth >= MAX_VALUE_DEPTH:
            self.incomplete = cut_at("depth")
            return TOO_DEEP
        if (mark := self.enter(obj)) is None:
            return CIRCULAR
        try:
            return self._compound(obj, kind, depth + 1)
        except Exception:
            return self._opaque(f"<{kind.__name__}>")
        finally:
            self.leave(obj, mark)

    def text(self, text: str) -> str:
        room = min(max(self.left, 64), MAX_VALUE_SIZE)
        if len(text) > room:
            self.incomplete = cut_at("size")
            text = f"{text[:room]}… [cut: {len(text):,} characters in all]"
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
        if (entries := _entries(obj, kind)) is not None:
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

    def _compound(self, obj: Any, kind: type, depth: int) -> Json:
        if kind is list:
            return self._items(obj, depth)
        if kind is not dict:
            self.has_objects = True
        if (members := self.members(obj)) is None:
            return self._unnamed(obj, kind, depth)
        plain = kind is not dict and not _is_record(kind)
        if plain and self._objects >= _MAX_OBJECT_DEPTH:
            return self._opaque(f"<{kind.__name__}>")
        self._objects += plain
        entries: dict[str, Json] = {}
        for key, value in members:
            if type(key) is str and type(value) is str and key not in entries:  # the common case, without calls
                size = len(key) + len(value) + 2 * ITEM_SIZE
                if size <= self.left and size <= MAX_VALUE_SIZE:
                    self.left -= size
                    entries[key] = value
                    continue
            if self.left <= 0:
                self.incomplete = cut_at("size")
                entries["…"] = "[cut: more entries]"
                break
            name = self.key(key, depth)
            while name in entries:  # 1 and "1" are two keys
                name += "'"
            entries[name] = self.value(value, depth)
        self._objects -= plain
        return entries

    def _unnamed(self, obj: Any, kind: type, depth: int) -> Json:
        if issubclass(kind, Enum):
            return self.value(obj.value, depth)
        if kind.__module__ == "numpy" and hasattr(kind, "tolist"):
            return self._array(obj, depth)
        if issubclass(kind, str):
            return self.text(str.__str__(obj))
        if issubclass(kind, int | float):
            return self.value(int(obj) if issubclass(kind, int) else float(obj))
        if issubclass(kind, _SEQUENCES):
            return self._items(obj, depth)
        if issubclass(kind, set | frozenset):
            return sorted(self._items(obj, depth), key=repr)
        if issubclass(kind, bytes | bytearray):
            return self._bytes(obj)
        if issubclass(kind, datetime.date | datetime.time):
            return self.text(obj.isoformat())
        if issubclass(kind, _SPELLED):
            return self.text(str(obj))
        if issubclass(kind, _CODE):
            return self.text(f"<{obj.__name__}>")
        # The default repr holds an address, which would look like a change of belief.
        unreadable = issubclass(kind, Iterator) or kind.__repr__ is object.__repr__
        return self._opaque(f"<{kind.__name__}>" if unreadable else repr(obj))

    def _items(self, obj: Any, depth: int) -> list[Json]:
        items = []
        for item in list(islice(obj, max(self.left, 0) // ITEM_SIZE + 2)):
            if self.left <= 0:
                self.incomplete = cut_at("size")
                items.append(f"[cut: {len(obj):,} items in all]")
                break
            items.append(self.value(item, depth))
        return items

    def _array(self, array: Any, depth: int) -> Json:
        room = max(self.left, 0) // ITEM_SIZE
        if array.dtype.kind in "Mm" and array.size <= room:
            array = array.astype(str)  # else times come out as bare integers
        if array.ndim and array.size > room:
            self.incomplete = cut_at("size")
            return [*self._items(array.flat[: room // 2].tolist(), depth), f"[cut: shape {array.shape}]"]
        plain = array.tolist()
        return self.value(str(plain) if type(plain) is type(array) else plain, depth)

    def _bytes(self, data: bytes | bytearray) -> str:
        head = bytes(data[:MAX_VALUE_SIZE])
        if b"\0" in head or "\ufffd" in (text := head.decode(errors="replace"))[:-1]:
            return self._opaque(f"<{len(data):,} bytes, crc {zlib.crc32(head):08x}>")
        if len(data) > len(head):
            self.incomplete = cut_at("size")
            return self.text(text) + f"… [cut: {len(data):,} bytes in all]"
        return self.text(text)

    def _opaque(self, label: str) -> str:
        self.incomplete = self.incomplete or "opaque"
        return self.text(label)


def _entries(obj: Any, kind: type) -> Iterable[tuple[Any, Any]] | None:
    """Only of plain containers. Reading any other mapping runs the host's code: it may fetch, or reorder a cache."""
    if issubclass(kind, UserDict):
        return _entries(obj.data, type(obj.data))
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
