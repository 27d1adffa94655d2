"""A batch as a file: three gzip members, each with its checksum, behind the sizes of the first two.

They hold a summary, the tallies and the request. So a file that is damaged in its spans still tells whose they were.
"""

import gzip
import json
import struct
import zlib
from pathlib import Path
from typing import BinaryIO

from beliefscope.schemas.belief import Json
from beliefscope.schemas.records import from_data, to_data
from beliefscope.sdk._batch import Batch, Contents
from beliefscope.sdk._losses import Tally

# A file of another format has another suffix, and is left alone.
SUFFIX = ".spans1"

_SIZES = struct.Struct(">II")
_MAX_MEMBER = 64 * 2**20
_UNREADABLE = (EOFError, gzip.BadGzipFile, zlib.error, struct.error, ValueError, LookupError, TypeError)


class Damaged(Exception):
    pass


def file_bytes(batch: Batch, contents: Contents) -> bytes:
    summary = [batch.spans, batch.size, sorted(batch.contexts), sorted(batch.agents), batch.is_notice, batch.made]
    members = [gzip.compress(json.dumps(each, default=to_data).encode(), 1) for each in (summary, contents.tallies)]
    return b"".join([_SIZES.pack(*map(len, members)), *members, contents.body])


def read_summary(path: Path) -> Batch:
    """Like the others, it raises Damaged or OSError."""
    with path.open("rb") as file:
        try:
            spans, size, contexts, agents, is_notice, made = _member(file, _SIZES.unpack(file.read(_SIZES.size))[0])
            return Batch(int(spans), int(size), frozenset(contexts), frozenset(agents), bool(is_notice), int(made))
        except _UNREADABLE:
            raise Damaged from None


def read_tallies(path: Path) -> list[Tally]:
    with path.open("rb") as file:
        try:
            summary_size, tallies_size = _SIZES.unpack(file.read(_SIZES.size))
            file.seek(summary_size, 1)
            return [from_data(Tally, each) for each in _member(file, tallies_size)]
        except _UNREADABLE:
            raise Damaged from None


def read_body(path: Path, size: int) -> bytes:
    """`size` is the request's, before compression."""
    with path.open("rb") as file:
        try:
            file.seek(sum(_SIZES.unpack(file.read(_SIZES.size))), 1)
            if len(gzip.decompress(body := file.read())) == size:
                return body
        except _UNREADABLE:
            pass
    raise Damaged


def _member(file: BinaryIO, size: int) -> Json:
    return json.loads(gzip.decompress(file.read(min(size, _MAX_MEMBER))))
