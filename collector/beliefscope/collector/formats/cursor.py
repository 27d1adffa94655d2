"""A place in a stream of JSON text. Only the text after it is kept."""

import json
import re
from collections.abc import Iterator

from beliefscope.collector.formats.sources import Unreadable
from beliefscope.schemas.belief import Json
from beliefscope.schemas.text import tamed

# Files that were joined keep their byte-order marks, and `copy` on Windows ends them with Ctrl-Z.
_NOT_BLANK = re.compile(r"[^\s\ufeff\x1a]")
_NOT_TEXT = re.compile("[\ud800-\udfff]")
_DECODER = json.JSONDecoder()
# The longest word or escape that the end of the text in hand can cut in two.
_MARGIN = 16


class Broken(Exception):
    """Text that gives no value. `offset` counts from the cursor."""

    def __init__(self, reason: str, offset: int = 0) -> None:
        self.reason, self.offset = reason, offset


class NotJson(Broken):
    pass


class TooLong(Broken):
    pass


class Cursor:
    def __init__(self, pieces: Iterator[str]) -> None:
        self.line, self.column = 1, 1
        self.starts_line = True
        self.failure: str | None = None
        self._pieces, self._text, self._at = pieces, "", 0

    def peek(self, length: int, offset: int = 0) -> str:
        while len(self._text) - self._at < offset + length and self._grow():
            pass
        return self._text[self._at + offset : self._at + offset + length]

    def advance(self, offset: int) -> None:
        self.line, self.column = self.place(offset)
        self._at += offset
        self.starts_line = False

    def place(self, offset: int) -> tuple[int, int]:
        end = self._at + offset
        if breaks := self._text.count("\n", self._at, end):
            return self.line + breaks, end - self._text.rfind("\n", self._at, end)
        return self.line, self.column + offset

    def next_character(self) -> str:
        """Moves over blanks. Empty at the end."""
        line, started = self.line, self.starts_line
        self.seek(_NOT_BLANK, 0)
        self.starts_line = started or self.line > line
        return self.peek(1)

    def seek(self, pattern: re.Pattern[str], width: int = 1024) -> bool:
        """Moves to the next match, which may be `width` characters wide, or else to the end."""
        while not (found := pattern.search(self._text, self._at)):
            self.advance(max(len(self._text) - self._at - width, 0))
            if not self._grow():
                self.advance(len(self._text) - self._at)
                return False
        self.advance(found.start() - self._at)
        return True

    def after_blanks(self, offset: int) -> int:
        while not (found := _NOT_BLANK.search(self._text, self._at + offset)):
            if not self._grow():
                return len(self._text) - self._at
        return found.start() - self._at

    def value(self, offset: int, limit: int) -> tuple[Json, int]:
        """The value at an offset, with the offset of its end. Raises Broken, and never moves."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at + offset)
                end -= self._at
                if type(value) in (int, float) and self._near_end(end) and self._grow():
                    continue
                if not self._text.isascii() and (
                    bad := _NOT_TEXT.search(self._text, self._at + offset, self._at + end)
                ):
                    raise Broken("it is not UTF-8 or UTF-16 text", bad.start() - self._at)
                return tamed(value), end
            except json.JSONDecodeError as error:
                reason, at = error.msg.removesuffix(" at").lower(), error.pos - self._at
            except ValueError:
                raise Broken("it holds a number with too many digits", offset) from None
            except RecursionError:
                raise Broken("it is nested too deeply", offset) from None
            if not (self._near_end(at) or reason.startswith("unterminated string")):
                raise NotJson(reason, at)
            if (held := len(self._text) - self._at) >= limit:
                raise TooLong(f"it is over {limit >> 20} MiB", offset)
            if not self._grow(min(held, limit - held)):
                raise NotJson(reason, at)

    def _near_end(self, offset: int) -> bool:
        return self._at + offset + _MARGIN >= len(self._text)

    def _grow(self, wanted: int = 1) -> bool:
        pieces, size = [], 0
        try:
            for piece in self._pieces:
                pieces.append(piece)
                if (size := size + len(piece)) >= max(wanted, 1):
                    break
        except Unreadable as error:
            self.failure = str(error)
        if size:
            self._text, self._at = "".join([self._text[self._at :], *pieces]), 0
        return bool(size)
