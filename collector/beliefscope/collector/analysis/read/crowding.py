"""Keeps the long fields of a large result from crowding out the fields that follow them."""

import re

from beliefscope.schemas.cutting import fair_share

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_LONG = 2000


def readable_part(text: str, limit: int) -> str:
    """Return the start of a text. In JSON, the long strings share a limit of their own, and blanks keep the offsets."""
    if len(text) <= limit or not text.startswith(("{", "[")):
        return text[:limit]
    spans, in_long = list[tuple[int, int]](), 0
    for found in _STRING.finditer(text):
        if found.start() - in_long > limit or len(spans) * _LONG > 8 * limit:
            break
        if (length := found.end() - found.start()) > _LONG:
            spans.append(found.span())
            in_long += length
    share, parts, done = fair_share([end - start for start, end in spans], limit), [], 0
    for start, end in spans:
        kept = end - 1 if end - start <= share else min(start + share, end - 2)
        parts.append(text[done:kept].ljust(end - 1 - done))
        done = end - 1
    return "".join([*parts, text[done : limit + in_long]])
