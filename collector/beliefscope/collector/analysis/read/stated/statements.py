"""The content of a block or a field, as one statement for each key."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, get_args

from beliefscope.schemas.belief import BeliefKind, Json
from beliefscope.schemas.text import parsed

FIELD = "beliefs"

_MAX_KEY_PARTS = 8
_MAX_KEY_LENGTH = 256
_KINDS = get_args(BeliefKind)
# An object with any other field, such as {"value": 120, "currency": "EUR"}, is data and no description.
_DESCRIBING = frozenset({"key", "name", "value", "confidence", "kind", "source", "evidence", "reason"})
_BULLET = re.compile(r"(?:[-*•]|\d{1,3}[.)])\s+")
_PAIR = re.compile(r"[*`\"]{0,2}(\w[\w.@#/ -]{0,100}?)[*`\"]{0,2} ?:(?:\*\*)?(?:\s+(.*))?")
_CONFIDENCE = re.compile(r"\(confidence[:=]? ?(\d{0,3}\.?\d{1,6})(%?)\)$", re.I)


class Statement(NamedTuple):
    """A value of None takes the belief back."""

    key: str
    value: Json
    kind: BeliefKind | None = None
    confidence: float | None = None


def statements_in(data: dict[str, Json] | list[Json]) -> list[Statement]:
    if isinstance(data, list):
        items, data = data, {}
        for item in items:
            if _is_described(item) and isinstance(name := item.get("key", item.get("name")), str):
                data[name] = item
        if unnamed := [item for item in items if not (_is_described(item) and item.keys() & {"key", "name"})]:
            data[FIELD] = unnamed
    return [each for name, value in data.items() for each in _flattened(name.strip(), value)]


def data_of_lines(text: str) -> dict[str, Json]:
    """`key: value` lines. A key with no value heads the indented lines, or the items, that follow it."""
    values, items = defaultdict[str, list[Json]](list), defaultdict[str, list[Json]](list)
    headings: list[tuple[tuple[int, bool], str]] = []
    for line in filter(str.strip, text.splitlines()):
        bullet = _BULLET.match(line.strip())
        content, depth = line.strip()[bullet.end() if bullet else 0 :], (len(line) - len(line.lstrip()), bool(bullet))
        while headings and headings[-1][0] >= depth:
            headings.pop()
        heading = headings[-1][1] if headings else ""
        if pair := _PAIR.fullmatch(content):
            key = f"{heading}.{pair[1].strip()}" if heading else pair[1].strip()
            if pair[2]:
                values[key].append(_value(pair[2]))
            else:
                headings.append((depth, key[: _MAX_KEY_LENGTH + 1]))
        elif bullet:
            items[heading or FIELD].append(parsed(content))
    return {key: given if given[1:] else given[0] for key, given in values.items()} | items


def _value(text: str) -> Json:
    if sure := _CONFIDENCE.search(text):
        return {"value": parsed(text[: sure.start()].strip()), "confidence": float(sure[1]) / (100 if sure[2] else 1)}
    return parsed(text)


def _is_described(value: Json) -> bool:
    return isinstance(value, dict) and "value" in value and value.keys() <= _DESCRIBING


def _flattened(key: str, value: Json) -> Iterator[Statement]:
    if not 0 < len(key) <= _MAX_KEY_LENGTH:
        return
    if _is_described(value):
        kind, sure = value.get("kind"), value.get("confidence")
        confidence = float(sure) if type(sure) in (int, float) and 0 <= sure <= 1 else None
        yield Statement(key, value["value"], kind if kind in _KINDS else None, confidence)
    elif isinstance(value, dict) and key.count(".") + 1 < _MAX_KEY_PARTS:
        for name, inner in value.items():
            yield from _flattened(f"{key}.{name}", inner)
    else:
        yield Statement(key, value)
