"""What a step and the import cost, beside a plain OpenTelemetry span, Phoenix's @tool and Langfuse's @observe.

A step is a tool call with a 50-key dict in and out. Beliefscope also watches 50 beliefs, of which one changes.
Each SDK runs in a process of its own, in turns, and sends to one receiver on loopback. Figures are medians.
"""

import argparse
import json
import statistics
import subprocess
import tempfile

from sdk_cases import STEPS, environment_for
from sdk_peers import TITLES, Receiver, command, python_of

RUNS = 60
VALUES = {"text": "short texts", "mixed": "texts, numbers, booleans and short lists"}
IMPORTS = {
    "plain": "opentelemetry.sdk.trace.export, opentelemetry.exporter.otlp.proto.http.trace_exporter",
    "phoenix": "phoenix.otel",
    "langfuse": "langfuse",
    "beliefscope": "beliefscope.sdk",
}


def compare_steps(values: str, rounds: int, receiver: Receiver, env: dict[str, str]) -> None:
    times: dict[str, list[list[float]]] = {sdk: [] for sdk in TITLES}
    # With their default queue the peers would drop spans, and so be spared the cost of sending them.
    env = env | {"OTEL_BSP_MAX_QUEUE_SIZE": "100000"}
    for _ in range(rounds):
        for sdk in TITLES:
            output = subprocess.check_output(command(sdk, receiver.url, "overhead", values, RUNS), env=env)
            times[sdk].append(json.loads(output))
            if (calls := receiver.take_calls()) != (RUNS + 1) * STEPS:
                raise SystemExit(f"{sdk} delivered {calls} of {(RUNS + 1) * STEPS} calls")
    medians = {sdk: list(map(statistics.median, zip(*each, strict=True))) for sdk, each in times.items()}
    print(f"\nA step whose values are {VALUES[values]}, and its ratios to the plain span and to Langfuse")
    print(f"{'':28}{'caller CPU':>24}{'caller wall clock':>24}{'process CPU':>24}")
    for sdk, own in medians.items():
        cells = zip(own, medians["plain"], medians["langfuse"], strict=True)
        print(f"{TITLES[sdk]:28}", *(f"{it * 1e6:8.0f} µs {it / a:5.2f} {it / b:5.2f}" for it, a, b in cells))


def compare_imports(rounds: int, env: dict[str, str]) -> None:
    print(f"\n{'Import, from bytecode':28}{'CPU':>10}{'wall clock':>12}")
    for sdk, modules in IMPORTS.items():
        program = f"import time; c, w = time.process_time(), time.perf_counter(); import {modules}\n"
        program += "print([time.process_time() - c, time.perf_counter() - w])"
        outputs = [subprocess.check_output([python_of(sdk), "-c", program], env=env) for _ in range(rounds + 1)]
        cpu, wall = map(statistics.median, zip(*map(json.loads, outputs[1:]), strict=True))
        print(f"{sdk:28}{cpu:8.3f} s{wall:10.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds, receiver = parser.parse_args().rounds, Receiver()
    receiver.listen()
    with tempfile.TemporaryDirectory() as folder:
        env = environment_for(folder)
        for values in VALUES:
            compare_steps(values, rounds, receiver, env)
        compare_imports(rounds, env)


if __name__ == "__main__":
    main()
