"""Recorded data as the Python objects that it was made from.

A recording is outside data. So no module is imported for it, and no constructor of the user's is run.
"""

import builtins
import datetime
import sys
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from itertools import chain, repeat
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Failure
from beliefscope.sdk._capture import _is_record
from beliefscope.sdk._types import ERROR_CODES

_FROM_DATA = (tuple, set, frozenset, deque, OrderedDict, Counter, int, float, complex, Decimal, Fraction, UUID)


class Objects:
    """`homes` are the modules that may be the one which was `__main__` when the run was recorded."""

    def __init__(self, *homes: str) -> None:
        self._homes = homes

    def rebuilt(self, value: Json, types: Json, recorded: Json) -> Any:
        """`types` are those of the `recorded` value, of which `value` may be a changed copy."""
        if not isinstance(types, dict):
            return deepcopy(value)
        listed = types.get("items")
        listed = listed if isinstance(listed, list) else []
        inner: Iterator[Json] = repeat(listed[0]) if len(listed) == 1 else chain(listed, repeat(None))
        if isinstance(value, dict) and isinstance(recorded, dict):
            of, keys = dict(zip(recorded, inner, strict=False)), self._class(types.get("keys"))
            value = {
                _made(keys, key) if keys else key: self.rebuilt(item, of.get(key), recorded.get(key))
                for key, item in value.items()
            }
        elif isinstance(value, list) and isinstance(recorded, list):
            value = [self.rebuilt(*each) for each in zip(value, inner, chain(recorded, repeat(None)), strict=False)]
        elif type(value) is not type(recorded):
            return deepcopy(value)
        if "type" not in types:
            return value
        kind = self._class(types["type"])
        return _made(kind, value) if kind else _Fields(**value) if isinstance(value, dict) else value

    def raised(self, failure: Failure, types: Json) -> BaseException:
        """Of a subclass that gives the recorded message, since most attributes weren't recorded."""
        named = self._class(types.get("type")) if isinstance(types, dict) else None
        kind = named or getattr(builtins, failure.type, None) or self._class(f"__main__:{failure.type}")
        members = {"__init__": lambda _: None, "__str__": lambda _: failure.message}
        if isinstance(types, dict) and isinstance(codes := types.get("codes"), dict):
            members |= {name: codes[name] for name in ERROR_CODES if name in codes}
        error: BaseException = type(failure.type.replace("\0", ""), (Exception,), members)()
        if isinstance(kind, type) and issubclass(kind, Exception):
            with suppress(Exception):  # it may be final, or need arguments even to be allocated
                error = type(kind.__name__, (kind,), members | {"__module__": kind.__module__})()
        with suppress(AttributeError):  # a frozen dataclass
            error.args = (failure.message,)
        return error

    def _class(self, name: Json) -> type | None:
        module, _, path = str(name).partition(":")
        for home in self._homes if module == "__main__" else (module,):
            found: object = sys.modules.get(home)
            for part in path.partition("[")[0].split("."):
                found = getattr(found, "__dict__", {}).get(part)
            if isinstance(found, type):
                return found
        return None


class _Fields(SimpleNamespace):
    """For an object whose class can't be found, as when it is local to a function."""


def _made(kind: Any, value: Any) -> Any:
    """The plain value, where that is all that can be had."""
    try:
        return _maker(kind, value)()
    except Exception:
        return value


def _maker(kind: Any, value: Any) -> Callable[[], Any]:
    if issubclass(kind, Enum):
        return lambda: next(each for each in kind if value in (each.value, str(each.value)))
    if kind in _FROM_DATA or issubclass(kind, PurePath):
        return lambda: kind(value)
    if kind in (datetime.datetime, datetime.date, datetime.time):
        return lambda: kind.fromisoformat(value)
    if kind is datetime.timedelta:
        return lambda: _duration(value)
    if kind in (bytes, bytearray):
        return lambda: kind(value.encode())
    if kind.__module__ == "numpy":
        return lambda: sys.modules["numpy"].asarray(value)[()]
    if not isinstance(value, dict) or issubclass(kind, dict):
        return lambda: value
    if issubclass(kind, tuple):
        return lambda: tuple.__new__(kind, value.values())
    if hasattr(kind, "__pydantic_fields__") and hasattr(kind, "model_construct"):
        return lambda: kind.model_construct(**value)
    return lambda: _filled(kind, value)


def _filled(kind: Any, fields: dict[str, Any]) -> Any:
    """An object that acts when it is dropped, such as a temporary file's, must not be made from outside data."""
    is_library = kind.__module__.partition(".")[0] in sys.stdlib_module_names
    if hasattr(kind, "__del__") or (is_library and not _is_record(kind)):
        return _Fields(**fields)
    made = object.__new__(kind)
    for name, value in fields.items():
        if not name.startswith("_") and not isinstance(getattr(kind, name, None), property):
            object.__setattr__(made, name, value)
    return made


def _duration(text: str) -> datetime.timedelta:
    days, _, clock = text.rpartition(", ")
    hours, minutes, seconds = map(float, clock.split(":"))
    return datetime.timedelta(int(days.split()[0]) if days else 0, seconds, minutes=minutes, hours=hours)
