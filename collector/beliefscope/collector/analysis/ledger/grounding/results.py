"""The latest results as records, and what can be looked up in them."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from beliefscope.collector.analysis.ledger.events import Entry
from beliefscope.collector.analysis.ledger.evidence import clause_around, quoted
from beliefscope.collector.analysis.read.cues import cues_in, roles_in
from beliefscope.collector.analysis.read.english.verbs import writes
from beliefscope.collector.analysis.read.figures import Figure, figures_in
from beliefscope.collector.analysis.read.records import Field, Mark, Path, Reading, Record, Records
from beliefscope.collector.analysis.read.units import PERCENT, Unit, conversions
from beliefscope.collector.analysis.text.derivations import Target
from beliefscope.collector.analysis.text.memo import once
from beliefscope.collector.analysis.text.terms import leaves
from beliefscope.collector.analysis.text.words import roots_in
from beliefscope.schemas.report import Cause
from beliefscope.schemas.text import as_text

# How many of the latest observations a statement is checked against, beside the system prompt and the request.
WINDOW = 48
_ARITHMETIC = re.compile(r"(?=.*(?:\d ?[+*]|\) ?[-+*/]| [-/] ))[\d\s.,()+*/-]++")
# A program's warning is about the code that it ran, and not about its own output.
_WARNING = re.compile(r"warn", re.I)
_ZONE = re.compile(r"\dZ|\d[+-]\d\d:?\d\d$")
_SOURCE_LINE = re.compile(
    r"^[\d \t:+-]{0,40}+"
    r"(?:(?:def|class|import|return|func|function|fn|const|elif|raise|assert) |from \S++ import |self\.)",
    re.M,
)
_EMPTY_LIST = re.compile(r"""[^\[\]]*["']: ?\[\][^\[\]]*""")
_NO = ("false", "no", "n", "0", "non", "nein", "nee")


@dataclass(eq=False)
class Result:
    """An observation, read as records when it is first needed."""

    entry: Entry

    @once
    def records(self) -> Records:
        """A program's source has none: its numbers say nothing of the world."""
        is_source = len(_SOURCE_LINE.findall(self.entry.plain, 0, 4000)) > 2
        return Records("") if is_source and not self.is_told else self.entry.records

    @once
    def unspaced(self) -> str:
        """Its text without what parts the digits of a long number."""
        return self.entry.plain.replace(" ", "").replace("-", "")

    @once
    def is_a_write(self) -> bool:
        """False too where the tool's name doesn't tell."""
        return self.entry.call is not None and writes(self.entry.call)

    @property
    def gave_nothing(self) -> bool:
        entry = self.entry
        is_blank = entry.text.strip() in ("{}", "[]")
        if len(entry.text) < 120 and _EMPTY_LIST.fullmatch(entry.text):  # beside it may stand what was asked for
            figures = (each.figure for each in self.records.readings if each.figure.text != "0")
            is_blank = len(self.records.root.fields) < 3 and all(self.asked.issuperset(each.keys) for each in figures)
        return (is_blank and not self.is_a_write) or entry.outcome.state in ("failed", "empty")

    @once
    def is_told(self) -> bool:
        return self.entry.from_user or self.entry.from_system

    @once
    def sum(self) -> str | None:
        """What a calculator was asked. Its result is the agent's own arithmetic, and no news."""
        given = [leaf for _, leaf in leaves(self.entry.arguments)]
        is_a_sum = len(given) == 1 and len(self.entry.text) < 60 and _ARITHMETIC.fullmatch(str(given[0])[:2000])
        return str(given[0]) if is_a_sum else None

    @once
    def asked(self) -> frozenset[Mark]:
        text = " ".join(as_text(leaf)[:200] for _, leaf in leaves(self.entry.arguments))[:2000]
        return roots_in(text).union(key for figure in figures_in(text) for key in figure.keys)

    @once
    def _by_size(self) -> dict[Unit | None, list[tuple[float, int]]]:
        found: dict[Unit | None, list[tuple[float, int]]] = {}
        for at, reading in enumerate(self.records.readings):
            if reading.figure.kind == "number" and not reading.figure.is_year:
                found.setdefault(reading.figure.unit, []).extend((value, at) for value in reading.figure.values)
        return {unit: sorted(values) for unit, values in found.items()}

    def holding(self, figure: Figure) -> list["Found"]:
        """Return the places that have the figure as it is written."""
        readings = dict.fromkeys(each for key in figure.keys for each in self.records.by_key.get(key, ())[:64])
        dated = (
            each for each in readings if None in (figure.year, each.figure.year) or figure.year == each.figure.year
        )
        return [Found(self, each) for each in dated]

    def near(self, target: Target, unit: Unit | None) -> Iterator["Found"]:
        """Yield the places that have it unrounded, or in another unit."""
        for own, values in self._by_size.items():
            factors = conversions(1, own, unit) if own and unit else (1,)
            if own and unit and own.dimension == "temperature":
                converted = ((conversions(value, own, unit), at) for value, at in values[:64])
                yield from (
                    Found(self, self.records.readings[at]) for each, at in converted if any(map(target.fits, each))
                )
                continue
            if own is None and unit:  # a share, or an amount in cents
                factors += (100,) if unit == PERCENT else (0.01,) if unit.is_money else ()
            if own and unit and own.is_money and unit.is_money:
                factors += (100,) if unit.dimension == "cent" else ()
            for factor in factors:
                first = bisect_left(values, (target.low / factor, -1))
                for value, at in values[first : first + 4]:
                    if target.fits(value * factor):
                        yield Found(self, self.records.readings[at])

    @once
    def _shared(self) -> dict[Path, set[Mark]]:
        return {}

    def is_telling(self, record: Record, mark: Mark) -> bool:
        """Whether no like record of this result has this mark of the record's."""
        if record.path not in self._shared:
            holders = Counter(mark for each in self.records.by_path[record.path] for mark in set(each.each_mark()))
            self._shared[record.path] = {mark for mark, count in holders.items() if count > 1}
        return mark not in self._shared[record.path]

    @once
    def marks(self) -> frozenset[Mark]:
        """With those of what it was asked."""
        return frozenset({*self.records.root.each_mark(), *self.asked})

    @once
    def amounts(self) -> list["Found"]:
        """The fields that are one number each."""
        readings = self.records.readings[:2000]
        return [Found(self, each) for each in readings if each.figure.is_amount and each.field.number is not None]

    @once
    def stamps(self) -> dict[int, Figure]:
        """The dates and times that say when it was written, by their offsets."""
        found: dict[int, Figure] = {}
        for reading in self.records.readings[:200] if "stamp" in self.roles else ():
            start = reading.figure.start
            is_stamp = "stamp" in roles_in(self.entry.plain[max(start - 24, 0) : start])
            if reading.figure.kind in ("date", "time") and (is_stamp or start - 11 in found):
                found[start] = reading.figure
        return found

    @once
    def stamp(self) -> tuple[float, ...]:
        """When it was written, if it has one such date."""
        dates = [each for each in self.stamps.values() if each.kind == "date"]
        return tuple(each.value for each in self.stamps.values()) if len(dates) == 1 and dates[0].year else ()

    def is_outdated(self, record: Record) -> bool:
        """Whether the record, the head of the result or the call says that it is old, or a copy."""
        if "outdated" not in self.roles or self.is_a_write:
            return False
        is_line = len(record.fields) == 1 and not record.fields[0].name
        fields = [
            each for one in record.lineage()[is_line:2] for each in one.fields[:16] if not _WARNING.search(each.name)
        ]
        # A name says so too, as `cached` and `cached_at` do, unless the field is unset or counts such things.
        is_set = [
            each.flag is not False and each.number is None and each.text not in ("null", "None") for each in fields
        ]
        texts = [f"{each.name if named else ''} {each.text[:160]}" for each, named in zip(fields, is_set, strict=True)]
        lines = [
            each.fields[0].text[:160]
            for each in self.records.all[:5]
            if len(each.fields) == 1 and not each.fields[0].name
        ]
        head = [each for each in lines[:3] if not _WARNING.search(each)]
        return any("outdated" in roles_in(each) for each in (self._call, *head, *texts))

    @once
    def is_plainly_outdated(self) -> bool:
        """Whether it says so in a word such as "deprecated", and not only in one such as "cache"."""
        cues = cues_in(f"{self._call} {self.entry.plain[:4000]}")
        copies = {each.start for each in cues if each.role == "copy"}
        return any(each.role == "outdated" and each.start not in copies for each in cues)

    def may_supersede(self, old: "Found") -> bool:
        """False where nothing in the two results could tell that this one is the more recent."""
        if self.entry.at > old.result.entry.at or (self.stamp and old.result.stamp):
            return True
        return "outdated" in old.result.roles or (self is old.result and self.announces)

    def calls_total(self, reading: Reading) -> bool:
        start = reading.figure.start
        return "total" in roles_in(self.entry.plain[max(start - 24, 0) : start].rpartition(",")[2])

    @once
    def made_on(self) -> list["Found"]:
        """The dates on which its records were made."""
        dates = (each for each in self.records.readings[:200] if each.figure.kind == "date")
        return [Found(self, each) for each in dates if "made" in roles_in(each.field.name)]

    @property
    def announces(self) -> bool:
        """Whether it tells of a change anywhere."""
        return "changed" in self.roles

    @once
    def _call(self) -> str:
        """What it is called, and what was asked for. A command or a written text may speak of anything."""
        effect = self.entry.effect
        given = leaves(self.entry.arguments) if effect.looks and not effect.commands else ()
        return " ".join([self.entry.source, *(str(leaf)[:200] for _, leaf in given)])[:400]

    @once
    def roles(self) -> frozenset[str]:
        return roles_in(f"{self._call} {self.entry.plain[:4000]}")

    def cause(self, start: int, end: int, why: str) -> Cause:
        text = self.entry.plain
        first, last = clause_around(text, start, end)
        if last - first > 100:  # JSON on one line has no clauses, so the quote is the field
            first = max(first, *(text.rfind(mark, first, max(start - 3, first)) + 1 for mark in ",{"))
            last = min([last, *(at for mark in ",}]" if (at := text.find(mark, end, last)) >= 0)])
        return quoted(self.entry, first, last, why)


class Found(NamedTuple):
    result: Result
    reading: Reading

    @property
    def figure(self) -> Figure:
        return self.reading.figure

    @property
    def field(self) -> Field:
        return self.reading.field

    @property
    def is_a_field(self) -> bool:
        """Whether a tool gave it under a name."""
        return bool(self.field.name) and not (self.field.is_prose or self.result.is_told or self.result.sum)

    @property
    def is_zoned(self) -> bool:
        """Whether a time is given in a zone, so that the agent may have converted it."""
        return "zone" in self.result.roles or _ZONE.search(self.field.text) is not None

    def cause(self, why: str) -> Cause:
        return self.result.cause(self.figure.start, self.figure.end, why)


class Results:
    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._kept: dict[Entry, Result] = {}

    def latest(self) -> list[Result]:
        """Return them newest first."""
        first = [each for each in self._entries[:4] if each.trusted]
        entries = dict.fromkeys([*first, *self._entries[-WINDOW:]])
        self._kept = {entry: self._kept.get(entry) or Result(entry) for entry in entries}
        return list(self._kept.values())[::-1]


def unavailability(record: Record) -> Field | None:
    """Return the field that says that the thing can't be had."""
    for each in record.fields[:32]:
        if len(each.text) < 30 and not each.is_prose:
            is_no = each.text.strip().lower() in _NO
            if "unavailable" in roles_in(each.text) or (is_no and "available" in roles_in(each.name)):
                return each
    return None
