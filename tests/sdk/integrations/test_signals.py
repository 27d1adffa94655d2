"""The exceptions by which frameworks steer are no failures, however the agent is recorded."""

import functools
from contextlib import suppress

import pytest
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.types import Command
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent, ApprovalRequired, CallDeferred, DeferredToolRequests, InstrumentationSettings, ModelRetry

from beliefscope import sdk as bs
from beliefscope.collector.foreign import runs_of
from beliefscope.collector.ingest.decoding import Decoded
from beliefscope.collector.ingest.rows import rows_of
from support.genai_spans import Tracer
from support.integrations import calls_of

RETRIED = "Retry requested: No such order."
# The exception, how a run that it leaves ends, and the call's `answered` and result.
SIGNALS = {
    "interrupt": (GraphInterrupt(), "interrupted", False, None),
    "subclass": (type("AskTheOwner", (GraphInterrupt,), {})(), "interrupted", False, None),
    "in a group": (ExceptionGroup("tasks", [GraphInterrupt()]), "interrupted", False, None),
    "parent": (ParentCommand(Command(goto="billing")), "ok", True, None),
    "retry": (ModelRetry("No such order."), "interrupted", True, RETRIED),
    "deferred": (CallDeferred(), "interrupted", False, None),
    "approval": (ApprovalRequired(), "interrupted", False, None),
}


def raising(error):
    def refund_order(order: str) -> str:
        raise error

    return refund_order


def outcomes(run):
    return [(call.answered, call.result, call.failure) for call in calls_of(run)]


@pytest.mark.parametrize("name", SIGNALS)
def test_with_decorators_alone(received, name):
    error, status, answered, result = SIGNALS[name]
    with pytest.raises(type(error)):
        bs.agent(lambda: bs.agent(lambda: bs.tool(raising(error))("7731"))())()
    ends = [(run.end.status, run.end.failure, outcomes(run)) for run in received.runs()]
    assert ends == [(status, None, [(answered, result, None)])] * 2


@pytest.mark.parametrize("error", [ExceptionGroup("tasks", [GraphInterrupt(), KeyError()]), KeyError("GraphInterrupt")])
def test_a_real_error_is_still_one(received, error):
    with suppress(Exception):
        bs.agent(lambda: bs.tool(raising(error))("7731"))()
    assert (received.run().end.status, calls_of(received.run())[0].failure.type) == ("error", type(error).__name__)


def test_a_call_that_was_sent_back_has_not_worked(received):
    @bs.agent
    def serve(request):
        with suppress(ModelRetry):
            bs.tool(raising(ModelRetry("Give the amount too.")))("7731")
        return "I have refunded order 7731."

    serve("Refund order 7731.")
    assert [finding.kind for finding in received.findings()] == ["false_success"]


@pytest.mark.parametrize("name", ["retry", "deferred", "approval"])
def test_pydantic_ai_is_told_alike_by_the_sdk_and_by_its_own_spans(received, model, name):
    error, _, answered, result = SIGNALS[name]
    model.turns = [[("refund_order", {"order": "7731"})], "That didn't work."]
    provider, exported = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exported))
    made = functools.partial(Agent, "openai-chat:scripted", output_type=[str, DeferredToolRequests])
    bs.instrument(made(tools=[raising(error)])).run_sync("Refund order 7731.")
    bs.instrument(made(tools=[bs.tool(raising(error))])).run_sync("Refund order 7731.")
    foreign = made(tools=[raising(error)])
    foreign.instrument = InstrumentationSettings(tracer_provider=provider)
    foreign.run_sync("Refund order 7731.")
    runs = received.runs() + runs_of("trace", rows_of(Decoded(encode_spans(exported.get_finished_spans()))))
    status = "ok" if answered else "interrupted"
    assert [(run.end.status, outcomes(run)) for run in runs] == [(status, [(answered, result, None)])] * 3


@pytest.mark.parametrize(
    ("said", "status", "outcome"),
    [
        ("GraphInterrupt((Interrupt(value='Sure?'),))", "interrupted", (False, None, None)),
        ("langgraph.errors.ParentCommand: Command(goto='billing')", "ok", (True, None, None)),
        ("strands.interrupt.InterruptException: Sure?", "interrupted", (False, None, None)),
        ("RetryAgentRun: No such order.", "interrupted", (True, RETRIED, None)),
    ],
)
def test_spans_that_call_it_an_error(said, status, outcome):
    tracer = Tracer()
    agent = tracer.agent("support")
    tracer.operation("execute_tool", agent, error=said, tool__name="refund_order")
    tracer.end(agent, error=said)
    [run] = tracer.runs()
    assert (run.end.status, run.end.failure, outcomes(run)) == (status, None, [outcome])
