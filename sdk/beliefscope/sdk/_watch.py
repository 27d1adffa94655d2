"""Reads a watched object as values under dotted keys."""

import functools
import re
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import translate
from itertools import islice
from math import isfinite
from typing import Any

from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import ROLES
from beliefscope.schemas.cutting import ITEM_SIZE
from beliefscope.schemas.run import Incomplete
from beliefscope.schemas.wire import MAX_NAME_LENGTH, MAX_VALUE_SIZE, MAX_WATCHED_BELIEFS, MAX_WATCHED_SIZE, fitted
from beliefscope.sdk._capture import CIRCULAR, Capture, Members
from beliefscope.sdk._guard import explained, warn_once
from beliefscope.sdk._limits import cut_at
from beliefscope.sdk._plain import INTEGER_BITS, NotPlain, copy_of_list

_MAX_KEY_PARTS = 8
_LEAST_LIMIT = 128
_SCALARS = frozenset({str, int, float, bool, type(None)})
_FUNCTIONS = (types.FunctionType, types.MethodType, types.BuiltinFunctionType, functools.partial)
_HISTORY_NAME = re.compile(r"(?:^|[._])(?:messages|history|conversation)$")


@dataclass(slots=True)
class Reading:
    """Unless a reading is `whole`, a key that it lacks may still be held."""

    values: dict[str, Json] = field(default_factory=dict)
    whole: bool = True
    incomplete: Incomplete | None = None
    scalars_only: bool = False

    def joined(self, later: "Reading") -> "Reading":
        self.values.update(later.values)
        self.whole, self.incomplete = self.whole and later.whole, self.incomplete or later.incomplete
        return self


class Watch:
    # Where its values come from, if that is known.
    source: str | None = None

    def __init__(
        self,
        target: object,
        name: str | None = None,
        include: str | Iterable[str] | None = None,
        exclude: str | Iterable[str] | None = None,
    ) -> None:
        self.target = target
        self.name = name
        self._limit: int = MAX_VALUE_SIZE
        self._include = None if include is None else self._matcher(include)
        self._exclude = None if exclude is None else self._matcher(exclude)

    def read(self) -> Reading:
        reading, capture = Reading(), Capture(MAX_WATCHED_SIZE, self._limit)
        try:
            state = self._state(capture)
            if not isinstance(state, dict) and isinstance(state, Mapping):  # read only because it was asked for
                state = dict(islice(state.items(), MAX_WATCHED_BELIEFS + 1))
            self._walk(state, self.name or "", 0, capture, reading)
            while _is_crowded(capture) and self._limit > _LEAST_LIMIT:
                # Long values must not crowd out the rest. The limit stays, so that each reading keeps the same parts.
                self._limit //= 2
                reading, capture = Reading(), Capture(MAX_WATCHED_SIZE, self._limit)
                self._walk(state, self.name or "", 0, capture, reading)
        except Exception as error:
            warn_once("watch", f"a watched object could not be read: {explained(error)}")
            return Reading(whole=False, incomplete="opaque")
        if not reading.whole or capture.incomplete == "cut":
            reading.incomplete = "cut" if reading.whole else cut_at("watched")
        return reading

    def peek(self) -> dict[str, Json]:
        """Its scalars, from any thread: none of the host's code is run. A function's state can't be had that way."""
        reading = Reading(scalars_only=True)
        if not callable(self.target):
            with suppress(Exception):
                self._walk(self.target, self.name or "", 0, Capture(MAX_WATCHED_SIZE, self._limit), reading)
        return reading.values

    def top_keys(self) -> set[str]:
        return {key.partition(".")[0] for key in self.read().values}

    def _state(self, capture: Capture) -> object:
        # An object that can be called and also has attributes is state, and calling it could run the agent.
        if not callable(target := self.target):
            return target
        if isinstance(target, _FUNCTIONS) or hasattr(target, "__wrapped__"):
            return target()
        return target() if capture.members(target) is None else target

    def _walk(self, obj: Any, key: str, depth: int, capture: Capture, reading: Reading) -> None:
        if self._exclude and self._exclude.match(key):
            return
        scalar = type(obj) in _SCALARS
        members = None if scalar or depth >= _MAX_KEY_PARTS else capture.members(obj)
        if members is None:
            wanted = (scalar or not reading.scalars_only) and (not self._include or self._include.match(key))
            if wanted and (scalar or not (callable(obj) or _is_history(key, obj))) and (key or obj is not None):
                self._keep(obj, key or "state", capture, reading)
        elif (mark := capture.enter(obj)) is None:
            self._keep(CIRCULAR, key, capture, reading)
        else:
            is_filtered = self._include or self._exclude or reading.scalars_only
            for name, value in members if is_filtered else _not_plain(members, key, capture, reading.values):
                if len(reading.values) >= MAX_WATCHED_BELIEFS or capture.left <= 0:
                    reading.whole = False
                    break
                part = capture.key(name)
                self._walk(value, f"{key}.{part}" if key else part, depth + 1, capture, reading)
            capture.leave(obj, mark)

    @staticmethod
    def _keep(obj: Any, key: str, capture: Capture, reading: Reading) -> None:
        while fitted(key) in reading.values:  # {"a.b": 1} beside {"a": {"b": 2}}
            key += "'"
        reading.values[fitted(key)] = capture.value(obj)

    def _matcher(self, patterns: str | Iterable[str]) -> re.Pattern[str]:
        """Matches the keys that a pattern names, with or without the watch's name, and the keys under them."""
        named = [patterns] if isinstance(patterns, str) else list(patterns)
        options = "|".join(translate(pattern + tail) for pattern in named for tail in ("", ".*")) or "(?!)"
        return re.compile(f"(?:{re.escape(self.name)}\\.)?(?:{options})" if self.name else options)


def _is_crowded(capture: Capture) -> bool:
    """Whether a value may have got less than its limit, for the sake of those before it."""
    return capture.left <= 0 or (capture.left < capture.limit and capture.incomplete == "cut")


def _not_plain(members: Members, key: str, capture: Capture, values: dict[str, Json]) -> Iterator[tuple[Any, Any]]:
    """Yields the members that need a walk. The rest, which is most, it keeps in passing, as the walk would."""
    prefix, rest = key and f"{key}.", iter(members)
    longest, beside = MAX_NAME_LENGTH - len(prefix), 2 * ITEM_SIZE
    while True:
        room = left = min(capture.left, capture.limit) if len(values) + len(members) <= MAX_WATCHED_BELIEFS else 0
        for name, value in rest:
            if type(name) is not str or not 0 < (size := len(name)) <= longest or (full := prefix + name) in values:
                break
            if (kind := type(copy := value)) is str:
                size += len(value)
            elif (kind is int and value.bit_length() <= INTEGER_BITS) or (kind is float and isfinite(value)):
                pass
            elif kind is list and value:
                try:
                    copy, inner = copy_of_list(value, left, 1)
                except NotPlain:
                    break
                size += inner
            elif kind is not bool and value is not None:
                break
            if (after := left - size - beside) < 0:
                break
            values[full] = copy
            left = after
        else:
            capture.left -= room - left
            return
        capture.left -= room - left
        yield name, value


def _is_history(key: str, obj: object) -> bool:
    return is_history(obj) or (isinstance(obj, list) and not obj and bool(_HISTORY_NAME.search(key)))


def is_history(obj: object) -> bool:
    """Whether this is a list of chat messages."""
    if not issubclass(type(obj), list | tuple | deque):
        return False
    items: Any = obj
    return bool(items) and (_is_message(items[0]) or _is_message(items[-1]))


def _is_message(item: object) -> bool:
    fields = item if isinstance(item, dict) else getattr(item, "__dict__", {})
    role = fields.get("role", fields.get("type"))
    return isinstance(role, str) and role in ROLES and any(key in fields for key in ("content", "parts", "tool_calls"))
