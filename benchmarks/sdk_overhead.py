"""What one step costs the agent's thread, beside a plain OpenTelemetry span of the same call.

A step is a tool call with a 50-key dict in and out. Each case runs in a process of its own, on loopback.
"""

import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

PAYLOAD = {f"key_{number}": f"value {number}" for number in range(50)}
RUNS, STEPS, ROUNDS = 40, 50, 11


def plain_span(endpoint: str) -> Callable[[], object]:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{endpoint}/v1/traces")))
    tracer = provider.get_tracer("baseline")

    def agent() -> None:
        for _ in range(STEPS):
            with tracer.start_as_current_span("tool", attributes={"input": json.dumps(PAYLOAD)}) as span:
                span.set_attribute("output", json.dumps(PAYLOAD))

    return agent


def beliefscope(endpoint: str, watched: bool = False) -> Callable[[], object]:
    from beliefscope import sdk as bs

    bs.configure(endpoint=endpoint)

    @bs.tool
    def tool(payload: dict[str, str]) -> dict[str, str]:
        return payload

    @bs.agent
    def agent() -> None:
        state: dict[str, Any] = bs.watch(dict(PAYLOAD)) if watched else {}
        for step in range(STEPS):
            tool(PAYLOAD)
            state["key_0"] = step

    return agent


CASES: dict[str, Callable[[str], Callable[[], object]]] = {
    "plain OpenTelemetry span": plain_span,
    "tool call": beliefscope,
    "tool call, no collector": beliefscope,
    "tool call and 50 watched beliefs": lambda endpoint: beliefscope(endpoint, watched=True),
}


def measure(case: str, endpoint: str) -> None:
    agent = CASES[case](endpoint)
    agent()
    cpu, wall = time.thread_time(), time.perf_counter()
    for _ in range(RUNS):
        agent()
    print(json.dumps([(time.thread_time() - cpu) / RUNS / STEPS, (time.perf_counter() - wall) / RUNS / STEPS]))


def compare(endpoint: str, nowhere: str) -> None:
    times: dict[str, list[list[float]]] = {case: [] for case in CASES}
    for _ in range(ROUNDS):
        for case in CASES:
            command = [sys.executable, __file__, case, nowhere if "no collector" in case else endpoint]
            times[case].append(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))
    medians = {case: list(map(statistics.median, zip(*rounds, strict=True))) for case, rounds in times.items()}
    base_cpu, base_wall = next(iter(medians.values()))
    print(f"{'':34}{'thread CPU':>18}{'wall clock':>18}")
    for case, (cpu, wall) in medians.items():
        print(f"{case:34}{cpu * 1e6:7.0f} µs {cpu / base_cpu:6.2f}x{wall * 1e6:7.0f} µs {wall / base_wall:6.2f}x")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        command = [sys.executable, "-m", "beliefscope.collector", "serve", "--port", "0", "--data", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout
            try:
                compare(server.stdout.readline().split()[3], f"http://127.0.0.1:{unused.getsockname()[1]}")
            finally:
                server.terminate()


if __name__ == "__main__":
    measure(*sys.argv[1:3]) if sys.argv[1:] else main()
