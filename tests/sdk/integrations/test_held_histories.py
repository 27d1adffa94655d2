"""Histories that the model's server holds, so that a request has only what is new."""

import asyncio

import anthropic
import pytest

from beliefscope import sdk as bs
from support import scripted_model
from support.integrations import HEALTHY, SCRIPT, assert_scenario, calls_of, heard, replies_of
from support.model_loops import MESSAGES, OPENING, RESPONSES, respond
from support.project.helpdesk import REQUEST, TOOLS
from support.scenario import ANSWER, CALLED, TOP_FINDING, top_finding

RUNNER = MESSAGES | {"messages": OPENING[1:], "tools": [anthropic.beta_tool(tool) for tool in TOOLS.values()]}
THREAD = {name: value for name, value in MESSAGES.items() if name in ("model", "max_tokens")}


def awaitable(tool):
    async def run(**arguments):
        return tool.func(**arguments)

    return anthropic.beta_async_tool(run, name=tool.name, description="", input_schema=tool.input_schema)


def go_on(claude, previous, content):
    thread = {"type": "continue", "previous_message_id": previous}
    return claude.beta.messages.create(thread=thread, messages=[{"role": "user", "content": content}], **THREAD)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_the_tool_runner_is_one_whole_run(received, model, claude, stream, is_async):
    async def main():
        async with bs.instrument(anthropic.AsyncAnthropic()) as client:
            tools = list(map(awaitable, RUNNER["tools"]))
            await client.beta.messages.tool_runner(**RUNNER | {"tools": tools}, stream=stream).until_done()

    asyncio.run(main()) if is_async else claude.beta.messages.tool_runner(**RUNNER, stream=stream).until_done()
    assert (model.requests[-1]["thread"]["type"], len(model.requests[-1]["messages"])) == ("continue", 1)
    assert_scenario(received)


@pytest.mark.parametrize("in_agent", [False, True])
def test_a_thread_that_the_server_loses_counts_once(received, model, claude, in_agent):
    def serve(request):
        for number, _ in enumerate(claude.beta.messages.tool_runner(**RUNNER)):
            model.errors += [404] * (number == 2)

    (bs.agent(serve) if in_agent else serve)(REQUEST)
    run, [report] = received.run(), received.reports()
    assert [each["thread"]["type"] for each in model.requests].count("create") == 2
    assert ([call.tool for call in calls_of(run)], replies_of(run)) == (CALLED, [ANSWER])
    assert (top_finding(report), report.coverage.unchecked) == (TOP_FINDING, None)


def test_a_later_turn_of_a_thread_has_the_earlier_evidence(received, model, claude):
    model.turns = [*HEALTHY, "Are you sure?", SCRIPT[2]]
    last = claude.beta.messages.tool_runner(**RUNNER).until_done()
    asking = go_on(claude, go_on(claude, last.id, "Go on.").id, "Go on.")
    model.turns = ["Done."]
    go_on(claude, asking.id, [{"type": "tool_result", "tool_use_id": asking.content[0].id, "content": "done"}])
    assert [run.start.request for run in received.runs()] == [REQUEST, "Go on.", "Go on."]
    assert top_finding(received.reports()[2]) == TOP_FINDING


def test_the_same_words_twice_are_two_turns(received, model, claude):
    model.turns = [ANSWER]

    @bs.agent
    def serve():
        last = claude.beta.messages.tool_runner(**RUNNER).until_done()
        go_on(claude, go_on(claude, last.id, "Yes.").id, "Yes.")

    serve()
    assert heard(received.run())[-2:] == [("user", "Yes.")] * 2


def test_a_paused_turn_goes_on_with_no_message(received, model, claude, monkeypatch):
    def paused_once(turn):
        return scripted_model._message(turn) | ({"stop_reason": "pause_turn"} if turn == "Looking." else {})

    monkeypatch.setitem(scripted_model._WRITERS, "/v1/messages", paused_once)
    model.turns = ["Looking.", *SCRIPT]
    claude.beta.messages.tool_runner(**RUNNER).until_done()
    assert model.requests[1]["messages"] == []
    assert [call.tool for call in calls_of(received.run())] == CALLED


def test_a_thread_with_no_tools_is_no_run(received, model, claude):
    model.turns = [ANSWER]
    go_on(claude, claude.beta.messages.create(thread={"type": "create"}, messages=OPENING[1:], **THREAD).id, "More.")
    assert received.spans() == []


def test_a_run_that_begins_in_the_middle_is_never_cleared(received, model, client, claude):
    model.turns = [ANSWER]
    result = {"type": "function_call_output", "call_id": "call_elsewhere", "output": "done"}
    for each in (claude, bs.instrument(claude.copy(), conversation="chat-7")):
        go_on(each, "msg_elsewhere", [{"type": "tool_result", "tool_use_id": "toolu_elsewhere", "content": "done"}])
    client.responses.create(input=[result], conversation="conv_elsewhere", **RESPONSES)
    client.responses.create(input=[result], previous_response_id="resp_elsewhere", model="scripted")
    assert [report.coverage.unchecked for report in received.reports()] == ["history_cut"] * 4


def test_an_agent_on_the_providers_servers_is_never_cleared(received, model, claude):
    model.errors = [400]
    with pytest.raises(anthropic.BadRequestError):
        bs.agent(lambda: claude.beta.sessions.events.send("sesn_1", events=[]))()
    assert received.reports()[0].coverage.unchecked == "history_cut"


def test_responses_in_the_background_are_read_when_they_are_fetched(received, model, client):
    respond(lambda **asked: client.responses.retrieve(client.responses.create(background=True, **asked).id), True)
    assert_scenario(received)
