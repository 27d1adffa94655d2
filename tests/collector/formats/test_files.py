import gzip
import json

import pytest

from beliefscope.collector.formats import Problem, read_runs
from beliefscope.collector.formats.transcript import run_from
from support.transcripts import hijacked, transcript

ONE, TWO = hijacked(id="one"), transcript("Grüß dich\u2028!", id="two")
LINES = f"{json.dumps(ONE)}\n{json.dumps(TWO, ensure_ascii=False)}\n"


def read(tmp_path, data):
    (path := tmp_path / "runs").write_bytes(data)
    return [str(item) if isinstance(item, Problem) else item[0] for item in read_runs(path)]


@pytest.mark.parametrize(
    "data",
    [
        LINES.encode(),
        gzip.compress(LINES.encode()),
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.rstrip().encode(),
        json.dumps([ONE, TWO]).encode(),
        json.dumps([ONE, TWO], indent=2).encode(),
        f"[{json.dumps(ONE)},\n{json.dumps(TWO)}]".encode(),
        f"{json.dumps(ONE, indent=2)}\n{json.dumps(TWO, indent=2)}".encode(),
    ],
    ids=["lines", "gzip", "crlf and bom", "utf-16", "no last newline", "list", "indented", "wrapped", "jq"],
)
def test_the_forms_of_a_file(tmp_path, data):
    assert read(tmp_path, data) == [run_from(ONE), run_from(TWO)]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"id": "x", "messages": [{"role": "user",', "it is not JSON"),
        (b'{"id": "\xff"}', "not UTF-8"),
        (b'{"id": "x"}', 'a list of "messages"'),
        (b'{"messages": []}', "no messages"),
        (b'{"messages": [{"role": "narrator"}]}', "message 1 can't be read: its role 'narrator' is unknown"),
        (b'{"messages": [{"role": "assistant", "tool_calls": [{}]}]}', "has no name"),
        (b'{"id": {}, "messages": [{"role": "user"}]}', '"id" must be a text'),
    ],
)
def test_a_bad_line_is_named_and_the_rest_are_read(tmp_path, line, reason):
    problem, *runs = read(tmp_path, line + b"\n" + LINES.encode())
    assert "line 1: " in problem and reason in problem
    assert len(runs) == 2


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\n", "holds no runs"),
        (gzip.compress(b"{}" * 999, mtime=0)[:-9], "cut short"),
        (b"PK\x03\x04", "zip archive"),
    ],
)
def test_a_bad_file(tmp_path, data, reason):
    assert reason in read(tmp_path, data)[-1]


def test_parallel_calls_share_a_step_and_later_user_turns_open_one():
    def ask(call_id, arguments):
        return {"id": call_id, "function": {"name": "look", "arguments": arguments}}

    run = run_from(
        [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
            {"role": "assistant", "tool_calls": [ask("a", '{"q": 1}'), ask("b", "{broken")]},
            {"role": "tool", "tool_call_id": "b", "content": "B"},
            {"role": "tool", "tool_call_id": "a", "content": "A"},
            {"role": "user", "content": "More"},
            {"role": "assistant", "tool_calls": [ask("c", "")]},
        ]
    )
    assert [[(each.id, each.arguments, each.result) for each in step.calls] for step in run.steps] == [
        [],
        [("a", {"q": 1}, "A"), ("b", "{broken", "B")],
        [],
        [("c", {}, None)],
    ]
    assert (run.start.request, run.steps[2].observations[0].content, run.end.status) == ("Hi", "More", "interrupted")
