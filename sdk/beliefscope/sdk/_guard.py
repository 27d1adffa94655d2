"""Keeps the SDK's own troubles away from the host program."""

import functools
import logging
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_MAX_TOPICS = 200
_logger = logging.getLogger("beliefscope")
_warned: set[str] = set()


def warn_once(topic: str, message: str) -> None:
    if topic not in _warned and len(_warned) < _MAX_TOPICS:
        _warned.add(topic)
        _logger.warning("Beliefscope: %s", message)


def guarded(function: Callable[P, R]) -> Callable[P, R | None]:
    """Turn an exception into one warning and a result of None."""

    @functools.wraps(function)
    def guard(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except RecursionError:
            return None  # the host is at its stack limit, where logging would fail too
        except Exception as error:
            name = function.__name__.lstrip("_")
            warn_once(f"{name} {type(error)}", f"{name} was not recorded: {explained(error)}")
            return None

    return guard


def explained(error: BaseException) -> str:
    return f"{type(error).__name__}: {described(error)}"


def described(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its message can't be read)"
