"""The text of files, folders and standard input, however it was saved."""

import codecs
import gzip
import io
import json
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

STANDARD_INPUT = Path("-")

_CHUNK = 2**18
_FOREIGN_FOLDERS = {"__MACOSX", "__pycache__", "node_modules"}
# Bytes that aren't text become half a surrogate pair, so that they spoil one record and not the file.
_MARK = "beliefscope.mark"
codecs.register_error(_MARK, lambda error: ("\udc80", getattr(error, "end", 0)))


class Unreadable(Exception):
    """The message is the reason."""


@dataclass(frozen=True, slots=True)
class Source:
    """`found` in a folder, and not named by the user."""

    path: Path
    found: bool = False

    def __str__(self) -> str:
        return "standard input" if self.path == STANDARD_INPUT and not self.found else str(self.path)

    @property
    def is_piped(self) -> bool:
        return self.path == STANDARD_INPUT and not self.found

    def size(self) -> int:
        try:
            return 0 if self.is_piped else self.path.stat().st_size
        except OSError:
            return 0

    def text(self, progress: Callable[[int], object] = int) -> Iterator[str]:
        """In pieces. Raises Unreadable after what could be read. `progress` is told the size of each read."""
        try:
            if self.is_piped and sys.stdin is None:
                raise Unreadable("it is closed")
            with nullcontext(sys.stdin.buffer) if self.is_piped else self.path.open("rb") as file:
                raw = _Replayed(file, progress)
                if raw.head == b"PK":
                    raise Unreadable("it is a zip archive, which must be unpacked first")
                yield from _decoded(gzip.GzipFile(fileobj=raw) if raw.head == b"\x1f\x8b" else io.BufferedReader(raw))
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise Unreadable("its gzip data is damaged or cut short") from None
        except OSError as error:
            raise Unreadable((error.strerror or str(error)).lower()) from None


def sources_of(path: Path) -> Iterator[Source]:
    """A folder gives the files under it in order of name, less hidden ones. Links to folders aren't followed."""
    if path == STANDARD_INPUT or not os.path.isdir(path):
        yield Source(path)
        return
    closed: list[OSError] = []
    for folder, folders, files in os.walk(path, onerror=closed.append):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _FOREIGN_FOLDERS)
        paths = (Path(folder, name) for name in sorted(files) if not name.startswith("."))
        yield from (Source(each, found=True) for each in paths if os.path.isfile(each))
    # Opening them fails again, and is reported like any other file.
    yield from (Source(Path(error.filename)) for error in closed)


class _Replayed(io.RawIOBase):
    """Shows its first two bytes, which `peek` doesn't promise on a pipe."""

    def __init__(self, file: Any, progress: Callable[[int], object]) -> None:
        self._file, self._progress = file, progress
        self.head = self._unread = file.read(2)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._unread = self._unread[: len(buffer)] or self._file.read1(len(buffer)), self._unread[len(buffer) :]
        buffer[: len(data)] = data
        self._progress(len(data))
        return len(data)


def _decoded(data: io.BufferedIOBase) -> Iterator[str]:
    chunk = data.read(4)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(json.detect_encoding(chunk))(_MARK), True)
    while chunk:
        yield decoder.decode(chunk)
        chunk = data.read1(_CHUNK)
    yield decoder.decode(b"", True)
