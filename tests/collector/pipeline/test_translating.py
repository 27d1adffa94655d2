import socket
import time

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub

from beliefscope.collector.access.sender import ANYONE
from beliefscope.collector.ingest.grpc_listener import GrpcListener
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.store import RunKey, Store, open_embedded
from support import scenario
from support.genai_spans import Tracer, traced
from support.in_process import running
from support.saved import analyzed, lines, otlp_json
from support.server import beliefscope, eventually
from support.transcripts import request_of


def runs_in(server, project, status):
    return eventually(lambda: [run for run in server.get("/runs", project=project)["runs"] if run["status"] == status])


def test_a_live_run_drifts_before_it_ends_and_joins_its_conversation_at_the_end(server):
    tracer = Tracer("live-foreign")
    agent = tracer.agent("support", **{"gen_ai.conversation.id": "late"})
    tracer.play(scenario.messages(), agent)
    server.post(tracer.spans[:-2])
    [live] = runs_in(server, "live-foreign", "running")
    assert scenario.top_finding(server.report(live["run_id"])) == scenario.TOP_FINDING

    server.post([*tracer.spans, tracer.end(agent)])
    [run] = runs_in(server, "live-foreign", "ok")
    assert (run["run_id"], run["agent"], run["steps"]) == (tracer.trace.hex(), "support", 4)

    second = Tracer("live-foreign")
    agent = second.agent("support", **{"gen_ai.conversation.id": "late"})
    second.play([{"role": "user", "content": "Thanks."}, *scenario.messages()[-3:]], agent)
    server.post([*second.spans, second.end(agent)])
    eventually(lambda: len(runs_in(server, "live-foreign", "ok")) == 2)
    kinds = [finding["kind"] for finding in server.report(second.trace.hex())["findings"]]
    assert "unsupported" not in kinds  # the account came from the first turn


def test_lone_calls_that_send_only_the_latest_results_are_one_run_on_a_server_and_in_a_file(server, tmp_path):
    tracer, messages, since = Tracer("lone-calls"), scenario.messages(), 0
    for at, message in enumerate(messages):
        if message["role"] == "assistant":
            tracer.trace = bytes([at]) * 16
            span = tracer.chat(None, messages[since:at], message)
            for holder in (each.value for each in span.attributes):
                holder.string_value = holder.string_value.replace('"call_', '"call_long_enough_')
            server.post([span])
            since = at + 1
    [run] = runs_in(server, "lone-calls", "ok")
    assert scenario.top_finding(server.report(run["run_id"])) == scenario.TOP_FINDING
    (tmp_path / "spans").write_text(lines(otlp_json(request_of([span])) for span in reversed(tracer.spans)))
    [report] = analyzed(tmp_path / "spans").reports
    assert (report["run_id"], scenario.top_finding(report)) == (run["run_id"], scenario.TOP_FINDING)


def test_logs_that_are_no_genai_events_are_reported_as_rejected(server):
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": "started"}}]}]}]}
    assert server.http.post("/v1/logs", json=logs).json()["partialSuccess"]["rejectedLogRecords"] == "1"
    assert server.http.post("/v1/logs", json={"resourceLogs": [3]}).status_code == 400


def test_spans_that_a_crash_or_an_upgrade_left_are_translated_once(store):
    def translated(tracer):
        run = RunKey("default", tracer.trace.hex())
        store.add_spans([row_of(span) for span in tracer.spans])
        with running(store) as collector:
            eventually(lambda: not store.uncovered(time.time_ns()) and store.heads([run]))
        spans = store.spans([run])
        assert collector.parts.writer.tally["stored"] == len(spans)
        return assemble(spans)[0]

    assert translated(traced(scenario.messages())).identity.imported  # from before the upgrade
    before_a_crash = translated(traced(scenario.messages()))
    assert (before_a_crash.identity.imported, before_a_crash.end.status) == (False, "ok")
    with running(store) as collector:
        assert collector.parts.translating.left_undone() == []


def test_grpc_answers_for_each_span_and_says_when_to_retry(tmp_path):
    database = open_embedded(tmp_path)
    writer, listener = Writer(Store(database)), GrpcListener("127.0.0.1", 0)
    writer.start()
    listener.start(writer, lambda _: ANYONE)
    spans = traced(scenario.messages()).spans
    spans[0].span_id = b""
    with grpc.insecure_channel(listener.address, [("grpc.enable_http_proxy", 0)]) as channel:
        export = TraceServiceStub(channel).Export
        assert export(request_of(spans), compression=grpc.Compression.Gzip).partial_success.rejected_spans == 1
        assert export(request_of(spans[1:])) == ExportTraceServiceResponse()
        database.close()
        with pytest.raises(grpc.RpcError) as refused:
            export(request_of(spans))
    listener.stop()
    writer.stop()
    assert refused.value.code() == grpc.StatusCode.UNAVAILABLE


def test_grpc_on_every_ipv4_address_takes_nothing_over_ipv6():
    listener = GrpcListener("0.0.0.0", 0)
    listener.start(Writer(store=None), lambda _: ANYONE)

    def status_at(host):
        with grpc.insecure_channel(listener.address.replace("0.0.0.0", host), [("grpc.enable_http_proxy", 0)]) as line:
            return TraceServiceStub(line).Export.future(request_of([]), timeout=10).code()

    ipv4, ipv6 = status_at("127.0.0.1"), status_at("[::1]")
    listener.stop()
    assert ipv4 == grpc.StatusCode.OK
    assert ipv6 in (grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.UNAVAILABLE)  # the second, with no IPv6


def test_a_grpc_port_that_is_taken_is_refused_by_name(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = beliefscope("serve", "--port", 0, "--grpc-port", taken.getsockname()[1], "--data", tmp_path)
    assert (done.returncode, "choose another with --grpc-port" in done.stderr) == (1, True)
