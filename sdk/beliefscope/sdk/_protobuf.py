"""As much of protobuf's encoding as OTLP needs here. Its library would be a sixth of the SDK's import time."""

from collections.abc import Iterator

_VARINT, _FIXED_64, _SIZED, _FIXED_32 = 0, 1, 2, 5


def varint(number: int) -> bytes:
    if 0 <= number < 128:
        return bytes((number,))
    number, encoded = number % 2**64, bytearray()
    while number >= 128:
        encoded.append(number & 127 | 128)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def integer(field: int, number: int) -> bytes:
    return varint(field << 3 | _VARINT) + varint(number)


def fixed(field: int, data: bytes) -> bytes:
    return varint(field << 3 | (_FIXED_64 if len(data) == 8 else _FIXED_32)) + data


def sized(field: int, data: bytes) -> bytes:
    """For a text, bytes or a message, in a field under 16."""
    if (size := len(data)) < 128:
        return b"%c%c%b" % (field << 3 | _SIZED, size, data)
    return b"%c%b%b" % (field << 3 | _SIZED, varint(size), data)


def parts_in(message: bytes, field: int) -> list[bytes]:
    """The texts or messages in a field. Like `integer_in`, it raises ValueError for what is no protobuf."""
    return [value for number, value in _fields(message) if number == field and isinstance(value, bytes)]


def integer_in(message: bytes, field: int) -> int:
    return next((value for number, value in _fields(message) if number == field and isinstance(value, int)), 0)


def _fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(message):
        tag, at = _varint_at(message, at)
        if (kind := tag & 7) in (_FIXED_64, _FIXED_32):
            at += 8 if kind == _FIXED_64 else 4
            continue
        number, at = _varint_at(message, at)
        if kind == _VARINT:
            yield tag >> 3, number
        elif kind == _SIZED and at + number <= len(message):
            yield tag >> 3, message[at : at + number]
            at += number
        else:
            raise ValueError("it is no protobuf")


def _varint_at(message: bytes, at: int) -> tuple[int, int]:
    number = 0
    for place, byte in enumerate(message[at : at + 10]):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number, at + place + 1
    raise ValueError("it is no protobuf")
