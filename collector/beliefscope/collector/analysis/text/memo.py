"""Remembers what was made of a text. Several checks read the same one, and runs share their system prompt."""

import sys
from collections.abc import Callable, Hashable
from functools import partial, update_wrapper, wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

_CHARACTERS = 2**16
_LONGEST_WORD = 100
_UNKNOWN = object()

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


__all__ = ["by_long_text", "by_recent_text", "by_text", "by_word", "once"]


class _Words(dict[str, T]):
    def __init__(self, read: Callable[[str], T]) -> None:
        self._read, self._size = read, 0

    def __missing__(self, word: str) -> T:
        result = self._read(word)
        if len(word) < _LONGEST_WORD:
            if self._size > 2 * _CHARACTERS:
                self.clear()
            self[word], self._size = result, self._size + len(word) + 12
        return result

    def clear(self) -> None:
        super().clear()
        self._size = 0


def by_word(read: Callable[[str], T]) -> Callable[[str], T]:
    """Keep the results for short texts, up to a number of characters. Looking one up runs no Python code."""
    known = _Words(read)
    remembered = partial(known.__getitem__)
    vars(remembered)["cache_clear"] = known.clear  # as lru_cache has, for erasure
    return update_wrapper(remembered, read)


def by_text(read: F, characters: int = _CHARACTERS) -> F:
    """Keep the results for the latest texts, about twice that many characters. Callers must not change a result.

    The text is the first argument, and any others must be hashable. One of over four times that many isn't kept.
    """
    recent: dict[Hashable, object] = {}
    older: dict[Hashable, object] = {}
    size = 0

    @wraps(read)
    def remembered(text: str, *others: Hashable, **named: Hashable) -> object:
        nonlocal recent, older, size
        key = (text, others, *named.items()) if others or named else text
        if (result := recent.get(key, _UNKNOWN)) is not _UNKNOWN:
            return result
        if (result := older.get(key, _UNKNOWN)) is _UNKNOWN:
            result = read(text, *others, **named)
        length = len(text) + sum(len(each) for each in (*others, *named.values()) if isinstance(each, str))
        if length < 4 * characters:
            recent[key], size = result, size + length + 64
            if size > characters:
                recent, older, size = {}, recent, 0
        return result

    def cache_clear() -> None:
        nonlocal recent, older, size
        recent, older, size = {}, {}, 0

    remembered.cache_clear = cache_clear  # type: ignore[attr-defined]  # as lru_cache has, for erasure
    return cast(F, remembered)


def by_recent_text(read: F) -> F:
    """The same over fewer characters, for a result that takes some fifty times the memory of its text."""
    return by_text(read, _CHARACTERS // 4)


def by_long_text(read: F) -> F:
    """The same over more characters, for a result that takes little more memory than its text."""
    return by_text(read, _CHARACTERS * 4)
