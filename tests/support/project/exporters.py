"""Runs the unchanged agents under real instrumentations, with OpenTelemetry's stock exporters.

Usage: exporters.py HTTP_ENDPOINT GRPC_ENDPOINT NAME... Each name is also the project that its spans go to.
"""

import gc
import os
import sys
import traceback
from importlib import import_module

import unchanged
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from beliefscope import sdk as bs

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
COUNT_LIMIT, LENGTH_LIMIT = "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
HIDDEN = {"OPENINFERENCE_HIDE_INPUTS": "true", "OPENINFERENCE_HIDE_OUTPUTS": "true"}


def instrumentor(module, name="OpenAIInstrumentor", **options):
    def instrument(traces, logs):
        getattr(import_module(module), name)(**options).instrument(tracer_provider=traces, logger_provider=logs)

    return instrument


def pydantic_ai(**options):
    def instrument(traces, logs):
        from pydantic_ai import Agent, InstrumentationSettings

        Agent.instrument_all(InstrumentationSettings(tracer_provider=traces, **options))

    return instrument


GENAI = instrumentor("opentelemetry.instrumentation.genai.openai")
V2 = instrumentor("opentelemetry.instrumentation.openai_v2")
OPENLLMETRY = instrumentor("opentelemetry.instrumentation.openai")
OPENLLMETRY_EVENTS = instrumentor("opentelemetry.instrumentation.openai", use_attributes=False)
OPENINFERENCE = instrumentor("openinference.instrumentation.openai")
ANTHROPIC = instrumentor("openinference.instrumentation.anthropic", "AnthropicInstrumentor")
LANGCHAIN = instrumentor("openinference.instrumentation.langchain", "LangChainInstrumentor")
AGENTS = instrumentor("openinference.instrumentation.openai_agents", "OpenAIAgentsInstrumentor")

# The instrumentation, the agent, and the environment. A name with "grpc" or "span" in it says so for the export.
CASES = {
    "genai-attributes": (GENAI, unchanged.chat_loop, {CAPTURE: "SPAN_ONLY"}),
    "genai-in-a-span-grpc": (GENAI, unchanged.chat_loop, {CAPTURE: "SPAN_AND_EVENT"}),
    "genai-structured-event": (GENAI, unchanged.chat_loop, {CAPTURE: "EVENT_ONLY"}),
    "genai-responses": (GENAI, unchanged.responses_loop, {CAPTURE: "SPAN_ONLY"}),
    "genai-in-a-span-off": (GENAI, unchanged.chat_loop, {}),
    "older-events-grpc": (V2, unchanged.chat_loop, {CAPTURE: "true"}),
    "older-events-off": (V2, unchanged.chat_loop, {}),
    "openllmetry": (OPENLLMETRY, unchanged.chat_loop, {}),
    "openllmetry-responses": (OPENLLMETRY, unchanged.responses_loop, {}),
    "openllmetry-events": (OPENLLMETRY_EVENTS, unchanged.chat_loop, {}),
    "openllmetry-in-a-span-off": (OPENLLMETRY, unchanged.chat_loop, {"TRACELOOP_TRACE_CONTENT": "false"}),
    "openinference": (OPENINFERENCE, unchanged.chat_loop, {}),
    "openinference-responses": (OPENINFERENCE, unchanged.responses_loop, {}),
    "openinference-in-a-span-off": (OPENINFERENCE, unchanged.chat_loop, HIDDEN),
    "openinference-anthropic": (ANTHROPIC, unchanged.anthropic_loop, {}),
    "openinference-langgraph": (LANGCHAIN, unchanged.graph, {}),
    "openinference-agents": (AGENTS, unchanged.openai_agent, {}),
    "openinference-handoff": (AGENTS, unchanged.openai_handoff, {}),
    "openinference-in-a-span-few": (OPENINFERENCE, unchanged.chat_loop, {COUNT_LIMIT: "24"}),
    "openinference-in-a-span-short": (OPENINFERENCE, unchanged.chat_loop, {LENGTH_LIMIT: "30"}),
    "genai-in-a-span-short": (GENAI, unchanged.chat_loop, {CAPTURE: "SPAN_ONLY", LENGTH_LIMIT: "100"}),
    "genai-in-a-span-outgrown": (GENAI, unchanged.chat_loop, {CAPTURE: "SPAN_ONLY", LENGTH_LIMIT: "600"}),
    "pydantic-ai": (pydantic_ai(), unchanged.pydantic_agent, {}),
    "pydantic-ai-delegation": (pydantic_ai(), unchanged.pydantic_delegation, {}),
    "pydantic-ai-off": (pydantic_ai(include_content=False), unchanged.pydantic_agent, {}),
}


def decorated(agent):
    def serve():
        bs.agent(name="support")(lambda request: agent())(unchanged.REQUEST)

    return serve


def instrumented(agent, module, kind, maker="__init__"):
    """Hands each object of that kind to `instrument`, as the agent makes it."""

    def serve():
        made = getattr(import_module(module), kind)
        make = getattr(made, maker)

        def making(self, *args, **options):
            result = make(self, *args, **options)
            bs.instrument(result or self, name="support")
            return result

        setattr(made, maker, making)
        agent()

    return serve


# Under Beliefscope's SDK as well.
CASES |= {
    "both-client": (OPENINFERENCE, instrumented(unchanged.chat_loop, "openai", "OpenAI"), {}),
    "both-client-in-a-span": (GENAI, instrumented(unchanged.chat_loop, "openai", "OpenAI"), {CAPTURE: "SPAN_ONLY"}),
    "both-client-late": (OPENLLMETRY, instrumented(unchanged.responses_loop, "openai", "OpenAI"), {}),
    "both-graph": (LANGCHAIN, instrumented(unchanged.graph, "langgraph.graph", "StateGraph", "compile"), {}),
    "both-agents": (AGENTS, instrumented(unchanged.openai_agent, "agents", "Agent", "__post_init__"), {}),
    "both-decorator": (OPENLLMETRY, decorated(unchanged.responses_loop), {}),
    "both-decorator-few": (OPENINFERENCE, decorated(unchanged.chat_loop), {COUNT_LIMIT: "24"}),
}


def export(name, http, grpc):
    instrument, agent, environment = CASES[name]
    os.environ.update(environment, OTEL_EXPORTER_OTLP_ENDPOINT=grpc if "grpc" in name else http)
    package = f"opentelemetry.exporter.otlp.proto.{'grpc' if 'grpc' in name else 'http'}"
    resource = Resource.create({"service.name": "support", "beliefscope.project": name})
    traces, logs = TracerProvider(resource=resource), LoggerProvider(resource=resource)
    traces.add_span_processor(BatchSpanProcessor(import_module(f"{package}.trace_exporter").OTLPSpanExporter()))
    logs.add_log_record_processor(BatchLogRecordProcessor(import_module(f"{package}._log_exporter").OTLPLogExporter()))
    os.environ.update(BELIEFSCOPE_ENDPOINT=http, BELIEFSCOPE_PROJECT=name)
    instrument(traces, logs)
    (traces.get_tracer("web").start_as_current_span("POST /ask")(agent) if "span" in name else agent)()
    logs.shutdown()
    traces.shutdown()
    assert "both" not in name or bs.flush(60)


if __name__ == "__main__":
    http, grpc, *names = sys.argv[1:]
    # Instrumentations don't all come off cleanly, so each gets a process. A fork saves loading the libraries again.
    for library in ("agents", "pydantic_ai.models.openai", "opentelemetry.exporter.otlp.proto.http.trace_exporter"):
        import_module(library)
    for library in ("langchain_openai", "langgraph.prebuilt"):
        import_module(library)
    unchanged.chat_loop()
    unchanged.responses_loop()
    gc.freeze()
    for name in names:
        if not (child := os.fork()):
            try:
                export(name, http, grpc)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0, name
