"""Leaves out of arriving spans the messages that their trace has stored already, so each is masked and stored once.

It also notes which of them an earlier turn of the conversation has had, so that each is analysed once.
"""

import threading
import time
from array import array
from collections import OrderedDict
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from beliefscope.collector.ingest.turns import conversation_in, is_an_agent, makes_a_run
from beliefscope.collector.masking import SpanMasker
from beliefscope.collector.message_lists import Place, taken_out
from beliefscope.collector.runs.windows import BLOCK
from beliefscope.collector.store import SpanRow
from beliefscope.collector.store.histories import (
    ROLE,
    SECONDS_BUILT_ON,
    Piece,
    history_id,
    history_row,
    with_places,
)
from beliefscope.schemas import attributes as attr

# Of one trace: one for each agent that is at work in it, and for each form that its messages come in.
_HISTORIES = 64
_BYTES = 32 * 2**20
_MARK = f'"{attr.MASKING}":'

_Key = tuple[str, str]


@dataclass(slots=True, eq=False)
class _History:
    """`prints` has a hash of each message. Once it is stored, the history that it `outdates` is forgotten."""

    id: int
    prints: "array[int]"
    is_masked: bool
    outdates: "_History | None" = None
    is_stored: bool = False


@dataclass(slots=True, weakref_slot=True)
class _Trace:
    """`secrets` has a hash of each that masking had learned from the trace, and `latest` is its last span's id.

    `conversation` is a hash, and `before` has the prints of the prompts that earlier turns of it have stored.
    `earlier_runs` counts those since the last turn that kept the whole chat, and `agents` its own.
    """

    erasures: int
    stored_at: float
    histories: list[_History] = field(default_factory=list)
    secrets: frozenset[int] = frozenset()
    latest: str = ""
    size: int = 0
    conversation: int = 0
    started_at: int = 0
    before: "list[array[int]]" = field(default_factory=list)
    makes_a_run: bool = False
    earlier_runs: int = 0
    agents: int = 0

    def note(self, row: SpanRow) -> None:
        self.latest, self.agents = row.span_id, self.agents + is_an_agent(row)
        self.makes_a_run = self.makes_a_run or (bool(self.conversation) and makes_a_run(row))

    def is_current(self, masker: SpanMasker) -> bool:
        """Whether neither erasure nor retention can have removed what it stored."""
        return self.erasures == masker.times_forgotten and time.time() - self.stored_at < SECONDS_BUILT_ON


class Repeats:
    """It holds hashes and no text. Only what has been committed is built on, so a lost write harms no other."""

    def __init__(self) -> None:
        self._traces: OrderedDict[_Key, _Trace] = OrderedDict()
        self._last_turns = WeakValueDictionary[int, _Trace]()
        self._size = 0
        self._lock = threading.Lock()

    def to_store(self, rows: list[SpanRow], masker: SpanMasker) -> list[SpanRow]:
        """Return the rows, masked, with those of their histories. All must go into one insert."""
        found, traces, made = list[SpanRow](), dict[_Key, _Trace](), set[_History]()
        for row in rows:
            if row.run_id:
                found.append(row)
                continue
            key = row.project, row.trace_id
            attributes, lists = taken_out(row.attributes)
            if not lists:
                if trace := traces.get(key) or self._traces.get(key):
                    trace.note(row)
                found.append(row)
                continue
            trace = traces[key] = traces.get(key) or self._trace(key, masker)
            row, places = row._replace(attributes=attributes), list[Place]()
            conversation = hash((row.project, name)) if (name := conversation_in(row)) else 0
            if conversation and not trace.conversation:
                trace.conversation, trace.started_at = conversation, row.started_at
                self._join(trace, made, masker)
            before = trace.before if conversation == trace.conversation else []
            for place, messages in lists.items():
                own = _History(place.id, array("q", map(hash, messages)), _MARK in attributes)
                earlier = self._follow(trace, own, made)
                runs = _pieces(own.prints, earlier.prints if earlier else array("q"))
                pieces: list[Piece] = [messages[each].decode() if isinstance(each, int) else each for each in runs]
                near = trace.latest or row.span_id
                found.append(history_row(row, own.id, earlier.id if earlier else 0, pieces, near, own.is_masked))
                places.append(_with_seen(place, own.prints, before))
            trace.note(row)
            found.append(row._replace(details=with_places(row.details, places)))
        found = masker.arriving(found)
        for key, trace in traces.items():
            trace.secrets = masker.secrets_of(key)
            self._keep(key, trace)
        return found

    def stored(self, rows: list[SpanRow]) -> int:
        """Note that these rows are on disk. Return how many of them are spans."""
        histories = [row for row in rows if row.role == ROLE]
        with self._lock:
            for row in histories:
                trace, own_id = self._traces.get((row.project, row.trace_id)), history_id(row)
                if trace and (own := next((each for each in trace.histories if each.id == own_id), None)):
                    trace.histories = [each for each in trace.histories if each is not own.outdates]
                    own.is_stored, own.outdates, trace.stored_at = True, None, time.time()
        return len(rows) - len(histories)

    def _trace(self, key: _Key, masker: SpanMasker) -> _Trace:
        trace = self._traces.get(key)
        # Masking learns secrets from earlier messages, so it must see those again once it has forgotten one.
        if trace and trace.is_current(masker) and trace.secrets <= masker.secrets_of(key):
            return trace
        return _Trace(masker.times_forgotten, time.time())

    def _join(self, trace: _Trace, made: set[_History], masker: SpanMasker) -> None:
        """Make a trace the latest turn of its conversation, unless it is late."""
        with self._lock:
            last = self._last_turns.get(trace.conversation)
            if last and last.is_current(masker):
                if last.started_at >= trace.started_at:
                    return
                stored = [each.prints for each in last.histories if each.is_stored or each in made]
                # A run is analysed with no more than a block of runs for sure, so one of those has the whole chat.
                if (runs := last.earlier_runs + max(last.agents, 1)) < BLOCK:
                    trace.before = stored if stored and last.makes_a_run else last.before
                    trace.earlier_runs = runs
            self._last_turns[trace.conversation] = trace

    def _follow(self, trace: _Trace, own: _History, made: set[_History]) -> _History | None:
        """Add a history to its trace, and return the one that has most of its messages."""
        prints = set(own.prints)
        with self._lock:
            usable = (each for each in trace.histories if each.is_stored or each in made)
            shares = {each: len(prints.intersection(each.prints)) for each in usable if each.is_masked == own.is_masked}
            earlier = max(shares, key=shares.__getitem__, default=None)
            if earlier and shares[earlier] < len(prints) and 2 * shares[earlier] > len(set(earlier.prints)):
                own.outdates = earlier
                if earlier in made:
                    own.outdates = earlier.outdates
                    trace.histories.remove(earlier)
            if not earlier or shares[earlier] < len(prints):
                trace.histories = [own, *trace.histories[:_HISTORIES]]
        made.add(own)
        return earlier if earlier and shares[earlier] else None

    def _keep(self, key: _Key, trace: _Trace) -> None:
        with self._lock:
            if before := self._traces.pop(key, None):
                self._size -= before.size
            held = [*trace.before, *(each.prints for each in trace.histories)]
            trace.size = 600 + sum(200 + 8 * len(each) for each in held)
            self._traces[key] = trace
            self._size += trace.size
            while self._size > _BYTES:
                self._size -= self._traces.popitem(last=False)[1].size


def _with_seen(place: Place, prints: "array[int]", before: "list[array[int]]") -> Place:
    """Add the longest run of messages that an earlier turn's prompt had too."""
    for earlier in before:
        at = 0
        for piece in _pieces(prints, earlier):
            length = 1 if isinstance(piece, int) else piece[1] - piece[0]
            if length > max(1, place.seen_to - place.seen_from):
                place = place._replace(seen_from=at, seen_to=at + length)
            at += length
    return place


def _pieces(prints: "array[int]", earlier: "array[int]") -> list[int | list[int]]:
    """Return the index of each new message, and for the others the start and end of each run in `earlier`."""
    if prints[: len(earlier)] == earlier:
        return [*[[0, len(earlier)]] * bool(earlier), *range(len(earlier), len(prints))]
    places = {each: at for at, each in reversed(list(enumerate(earlier)))}
    pieces: list[int | list[int]] = []
    run: list[int] = []
    for at, each in enumerate(prints):
        if run and run[1] < len(earlier) and earlier[run[1]] == each:
            run[1] += 1
        else:
            run = [places[each], places[each] + 1] if each in places else []
            pieces.append(run or at)
    return pieces
