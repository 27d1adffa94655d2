"""One agent, recorded by each SDK. Run as a script in that SDK's environment, it measures itself and prints JSON."""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

Function = Callable[..., Any]
STEPS = 50
TOOL = "look_up"


@dataclass
class Sdk:
    """`tool` and `agent` are decorators."""

    tool: Function
    agent: Function
    flush: Callable[[], object]
    watch: Function = lambda state: state


def plain(endpoint: str) -> Sdk:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{endpoint}/v1/traces")))
    tracer = provider.get_tracer("baseline")

    def traced(function: Function) -> Function:
        def call(given: object) -> object:
            with tracer.start_as_current_span(function.__name__, attributes={"input": json.dumps(given)}) as span:
                span.set_attribute("output", json.dumps(result := function(given)))
                return result

        return call

    return Sdk(traced, traced, provider.force_flush)


def langfuse(endpoint: str) -> Sdk:
    peer = import_module("langfuse")
    client = peer.Langfuse(public_key="pk-none", secret_key="sk-none", base_url=endpoint)
    return Sdk(peer.observe(as_type="tool"), peer.observe(as_type="agent"), client.flush)


def phoenix(endpoint: str) -> Sdk:
    options = {"protocol": "http/protobuf", "batch": True, "verbose": False}
    provider = import_module("phoenix.otel").register(endpoint=f"{endpoint}/v1/traces", **options)
    tracer = provider.get_tracer("benchmark")
    return Sdk(tracer.tool, tracer.agent, provider.force_flush)


def beliefscope(endpoint: str) -> Sdk:
    from beliefscope import sdk as bs

    bs.configure(endpoint=endpoint)
    return Sdk(bs.tool, bs.agent, lambda: bs.flush(60), bs.watch)


SDKS = {each.__name__: each for each in (plain, langfuse, phoenix, beliefscope)}


def payload(values: str, step: int) -> dict[str, object]:
    """No two steps have the same values, so that no cache of them can help."""

    def value(number: int) -> object:
        text = f"value {step}.{number}"
        return text if values == "text" else [text, step + number, step / 7, number % 3 == 0, [text, step]][number % 5]

    return {f"key_{number}": value(number) for number in range(50)}


def agent_of(sdk: Sdk, values: str, runs: int, pause: float = 0.0) -> Function:
    payloads = [[payload(values, run * STEPS + step) for step in range(STEPS)] for run in range(runs)]

    def look_up(query: dict[str, object]) -> dict[str, object]:
        """Gives back what it is asked."""
        return query

    tool = sdk.tool(look_up)

    def agent(run: int) -> None:
        state = sdk.watch(dict(payloads[run][0]))
        for step, query in enumerate(payloads[run]):
            tool(query)
            state["key_0"] = f"step {step}"
            if pause:
                time.sleep(pause)

    decorated: Function = sdk.agent(agent)
    return decorated


def overhead(sdk: Sdk, values: str, runs: str) -> list[float]:
    """Seconds a step: the caller's CPU, the caller's wall clock, and the process's CPU until all is sent."""
    agent = agent_of(sdk, values, int(runs) + 1)
    agent(0)
    sdk.flush()
    thread, wall, process = time.thread_time(), time.perf_counter(), time.process_time()
    for run in range(int(runs)):
        agent(run + 1)
    thread, wall = time.thread_time() - thread, time.perf_counter() - wall
    sdk.flush()
    return [seconds / int(runs) / STEPS for seconds in (thread, wall, time.process_time() - process)]


def steady(sdk: Sdk, runs: str, then: str) -> float:
    """A run a second. Returns the time at which it began to exit."""
    agent = agent_of(sdk, "text", int(runs), pause=1 / STEPS)
    print(flush=True)
    for run in range(int(runs)):
        agent(run)
    if then == "stay":
        sys.stdin.read()
        sdk.flush()
    return time.time()


def environment_for(spool: str) -> dict[str, str]:
    """With no setting of the user's, so that nothing goes anywhere but to the benchmark's receiver."""
    theirs = ("BELIEFSCOPE_", "OTEL_", "LANGFUSE_", "PHOENIX_", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    return kept | {"BELIEFSCOPE_SPOOL_DIR": spool, "PHOENIX_TELEMETRY_ENABLED": "false", "no_proxy": "127.0.0.1"}


if __name__ == "__main__":
    name, endpoint, task, *arguments = sys.argv[1:]
    tasks: dict[str, Function] = {"overhead": overhead, "steady": steady}
    print(json.dumps(tasks[task](SDKS[name](endpoint), *arguments)), flush=True)
