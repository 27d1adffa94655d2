"""What a request may hold. Two bytes can stand for a whole span, so its size alone doesn't bound its memory.

Each check runs before the costly step that it guards, and only on what arrives: stored spans are read as they are.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, Final

from google.protobuf.descriptor import Descriptor

from beliefscope.collector.ingest.errors import BadRequest
from beliefscope.collector.store import SpanRow
from beliefscope.collector.wire_schema import is_deeper
from beliefscope.schemas import attributes as attr
from beliefscope.schemas.belief import Json

MAX_RECORDS: Final = 250_000
MAX_VALUES: Final = 2_000_000
MAX_STORED_SIZE: Final = 128 * 2**20
MAX_BELIEFS: Final = 200_000
MAX_JSON_DEPTH: Final = 256
# Protobuf's parser stops at 100 messages, and a map in an attribute takes three for each level.
MAX_VALUE_DEPTH: Final = 31
TOO_DEEP: Final = f"An attribute is nested more than {MAX_VALUE_DEPTH} levels deep."

_MAX_MESSAGE_DEPTH = 100
_ROW_SIZE = 256
_TOO_MANY_RECORDS = f"The request has over {MAX_RECORDS:,} spans, events and links; send smaller batches."
_TOO_MANY_VALUES = f"The request has over {MAX_VALUES:,} values; send smaller batches."
_VALUES = ("KeyValue", "AnyValue")
_OF_BELIEFS = frozenset({attr.INHERITED, attr.DIFF, attr.SNAPSHOT, attr.EXPECTATIONS})
_STRUCTURED = _OF_BELIEFS | {
    attr.OBSERVATIONS,
    attr.REPLIES,
    attr.REASONING,
    attr.RETRACTIONS,
    attr.LASTING_RETRACTIONS,
    attr.CONTEXT,
    attr.CONTEXT_EVENTS,
}
_PARSED_ON_ARRIVAL = _STRUCTURED | {attr.REQUEST, attr.PYTHON_TYPES}
# Up to the next bracket or comma that is in no string. It matches at every place, so nothing is read twice.
_TO_NEXT_VALUE = re.compile(r'(?:[^"\[{,]++|"(?:[^"\\]++|\\.?)*+"?)*+.?', re.DOTALL)

# By tag: what a field adds to the records and to the values, and its own fields.
_Fields = dict[int, tuple[int, int, "_Fields"]]


class Shape:
    """Counts what a protobuf message would become, without making it."""

    def __init__(self, message: Descriptor) -> None:
        known: dict[str, _Fields] = {}
        self._fields = _fields_of(message, known)
        tags = {tag for fields in known.values() for tag, (record, value, _) in fields.items() if record or value}
        self._no_tags = bytes(byte for byte in range(256) if byte & 0x7F not in {tag & 0x7F for tag in tags})

    def check(self, body: bytes) -> None:
        # Whatever counts begins with one of a few bytes, and most requests have too few of those to need a walk.
        if len(body) > 2 * MAX_RECORDS and len(body.translate(None, self._no_tags)) > MAX_RECORDS:
            self.walk(body)

    def walk(self, body: bytes) -> None:
        """Raises BadRequest at the first limit that is passed, or where the body is no protobuf."""
        records = values = at = 0
        fields, end, outer = self._fields, len(body), list[tuple[_Fields, int]]()
        try:
            while at < end or outer:
                if at >= end:
                    at = end
                    fields, end = outer.pop()
                    continue
                tag, at = (body[at], at + 1) if body[at] < 0x80 else _varint(body, at)
                if (kind := tag & 7) not in (0, 2):
                    at += 8 if kind == 1 else 4 if kind == 5 else 0
                    continue
                size, at = (body[at], at + 1) if body[at] < 0x80 else _varint(body, at)
                if tag not in fields:
                    at += size if kind else 0
                    continue
                outer.append((fields, end))
                record, value, fields = fields[tag]
                records, values, end = records + record, values + value, min(at + size, end)
                at = at if fields else end
                if records > MAX_RECORDS or values > MAX_VALUES:
                    raise BadRequest(413, _TOO_MANY_RECORDS if records > MAX_RECORDS else _TOO_MANY_VALUES)
                if len(outer) > _MAX_MESSAGE_DEPTH:
                    raise BadRequest(400, TOO_DEEP)
        except IndexError:
            raise BadRequest(400, "The body is not whole protobuf.") from None


def check_json(body: bytes) -> None:
    if len(body) > MAX_VALUES and _has_too_many_values(body.decode(json.detect_encoding(body), "replace")):
        raise BadRequest(413, _TOO_MANY_VALUES)


def check_attributes(attributes: dict[str, Json]) -> None:
    """For a span of a run. Raises ValueError, naming the attribute at fault."""
    for name in _PARSED_ON_ARRIVAL.intersection(attributes):
        value = attributes[name]
        if isinstance(value, str):
            if len(value) <= MAX_JSON_DEPTH:
                continue
            if len(value) > MAX_VALUES and _has_too_many_values(value):
                raise ValueError(f"{name} has over {MAX_VALUES:,} values")
            if name not in _STRUCTURED or value.count("[") + value.count("{") <= MAX_JSON_DEPTH:
                continue
            value = _shallow(name, value)
        if name in _OF_BELIEFS and isinstance(value, list) and len(value) > MAX_BELIEFS:
            raise ValueError(f"{name} has {len(value):,} beliefs, and the limit is {MAX_BELIEFS:,}")


def check_rows(rows: Sequence[SpanRow]) -> None:
    if size_of(rows) > MAX_STORED_SIZE:
        size = f"{MAX_STORED_SIZE >> 20} MiB as JSON, each with its resource and scope"
        raise BadRequest(413, f"The request's spans are over {size}; send smaller batches.")


def size_of(rows: Sequence[SpanRow]) -> int:
    """About how many bytes they are on their way to the store."""
    return _ROW_SIZE * len(rows) + sum(
        len(row.attributes) + len(row.resource) + len(row.scope) + len(row.details) + len(row.name + row.status_message)
        for row in rows
    )


def _shallow(name: str, text: str) -> Json:
    try:
        value = json.loads(text)
        if not is_deeper(value, MAX_JSON_DEPTH):
            return value
    except RecursionError:
        pass
    except ValueError:
        raise ValueError(f"{name}: it is not JSON") from None
    raise ValueError(f"{name} is nested more than {MAX_JSON_DEPTH} levels deep")


def _has_too_many_values(text: str) -> bool:
    if text.count(",") + text.count("[") + text.count("{") <= MAX_VALUES:
        return False
    marks: Iterator[object] = _TO_NEXT_VALUE.finditer(text)
    # Two more matches come at the text's end.
    return next(islice(marks, MAX_VALUES + 2, None), None) is not None


def _fields_of(message: Descriptor, known: dict[str, _Fields]) -> _Fields:
    if message.full_name not in known:
        fields = known[message.full_name] = {}
        for field in message.fields:
            held = field.message_type
            is_repeated = _is_repeated(field)
            # A value's kind may be set over and over, and takes memory each time.
            is_value = message.name == "AnyValue" or not held or held.name in _VALUES
            if held or is_repeated:
                counts = int(is_repeated or message.name == "AnyValue")
                inner = _fields_of(held, known) if held else {}
                fields[field.number << 3 | 2] = (0, counts, inner) if is_value else (counts, 0, inner)
    return known[message.full_name]


def _is_repeated(field: Any) -> bool:
    """Protobuf 5 has only the label, and 7 has none."""
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED)


def _varint(body: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        value |= (body[at + place] & 0x7F) << 7 * place
        if body[at + place] < 0x80:
            return value, at + place + 1
    raise IndexError
