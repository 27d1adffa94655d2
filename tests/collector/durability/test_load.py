"""More requests, and larger ones, than the collector can take at once."""

import gzip
import re
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from support.senders import PROTOBUF, connect, post
from support.server import Server
from support.transcripts import hijacked, request_of, spans

pytestmark = [pytest.mark.embedded, pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")]

MIB = 2**20
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
# A field of 16 MiB that OTLP doesn't have: it must be held like any other, but costs no time to store.
PADDING = b"\x7a\x80\x80\x80\x08" + bytes(16 * MIB)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("loaded")


@pytest.fixture(scope="module")
def loaded(folder):
    with Server("serve", "--data", folder, "--grpc-port", "0") as server:
        yield server
    assert "Traceback" not in server.output


@pytest.fixture
def growth(loaded):
    """By how many MiB the server's memory has, at its peak, been above what it was before the test."""
    process = Path(f"/proc/{loaded.process.pid}")

    def peak():
        return int(re.search(r"VmHWM:\s+(\d+)", (process / "status").read_text())[1]) // 1024

    (process / "clear_refs").write_text("5")
    before = peak()
    return lambda: peak() - before


def run_of(agent):
    return request_of(spans(hijacked(agent=agent))).SerializeToString()


def test_thousands_of_one_span_requests_make_few_parts(loaded):
    each = [span for _ in range(300) for span in spans(hijacked(agent="drip"))]

    def drip(share):
        with connect(loaded.url) as connection:
            return [post(connection, request_of([span]).SerializeToString())[0] for span in each[share::50]]

    with ThreadPoolExecutor(50) as pool:
        assert Counter(status for statuses in pool.map(drip, range(50)) for status in statuses) == {200: 2100}
    assert {run["kind"] for run in loaded.whole(300, agent="drip")} == {"hijacked"}
    # ClickHouse slows inserts at 1,000 parts in one table, and refuses them at 3,000. This counts all tables.
    metrics = loaded.http.get("/metrics").text
    assert 0 < sum(map(float, re.findall(r"^beliefscope_store_parts{.*} (\S+)", metrics, re.M))) < 300
    assert float(re.search(r"^beliefscope_commits_total (\S+)", metrics, re.M)[1]) < 700


def test_slow_senders_of_800_mib_are_held_in_bounded_memory(loaded, growth):
    with ExitStack() as stack:
        connections = {stack.enter_context(connect(loaded.url)): run_of("slow") for _ in range(50)}
        for connection, rest in connections.items():
            connection.request("POST", "/v1/traces", PADDING, PROTOBUF | {"Content-Length": len(PADDING) + len(rest)})
        assert loaded.post(spans(hijacked())).status_code == 200
        for connection, rest in connections.items():
            connection.send(rest)
        answers = Counter((each.status, each.headers["Retry-After"]) for each in (c.getresponse() for c in connections))
    assert answers.keys() == {(200, None), (503, "2")}
    assert growth() < 450
    loaded.analyzed(answers[200, None], agent="slow")
    with connect(loaded.url) as connection:
        assert post(connection, PADDING)[0] == 200


def test_grpc_calls_of_800_mib_are_held_in_bounded_memory(loaded, growth):
    address, go = re.search(r"gRPC at ([\d.:]+)", loaded.output)[1], threading.Barrier(50)

    def call(_):
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            body = PADDING + run_of("grpc")
            go.wait()
            answer = channel.unary_unary(EXPORT).future(body, timeout=120)
            return answer.code(), dict(answer.trailing_metadata())

    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(call, range(50)))
    assert growth() < 600
    refusals = [(code, metadata) for code, metadata in answers if code != grpc.StatusCode.OK]
    loaded.analyzed(50 - len(refusals), agent="grpc")
    for code, metadata in refusals:
        assert code == grpc.StatusCode.UNAVAILABLE
        [detail] = Status.FromString(metadata["grpc-status-details-bin"]).details
        assert RetryInfo.FromString(detail.value).retry_delay.seconds == 2


def test_a_small_request_of_millions_of_spans_is_refused_before_it_is_decoded(loaded, growth):
    body = gzip.compress(request_of([Span()] * 1000).SerializeToString() * 16_000)
    assert len(body) < 200_000
    with connect(loaded.url) as connection:
        assert post(connection, body, **{"Content-Encoding": "gzip"})[0] == 413
    assert growth() < 200
