"""Splits JSON text into records, a little at a time, and finds the next record after a broken one."""

import pickle
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from beliefscope.collector.formats import shapes
from beliefscope.collector.formats.cursor import Broken, Cursor, NotJson, TooLong
from beliefscope.collector.formats.sources import Source
from beliefscope.schemas.belief import Json

MAX_RECORD = 256 * 2**20
# An object above this size is taken apart, if it holds a list of records.
LARGE = 4 * 2**20

# The lists in OTLP, each with the field beside it that its items can't be read without.
_OTLP_LISTS = {
    **dict.fromkeys(shapes.SPANS + shapes.LOGS),
    **dict.fromkeys(("scopeSpans", "scope_spans", "scopeLogs", "scope_logs"), "resource"),
    "spans": "scope",
}
_LINE_END = re.compile(r"\n")
_COMMA_OR_LINE = re.compile(r",\s{0,999}[{\[]|\n[^\s\]}]")
_MAX_INDENT = 999

Record = tuple[str, Json]


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that couldn't be read. The runs around it still are."""

    where: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}."


def records_of(source: Source, progress: Callable[[int], object] = int) -> Iterator[Record]:
    """Each JSON value, or a Problem in its place, with where it stands. A list of records gives its items."""
    cursor = Cursor(source.text(progress))
    yield from _Splitter(cursor, str(source)).records()
    if cursor.failure:
        yield str(source), Problem(str(source), cursor.failure)


class _Splitter:
    def __init__(self, cursor: Cursor, name: str) -> None:
        self._cursor, self._name = cursor, name

    def records(self) -> Iterator[Record]:
        cursor = self._cursor
        while opening := cursor.next_character():
            try:
                if opening == ",":
                    cursor.advance(1)
                elif opening not in '{["':
                    raise NotJson("expecting an object or a list")
                elif self._lists_records(0):
                    yield from self._items()
                else:
                    yield from self._value(self._where())
            except Broken as error:
                is_spread = self._is_spread()
                yield self._problem(error, is_spread)
                self._skip_lines(is_spread, in_list=False)

    def _lists_records(self, offset: int) -> bool:
        """A list of messages is itself one record."""
        if self._cursor.peek(1, offset) != "[":
            return False
        try:
            return not shapes.opens_run(self._cursor.value(self._cursor.after_blanks(offset + 1), LARGE)[0])
        except Broken:
            return True

    def _items(self) -> Iterator[Record]:
        cursor, number, after_comma, is_damaged = self._cursor, 0, True, False
        cursor.advance(1)
        while (opening := cursor.next_character()) not in ("]", ""):
            if opening == ",":
                cursor.advance(1)
                after_comma = True
                continue
            if not (after_comma or is_damaged):
                is_damaged = True
                yield self._problem(NotJson("expecting ',' delimiter"))
            number, after_comma = number + 1, False
            try:
                yield from self._value(self._where() + ("" if cursor.starts_line else f", item {number}"))
            except Broken as error:
                is_damaged, is_spread = True, self._is_spread()
                yield self._problem(error, is_spread)
                if cursor.starts_line:
                    self._skip_lines(is_spread, in_list=True)
                elif not self._skip_to_item():
                    return
        if opening:
            cursor.advance(1)
        elif not is_damaged:
            yield self._problem(Broken("the list is cut short"))

    def _value(self, where: str) -> Iterator[Record]:
        try:
            value, end = self._cursor.value(0, LARGE if self._cursor.peek(1) == "{" else MAX_RECORD)
        except TooLong:
            if self._cursor.peek(1) != "{":
                raise
            yield from self._members(where)
        else:
            self._cursor.advance(end)
            yield where, value

    def _members(self, where: str) -> Iterator[Record]:
        """A large object. If it holds a list of records, it is given once for each, with only that one in the list."""
        cursor, holder, offset, is_split = self._cursor, dict[str, Json](), 0, False
        late, late_key = None, ""
        while cursor.peek(1, offset) != "}":
            key, offset = cursor.value(cursor.after_blanks(offset + 1), MAX_RECORD)
            if not isinstance(key, str) or cursor.peek(1, offset := cursor.after_blanks(offset)) != ":":
                raise NotJson("expecting a name and ':'", offset)
            offset = cursor.after_blanks(offset + 1)
            is_plain = key in shapes.LISTS and not shapes.is_record(holder)
            if (is_plain or key in _OTLP_LISTS) and self._lists_records(offset):
                cursor.advance(offset)
                offset, is_split = 0, True
                if (needed := _OTLP_LISTS.get(key)) and needed not in holder:
                    late, late_key = _spooled(self._items()), key
                else:
                    yield from _held(self._items(), {} if is_plain else holder, key)
            else:
                holder[key], offset = cursor.value(offset, MAX_RECORD)
            if cursor.peek(1, offset := cursor.after_blanks(offset)) not in (",", "}"):
                if not is_split:
                    raise NotJson("expecting ',' delimiter", offset)
                yield self._problem(NotJson("expecting ',' delimiter", offset), True)
                offset -= 1
                break
        cursor.advance(offset + 1)
        if late:
            yield from _held(late, holder, late_key)
        elif not is_split:
            yield where, holder

    def _where(self) -> str:
        return f"{self._name}, line {self._cursor.line}"

    def _problem(self, error: Broken, is_spread: bool = False) -> Record:
        line, column = self._cursor.place(error.offset)
        # The parser runs on into the next line where one is cut short, but that line is not at fault.
        is_cut = line > self._cursor.line and not is_spread
        where, reason = self._where() if is_cut else f"{self._name}, line {line}", error.reason
        if isinstance(error, NotJson):
            is_cut = is_cut or self._cursor.peek(1, error.offset) in ("", "\n")
            reason = f"it is not JSON ({'the line ends too soon' if is_cut else f'{reason} at column {column}'})"
        return where, Problem(where, reason)

    def _is_spread(self) -> bool:
        """Whether the value at the cursor was written over several lines, going by how the second one starts."""
        first, _, rest = self._cursor.peek(4096).partition("\n")
        second = rest.lstrip("\n")
        is_deeper = len(second) - len(second.lstrip(" \t")) >= (self._cursor.column if self._cursor.starts_line else 1)
        return first.rstrip().endswith(("{", "[", ",")) and (is_deeper or second.startswith('"'))

    def _skip_lines(self, is_spread: bool, in_list: bool) -> None:
        """To the next line or, after an indented value, to the next that opens one no further in."""
        indent = min(self._cursor.column - 1, _MAX_INDENT) if self._cursor.starts_line else 0
        closing = rf"|\n[ \t]{{0,{indent - 1}}}\]" if in_list and indent else ""
        self._cursor.seek(re.compile(rf"\n[ \t]{{0,{indent}}}[{{\[]{closing}") if is_spread else _LINE_END)

    def _skip_to_item(self) -> bool:
        """Where lines don't show the items, the next is the next value that looks like a record."""
        cursor = self._cursor
        while cursor.seek(_COMMA_OR_LINE) and cursor.peek(1) == ",":
            start = cursor.after_blanks(1)
            is_on_new_line = cursor.peek(1, start - 1) == "\n"
            try:
                if is_on_new_line or shapes.is_listed(cursor.value(start, LARGE)[0]):
                    return True
            except TooLong:
                return True
            except Broken:
                pass
            cursor.advance(1)
        return False


def _held(items: Iterator[Record], holder: dict[str, Json], key: str) -> Iterator[Record]:
    return ((where, item if isinstance(item, Problem) else holder | {key: [item]}) for where, item in items)


def _spooled(items: Iterator[Record]) -> Iterator[Record]:
    """Reads them all now, and keeps them on disk."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    count = sum(1 for item in items if file.write(pickle.dumps(item)))

    def again() -> Iterator[Record]:
        with file:
            file.seek(0)
            yield from (pickle.load(file) for _ in range(count))

    return again()
