"""Stored spans as activities."""

from collections import defaultdict
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import msgspec
from opentelemetry.proto.trace.v1.trace_pb2 import SpanFlags, Status

from beliefscope.collector.foreign.activity import Activity
from beliefscope.collector.foreign.payloads import reasoning_in, whole_call
from beliefscope.collector.foreign.shared import Shared, StoredAttributes
from beliefscope.collector.ingest.logs import POSITION, is_event
from beliefscope.collector.message_lists import taken_out
from beliefscope.collector.store import SpanRow
from beliefscope.collector.store.histories import is_history, places_in, with_places
from beliefscope.schemas import attributes as attr
from beliefscope.schemas.belief import Json
from beliefscope.schemas.conventions import openinference
from beliefscope.schemas.conventions.attributes import EVENT_NAME, RECORDED_IN, SUBJECT_KEYS, Attributes
from beliefscope.schemas.conventions.doings import ModelCall
from beliefscope.schemas.conventions.spans import conversation_of, doing_of, raised_in, signal_in
from beliefscope.schemas.run import Failure

# One of these is in the attributes of every span that may be an agent's.
MARKERS = ('"gen_ai.', f'"{openinference.KIND}"', '"traceloop.span.kind"')

_SIZE_OF_A_SPAN, _SIZE_OF_A_RECORD = 2500, 300
_ERROR, _IS_REMOTE = int(Status.STATUS_CODE_ERROR), int(SpanFlags.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK)
# Steps are put in order by adding to their times, which must still fit the store.
_LATEST = 2**63 - 2**40
_STANDARD_SWITCH = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, or true in older instrumentations"
_SWITCH_OF_SCOPE = {
    "openinference.": "OPENINFERENCE_HIDE_INPUTS=false and OPENINFERENCE_HIDE_OUTPUTS=false",
    "pydantic-ai": "InstrumentationSettings(include_content=True)",
    "opentelemetry.instrumentation.openai.v": "TRACELOOP_TRACE_CONTENT=true",
}

_Key = tuple[str, str]
_decode, _encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode


class _Span(NamedTuple):
    """`row` is without its lists of messages and its events, and `digest` is a hash of it as it came."""

    row: SpanRow
    events: list[Attributes]
    digest: int


class _Record(NamedTuple):
    """A log record. One with lists of messages is `held` as its row, since their histories may be yet to come."""

    time: int
    position: int
    id: str
    digest: int
    held: Attributes | SpanRow


def is_relevant(row: SpanRow) -> bool:
    return not row.run_id and any(marker in row.attributes for marker in MARKERS)


class Trace:
    """The rows of a trace, or of a thread's traces, which may be added in any order and any number of times.

    Each span is parsed once, and again if it gains events.
    """

    def __init__(self) -> None:
        self._shared, self._size = Shared(), 0
        self._spans: dict[_Key, _Span] = {}
        self._records = defaultdict[_Key, dict[str, _Record]](dict)
        self._read: dict[_Key, Activity] = {}
        self._doers: dict[_Key, Activity] = {}
        self._unread: dict[_Key, None] = {}
        # Read although a history was missing.
        self._lacking: dict[_Key, None] = {}

    @property
    def size(self) -> int:
        """About how many bytes it holds, with the steps that are made of it."""
        return self._size + self._shared.size

    @property
    def is_read(self) -> bool:
        return not self._unread

    def add(self, row: SpanRow) -> None:
        if is_history(row):
            self._shared.histories.add(row)
            self._unread |= self._lacking
            self._lacking = {}
        else:
            (self._add_record if is_event(row) else self._add_span)(row, hash(row[:14]))

    def read(self, is_settled: bool) -> tuple[list[Activity], bool]:
        """Read the spans that have come or changed. Return them, and whether one of them had been read before.

        One whose messages have yet to come waits for them, until the trace `is_settled`.
        """
        new, has_replaced = [], False
        for key in list(self._unread):
            row, events, _ = self._spans[key]
            span, logged = self._attributes(row), self._logged(key) if key in self._records else []
            if span.is_cut or any(each.is_cut for each in logged if isinstance(each, StoredAttributes)):
                if not is_settled:
                    continue
                self._lacking[key] = None
            activity = _activity(row, span, events + logged)
            if isinstance(activity.doing, ModelCall):
                activity.doing.inputs = self._shared.prompts.of(list(activity.doing.inputs))
                if isinstance(span, StoredAttributes):
                    activity.seen_before = self._shared.seen.of(span.seen_before)
            has_replaced |= key in self._read
            self._doers.pop(key, None)
            if activity.doing:
                self._doers[key] = activity
            self._read[key] = activity
            new.append(activity)
            del self._unread[key]
        return new, has_replaced

    def all_read(self) -> list[Activity]:
        return list(self._read.values())

    def first_doers(self) -> list[Activity]:
        """Enough of the spans that do something to tell whether there is only one."""
        return list(islice(self._doers.values(), 2))

    def activities(self) -> list[Activity]:
        self.read(is_settled=True)
        return self.all_read()

    def _add_span(self, row: SpanRow, digest: int) -> None:
        before = self._spans.get(key := (row.trace_id, row.span_id))
        if before and before.digest == digest:
            return
        row, events = self._without_lists(row), list[Attributes]()
        if '"events":' in row.details:
            details = _decode(row.details)
            named = (each["attributes"] | {EVENT_NAME: each["name"]} for each in details.pop("events", ()))
            events, row = list(map(self._shared.event, named)), row._replace(details=_encode(details).decode())
        self._spans[key], self._unread[key] = _Span(row, events, digest), None
        self._size += 0 if before else _SIZE_OF_A_SPAN + 2 * (len(row.attributes) + len(row.details)) + 8 * len(events)

    def _add_record(self, row: SpanRow, digest: int) -> None:
        records = self._records[key := (row.trace_id, row.parent_span_id)]
        if (before := records.get(row.span_id)) and before.digest == digest:
            return
        attributes = _decode((row := self._without_lists(row)).attributes)
        position = _position(attributes.pop(POSITION, 0))
        held = row if places_in(row.details) else self._shared.event(attributes)
        records[row.span_id] = _Record(row.started_at, position, row.span_id, digest, held)
        if key in self._spans:
            self._unread[key] = None
        self._size += 0 if before else _SIZE_OF_A_RECORD + (_SIZE_OF_A_SPAN + 2 * len(row.attributes)) * (held is row)

    def _logged(self, key: _Key) -> list[Attributes]:
        """Return a span's log records, in order."""
        held = (each.held for each in sorted(self._records[key].values()))
        return [self._attributes(each) if isinstance(each, SpanRow) else each for each in held]

    def _without_lists(self, row: SpanRow) -> SpanRow:
        """For a span of a file, or one that was stored whole."""
        attributes, lists = (row.attributes, {}) if places_in(row.details) else taken_out(row.attributes)
        for place, messages in lists.items():
            self._shared.histories.put(place.id, messages)
        return row._replace(attributes=attributes, details=with_places(row.details, lists)) if lists else row

    def _attributes(self, row: SpanRow) -> Attributes:
        """They are cut if a history is missing."""
        if not (places := places_in(row.details)):
            return Attributes(_decode(row.attributes))
        lists = {place: self._shared.histories.messages(place.id) for place in places}
        found = StoredAttributes(_decode(row.attributes), {at: each or () for at, each in lists.items()}, self._shared)
        found.is_cut = None in lists.values()
        return found


def _activity(row: SpanRow, span: Attributes, events: list[Attributes]) -> Activity:
    details = _decode(row.details)
    has_dropped = bool(details.get("dropped"))
    doing = doing_of(row.name, span, events)
    if isinstance(doing, ModelCall) and span.first(openinference.KIND):
        if has_dropped and (whole := whole_call(span)):
            doing, has_dropped = whole, False
        elif doing.outputs and not any(each.reasoning for each in doing.outputs):
            doing.outputs[0].reasoning = reasoning_in(span)
    signal = signal_in(span, events, row.status_message)
    service, version = _service_in(row.resource)
    return Activity(
        row.trace_id,
        row.span_id,
        row.parent_span_id,
        min(row.started_at, _LATEST),
        min(max(row.ended_at, row.started_at), _LATEST),
        doing,
        _labels(span, version),
        _failure(row, span, events) if row.status_code == _ERROR and not signal else None,
        signal,
        is_top=not row.parent_span_id or bool(details.get("flags", 0) & _IS_REMOTE),
        is_cut=span.is_cut or has_dropped,
        cut_at=span.length_limit() if doing else None,
        capture_switch=_switch_of(row.scope),
        service=service,
        recorded_in=span.name(RECORDED_IN),
    )


def _position(value: Json) -> int:
    return value if isinstance(value, int) else 0


def _labels(span: Attributes, version: str | None) -> dict[str, str]:
    found = {
        "agent": span.name(attr.AGENT_NAME),
        "version": span.name(attr.AGENT_VERSION) or version,
        "subject": span.name(*SUBJECT_KEYS),
        "conversation": conversation_of(span),
    }
    return {field: value for field, value in found.items() if value}


def _failure(row: SpanRow, span: Attributes, events: list[Attributes]) -> Failure:
    raised = raised_in(span, events)
    kind = span.name(attr.ERROR_TYPE) or raised.name("exception.type") or "Error"
    return Failure(kind, str(raised.first("exception.message") or row.status_message))


@lru_cache(maxsize=64)
def _service_in(resource: str) -> tuple[str, str | None]:
    """Its name and its version."""
    attributes = Attributes(_decode(resource).get("attributes", {}))
    name = attributes.name("service.name") or ""
    return "" if name.startswith("unknown_service") else name, attributes.name("service.version")


@lru_cache(maxsize=64)
def _switch_of(scope: str) -> str:
    name = str(_decode(scope).get("name"))
    return next((text for key, text in _SWITCH_OF_SCOPE.items() if name.startswith(key)), _STANDARD_SWITCH)
