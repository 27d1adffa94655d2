"""Remembers what was made of a text. Tools repeat themselves, and a live run is read again at every step."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, TypeVar

T = TypeVar("T")

_CHARACTERS = 2**20

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as once
else:

    class once:
        """As `cached_property`, which before Python 3.12 takes a lock that costs more than most properties."""

        def __init__(self, read):
            self._read, self._name, self.__doc__ = read, read.__name__, read.__doc__

        def __get__(self, holder, kind=None):
            if holder is None:
                return self
            value = holder.__dict__[self._name] = self._read(holder)
            return value


__all__ = ["by_text", "once"]


def by_text(read: Callable[[str], T]) -> Callable[[str], T]:
    """Keeps the results for the last one to two Mi characters. Callers must not change a result."""
    recent: dict[str, T] = {}
    older: dict[str, T] = {}
    size = 0

    @wraps(read)
    def remembered(text: str) -> T:
        nonlocal recent, older, size
        if (result := recent.get(text)) is not None:
            return result
        if (result := older.get(text)) is None:
            result = read(text)
        if len(text) < _CHARACTERS // 4:
            recent[text], size = result, size + len(text) + 64
            if size > _CHARACTERS:
                recent, older, size = {}, recent, 0
        return result

    def cache_clear() -> None:
        nonlocal recent, older, size
        recent, older, size = {}, {}, 0

    remembered.cache_clear = cache_clear  # type: ignore[attr-defined]  # as lru_cache has, for erasure
    return remembered
