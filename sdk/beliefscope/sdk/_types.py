"""The Python types that a value had before it was copied into JSON data, so that a replay can give them back."""

from collections import UserList, deque
from contextlib import suppress
from typing import Any, TypeGuard

from beliefscope.schemas.belief import Json
from beliefscope.sdk._capture import Capture

_PLAIN = frozenset({str, int, bool, type(None)})
ERROR_CODES = ("status", "status_code", "code", "errno", "returncode", "retry_after", "retryable")
_LISTED = (list, tuple, set, frozenset, deque, UserList)


def types_of(obj: object, plain: Json, capture: Capture) -> Json:
    """None for plain data. Else the `type`, that of the `keys`, and those of the `items` in order, or one for all.

    `plain` is what `capture` made of the object, and bounds the work.
    """
    with suppress(Exception):  # another thread may be changing it
        return _types(obj, plain) if capture.has_objects else None
    return None


def types_of_error(error: BaseException) -> Json:
    """With the codes that a handler goes by. They are no text, so there is nothing in them to mask."""
    found: dict[str, Json] = {"type": type_name(type(error))}
    with suppress(Exception):
        codes = {name: getattr(error, name, None) for name in ERROR_CODES}
        if kept := {name: code if type(code) is bool else int(code) for name, code in codes.items() if _is_code(code)}:
            found["codes"] = kept
    return found


def _is_code(value: object) -> TypeGuard[int]:
    return isinstance(value, int) and abs(value) < 10**6


def type_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _types(obj: Any, plain: Json) -> Json:
    kind = type(obj)
    if kind in _PLAIN or kind is type(plain) is float:
        return None
    found: dict[str, Json] = {} if kind is list or kind is dict else {"type": type_name(kind)}
    items: list[Json] = []
    if type(plain) is dict and (members := Capture().members(obj)):
        items = [_types(value, copy) for (_, value), copy in zip(members, plain.values(), strict=False)]
        if len(keys := {type(key) for key, _ in members}) == 1 and str not in keys:
            found["keys"] = type_name(keys.pop())
    elif type(plain) is list and isinstance(obj, _LISTED):
        items = [_types(value, copy) for value, copy in zip(obj, plain, strict=False)]
    if any(items):
        found["items"] = items[:1] if items.count(items[0]) == len(items) else items
    return found or None
