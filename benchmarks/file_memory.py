"""Peak memory on a large file of each shape, beside that on a file a twentieth of its size. Needs Linux.

python benchmarks/file_memory.py [--megabytes 1000] [--analyze] [SHAPE...]
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from beliefscope.collector.formats.transcript import run_from
from beliefscope.schemas.belief import Json
from beliefscope.schemas.wire import span_of

# The rows of a run's three results. With 500 it is about 100 kB.
LARGE, SMALL = 500, 3
READ = """
import pathlib, sys
from beliefscope.collector.cli.saved import SavedRuns
saved = SavedRuns([pathlib.Path(sys.argv[1])], None, None)
for _ in saved.read():
    print()
sys.exit(saved.exit_code())
"""


def transcript(number: int, rows: int = LARGE) -> dict[str, Json]:
    messages: list[Json] = [{"role": "user", "content": f"Which of customer {number}'s orders are still open?"}]
    for page in range(3):
        call = {"id": f"c{page}", "function": {"name": "list_orders", "arguments": json.dumps({"page": page})}}
        row = f"Order {number}-{page}-{{}} was packed on Monday and has left the warehouse.\n"
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": "".join(map(row.format, range(rows)))})
    return {"id": f"run-{number}", "messages": [*messages, {"role": "assistant", "content": "None of them."}]}


def transcripts(runs: int, rows: int = LARGE) -> Iterator[Json]:
    return (transcript(number, rows) for number in range(runs))


def spread_messages(runs: int) -> Iterator[Json]:
    return (transcript(n)["messages"][at] | {"session_id": n} for at in range(8) for n in range(runs))


def exchanges(runs: int) -> Iterator[Json]:
    for at in (1, 3, 5, 7):
        for messages in (each["messages"] for each in transcripts(runs)):
            yield {"request": {"messages": messages[:at]}, "response": {"choices": [{"message": messages[at]}]}}


def spread_spans(runs: int) -> Iterator[Json]:
    """Every run's first span, then every run's second, so that none is whole before the last part of the file."""
    for at in range(9):
        for number, run in enumerate(map(run_from, transcripts(runs))):
            assert run.start and run.end
            parts = [run.start, *(call for step in run.steps for call in step.calls), *run.steps, run.end]
            content = span_of(run.identity, parts[at])  # type: ignore[arg-type]
            yield span(number, at, content.name, content.attributes)


def foreign_spans(runs: int) -> Iterator[Json]:
    for at in range(4):
        for number, messages in enumerate(each["messages"] for each in transcripts(runs)):
            if at == 3:
                yield span(number, at, "invoke_agent clerk", {"gen_ai.operation.name": "invoke_agent"})
                continue
            tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "list_orders"}
            tool["gen_ai.tool.call.result"] = messages[2 * at + 2]["content"]
            yield span(number, at, "execute_tool list_orders", tool) | {"parentSpanId": f"{4:016x}"}


def span(run: int, at: int, name: str, attributes: dict[str, Json]) -> dict[str, Json]:
    pairs = [{"key": k, "value": {"intValue" if type(v) is int else "stringValue": v}} for k, v in attributes.items()]
    ids = {"traceId": f"{run + 1:032x}", "spanId": f"{at + 1:016x}"}
    return ids | {"name": name, "startTimeUnixNano": at + 1, "endTimeUnixNano": at + 2, "attributes": pairs}


def requests(spans: Iterable[Json]) -> Iterator[Json]:
    return ({"resourceSpans": [{"scopeSpans": [{"spans": [each]}]}]} for each in spans)


def lines(records: Iterable[Json]) -> Iterator[str]:
    return (json.dumps(record) + "\n" for record in records)


def array(records: Iterable[Json], indent: int | None = None, around: tuple[str, str] = ("", "")) -> Iterator[str]:
    yield around[0] + "["
    for number, record in enumerate(records):
        yield "," * bool(number) + json.dumps([record], indent=indent)[1:-1].rstrip()
    yield "]" + around[1]


ONE_REQUEST = '{"resourceSpans": [{"resource": {}, "scopeSpans": [{"scope": {}, "spans": ', "}]}]}"
SHAPES: dict[str, Callable[[int], Iterator[str]]] = {
    "lines": lambda runs: lines(transcripts(runs)),
    "gzip": lambda runs: lines(transcripts(runs)),
    "array": lambda runs: array(transcripts(runs)),
    "indented": lambda runs: array(transcripts(runs), 2),
    "otlp-lines": lambda runs: lines(requests(spread_spans(runs))),
    "otlp-object": lambda runs: array(spread_spans(runs), around=ONE_REQUEST),
    "otlp-genai": lambda runs: lines(requests(foreign_spans(runs))),
    "exchanges": lambda runs: lines(exchanges(runs)),
    "messages": lambda runs: lines(spread_messages(runs)),
    "small-runs": lambda runs: lines(transcripts(runs, SMALL)),
}


def measure(shape: str, megabytes: float, analyze: bool) -> tuple[float, int, float, float]:
    """The megabytes of JSON, the runs, the peak in MiB and the seconds of CPU."""
    runs = round(megabytes * 1e6 * 20 / sum(map(len, SHAPES[shape](20))))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs")
        with gzip.open(path, "wt", 1) if shape == "gzip" else path.open("w") as file:
            size = sum(map(file.write, SHAPES[shape](runs)))
        command = ["-m", "beliefscope.collector", "analyze", "--json"] if analyze else ["-c", READ]
        with subprocess.Popen([sys.executable, *command, path], stdout=subprocess.PIPE) as process:
            count = sum(1 for _ in process.stdout or ())
            _, status, usage = os.wait4(process.pid, 0)
    if status or count != runs:
        sys.exit(f"{shape}: {count:,} of {runs:,} runs were read.")
    return size / 1e6, runs, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--analyze", action="store_true", help="also analyse the runs, which takes far longer")
    arguments = parser.parse_args()
    for shape in arguments.shapes:
        base = measure(shape, arguments.megabytes / 20, arguments.analyze)[2]
        size, runs, peak, seconds = measure(shape, arguments.megabytes, arguments.analyze)
        memory = f"{peak:4.0f} MiB, {peak / base:.2f}x of {base:3.0f} MiB"
        print(f"{shape:<12}{size:6,.0f} MB {runs:9,} runs {memory} {seconds:5.0f} s", flush=True)


if __name__ == "__main__":
    main()
