import gzip
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beliefscope.collector.formats import Problem, read_runs, records, sources
from beliefscope.collector.formats.transcript import run_from
from support.saved import analyzed, lines, otlp_json
from support.transcripts import hijacked, request_of, spans, transcript

RUNS = [hijacked(id=f"run-{number}", note="Grüße 🙂", cost=12.5e-3) for number in range(4)]
LAYOUTS = {
    "lines": lines,
    "indented objects": lambda runs: lines(runs, indent=2),
    "array on one line": json.dumps,
    "indented array": lambda runs: json.dumps(runs, indent="\t", ensure_ascii=False),
    "array with an item a line": lambda runs: "[\n" + ",\n".join(map(json.dumps, runs)) + "\n]",
    "array that starts on the first item's line": lambda runs: "[" + ",\n".join(map(json.dumps, runs)) + "]",
    "array of hugging braces": lambda runs: "[" + ", ".join(json.dumps(run, indent=2) for run in runs) + "]",
    "an array a line": lambda runs: lines([run] for run in runs),
}


def read(path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    items = list(read_runs(path))
    problems = [str(item) for item in items if isinstance(item, Problem)]
    return [item[0].identity.run_id for item in items if not isinstance(item, Problem)], problems


@pytest.mark.parametrize("layout", [*LAYOUTS.values(), lambda runs: json.dumps({"count": 1234, "runs": runs})])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_where_the_reads_end_makes_no_difference(tmp_path, monkeypatch, layout, encoding):
    monkeypatch.setattr(sources, "_CHUNK", 3)
    monkeypatch.setattr(records, "LARGE", 300)
    (path := tmp_path / "runs").write_bytes(layout(RUNS).replace("\n", "\r\n").encode(encoding))
    assert [run for run, _ in read_runs(path)] == [run_from(run) for run in RUNS]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("at", [0, 1, 3])
@pytest.mark.parametrize("damage", ['"{}', '"{}" oops', '["{}"', '{{"a": "{}"'])
def test_a_broken_record_is_named_by_line_and_costs_only_itself(tmp_path, layout, at, damage):
    text = LAYOUTS[layout](RUNS).replace(f'"run-{at}"', damage.format("broken"))
    ids, [problem] = read(tmp_path / "runs", text)
    assert ids == [run["id"] for run in RUNS if run is not RUNS[at]]
    if "oops" in damage or layout == "lines":
        assert f"runs, line {text[: text.index('broken')].count(chr(10)) + 1}: it is not JSON" in problem


def test_a_line_cut_anywhere_costs_only_itself(tmp_path):
    for shape in (lambda run: run, lambda run: run["messages"]):
        first, second, *rest = lines(shape(transcript("Hi", str(n), id=str(n))) for n in range(4)).splitlines(True)
        for length in range(2, len(second) - 1):
            ids, [problem] = read(tmp_path / "runs", "".join([first, second[:length], "\n", *rest]))
            assert len(ids) == 3 and "line 2:" in problem, second[:length]


def test_what_precedes_a_cut_is_read(tmp_path):
    for data in (gzip.compress(lines(RUNS).encode())[:-9], lines(RUNS).encode("utf-16")[:-9], json.dumps(RUNS)[:-1]):
        ids, problems = read(tmp_path / "runs", data)
        assert len(ids) >= 3 and problems


def test_a_record_over_the_limit_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "LARGE", 2**19)
    monkeypatch.setattr(records, "MAX_RECORD", 2**20)
    ids, problems = read(tmp_path / "runs", lines([hijacked("x" * 2**21), RUNS[0]]))
    assert (ids, problems) == (["run-0"], [f"{tmp_path / 'runs'}, line 1: it is over 1 MiB."])


def test_a_large_otlp_object_is_taken_apart_whatever_the_order_of_its_fields(tmp_path, monkeypatch):
    [whole] = otlp_json(request_of(span for run in RUNS for span in spans(run)))["resourceSpans"]
    (path := tmp_path / "spans").write_text(json.dumps({"resourceSpans": [whole]}))
    expected = analyzed(path)
    monkeypatch.setattr(sources, "_CHUNK", 64)
    monkeypatch.setattr(records, "LARGE", 2000)
    for resource in ({"resource": {}} | whole, whole | {"resource": {}}):
        path.write_text(json.dumps({"resourceSpans": [resource]}, indent=1))
        pieces = [record["resourceSpans"][0] for _, record in records.records_of(sources.Source(path))]
        assert len(pieces) > 20 and all("resource" in piece for piece in pieces)
        assert analyzed(path) == expected and len(expected.reports) == 4


@pytest.mark.parametrize("layout", ["lines", "array on one line", "indented array"])
def test_memory_does_not_follow_the_size_of_the_file(tmp_path, layout):
    (path := tmp_path / "runs").write_text(LAYOUTS[layout]([transcript("Hi", "x" * 50_000) for _ in range(300)]))
    tracemalloc.start()
    try:
        assert sum(not isinstance(item, Problem) for item in read_runs(path)) == 300
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 5
    finally:
        tracemalloc.stop()


WORDS = (
    "role content type messages input output request response choices message data kwargs id name tool_calls function "
    "instructions model user assistant tool ai constructor function_call mcp_call tool_result server_tool_use runs"
)
NAMES = st.sampled_from(WORDS.split())
VALUES = st.recursive(
    st.none() | st.integers(0, 1) | NAMES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner)
)


@given(VALUES, st.sampled_from(["{}", '{{"messages": [{}]}}', '[{{"role": "assistant", "content": [{}]}}]']))
def test_no_value_costs_the_next_line(tmp_path_factory, value, place):
    path = tmp_path_factory.getbasetemp() / "any-value"
    assert "run-0" in read(path, place.format(json.dumps(value)) + "\n" + lines(RUNS[:1]))[0]
