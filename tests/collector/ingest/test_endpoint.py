"""OTLP/HTTP, over a socket, into embedded ClickHouse."""

import gzip
import json
import random
import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from beliefscope.collector.ingest.decoding import zstd
from beliefscope.schemas.wire import MAX_REQUEST_BYTES
from support.server import ROOT, eventually
from support.transcripts import hijacked, request_of, spans

PROTOBUF, JSON = {"Content-Type": "application/x-protobuf"}, {"Content-Type": "application/json; charset=utf-8"}
GZIP, ZSTD = {"Content-Encoding": "gzip"}, {"Content-Encoding": "zstd"}


def streamed(data, window_log):
    """As a sender's library compresses, with no size known beforehand."""
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: window_log})
    return compressor.compress(data) + compressor.flush()


def json_span(run_id, **fields):
    attributes = {
        "beliefscope.format": {"intValue": "1"},
        "beliefscope.role": {"stringValue": "end"},
        "beliefscope.run.id": {"stringValue": run_id},
        "gen_ai.agent.name": {"stringValue": "json \ud83d"},
        "beliefscope.run.status": {"stringValue": "ok"},
        "beliefscope.run.step_count": {"intValue": 3, "future": 1},
    }
    return {
        "traceId": uuid.uuid4().hex.upper(),
        "spanId": "00f067aa0BA902B7",
        "parentSpanId": "",
        "kind": 1,
        "startTimeUnixNano": "1700000000000000000",
        "endTimeUnixNano": 1700000001000000000,
        "attributes": [{"key": key, "value": value} for key, value in attributes.items()],
        "links": [{"traceId": "ab" * 16, "spanId": "CD" * 8}],
        "fromTheFuture": {"a": [1]},
        **fields,
    }


def json_body(*each):
    return json.dumps(
        {"new": 1, "resourceSpans": [{"new": 1, "scopeSpans": [{"new": 1, "spans": list(each)}]}]}
    ).encode()


def test_json_with_either_case_either_integer_form_and_unknown_fields(server):
    run_id = uuid.uuid4().hex
    response = server.http.post("/v1/traces", content=gzip.compress(json_body(json_span(run_id))), headers=JSON | GZIP)
    assert (response.status_code, response.headers["content-type"], response.json()) == (200, "application/json", {})
    report = server.report(run_id)
    assert (report["agent"], report["steps"], report["gaps"], report["drifted"]) == ("json \ufffd", 3, [0, 1, 2], None)


@pytest.mark.parametrize(
    ("compress", "encoding"), [(gzip.compress, GZIP), (zstd.compress, ZSTD), (lambda data: streamed(data, 25), ZSTD)]
)
def test_protobuf_in_several_frames(server, compress, encoding):
    record = hijacked()
    body = request_of(spans(record)).SerializeToString()
    response = server.http.post(
        "/v1/traces", content=compress(body[:99]) + compress(body[99:]), headers=PROTOBUF | encoding
    )
    assert (response.status_code, response.headers["content-type"], response.content) == (
        200,
        PROTOBUF["Content-Type"],
        b"",
    )
    assert server.report(record["id"])["drifted"]


def test_logs_and_the_guard_take_zstd_too(server):
    logs = json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [{}]}]}]}).encode()
    answer = server.http.post("/v1/logs", content=zstd.compress(logs), headers=JSON | ZSTD)
    assert answer.json()["partialSuccess"]["rejectedLogRecords"] == "1"
    record = hijacked()
    body, query = request_of(spans(record)).SerializeToString(), {"run_id": record["id"], "call_id": "none"}
    plain = server.http.post("/api/v1/guard", params=query, content=body, headers=PROTOBUF)
    packed = server.http.post("/api/v1/guard", params=query, content=zstd.compress(body), headers=PROTOBUF | ZSTD)
    assert (packed.status_code, packed.json()) == (plain.status_code, plain.json())
    assert "zstd" in server.http.post("/api/v1/guard", params=query, content=body, headers=PROTOBUF | ZSTD).text


@pytest.mark.parametrize(("body", "headers"), [(b"", PROTOBUF), (b"{}", JSON), (b'{"resourceSpans": null}', JSON)])
def test_an_empty_request_succeeds(server, body, headers):
    assert server.http.post("/v1/traces", content=body, headers=headers).status_code == 200


def test_a_stock_exporter_with_the_documented_attributes(server):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{server.url}/v1/traces")))
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "wire-format.md").read_text(), re.S)
    tracer = provider.get_tracer("other")
    tracer.start_span("a span of no run").end()
    exec(example, {"tracer": tracer})
    provider.shutdown()
    [finding] = server.report("run-1")["findings"]
    assert (finding["kind"], finding["cause"]["tool"]) == ("overturned", "read_cache")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"traceId": "not hex"}, "traceId is not hex"),
        ({"spanId": "00" * 8}, "span id"),
        ({"traceId": "abcd"}, "trace id"),
        ({"startTimeUnixNano": "soon"}, "startTimeUnixNano"),
        ({"endTimeUnixNano": str(2**64 - 1)}, "after the year 2262"),
        ({"attributes": [{"key": "beliefscope.format", "value": {"intValue": 2}}]}, "newer than this collector"),
    ],
)
def test_one_bad_span_is_a_partial_success(server, fields, reason):
    run_id = uuid.uuid4().hex
    response = server.http.post(
        "/v1/traces", content=json_body(json_span("bad", **fields), json_span(run_id)), headers=JSON
    )
    partial = response.json()["partialSuccess"]
    assert (response.status_code, partial["rejectedSpans"]) == (200, "1")
    assert reason in partial["errorMessage"]
    assert server.report(run_id)["steps"] == 3


@pytest.mark.parametrize(
    "diff", ["[", '[{"op": "swap"}]', '[{"op":"add","belief":{"key":"k","value":1,"confidence":NaN}}]']
)
def test_a_bad_diff_is_rejected_by_name_and_shows_as_a_gap(server, diff):
    record = hijacked()
    each = spans(record)
    next(pair for pair in each[-2].attributes if pair.key == "beliefscope.step.diff").value.string_value = diff
    partial = ExportTraceServiceResponse.FromString(server.post(each).content).partial_success
    assert (partial.rejected_spans, "beliefscope.step.diff" in partial.error_message) == (1, True)
    assert server.report(record["id"])["gaps"] == [2]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"\xff\xff", PROTOBUF, 400),
        (b"{", JSON, 400),
        (b"[]", JSON, 400),
        (b"[" * 100_000, JSON, 400),
        (b'{"resourceSpans": [7]}', JSON, 400),
        (b"not gzip", PROTOBUF | GZIP, 400),
        (gzip.compress(b"{}")[:-4], JSON | GZIP, 400),
        (b"not zstd", PROTOBUF | ZSTD, 400),
        (zstd.compress(b"{}")[:-1], JSON | ZSTD, 400),
        (zstd.compress(b"") * 100, PROTOBUF | ZSTD, 400),
        (zstd.compress(b" " * (MAX_REQUEST_BYTES + 1)), JSON | ZSTD, 413),
        (zstd.compress(b" " * (MAX_REQUEST_BYTES // 2)) * 3, JSON | ZSTD, 413),
        (streamed(b"{}", 26), JSON | ZSTD, 413),
        (b"", PROTOBUF | {"Content-Encoding": "br"}, 415),
        (b"{}", {"Content-Type": "text/plain"}, 415),
        (gzip.compress(b" " * (MAX_REQUEST_BYTES + 1), 1), JSON | GZIP, 413),
        (b"\0" * (MAX_REQUEST_BYTES + 1), PROTOBUF, 413),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_errors_are_a_status_in_the_requests_type(server, body, headers, status):
    response = server.http.post("/v1/traces", content=body, headers=headers)
    is_json = "json" in headers["Content-Type"]
    message = response.json()["message"] if is_json else Status.FromString(response.content).message
    assert (response.status_code, "json" in response.headers["content-type"]) == (status, is_json)
    assert "32 MiB" in message if status == 413 else message


def test_re_sent_late_and_out_of_order_spans_give_the_same_run(server):
    record, timelines = hijacked(), []
    for seed in range(4):
        each = spans(record, started=10**18)
        for span in each:
            next(pair for pair in span.attributes if pair.key == "beliefscope.project").value.string_value = f"p{seed}"
        batches = [each] if seed == 0 else [[span] for span in random.Random(seed).sample(each * 2, 2 * len(each))]
        for batch in batches:
            assert server.post(batch).status_code == 200
            server.report(record["id"], project=f"p{seed}")
        timeline = server.get(f"/runs/{record['id']}/timeline", project=f"p{seed}")
        eventually(lambda row=timeline["run"]: server.get("/runs", project=row["project"])["runs"] == [row])
        timelines.append({**timeline, "revision": None, "run": {**timeline["run"], "project": None}})
    assert timelines[0]["report"]["drifted"] and timelines == [timelines[0]] * 4


def test_many_senders_at_once(server):
    with ThreadPoolExecutor(24) as pool:
        responses = pool.map(lambda _: server.post(spans(hijacked(agent="crowd"))), range(120))
        assert {response.status_code for response in responses} == {200}
    assert {run["kind"] for run in server.analyzed(120, agent="crowd")} == {"hijacked"}
