"""The data in the object that a framework hands to an agent's tools, without its clients, connections and secrets."""

import datetime
import re
import sys
from collections import deque
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from beliefscope.schemas.belief import Json, name_words
from beliefscope.schemas.masking import secret_length
from beliefscope.schemas.wire import MAX_WATCHED_BELIEFS, MAX_WATCHED_SIZE
from beliefscope.sdk._capture import Capture, _is_record
from beliefscope.sdk._limits import cut_at
from beliefscope.sdk._watch import Reading, Watch, is_history

_VALUES = (str, int, float, type(None), Decimal, Enum, UUID, PurePath, datetime.date, datetime.time, datetime.timedelta)
_LISTS = (list, tuple, deque, set, frozenset)
_MAX_DEPTH = 12
_MAX_ITEMS = 5 * MAX_WATCHED_BELIEFS
_SKIP: Any = object()

_MACHINERY = re.compile(
    r"\b(?:api|cache|conn|connection|credentials|database|db|engine|env|environ|headers|logger|pool|repo|repository"
    r"|secrets)$"
)
# As the name of a field, these may as well be the matter at hand: a lawyer's client, or the service that is down.
_MACHINERY_CLASS = re.compile(r"\w (?:client|config|gateway|provider|service|settings|store)$|^(?:config|settings)$")
_CREDENTIAL = re.compile(r"\b(?:dsn|key|token)$")
_FRAMEWORKS = frozenset({"agents", "pydantic_ai"})


def watch_of(name: str, target: object) -> Watch | None:
    """A lone value can't change, and has no name to tell whether it is a secret."""
    return None if isinstance(target, _VALUES) else _DataWatch(target, name)


class _DataWatch(Watch):
    def __init__(self, target: object, source: str) -> None:
        super().__init__(target)
        # Code sets these values, from whatever it has looked up, so none of them is a model's invention.
        self.source = source

    def read(self) -> Reading:
        try:
            data = _Data(self.target)
        except RuntimeError:  # another thread is changing it
            return Reading(whole=False)
        reading = Watch(data.value).read()
        if data.left <= 0:
            reading.whole, reading.incomplete = False, cut_at("watched")
        return reading

    def peek(self) -> dict[str, Json]:
        with suppress(RuntimeError):
            return Watch(_Data(self.target).value).peek()
        return {}


class _Data:
    def __init__(self, target: object) -> None:
        self.left, self._capture = _MAX_ITEMS, Capture(MAX_WATCHED_SIZE)
        value = self._copy(target, ())
        self.value = None if value is _SKIP else value

    def _copy(self, obj: Any, path: tuple[int, ...]) -> Any:
        self.left -= 1
        kind: Any = type(obj)
        if issubclass(kind, _VALUES):
            return obj
        if id(obj) in path or len(path) >= _MAX_DEPTH or self.left <= 0:
            return _SKIP
        inside = (*path, id(obj))
        if issubclass(kind, _LISTS) and not hasattr(kind, "_fields"):
            items = [self._copy(item, inside) for item in list(islice(obj, self.left))]
            kept = [item for item in items if item is not _SKIP]
            if is_history(obj) or (items and not kept):
                return _SKIP
            return sorted(kept, key=repr) if issubclass(kind, set | frozenset) else kept
        if not issubclass(kind, dict) and not _holds_data(kind, is_top=not path):
            return _SKIP
        if (members := self._capture.members(obj)) is None:
            return _SKIP
        copies = ((name, self._copy(value, inside)) for name, value in members if not _is_private(name, value))
        return {name: value for name, value in copies if value is not _SKIP}


def _is_private(name: object, value: object) -> bool:
    if not isinstance(name, str):
        return False
    least, is_credential, is_machinery = _meaning(name)
    if isinstance(value, str):
        return bool(least and len(value) >= least) or (is_credential and len(value) >= 16 and " " not in value)
    return least == 1 or (is_machinery and not isinstance(value, _VALUES))


@lru_cache(maxsize=4096)
def _meaning(name: str) -> tuple[int | None, bool, bool]:
    words = " ".join(name_words(name))
    return secret_length(name), bool(_CREDENTIAL.search(words)), bool(_MACHINERY.search(words))


@lru_cache(maxsize=512)
def _holds_data(kind: type, is_top: bool) -> bool:
    package, words = kind.__module__.partition(".")[0], " ".join(name_words(kind.__name__))
    if package in _FRAMEWORKS or _MACHINERY.search(words):
        return False
    if kind is SimpleNamespace or (is_top and _is_record(kind)):
        return True
    if _MACHINERY_CLASS.search(words) or any(hasattr(kind, name) for name in ("close", "__enter__", "__aenter__")):
        return False
    home = str(getattr(sys.modules.get(package), "__file__", ""))
    return _is_record(kind) or not (package in sys.stdlib_module_names - {"__main__"} or "-packages" in home)
