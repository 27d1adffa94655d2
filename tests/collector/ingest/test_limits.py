"""Each limit refuses by name just past its figure, and takes what is at it."""

import json

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from beliefscope.collector.ingest import limits
from beliefscope.collector.ingest.errors import BadRequest
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.ingest.signals import LOGS, TRACES
from beliefscope.collector.wire_schema import read_attributes
from beliefscope.schemas import attributes as attr
from beliefscope.schemas import wire
from support.transcripts import hijacked, request_of, spans


@pytest.fixture
def few_values(monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORDS", 100)
    monkeypatch.setattr(limits, "MAX_VALUES", 1000)


def plain(**fields):
    return Span(trace_id=b"t" * 16, span_id=b"s" * 8, **fields)


def decode(*each):
    return TRACES.decode(request_of(each).SerializeToString(), False)


def refusal(call, *arguments):
    with pytest.raises(BadRequest) as raised:
        call(*arguments)
    return raised.value.status, str(raised.value)


def step_with(name, text):
    step = spans(hijacked())[2]
    step.attributes.add(key=name).value.string_value = text
    return step


def test_half_a_megabyte_of_empty_spans_is_refused():
    assert refusal(decode, *[Span()] * 250_001) == (
        413,
        "The request has over 250,000 spans, events and links; send smaller batches.",
    )


def test_events_links_and_log_records_count_as_spans_do(few_values):
    # The resource, the scope and the span are the other three.
    assert len(decode(plain(events=[{"name": "e"}] * 50, links=[{}] * 47))[0]) == 1
    assert refusal(decode, plain(events=[{"name": "e"}] * 50, links=[{}] * 48))[0] == 413
    logs = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": [{}] * 101}]}])
    assert refusal(LOGS.decode, logs.SerializeToString(), False)[0] == 413
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [{}] * 101}]}]}).encode()
    assert refusal(TRACES.decode, body, True)[0] == 413


def test_values_are_counted_at_any_depth_and_text_is_not(few_values):
    def holding(count):
        value = {"array_value": {"values": [{"double_value": 0.5}] * count}}
        return plain(events=[{"attributes": [{"key": "k", "value": value}]}])

    assert len(decode(holding(998))[0]) == 1
    assert refusal(decode, holding(999)) == (413, "The request has over 2,000,000 values; send smaller batches.")
    assert len(decode(plain(name="\n\x00" * 5000))[0]) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_json_is_counted_before_it_is_parsed(few_values, encoding):
    assert TRACES.decode(json.dumps({"text": '\\",[{' * 2000}).encode(encoding), True) == ([], [])
    assert refusal(TRACES.decode, ('{"a": "\\\\", "b": [' + "[]," * 600).encode(encoding), True)[0] == 413


def test_a_resource_counts_once_for_each_of_its_spans():
    request = request_of([plain()] * 2300)
    request.resource_spans[0].resource.attributes.add(key="k").value.string_value = "x" * 60_000
    status, message = refusal(TRACES.decode, request.SerializeToString(), False)
    assert (status, "128 MiB" in message) == (413, True)


def test_nesting_in_an_attribute():
    def nested(levels):
        span = plain()
        value = span.events.add().attributes.add().value
        for _ in range(levels):
            value = value.kvlist_value.values.add().value
        value.int_value = 1
        return TRACES.decode(wrapped(0x0A, wrapped(0x12, wrapped(0x12, span.SerializeToString()))), False)

    def wrapped(tag, body):
        return bytes([tag, len(body) & 0x7F | 0x80, len(body) >> 7]) + body

    assert len(nested(limits.MAX_VALUE_DEPTH)[0]) == 1
    assert refusal(nested, limits.MAX_VALUE_DEPTH + 1) == (400, "An attribute is nested more than 31 levels deep.")


IDS = f'"traceId": "{"1" * 32}", "spanId": "{"2" * 16}"'
SPANS, RECORDS = (
    '{"resourceSpans": [{%s "scopeSpans": [{"spans": [{%s}]}]}]}',
    '{"resourceLogs": [{"scopeLogs": [%s]}]}',
)
PLACES = {
    "span": (TRACES, SPANS % ("", IDS + ', "attributes": [{"key": "k", "value": VALUE}]')),
    "event": (TRACES, SPANS % ("", IDS + ', "events": [{"attributes": [{"key": "k", "value": VALUE}]}]')),
    "resource": (TRACES, SPANS % ('"resource": {"attributes": [{"key": "k", "value": VALUE}]},', IDS)),
    "log": (LOGS, RECORDS % ('{"logRecords": [{' + IDS + ', "eventName": "gen_ai.choice", "body": VALUE}]}')),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("opening", "closing"),
    [('{"kvlistValue": {"values": [{"key": "k", "value": ', "}]}}"), ('{"arrayValue": {"values": [', "]}}")],
    ids=["maps", "lists"],
)
def test_nesting_in_json(place, opening, closing):
    def nested(levels, text="x"):
        signal, body = PLACES[place]
        value = opening * levels + json.dumps({"stringValue": text}) + closing * levels
        return signal.decode(body.replace("VALUE", value).encode(), True)

    assert len(nested(limits.MAX_VALUE_DEPTH)[0]) == 1
    for levels in (32, 33, 34, 48, 49, 100, 300, 5000):
        for text in ("x", "\ud83d"):
            status, message = refusal(nested, levels, text)
            assert (status, message.endswith("nested more than 31 levels deep.")) == (400, True), (levels, message)


@pytest.mark.parametrize(("levels", "is_kept"), [(256, True), (257, False), (100_000, False)])
def test_nesting_in_a_diff(levels, is_kept):
    diff = '[{"op": "remove", "key": "k", "before": ' + "[" * (levels - 2) + "]" * (levels - 2) + "}]"
    rows, rejections = decode(step_with(attr.DIFF, diff), plain())
    assert len(rows) == 1 + is_kept
    assert is_kept or rejections[0].endswith("beliefscope.step.diff is nested more than 256 levels deep")


def test_beliefs_in_a_step_are_limited_only_on_arrival(monkeypatch):
    assert limits.MAX_BELIEFS >= 2 * (wire.MAX_WATCHED_IN_RUN + wire.MAX_STATED_BELIEFS)
    monkeypatch.setattr(limits, "MAX_BELIEFS", 300)
    full, over = (
        step_with(attr.SNAPSHOT, json.dumps([{"key": f"k{n}", "value": n} for n in range(count)]))
        for count in (300, 301)
    )
    rows, [rejection] = decode(full, over)
    assert len(rows) == 1 and rejection.endswith("snapshot has 301 beliefs, and the limit is 300")
    assert len(read_attributes(json.loads(row_of(over).attributes)).snapshot) == 301


def test_values_in_a_diff(few_values):
    [rejection] = decode(step_with(attr.DIFF, json.dumps([{"op": "remove", "key": "k", "before": [0] * 1000}])))[1]
    assert rejection.endswith("beliefscope.step.diff has over 1,000 values")
