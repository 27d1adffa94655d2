"""Takes the lists of chat messages out of a span's attributes, and puts them back as they were.

A list is JSON in a string, alone or inside a request, or a structured value, or flattened into `prefix.0.role` and
its like. Each of its messages becomes the text of one JSON object.
"""

import json
import secrets
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import msgspec
from msgspec import Raw

from beliefscope.schemas.belief import Json

_LISTS = ("gen_ai.input.messages", "gen_ai.prompt", "input.value")
# These may hold a model's request or a graph's state, with the messages under one of `_FIELDS`.
_OBJECTS = ("input.value", "output.value", "traceloop.entity.input", "traceloop.entity.output")
_FIELDS = ("messages", "input", "contents")
_FLATTENED = ("llm.input_messages", "gen_ai.prompt")
# Attributes that are shorter cost less to repeat than to refer to.
_SHORTEST = 2000

_object = msgspec.json.Decoder(dict[str, Raw]).decode
_list = msgspec.json.Decoder(list[Raw]).decode
_text = msgspec.json.Decoder(str).decode
_encode = msgspec.json.Encoder().encode


class Place(NamedTuple):
    """Where a list was. Its `id` stands in for its messages: a number, since masking leaves those alone.

    `joint` is what stood between two messages in a string, and `first` is the index of the first flattened one.
    The messages from `seen_from` up to `seen_to` were in a prompt of an earlier turn of the conversation.
    """

    key: str
    id: int
    joint: str | None = None
    first: int | None = None
    seen_from: int = 0
    seen_to: int = 0


def taken_out(attributes: str) -> tuple[str, dict[Place, list[bytes]]]:
    """Return the attributes without their lists of messages, and those. One that is cut or odd stays where it is."""
    if len(attributes) < _SHORTEST:
        return attributes, {}
    fields, found = _object(attributes), dict[Place, list[bytes]]()
    for key in dict.fromkeys(_LISTS + _OBJECTS):
        if len(fields.get(key, b"")) >= _SHORTEST // 2:
            try:
                place, fields[key], found[place] = _out_of_value(key, fields[key])
            except (ValueError, RecursionError):
                continue
    for prefix in _FLATTENED:
        if prefix not in fields:
            found |= _out_of_flattened(prefix, fields)
    return (_encode(fields).decode() if found else attributes), found


def put_back(attributes: dict[str, Json], place: Place, messages: Sequence[str]) -> None:
    if place.first is not None:
        for index, message in enumerate(messages, place.first):
            attributes |= {f"{place.key}.{index}.{name}": value for name, value in json.loads(message).items()}
    elif place.joint is None:
        attributes[place.key] = [json.loads(message) for message in messages]
    else:
        attributes[place.key] = attributes[place.key].replace(str(place.id), place.joint.join(messages), 1)


def _new_id() -> int:
    """Random, since a digest would let a secret in a message be guessed."""
    return 10**17 + secrets.randbelow(9 * 10**17)


def _out_of_value(key: str, value: Raw) -> tuple[Place, Raw, list[bytes]]:
    """Raises ValueError unless it holds a list of objects that can be put back exactly."""
    number, is_text = _new_id(), memoryview(value)[0] == ord('"')
    whole = _text(value).encode() if is_text else bytes(value)
    listed = whole
    if is_text and key in _OBJECTS and whole.startswith(b"{"):
        fields = _object(whole)
        listed = bytes(next((fields[name] for name in _FIELDS if name in fields), b""))
    elif key not in _LISTS:
        raise ValueError("it is no request")
    messages = list(map(bytes, _list(listed)))
    if is_text and len(messages) == 1 and messages[0].startswith(b"["):  # LangChain has a list of prompts
        messages = list(map(bytes, _list(messages[0])))
    if set(map(itemgetter(0), messages)) != {ord("{")}:
        raise ValueError("they are no messages")
    if not is_text:
        return Place(key, number), Raw(b"[%d]" % number), messages
    start = listed.index(b"{") + (0 if listed is whole else _place_of(listed, whole))
    after = start + len(messages[0])
    joint = whole[after : whole.index(b"{", after)] if len(messages) > 1 else b","
    if not whole.startswith(joined := joint.join(messages), start):
        raise ValueError("its spacing is uneven")
    rest = b"%b%d%b" % (whole[:start], number, whole[start + len(joined) :])
    return Place(key, number, joint.decode()), Raw(_encode(rest.decode())), messages


def _place_of(listed: bytes, request: bytes) -> int:
    """Raises ValueError if the same list stands twice, since masking may treat the other place differently."""
    at = request.index(listed)
    if request.find(listed, at + len(listed)) >= 0:
        raise ValueError("it stands twice")
    return at


def _out_of_flattened(prefix: str, fields: dict[str, Raw]) -> dict[Place, list[bytes]]:
    opening, messages = f"{prefix}.", dict[str, dict[str, Raw]]()
    keys = [key for key in fields if key.startswith(opening)]
    for key in keys:
        index, _, name = key[len(opening) :].partition(".")
        messages.setdefault(index, {})[name] = fields[key]
    if not messages or not all(index.isascii() and index.isdigit() and len(index) < 10 for index in messages):
        return {}
    first = min(map(int, messages))
    ordered = [messages.get(str(index)) for index in range(first, first + len(messages))]
    if not all(each and "" not in each for each in ordered):
        return {}
    for key in keys:
        del fields[key]
    return {Place(prefix, _new_id(), first=first): list(map(_encode, ordered))}
