"""A result as records, each with its fields, whatever format it came in."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

from beliefscope.collector.analysis.read.crowding import readable_part
from beliefscope.collector.analysis.read.figures import Figure, figures_in
from beliefscope.collector.analysis.read.layouts import Node, layout_of
from beliefscope.collector.analysis.read.units import UNITS, Unit
from beliefscope.collector.analysis.text.memo import by_recent_text, once
from beliefscope.collector.analysis.text.scanner import unescaped
from beliefscope.collector.analysis.text.words import roots_in, words_in
from beliefscope.schemas.belief import name_words

# A root of a word, or a figure's key.
Mark: TypeAlias = str | float
Path: TypeAlias = tuple[str, ...]
T = TypeVar("T")

MAX_CHARACTERS = 64_000
_SHORT = 60
_IDS = ("id", "no", "nr", "number", "ref", "reference", "code", "sku", "key", "identifier")
_NAMES = ("name", "title", "label", "nombre", "nom", "nome")
_DATED = re.compile(r"year|yr|jahr|año|ann[éo]|date|period|season|since|born|built|vintage", re.I)
_UNICODE = re.compile(r"\\u((?![dD][89a-fA-F])[0-9a-fA-F]{4})")
_SERIAL = re.compile(r"\d{4,15}$")
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
# As in `days_overdue`.
_LEADING_UNITS = ("seconds", "minutes", "hours", "days", "weeks", "months", "years")
_UNIT_FIELDS = frozenset({"unit", "units", "uom", "currency"})


@dataclass(eq=False, slots=True)
class Field:
    """`name` is empty for an item of a list or a line of prose."""

    record: "Record"
    name: str
    text: str
    start: int
    end: int
    column: int
    readings: tuple["Reading", ...] = ()

    @property
    def path(self) -> Path:
        return *self.record.path, self.name or str(self.column)

    @property
    def is_prose(self) -> bool:
        return len(self.text) > _SHORT or (not self.name and self.text.count(" ") > 3)

    @property
    def number(self) -> float | None:
        """Its value, if it is one number."""
        if len(self.readings) != 1:
            return None
        figure = self.readings[0].figure
        return figure.signed if figure.kind == "number" and len(self.text) <= len(figure.text) + 8 else None

    @property
    def flag(self) -> bool | None:
        return _FLAGS.get(self.text.lower())

    @property
    def marks(self) -> frozenset[Mark]:
        roots = roots_in(self.text)
        return roots.union(*[each.figure.keys for each in self.readings]) if self.readings else roots

    def _name_readings(self) -> None:
        names, at = roots_in(self.name) | roots_in(self.record.key), 0
        beside = list(words_in(self.text)) if len(self.text) > len(self.readings[0].figure.text) else []
        for reading in self.readings:
            while at < len(beside) and beside[at].start + self.start < reading.figure.start:
                at += 1
            reading._names = names.union(word.root for word in beside[max(at - 4, 0) : at + 2])


@dataclass(eq=False, slots=True)
class Reading:
    """A figure in a field."""

    field: Field
    figure: Figure
    _names: frozenset[str] | None = None

    @property
    def names(self) -> frozenset[str]:
        """The roots of the field's name, and of the words beside the figure."""
        if self._names is None:
            self.field._name_readings()
        return self._names or frozenset()


@dataclass(eq=False, slots=True)
class Record:
    """Records of one `path` are alike: the path has a * for an index, and for a `key` that names one of many.

    `identity` says which thing it is: the first field that is named as an id or a name, or else a row's first words.
    """

    parent: "Record | None"
    key: str
    path: Path
    start: int
    end: int
    key_marks: frozenset[str]
    fields: Sequence[Field] = ()
    children: tuple["Record", ...] = ()
    identity: Field | None = None
    _marks: frozenset[Mark] | None = None

    @property
    def marks(self) -> frozenset[Mark]:
        """All its values, with those of the records inside it. A set is large, and few records are asked for one."""
        if self._marks is None:
            self._marks = frozenset(set(self.each_mark()))  # a copy takes no more room than it needs
        return self._marks

    def each_mark(self) -> Iterator[Mark]:
        """Yield the marks without keeping them. One may come several times."""
        yield from self.key_marks
        for each in self.fields:
            yield from each.marks
        for child in self.children:
            yield from child.each_mark() if child._marks is None else child._marks

    def lineage(self) -> list["Record"]:
        """Return itself, and then each record that it stands in."""
        return [self, *(self.parent.lineage() if self.parent else ())]

    def all_fields(self) -> list[Field]:
        return [*self.fields, *(each for child in self.children for each in child.all_fields())]

    def own_fields(self) -> list[Field]:
        """Return its first fields, with those of the objects in it, but not of its lists."""
        inner = (each for child in self.children[:16] if child.path[-1] != "*" for each in child.fields[:32])
        return [*self.fields[:64], *inner]

    def at(self, path: Path) -> list[Field]:
        return [each for each in self.all_fields() if each.path == path]

    def _identity(self) -> Field | None:
        if self.path[-1:] not in ((), ("*",)) and self.parent and self.parent.fields:
            return None  # it is a part of the record that it stands in
        short = [each for each in self.fields[:8] if any(map(str.isalnum, each.text)) and not each.is_prose]
        named = (each for each in short if name_words(each.name)[-1:] and name_words(each.name)[-1] in _IDS + _NAMES)
        if found := next(named, None) or next(filter(_has_code, short[:1]), None):
            return found
        if self.path[-1:] != ("*",) or self.key or len(self.fields) < 2:
            return None
        worded = (
            each
            for each in short[:3]
            if each.number is None and not any(one.figure.kind in ("date", "time") for one in each.readings)
        )
        return next(worded, None) or next((each for each in short[:1] if each.number is None), None)


class Records:
    """All those of one result. Text beyond MAX_CHARACTERS isn't read as records, and makes it `cut`."""

    def __init__(self, text: str) -> None:
        self.cut = len(text) > MAX_CHARACTERS
        self.readings: list[Reading] = []
        self.all: list[Record] = []
        self.by_path = defaultdict[Path, list[Record]](list)
        self._text = readable_part(text, MAX_CHARACTERS)
        self._fields: list[Field] = []
        self.root = self._record(layout_of(self._text), None, ())

    @once
    def by_key(self) -> dict[Mark, tuple[Reading, ...]]:
        return _grouped((key, each) for each in self.readings for key in _keys_of(each.figure))

    @once
    def by_mark(self) -> dict[Mark, tuple[Field, ...]]:
        """Of the fields that aren't prose."""
        return _grouped((mark, each) for each in self._fields if not each.is_prose for mark in each.marks)

    def _record(self, node: Node, parent: Record | None, path: Path) -> Record:
        key_marks = roots_in(node.key if path[-1:] == ("*",) else "")
        record, nodes = Record(parent, _decoded(node.key), path, node.start, node.end, key_marks), node.children or []
        self.by_path[path].append(record)
        self.all.append(record)
        many = _are_alike(nodes)
        units = (UNITS.get(self._text[each.start : each.end].lower()) for each in nodes if each.key in _UNIT_FIELDS)
        unit = next(units, None)
        fields, children, item_path = list[Field](), list[Record](), (*path, "*")
        record.fields = fields  # a child's identity depends on those that come before it
        for child in nodes:
            text = unescaped(self._text[child.start : child.end]) if child.children is None else ""
            if text.count("\n") > 1 and len(path) < 8:  # a printout
                child = _shifted(layout_of(text), child.start, child.key)
            if child.children is None:
                fields.append(self._field(record, child, unit, len(fields)))
            elif (
                child.children and all(each.children is None and not each.key for each in child.children) and child.key
            ):
                for item in child.children:  # a list of plain values is so many fields of one name
                    fields.append(self._field(record, replace(item, key=child.key), unit, len(fields)))
            else:
                children.append(self._record(child, record, item_path if many or not child.key else (*path, child.key)))
        record.fields, record.children = tuple(fields), tuple(children)
        record.identity = record._identity()
        return record

    def _field(self, record: Record, node: Node, unit: Unit | None, column: int) -> Field:
        text = _decoded(self._text[node.start : node.end]).rstrip()
        made = Field(record, _decoded(node.key), text, node.start, node.end, column)
        if figures := figures_in(text, node.start):
            if (figure := figures[0]).kind == "number" and not figure.unit and len(figures) == 1:
                is_year = figure.is_year and not (text == figure.text and node.key and not _DATED.search(node.key))
                unit = None if is_year else _unit_in(node.key) or _unit_in(record.key) or unit
                if unit or is_year != figure.is_year:
                    figures = [replace(figure, unit=unit, is_year=is_year)]
            made.readings = tuple([Reading(made, each) for each in figures])
            self.readings += made.readings
        self._fields.append(made)
        return made


def _grouped(pairs: Iterator[tuple[Mark, T]]) -> dict[Mark, tuple[T, ...]]:
    groups = defaultdict[Mark, list[T]](list)
    for mark, item in pairs:
        groups[mark].append(item)
    return {mark: tuple(items) for mark, items in groups.items()}


def _keys_of(figure: Figure) -> tuple[Mark, ...]:
    """People leave an id's prefix out."""
    return (*figure.keys, *map(float, _SERIAL.findall(figure.text))) if figure.kind == "code" else figure.keys


@by_recent_text
def records_of_prompt(text: str, copy: int) -> Records:
    """Runs share them. Records are told apart by identity, so each `copy` in one conversation has its own."""
    return Records(text)


def _decoded(text: str) -> str:
    """Without JSON's escapes. A figure's offsets may then fall short of its place, but stay inside its field."""
    return _UNICODE.sub(lambda match: chr(int(match[1], 16)), unescaped(text)) if "\\" in text else text


def _shifted(node: Node, offset: int, key: str) -> Node:
    children = None if node.children is None else [_shifted(each, offset, each.key) for each in node.children]
    return Node(key, node.start + offset, node.end + offset, children)


def _are_alike(members: list[Node]) -> bool:
    """Whether an object's keys name things of one kind, and not the parts of one thing."""
    nodes = [each for each in members if each.children]
    shapes = {tuple(each.key for each in node.children or ()) for node in nodes}
    keyed_by_id = all(any(map(str.isdigit, node.key)) for node in nodes)
    return keyed_by_id or (1 < len(nodes) >= len(members) - 1 and len(shapes) == 1 and all(next(iter(shapes))))


def _unit_in(name: str) -> Unit | None:
    """As in `timeout_ms` and `Total (EUR)`. A rate, such as `usd_per_mile`, has the first."""
    parts = name_words(name)
    parts = parts[: parts.index("per")] if "per" in parts else parts
    if money := next(
        (UNITS[each] for each in parts if len(each) == 3 and each in UNITS and UNITS[each].is_money), None
    ):
        return money
    if parts[1:] and parts[0] in _LEADING_UNITS:
        return UNITS[parts[0]]
    return UNITS.get(parts[-1]) if parts and (len(parts) > 1 or len(parts[-1]) > 1) else None


def _has_code(found: Field) -> bool:
    return bool(found.name) and len(found.readings) == 1 and found.readings[0].figure.kind == "code"
