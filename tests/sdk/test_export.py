import pytest

from beliefscope import sdk as bs
from support.receiver import Receiver, reserved_port
from support.server import python
from support.tools import call, run

AGENT = """
from beliefscope import sdk as bs
@bs.tool
def tool(number): return number
@bs.agent
def agent(number): return tool(number)
"""


def test_with_no_collector_the_agent_works_and_one_warning_says_so():
    with reserved_port() as port:
        url = f"http://127.0.0.1:{port.getsockname()[1]}"
        done = python(AGENT + "print(sum(map(agent, range(200))), bs.flush(), agent(1))", url)
    assert done.stdout == "19900 False 1\n"
    [warning] = done.stderr.splitlines()
    assert f"no collector answers at {url}" in warning


def test_the_agent_never_waits_for_a_collector_that_hangs():
    program = """
import socket
silent = socket.create_server(("127.0.0.1", 0))
bs.configure(endpoint=f"http://127.0.0.1:{silent.getsockname()[1]}")
agent(0)
connection, _ = silent.accept()
print(connection.recv(4), sum(map(agent, range(200))), bs.flush(0.05))
"""
    done = python(AGENT + program, None, BELIEFSCOPE_TIMEOUT="1000")
    assert done.stdout == "b'POST' 19900 False\n"
    assert "1,005 spans wait in" in done.stderr


def test_spans_wait_for_a_collector_that_starts_late():
    with reserved_port() as holder:
        port = holder.getsockname()[1]
        bs.configure(endpoint=f"http://127.0.0.1:{port}", disabled=False)
        run()(lambda: call("tool"))
        assert not bs.flush()
    receiver = Receiver(port)
    assert receiver.run().gaps == []
    receiver.close()


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_busy_collector_is_asked_again(received, status):
    received.answers = [(status, {"Retry-After": "0"})] * 2
    run()(lambda: call("tool"))
    assert received.run().end.steps == 2


@pytest.mark.parametrize("status", [307, 400, 401])
def test_a_refusal_is_reported_and_no_redirect_followed(received, caplog, status):
    received.answers = [(status, {"Location": f"{received.url}/elsewhere"})]
    run()(lambda: None)
    assert not bs.flush()
    assert f"answered {status}" in caplog.text
    assert {path for path, _ in received.requests} == {"/v1/traces"}


@pytest.mark.parametrize(
    "ending",
    [
        "agent(0)",
        "import os, pickle\nif os.fork() == 0:\n    agent(0)\n    "
        "pickle.loads(pickle.dumps(os._exit))(0)\nassert not os.wait()[1]",
        "import multiprocessing as mp\np = mp.get_context('fork').Process(target=agent, args=[0])\np.start()\np.join()",
        "import multiprocessing as mp\nwith mp.get_context('fork').Pool(1) as pool:\n    pool.map(agent, [0])",
    ],
    ids=["exit", "fork", "process", "pool"],
)
def test_a_process_that_exits_without_flushing_loses_nothing_and_repeats_nothing(received, ending):
    python(f"{AGENT}agent(1)\n{ending}", received.url)
    assert [(each.end.answer, each.gaps) for each in received.runs()] == [(1, []), (0, [])]
    assert len(received.rows) == 10


def test_a_run_in_the_programs_last_atexit_function_is_kept(received):
    patient = "from beliefscope.sdk import _process\n_process._LAST_PATIENCE = 60"
    python(f"import atexit\natexit.register(lambda: agent(0)){AGENT}{patient}", received.url)
    assert received.run().end.answer == 0


def test_a_run_still_open_at_exit_is_interrupted(received):
    python(AGENT + "@bs.agent\ndef stream():\n    yield tool(1)\nheld = stream()\nnext(held)", received.url)
    assert (received.run().end.status, received.run().end.steps) == ("interrupted", 2)


@pytest.mark.parametrize("first", ["application", "beliefscope"])
def test_it_joins_the_applications_trace_and_leaves_its_provider_alone(received, first):
    program = f"""{AGENT}
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
if {first == "beliefscope"}:
    agent(0), bs.flush()
provider, own = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(own))
trace.set_tracer_provider(provider)
with trace.get_tracer("app").start_as_current_span("request") as span:
    assert bs.agent(lambda: tool(1) and trace.get_current_span())() is span
bs.flush()
assert trace.get_tracer_provider() is provider
assert [each.name for each in own.get_finished_spans()] == ["request"]
print(f"{{span.context.trace_id:032x}} {{span.context.span_id:016x}}")
"""
    done = python(program, received.url)
    trace_id, span_id = done.stdout.split()
    ours = [row for row in received.spans() if row.trace_id == trace_id]
    assert done.stderr == ""
    assert {row.name for row in ours} >= {"execute_tool tool", "invoke_agent <lambda>"}
    assert {row.parent_span_id for row in ours} - {row.span_id for row in ours} == {span_id}


def test_otel_variables_are_followed_but_cannot_cut_or_sample_a_run(received):
    python(
        AGENT + "agent('a long argument')",
        None,
        OTEL_EXPORTER_OTLP_ENDPOINT=received.url,
        OTEL_EXPORTER_OTLP_HEADERS="x-team=blue",
        OTEL_SERVICE_NAME="shop",
        OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT="5",
        OTEL_ATTRIBUTE_COUNT_LIMIT="2",
        OTEL_TRACES_SAMPLER="always_off",
        BELIEFSCOPE_PROJECT="blue",
        BELIEFSCOPE_API_KEY="key-1",
    )
    headers = received.requests[0][1]
    assert (headers["x-team"], headers["authorization"]) == ("blue", "Bearer key-1")
    assert (received.run().end.answer, received.run().identity.project) == ("a long argument", "blue")
    assert '"service.name":"shop"' in received.rows[0].resource


def test_bad_settings_raise_from_configure_but_only_warn_from_the_environment(received):
    with pytest.raises(ValueError, match="must be a URL"):
        bs.configure(endpoint="localhost:4318")
    done = python(AGENT + "print(agent(1))", received.url, BELIEFSCOPE_CAPTURE_CONTENT="nope")
    assert (done.stdout, received.spans()) == ("1\n", [])
    assert "BELIEFSCOPE_CAPTURE_CONTENT must be true or false" in done.stderr


def test_the_public_surface():
    names = "ClaimRefused DriftError GuardUnavailable LastingBelief LedgerUnavailable PROCEED agent believe briefing"
    names += " compaction configure context expect flush goals instrument memory_read memory_write messages missing"
    names += " observe outcome recall retract skill step tool trajectory watch"
    assert sorted(name for name in vars(bs) if not name.startswith("_")) == sorted(bs.__all__) == names.split()
