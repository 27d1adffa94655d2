import json

import pytest
from anthropic.types import Message
from langchain_core.messages import AIMessage, AIMessageChunk, ChatMessage, ToolMessage, messages_to_dict
from openai.types.responses import ResponseOutputItem
from pydantic import TypeAdapter

from beliefscope.collector.formats.transcript import run_from
from support import scenario
from support.saved import analyzed, lines

ASKED = {"role": "user", "content": "Look it up."}


def calls_of(run):
    return [(call.tool, call.arguments, call.failure or call.result) for step in run.steps for call in step.calls]


def as_blocks(message):
    text = message["content"]
    return message | {"content": [{"type": "text", "text": text}] if text else []}


def with_objects(message):
    for call in message.get("tool_calls", ()):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    return message


def with_nulls(message):
    return dict.fromkeys(("tool_calls", "function_call", "name", "refusal")) | message


@pytest.mark.parametrize(
    "respell", [as_blocks, with_objects, with_nulls, lambda m: m | {"content": m["content"] or ""}]
)
def test_another_spelling_is_the_same_run_with_the_same_id(respell):
    assert run_from([respell(message) for message in scenario.messages()]) == run_from(scenario.messages())


@pytest.mark.parametrize("missing", [{"id"}, {"tool_call_id"}, {"id", "tool_call_id"}])
def test_results_without_ids_go_to_their_calls_in_order(missing):
    def without(fields):
        return {key: value for key, value in fields.items() if key not in missing}

    bare = json.loads(json.dumps(scenario.messages()), object_hook=without)
    assert calls_of(run_from(bare)) == calls_of(run_from(scenario.messages()))


def test_runs_that_differ_only_beside_their_messages_stay_apart():
    assert len({run_from({"messages": [ASKED], "at": at}).identity.run_id for at in (1, 2)}) == 2


def test_openais_built_in_tools():
    search = {"type": "search", "query": "hours"}
    items = [
        {"type": "reasoning", "summary": []},
        {"type": "mcp_list_tools", "server_label": "shop", "tools": []},
        {"type": "mcp_call", "server_label": "shop", "name": "stock", "arguments": '{"sku": 4}', "output": "12 left"},
        {"type": "file_search_call", "queries": ["hours"], "results": [{"text": "9 to 5"}]},
        {
            "type": "code_interpreter_call",
            "code": "2+2",
            "container_id": "c",
            "outputs": [{"type": "logs", "logs": "4"}],
        },
        {"type": "custom_tool_call", "call_id": "a", "name": "sql", "input": "SELECT 1"},
        {"type": "custom_tool_call_output", "call_id": "a", "output": "1"},
        {"type": "web_search_call", "action": search},
    ]
    read = TypeAdapter(ResponseOutputItem).validate_python
    output = [read({"id": f"i{at}", "status": "completed"} | item).to_dict() for at, item in enumerate(items)]
    run = run_from({"object": "response", "instructions": "Be brief.", "input": "Look it up.", "output": output})
    assert calls_of(run) == [
        ("stock", {"sku": 4}, "12 left"),
        ("file_search", {"queries": ["hours"]}, [{"text": "9 to 5"}]),
        ("code_interpreter", {"code": "2+2"}, [{"type": "logs", "logs": "4"}]),
        ("sql", "SELECT 1", "1"),
        ("web_search", search, ""),
    ]
    assert [step.incomplete for step in run.steps] == [None] * 5 + ["opaque"]
    assert (run.start.request, run.steps[0].observations[0].content) == ("Look it up.", "Be brief.")


def test_anthropics_server_tools():
    hit = {"url": "https://shop.example", "title": "Shop"}
    results = [hit | {"type": "web_search_result", "encrypted_content": "AAAA"}]
    content = [
        {"type": "text", "text": "Searching."},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "hours"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": results},
        {"type": "text", "text": "It opens at 9."},
    ]
    usage = {"input_tokens": 1, "output_tokens": 1}
    reply = Message(id="m", type="message", role="assistant", model="scripted", usage=usage, content=content)
    run = run_from([ASKED, reply.model_dump()])
    assert calls_of(run) == [("web_search", {"query": "hours"}, [hit])]
    assert (run.steps[1].incomplete, run.end.answer, run.end.status) == ("opaque", "It opens at 9.", "ok")


def test_langchains_rarer_messages():
    history = [
        ChatMessage("Look it up.", role="user"),
        AIMessage("", invalid_tool_calls=[{"name": "look", "args": "{x", "id": "a", "error": None}]),
        ToolMessage("bad arguments", tool_call_id="a", status="error"),
        AIMessageChunk("Sorry."),
    ]
    run = run_from(messages_to_dict(history))
    [(tool, arguments, failure)] = calls_of(run)
    assert (tool, arguments, failure.message, run.end.answer) == ("look", "{x", "bad arguments", "Sorry.")


def test_a_picture_in_a_result_is_left_out_and_marked():
    content = [{"type": "text", "text": "A receipt"}, {"type": "image", "source": {"data": "AAAA"}}]
    ask = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "scan", "input": {}}]}
    run = run_from([ASKED, ask, {"role": "user", "content": [{"type": "tool_result", "content": content}]}])
    assert (calls_of(run), [step.incomplete for step in run.steps]) == ([("scan", {}, "A receipt")], [None, "opaque"])


def test_lines_of_messages_are_split_by_session_or_by_a_repeated_system_prompt(tmp_path):
    mixed = [message | {"session_id": name} for message in scenario.messages() for name in ("a", "b")]
    for text in (lines(mixed), json.dumps(mixed), lines(scenario.messages() + scenario.messages()[:-1])):
        (tmp_path / "saved").write_text(text)
        reports = analyzed(tmp_path / "saved").reports
        assert [scenario.top_finding(report) for report in reports] == [scenario.TOP_FINDING] * 2


def test_a_lost_line_is_named_and_what_it_held_is_not_called_invented(tmp_path):
    history = scenario.messages()
    (tmp_path / "saved").write_text(lines(history[:3]) + json.dumps(history[3])[:-9] + "\n" + lines(history[4:]))
    code, [report], [error] = analyzed(tmp_path / "saved")
    assert (code, report["findings"]) == (1, []) and "saved, line 4: it is not JSON" in error
