"""Puts a run together. The result doesn't depend on the order in which its spans came, or how often."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import attrgetter
from typing import Final, NamedTuple

import msgspec
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from beliefscope.collector.store import StoredSpan
from beliefscope.collector.wire_schema import RunSpan, read_attributes
from beliefscope.schemas.assembly import run_of
from beliefscope.schemas.dropped import dropped_in
from beliefscope.schemas.frozen import FROZEN_SPAN_ID, frozen_in
from beliefscope.schemas.run import Call, Identity, Outcome, Run, Start, Step
from beliefscope.schemas.wire import MAX_STEPS, Part

UNCHANGED: Final = MAX_STEPS
# In the place of a step's number, for the spans that tell of the run as a whole.
_FRAME = -1


class ReadSpan(NamedTuple):
    """Its first four fields put spans in order. `content` is a hash."""

    started_at: int
    trace_id: str
    span_id: str
    ended_at: int
    received_at: int
    content: int
    step: int
    identity: Identity
    part: Part | Outcome


class Assembly:
    """Takes one run's spans as they come. One more span costs what its step does, and not what the run does.

    `changed_from` is the lowest step that has changed since the caller last set it to UNCHANGED.
    """

    def __init__(self, spans: Iterable[StoredSpan] = ()) -> None:
        self.changed_from = UNCHANGED
        self.started_at = self.first_received = 2**63
        self.last_received = self.size = 0
        self._spans: dict[tuple[str, str], ReadSpan] = {}
        self._by_step = defaultdict[int, dict[tuple[str, str], ReadSpan]](dict)
        self._outdated: set[int] = set()
        self._replaced: set[str] = set()
        self._steps: list[Step] = []
        self._identity: Identity | None = None
        self._read: tuple[Run, Outcome | None] | None = None
        for span in spans:
            self.add(span)

    def __iter__(self) -> Iterator[ReadSpan]:
        return iter(self._spans.values())

    def add(self, span: StoredSpan, is_stored: bool = True) -> Part | Outcome | None:
        """Return what the span holds, if that is news. Of two copies the later counts, as in the store.

        A copy that hasn't been stored counts only if it ended later, as a step does that was sent early at first.
        """
        old = self._spans.get(place := (span.trace_id, span.span_id))
        if old and not is_stored and span.ended_at <= old.ended_at:
            return None
        if old and is_stored and (span.received_at, span.ended_at) < (old.received_at, old.ended_at):
            return None
        content = hash((span.started_at, span.ended_at, span.status_code, span.status_message, span.attributes))
        is_news = old is None or old.content != content
        new = old._replace(received_at=span.received_at) if old and not is_news else self._parsed(span, content)
        if old:
            del self._by_step[old.step][place]
        self._spans[place] = self._by_step[new.step][place] = new
        if is_news or new.step == _FRAME:
            self._outdated.update(each.step for each in (old, new) if each)
        self.size += len(span.attributes) * (old is None)
        self.started_at = min(self.started_at, span.started_at)
        self.first_received = min(self.first_received, span.received_at)
        self.last_received = max(self.last_received, span.received_at)
        return new.part if is_news else None

    def read(self) -> tuple[Run, Outcome | None]:
        """Return the run so far, and its outcome. The run's list of steps changes with later spans."""
        if self._read and not self._outdated:
            return self._read
        # A run that is imported again with other content replaces the first.
        starts = sorted((each.received_at, each.trace_id) for each in self._by_step[_FRAME].values() if _begins(each))
        if (replaced := {trace for _, trace in starts} - {trace for _, trace in starts[-1:]}) != self._replaced:
            self._replaced, self._outdated = replaced, set(self._by_step)
        frame = self._in_force(self._by_step[_FRAME].values())
        identity = ([each for each in frame if _begins(each)] or self._in_force(self)[:1])[-1].identity
        for number in sorted(self._outdated - {_FRAME}):
            self._put(number, run_of(identity, _parts(self._in_force(self._by_step[number].values()))).steps)
        self._outdated.clear()
        run = replace(run_of(identity, _parts(frame)), steps=self._steps)
        if not (run.start or run.steps or run.end):
            run.steps, self.changed_from = [Step(0, self.started_at, self.started_at, closed=False)], 0
        late = [each.part for each in frame if isinstance(each.part, Outcome)]
        self._read = run, late[-1] if late else run.end.outcome if run.end else None
        return self._read

    def _put(self, number: int, step: list[Step]) -> None:
        at = bisect_left(self._steps, number, key=attrgetter("number"))
        self._steps[at : at + (at < len(self._steps) and self._steps[at].number == number)] = step
        self.changed_from = min(self.changed_from, number)

    def _in_force(self, spans: Iterable[ReadSpan]) -> list[ReadSpan]:
        kept = (each for each in spans if each.trace_id not in self._replaced or _outlasts_its_trace(each))
        return sorted(kept, key=lambda each: each[:4])

    def _parsed(self, span: StoredSpan, content: int) -> ReadSpan:
        read = _read_attributes(span.attributes)
        error = span.status_message if span.status_code == Status.STATUS_CODE_ERROR else None
        part = read.part(span.started_at, span.ended_at, error)
        if (identity := read.identity()) != self._identity:  # so that the spans share one
            self._identity = identity
        assert self._identity
        order = span.started_at, span.trace_id, span.span_id, span.ended_at
        return ReadSpan(*order, span.received_at, content, _step_of(part), self._identity, part)


def assemble(spans: Iterable[StoredSpan]) -> tuple[Run, Outcome | None]:
    return Assembly(spans).read()


def _read_attributes(attributes: str) -> RunSpan:
    try:
        return read_attributes(msgspec.json.decode(attributes))
    except msgspec.DecodeError:  # it takes no NaN
        return read_attributes(json.loads(attributes))


def _step_of(part: Part | Outcome) -> int:
    if isinstance(part, Call):
        return part.step
    return part.number if isinstance(part, Step) and not (dropped_in(part) or frozen_in(part)) else _FRAME


def _parts(spans: list[ReadSpan]) -> Iterator[Part]:
    return (each.part for each in spans if not isinstance(each.part, Outcome))


def _begins(span: ReadSpan) -> bool:
    return isinstance(span.part, Start)


def _outlasts_its_trace(span: ReadSpan) -> bool:
    return isinstance(span.part, Outcome) or (span.span_id == FROZEN_SPAN_ID and not span.identity.imported)
