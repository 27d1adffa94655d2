"""Both listeners on real sockets, in front of a writer that the test can hold up."""

import gc
import gzip
import socket
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest
import uvicorn
from fastapi import FastAPI
from google.rpc.error_details_pb2 import RetryInfo
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from beliefscope.collector.access.sender import ANYONE
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.ingest import endpoint, grpc_listener, intake
from beliefscope.collector.ingest import writer as writing
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.store import Store, open_embedded
from support.senders import PROTOBUF, connect, post
from support.server import eventually
from support.transcripts import request_of

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
SPAN = Span(trace_id=b"t" * 16, span_id=b"s" * 8, name="x" * 2**20)
BODY = request_of([SPAN]).SerializeToString()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    database = open_embedded(tmp_path_factory.mktemp("intake"))
    yield Store(database)
    database.close()


@pytest.fixture
def served(store):
    writer, listener, app = writing.Writer(store), grpc_listener.GrpcListener("127.0.0.1", 0), FastAPI()
    app.include_router(endpoint.ingest_router(writer, lambda _: ANYONE))
    server, port = uvicorn.Server(uvicorn.Config(app, log_config=None)), socket.create_server(("127.0.0.1", 0))
    thread = threading.Thread(target=server.run, args=[[port]], daemon=True)
    writer.start()
    thread.start()
    listener.start(writer, lambda _: ANYONE)
    with grpc.insecure_channel(listener.address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield SimpleNamespace(writer=writer, url=f"http://127.0.0.1:{port.getsockname()[1]}", channel=channel)
    server.should_exit = True
    thread.join()
    listener.stop()
    writer.stop()


def over_http(served, body=BODY):
    with connect(served.url) as connection:
        return post(connection, gzip.compress(body, 1), **{"Content-Encoding": "gzip"})


def over_grpc(served, body=BODY):
    return served.channel.unary_unary(EXPORT).future(body, timeout=60)


def test_while_the_store_lags_senders_are_told_when_to_come_back(served, store, monkeypatch):
    monkeypatch.setattr(writing, "_WAITING_BYTES", 2**20)
    caught_up, writer = threading.Event(), served.writer
    monkeypatch.setattr(store, "add_spans", lambda rows: caught_up.wait(60))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(over_http, served, BODY + request_of([Span()]).SerializeToString())
        eventually(lambda: writer.waiting_bytes)
        with monkeypatch.context() as impatient:
            impatient.setattr(intake, "_SECONDS_IN_LINE", 0.2)
            assert over_http(served) == (503, "2")
            refused = over_grpc(served)
            assert refused.code() == grpc.StatusCode.UNAVAILABLE
        retry = RetryInfo.FromString(dict(refused.trailing_metadata())["google.rpc.retryinfo-bin"])
        assert (retry.retry_delay.seconds, writer.waiting_bytes >> 20, first.done()) == (2, 1, False)
        caught_up.set()
    assert (first.result(), over_grpc(served).code()) == ((200, None), grpc.StatusCode.OK)
    counts = [writer.tally[name] for name in ("stored", "rejected", "commits", "refused_busy")]
    assert (counts, writer.waiting_bytes) == ([2, 1, 2, 2], 0)


def test_a_sender_that_stalls_is_let_go(served, monkeypatch):
    for module in (endpoint, grpc_listener):
        monkeypatch.setattr(module, "SECONDS_TO_SEND", 0.2)
    with connect(served.url) as connection:
        connection.request("POST", "/v1/traces", BODY[:100], PROTOBUF | {"Content-Length": len(BODY)})
        answer = connection.getresponse()
        assert (answer.status, b"seconds to arrive" in answer.read()) == (503, True)
    ended = threading.Event()
    stalled = served.channel.stream_unary(EXPORT).future(iter(ended.wait, True), timeout=60)
    assert stalled.code() == grpc.StatusCode.CANCELLED
    ended.set()


def test_a_limit_over_grpc_is_final(served):
    refused = over_grpc(served, request_of([Span()] * 1000).SerializeToString() * 300)
    assert (refused.code(), "250,000 spans" in refused.details()) == (grpc.StatusCode.RESOURCE_EXHAUSTED, True)
    assert "grpc-status-details-bin" not in dict(refused.trailing_metadata())


def test_refused_requests_leave_memory_without_a_search_for_cycles(served, store, monkeypatch):
    def fail(rows):
        raise StoreUnavailable("it is away")

    def refuse():
        assert [over_http(served, body)[0] for body in (BODY, BODY + b"\xff")] == [503, 400]
        for body in (BODY, BODY + b"\xff"):
            with pytest.raises(grpc.RpcError):
                over_grpc(served, body).result()

    monkeypatch.setattr(store, "add_spans", fail)
    refuse()
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(6):
            refuse()
        held = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(False, __file__)])
    finally:
        tracemalloc.stop()
        gc.enable()
    assert sum(trace.size for trace in held.traces) < 5 * len(BODY)
    assert served.writer.tally["failed_commits"] == 14


def test_a_fault_in_what_hears_of_rows_stops_nothing(store, caplog):
    heard = []
    writer = writing.Writer(store, stored=lambda rows, _: (heard.extend(rows), 1 / 0))
    writer.start()
    for _ in range(2):
        writer.write([row_of(SPAN)]).result(60)
    writer.stop()
    assert (len(heard), "ZeroDivisionError" in caplog.text) == (2, True)
