"""Reads how full a resource is, for a hypothesis that it has run out."""

import re
from typing import NamedTuple

from beliefscope.collector.analysis.read.records import Reading, Records
from beliefscope.collector.analysis.text.words import roots_in

_RUN_OUT = re.compile(r"(?i)\b(?:out of|full|exhaust\w+|saturat\w+|maxed|overloaded|oom)\b")
_RESOURCES = [
    roots_in(names)
    for names in (
        "memory mem ram heap rss maxmemory oom",
        "disk df filesystem space storage volume partition",
        "cpu processor",
        "connections conns pool clients",
        "inodes iuse",
        "quota",
    )
]
_NO_SUBJECT = roots_in("out full exhausted saturated maxed overloaded running run ran server host node machine service")
_USED = roots_in("use used usage util utilization utilisation active current")
_LEFT = roots_in("free available avail idle remaining hit")
_SIZE = roots_in("max maximum maxmemory total limit capacity size")


class Gauge(NamedTuple):
    share: float
    start: int
    end: int


def has_run_out(hypothesis: str) -> bool:
    return _RUN_OUT.search(hypothesis) is not None


def gauge_in(records: Records, asked: frozenset[str], hypothesis: str) -> Gauge | None:
    """Return the fullest reading of what the hypothesis says is used up. `asked` are the roots of the call."""
    roots = roots_in(hypothesis)
    resource = next((each for each in _RESOURCES if each & roots), None)
    if not resource or not roots - resource - _NO_SUBJECT <= asked | records.root.marks.union(
        *(each.names for each in records.readings[:200])
    ):
        return None
    others = frozenset().union(*_RESOURCES) - resource
    fitting = [
        each
        for each in records.readings[:200]
        if each.figure.kind == "number" and (each.names & resource or (asked & resource and not each.names & others))
    ]
    sizes = [each for each in fitting if each.names & _SIZE and not each.names & _USED and each.figure.value]
    gauges = [
        Gauge(share, each.field.start, each.field.end) for each in fitting if (share := _share(each, sizes)) is not None
    ]
    return max(gauges, default=None)


def _share(reading: Reading, sizes: list[Reading]) -> float | None:
    figure = reading.figure
    if figure.unit and figure.unit.dimension == "percent":
        return 1 - figure.value / 100 if reading.names & _LEFT and not reading.names & _USED else figure.value / 100
    for size in sizes if reading.names & _USED else ():
        units = figure.unit, size.figure.unit
        if size.field.record is reading.field.record and (units[0] == units[1] or all(units)):
            used, whole = (each.value * (each.unit.size if each.unit else 1) for each in (figure, size.figure))
            return used / whole
    return None
