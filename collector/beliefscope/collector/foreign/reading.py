"""Stored spans as activities."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from opentelemetry.proto.trace.v1.trace_pb2 import SpanFlags, Status

from beliefscope.collector.foreign.activity import Activity
from beliefscope.collector.foreign.payloads import reasoning_in, whole_call
from beliefscope.collector.ingest.logs import POSITION, is_event
from beliefscope.collector.store import SpanRow
from beliefscope.schemas import attributes as attr
from beliefscope.schemas.belief import Json
from beliefscope.schemas.conventions import openinference
from beliefscope.schemas.conventions.attributes import (
    EVENT_NAME,
    RECORDED_IN,
    SUBJECT_KEYS,
    Attributes,
    as_name,
    field_of,
)
from beliefscope.schemas.conventions.doings import ModelCall
from beliefscope.schemas.conventions.spans import doing_of, raised_in, signal_in
from beliefscope.schemas.run import Failure

# One of these is in the attributes of every span that may be an agent's.
MARKERS = ('"gen_ai.', f'"{openinference.KIND}"', '"traceloop.span.kind"')

_SIZE_OF_A_ROW = 1000
# Steps are put in order by adding to their times, which must still fit the store.
_LATEST = 2**63 - 2**40
_STANDARD_SWITCH = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, or true in older instrumentations"
_SWITCH_OF_SCOPE = {
    "openinference.": "OPENINFERENCE_HIDE_INPUTS=false and OPENINFERENCE_HIDE_OUTPUTS=false",
    "pydantic-ai": "InstrumentationSettings(include_content=True)",
    "opentelemetry.instrumentation.openai.v": "TRACELOOP_TRACE_CONTENT=true",
}


def is_relevant(row: SpanRow) -> bool:
    return not row.run_id and any(marker in row.attributes for marker in MARKERS)


class Trace:
    """Spans may be added in any order and any number of times. Each is parsed once, and again if it gains events."""

    def __init__(self) -> None:
        self.size = 0
        self._rows: dict[str, SpanRow] = {}
        self._events = defaultdict[str, dict[str, SpanRow]](dict)
        self._read: dict[str, Activity] = {}

    def add(self, row: SpanRow) -> int:
        """Returns by how much it has grown."""
        span = row.parent_span_id if is_event(row) else row.span_id
        held = self._events[span] if is_event(row) else self._rows
        if held.get(row.span_id) == row:
            return 0
        held[row.span_id] = row
        self._read.pop(span, None)
        self.size += (grown := _SIZE_OF_A_ROW + len(row.attributes) + len(row.details))
        return grown

    def activities(self) -> list[Activity]:
        for span in self._rows.keys() - self._read.keys():
            self._read[span] = activity_of(self._rows[span], self._events[span].values())
        return list(self._read.values())


def activity_of(row: SpanRow, logged: Iterable[SpanRow] = ()) -> Activity:
    span, details = Attributes(json.loads(row.attributes)), json.loads(row.details)
    resource = Attributes(_parsed(row.resource).get("attributes", {}))
    records = [(each.started_at, json.loads(each.attributes)) for each in logged]
    records.sort(key=lambda record: (record[0], _position(record[1].get(POSITION))))
    events = [Attributes(each["attributes"] | {EVENT_NAME: each["name"]}) for each in details.get("events", ())]
    events += [Attributes(attributes) for _, attributes in records]
    has_dropped = bool(details.get("dropped"))
    doing = doing_of(row.name, span, events)
    if isinstance(doing, ModelCall) and span.first(openinference.KIND):
        if has_dropped and (whole := whole_call(span)):
            doing, has_dropped = whole, False
        elif doing.outputs and not any(each.reasoning for each in doing.outputs):
            doing.outputs[0].reasoning = reasoning_in(span)
    scope = str(_parsed(row.scope).get("name"))
    signal = signal_in(span, events, row.status_message)
    service = resource.name("service.name") or ""
    return Activity(
        row.trace_id,
        row.span_id,
        row.parent_span_id,
        min(row.started_at, _LATEST),
        min(max(row.ended_at, row.started_at), _LATEST),
        doing,
        _labels(span, resource),
        None if signal else _failure(row, span, events),
        signal,
        is_top=not row.parent_span_id or bool(details.get("flags", 0) & SpanFlags.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK),
        is_cut=span.is_cut or has_dropped,
        cut_at=span.length_limit() if doing else None,
        capture_switch=next(
            (text for key, text in _SWITCH_OF_SCOPE.items() if scope.startswith(key)), _STANDARD_SWITCH
        ),
        service="" if service.startswith("unknown_service") else service,
        recorded_in=span.name(RECORDED_IN),
    )


def _position(value: Json) -> int:
    return value if isinstance(value, int) else 0


def _labels(span: Attributes, resource: Attributes) -> dict[str, str]:
    thread = as_name(field_of(span.content("metadata"), "thread_id"))
    found = {
        "agent": span.name(attr.AGENT_NAME),
        "version": span.name(attr.AGENT_VERSION) or resource.name("service.version"),
        "subject": span.name(*SUBJECT_KEYS),
        "conversation": span.name(attr.CONVERSATION, "session.id") or thread,
    }
    return {field: value for field, value in found.items() if value}


def _failure(row: SpanRow, span: Attributes, events: list[Attributes]) -> Failure | None:
    if row.status_code != Status.STATUS_CODE_ERROR:
        return None
    raised = raised_in(span, events)
    kind = span.name(attr.ERROR_TYPE) or raised.name("exception.type") or "Error"
    return Failure(kind, str(raised.first("exception.message") or row.status_message))


@lru_cache(maxsize=64)
def _parsed(shared: str) -> dict[str, Json]:
    return dict(json.loads(shared))
