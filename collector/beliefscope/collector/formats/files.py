"""Reads runs from JSON Lines or JSON files, plain or gzipped."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

from beliefscope.collector.formats.transcript import fingerprint, run_from
from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import tamed

MAX_LINE = 64 * 2**20
MAX_DOCUMENT = 256 * 2**20

_VALUE = re.compile(r"\S")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that couldn't be read. The runs around it still are."""

    where: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}."


def read_runs(
    path: Path, progress: Callable[[int], object] = int, keep_spans: Callable[[Json], None] | None = None
) -> Iterator[tuple[Run, str] | Problem]:
    """Each run with a fingerprint of its content. `progress` is told how many bytes of the file have been read.

    Records of OTLP spans go to `keep_spans`, which may raise ValueError.
    """
    for where, record in read_records(path, "runs", progress):
        try:
            if keep_spans and isinstance(record, dict) and record.keys() & {"resourceSpans", "resource_spans"}:
                keep_spans(record)
            else:
                yield record if isinstance(record, Problem) else (run_from(record), fingerprint(record))
        except ValueError as error:
            yield Problem(where, str(error))


def read_records(path: Path, what: str, progress: Callable[[int], object] = int) -> Iterator[tuple[str, Json]]:
    """Each JSON value, or a Problem in its place, with where it stands."""
    name, empty = str(path), True
    try:
        with path.open("rb") as raw:
            for where, record in _records(_text_of(raw), name):
                empty = False
                progress(raw.tell() if raw.seekable() else 0)
                yield where, record
        if empty:
            yield name, Problem(name, f"it holds no {what}")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        yield name, Problem(name, "its gzip data is damaged or cut short")
    except UnicodeError:
        yield name, Problem(name, "it is not UTF-8 or UTF-16 text")
    except OSError as error:
        yield name, Problem(name, (error.strerror or str(error)).lower())


def _text_of(raw: io.BufferedReader) -> IO[str]:
    data = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
    wide = data.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    # Bytes that aren't UTF-8 are let through here, so that they spoil one line and not the file.
    return io.TextIOWrapper(data, "utf-16" if wide else "utf-8-sig", "strict" if wide else "surrogateescape")


def _records(text: IO[str], name: str) -> Iterator[tuple[str, Json]]:
    lines = ((number, line) for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1) if line.strip())
    if (first := next(lines, None)) is None:
        return
    opening = first[1].strip()
    if opening[0] in "[{" and opening[-1] in "[{," and isinstance(_parsed(opening, name), Problem):
        document = "\n" * (first[0] - 1) + first[1] + text.read(MAX_DOCUMENT)
        if text.read(1):
            yield name, Problem(name, f"it is over {MAX_DOCUMENT >> 20} MiB; write one run a line instead")
            return
        # Where a first line is only cut short, the lines after it are whole.
        after = document.split("\n", first[0] + 2)[first[0] : first[0] + 2]
        if opening[0] == "[" or not any(line.startswith("{") and line.rstrip().endswith("}") for line in after):
            yield from _documents(document, name)
            return
        lines = ((number, line) for number, line in enumerate(document.split("\n"), 1) if line.strip())
    else:
        lines = chain([first], lines)  # type: ignore[assignment]
    for number, line in lines:
        where = f"{name}, line {number}"
        if len(line) >= MAX_LINE:
            yield where, Problem(where, f"the line is over {MAX_LINE >> 20} MiB, and the file was read no further")
            return
        yield from _runs_in(_parsed(line.lstrip("\ufeff").rstrip(), where), where)


def _documents(text: str, name: str) -> Iterator[tuple[str, Json]]:
    """JSON values that span lines: one, or several in a row as jq writes them."""
    at = 0
    while more := _VALUE.search(text, at):
        try:
            at = _DECODER.raw_decode(text, more.start())[1]
        except (ValueError, RecursionError):
            at = len(text)
            yield name, _parsed(re.sub(r"[^\n]+", "", text[: more.start()]) + text[more.start() :], name)
        else:
            yield from _runs_in(_parsed(text[more.start() : at], name), name)


def _runs_in(value: Json, where: str) -> Iterator[tuple[str, Json]]:
    """A list is one run's messages if its first item is a message, and otherwise holds runs."""
    if isinstance(value, list) and not (value and isinstance(value[0], dict) and "role" in value[0]):
        yield from ((f"{where}, run {number}", run) for number, run in enumerate(value, 1))
    else:
        yield where, value


def _parsed(text: str, where: str) -> Json:
    try:
        text.encode()
        return tamed(json.loads(text))
    except UnicodeError:
        return Problem(where, "it is not UTF-8 text")
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}" if "\n" in text else f"column {error.colno}"
        return Problem(where, f"it is not JSON ({error.msg.removesuffix(' at').lower()} at {place})")
    except ValueError:
        return Problem(where, "it holds a number with too many digits")
    except RecursionError:
        return Problem(where, "it is nested too deeply")
