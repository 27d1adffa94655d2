"""A quick copy of what is plain JSON data already, as most values are. It gives what a Capture would."""

from math import isfinite
from typing import Any

from beliefscope.schemas.belief import Json
from beliefscope.schemas.cutting import ITEM_SIZE

# Integers of more bits are spelled out.
INTEGER_BITS = 1023


class NotPlain(Exception):
    """Or too large, or too deep."""


def copy_of_dict(obj: dict[Any, Any], room: int, depth: int) -> tuple[Json, int]:
    """With the size of what it holds, which may still be more than `room`."""
    if (size := 2 * ITEM_SIZE * len(obj)) > room or not depth:
        raise NotPlain
    copy = obj.copy()
    for key, value in copy.items():
        if type(key) is not str:
            raise NotPlain
        if (kind := type(value)) is str:
            size += len(key) + len(value)
        elif (kind is int and value.bit_length() <= INTEGER_BITS) or (kind is float and isfinite(value)):
            size += len(key)
        elif kind is list or kind is dict:
            copy[key], inner = (copy_of_list if kind is list else copy_of_dict)(value, room - size, depth - 1)
            size += len(key) + inner
        elif kind is bool or value is None:
            size += len(key)
        else:
            raise NotPlain
    return copy, size


def copy_of_list(obj: list[Any], room: int, depth: int) -> tuple[Json, int]:
    if (size := ITEM_SIZE * len(obj)) > room or not depth:
        raise NotPlain
    copy, at = obj.copy(), 0
    for value in copy:
        if (kind := type(value)) is str:
            size += len(value)
        elif (kind is int and value.bit_length() <= INTEGER_BITS) or (kind is float and isfinite(value)):
            pass
        elif kind is list or kind is dict:
            copy[at], inner = (copy_of_list if kind is list else copy_of_dict)(value, room - size, depth - 1)
            size += inner
        elif kind is not bool and value is not None:
            raise NotPlain
        at += 1  # noqa: SIM113, since most lists are too short to repay an enumerate
    return copy, size
