"""Cuts a value to a size. Binary data gives way first, and then the long parts share what the short ones leave."""

import json
import re
import string
import zlib
from collections.abc import Sequence
from typing import Final

from beliefscope.schemas.belief import Json
from beliefscope.schemas.text import parsed
from beliefscope.schemas.wire import MAX_REQUEST_BYTES

# What a key or a value counts for, besides its characters.
ITEM_SIZE: Final = 8
# The key that stands for the entries which were left out.
GAP_KEY: Final = "…"

# A smaller share would say nothing, so some items are left out instead.
_LEAST_SHARE = 200
_MARK_SIZE = 48
_GAP = re.compile(r"\[cut: [\d,]+ (?:items|entries) in all\]")
OPENS_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*[\[{"])')
# Base64 and hex, on one line or wrapped.
_ALPHABET = string.ascii_letters + string.digits + "+/_-"
_ENCODED = re.compile(r"[\w+/-]*+(?:(?:\r?\n|\\n|\\(?=/))[\w+/-]{60,}+)*+={0,2}", re.ASCII)
_STRIDE = 512


def gap(count: int, noun: str) -> str:
    return f"[cut: {count:,} {noun} in all]"


def size_of(value: Json) -> int:
    parts, characters = [value], 0
    for part in parts:  # it grows as it is read
        if isinstance(part, str):
            characters += len(part)
        elif isinstance(part, dict):
            parts += part
            parts += part.values()
        elif isinstance(part, list):
            parts += part
    return characters + ITEM_SIZE * len(parts)


def cut(value: Json, room: int) -> Json:
    """Return the value at about the size of `room`, with a mark wherever something is missing."""
    return value if size_of(value) <= room else shared(without_binary(value), room)


def without_binary(value: Json) -> Json:
    """Return the value with a label for each long stretch of encoded data. Equal data gets equal labels."""
    if isinstance(value, dict):
        return {key: without_binary(each) for key, each in value.items()}
    if isinstance(value, list):
        return [without_binary(each) for each in value]
    if not isinstance(value, str) or len(value) < 2 * _STRIDE:
        return value
    kept, done, at = [], 0, 0
    while at < len(value):  # only a look now and then, which in prose fails at once
        found = _ENCODED.match(value, at)
        end = found.end() if found else at
        if end - at >= _STRIDE and not _is_filler(value[at : at + _STRIDE]):
            kept.append(before := value[done:at].rstrip(_ALPHABET))
            data, done = value[done + len(before) : end], end
            kept.append(f"… [cut: {len(data):,} characters of binary data, crc {zlib.crc32(data.encode()):08x}]")
        at = max(at + _STRIDE, end)
    return "".join([*kept, value[done:]]) if kept else value


def shared(value: Json, room: int) -> Json:
    """Return the value cut to about `room`, whatever the order of its parts."""
    if isinstance(value, str):
        return _text(value, room - ITEM_SIZE)
    if isinstance(value, list):
        return _items(value, room - ITEM_SIZE)
    return _entries(value, room - ITEM_SIZE) if isinstance(value, dict) else value


def fair_share(sizes: Sequence[int], room: int) -> int:
    """Return the most that any one may keep, if all together are to fit."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - done)):
            return share
        room -= size
    return max(sizes, default=0)


def _is_filler(sample: str) -> bool:
    """Such as a ruled line. Base64 spells a run of zero bytes with A, and of ones with a slash."""
    return not sample.strip(sample[0]) and sample[0] not in "A/"


def _text(text: str, room: int) -> str:
    if len(text) <= max(room, 2 * _MARK_SIZE):
        return text
    if len(text) <= MAX_REQUEST_BYTES and OPENS_JSON.match(text) and not isinstance(held := parsed(text), str):
        held, aim = without_binary(held), room
        for _ in range(3):  # escapes and numbers take more room than they count for
            written = json.dumps(shared(held, aim), ensure_ascii=False)
            if len(written) <= room:
                return written
            aim = aim * room // len(written) * 19 // 20
    return f"{text[: max(room - _MARK_SIZE, _MARK_SIZE)]}… {gap(len(text), 'characters')}"


def _items(items: list[Json], room: int) -> list[Json]:
    sizes = list(map(size_of, items))
    head, tail, share = _allotted(sizes, room)
    kept = [items[at] if sizes[at] <= share else shared(items[at], share) for at in (*head, *tail)]
    if len(kept) < len(items):
        earlier = (each for each in items[head.stop : tail.start] if isinstance(each, str) and _GAP.fullmatch(each))
        kept.insert(len(head), next(earlier, gap(len(items), "items")))
    return kept


def _entries(entries: dict[str, Json], room: int) -> dict[str, Json]:
    pairs = list(entries.items())
    sizes = [ITEM_SIZE + len(key) + size_of(value) for key, value in pairs]
    head, tail, share = _allotted(sizes, room)
    kept = []
    for at in (*head, *tail):
        key, value = pairs[at]
        if sizes[at] > share:
            key = _text(key, share // 2)
            value = shared(value, share - ITEM_SIZE - len(key))
        kept.append((key, value))
    if len(kept) < len(pairs):
        kept.insert(len(head), (GAP_KEY, entries.get(GAP_KEY, gap(len(pairs), "entries"))))
    return dict(kept)


def _allotted(sizes: list[int], room: int) -> tuple[range, range, int]:
    """Return which are kept at the start and at the end, and the share of each. The middle is what goes."""
    first, last, left = 0, len(sizes), room
    while first < last:
        at = first if first <= len(sizes) - last else last - 1
        if (left := left - min(sizes[at], _LEAST_SHARE)) < 0 and first:
            break
        first, last = (first + 1, last) if at == first else (first, last - 1)
    return range(first), range(last, len(sizes)), fair_share(sizes[:first] + sizes[last:], room)
