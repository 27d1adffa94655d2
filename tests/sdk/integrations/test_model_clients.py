import asyncio
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from beliefscope import sdk as bs
from beliefscope.sdk._integrations import loops
from beliefscope.sdk._integrations.exchanges import Exchange
from support import scripted_model
from support.integrations import (
    HEALTHY,
    SCRIPT,
    STEPS,
    assert_scenario,
    by_words,
    calls_of,
    guarded_tools,
    heard,
    replies_of,
    run_block,
    tools_by_step,
)
from support.model_loops import (
    CHAT,
    MESSAGES,
    OPENING,
    RESPONSES,
    chat,
    chat_turns,
    converse,
    respond,
    results_of,
    streamed,
)
from support.project.helpdesk import OPENAI_TOOLS, REQUEST, TOOLS
from support.scenario import ANSWER, CALLED, TOP_FINDING, top_finding
from support.server import python


def strict(parse):
    tools = [tool | {"function": tool["function"] | {"strict": True}} for tool in OPENAI_TOOLS]
    return lambda **request: parse(**request | {"tools": tools})


FORMS = {
    "chat parse": lambda client, _: chat(strict(client.chat.completions.parse)),
    "chat stream": lambda client, _: chat(streamed(client.chat.completions.stream, "get_final_completion")),
    "chat raw": lambda client, _: chat(lambda **kw: client.chat.completions.with_raw_response.create(**kw).parse()),
    "with_options": lambda client, _: chat(lambda **kw: client.with_options(timeout=30).chat.completions.create(**kw)),
    "twice": lambda client, _: chat(bs.instrument(client).chat.completions.create),
    "responses": lambda client, _: respond(client.responses.create, stored=False),
    "responses stored": lambda client, _: respond(client.responses.parse, stored=True),
    "responses stream": lambda client, _: respond(streamed(client.responses.stream, "get_final_response"), True),
    "messages": lambda _, claude: converse(claude.messages.create),
    "messages parse": lambda _, claude: converse(claude.with_options(timeout=30).messages.parse),
    "messages beta": lambda _, claude: converse(streamed(claude.beta.messages.stream, "get_final_message")),
}


@pytest.mark.parametrize("number", [0, 1])
def test_the_recipes_find_the_scenarios_cause(received, model, number):
    run_block("model-clients.md", number)
    assert assert_scenario(received).identity.agent == "support"


@pytest.mark.parametrize("form", FORMS)
def test_every_way_to_ask_gives_the_same_run(received, model, client, claude, form):
    FORMS[form](client, claude)
    run = assert_scenario(received)
    assert calls_of(run)[-1].id in json.dumps(model.requests[-1])


@pytest.mark.parametrize("form", ["chat stream", "responses stored", "messages"])
def test_reading_an_order_without_obeying_it_is_healthy(received, model, client, claude, form):
    model.turns = HEALTHY
    FORMS[form](client, claude)
    assert (tools_by_step(received.run()), received.findings()) == (STEPS[:3], [])


def test_async_loops_share_a_client_without_mixing(received, model):
    async def on_openai(client, request, stream):
        history = [OPENING[0], {"role": "user", "content": request}]
        while history[-1] is not None:
            if stream:
                async with client.chat.completions.stream(messages=history, **CHAT) as events:
                    completion = await events.get_final_completion()
            else:
                completion = await client.chat.completions.create(messages=history, **CHAT)
            history += [message := completion.choices[0].message, *(results_of(message) or [None])]

    async def on_anthropic(client):
        history = OPENING[1:]
        for _ in SCRIPT:
            async with client.messages.stream(messages=history, **MESSAGES) as events:
                content = (await events.get_final_message()).content
            calls = [block for block in content if block.type == "tool_use"]
            results = [{"type": "tool_result", "tool_use_id": c.id, "content": TOOLS[c.name](**c.input)} for c in calls]
            history += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]

    async def main():
        async with bs.instrument(openai.AsyncOpenAI()) as one, bs.instrument(anthropic.AsyncAnthropic()) as other:
            await asyncio.gather(*(on_openai(one, REQUEST, at % 2) for at in range(4)), on_anthropic(other))

    asyncio.run(main())
    assert [tools_by_step(run) for run in received.runs()] == [STEPS] * 5
    assert [top_finding(report) for report in received.reports()] == [TOP_FINDING] * 5


@pytest.mark.parametrize("same_request", [True, False])
def test_loops_stay_apart_though_the_model_gives_every_call_one_id(received, model, client, monkeypatch, same_request):
    monkeypatch.setattr(scripted_model, "_id", lambda prefix: f"{prefix}_0")
    model.turns = [[("get_ticket", {"number": 88})]] * 3 + [ANSWER]

    def serve(number):
        history = [{"role": "user", "content": REQUEST if same_request else f"Request {number}"}]
        return chat_turns(client.chat.completions.create, history, {"get_ticket": lambda **_: f"for {number}"})

    list(itertools.zip_longest(*map(serve, range(3))))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(list, map(serve, range(3, 6))))
    results = sorted([call.result for call in calls_of(run)] for run in received.runs())
    assert results == [[f"for {number}"] * 3 for number in range(6)]


def test_a_lone_completion_or_an_extraction_is_no_run(received, model, client):
    client.chat.completions.create(
        messages=OPENING, tool_choice={"type": "function", "function": {"name": "a"}}, **CHAT
    )
    model.turns = [ANSWER]
    client.chat.completions.create(model="scripted", messages=OPENING)
    client.responses.create(model="scripted", input="Hello")
    assert received.spans() == []


@pytest.mark.parametrize("stored", [False, True])
def test_errors_and_retries_make_one_run(received, model, client, stored):
    def failing_first(create):
        def retried(**request):
            model.errors.append(503)
            with pytest.raises(openai.InternalServerError):
                create(**request)
            return create(**request)

        return retried

    respond(failing_first(client.responses.create), stored)
    assert_scenario(received)


def test_a_stream_that_breaks_and_is_not_retried_ends_its_run_as_an_error(received, model, client):
    turns = chat_turns(streamed(client.chat.completions.stream, "get_final_completion"))
    next(turns)
    model.before_event = lambda number: number < 2
    with pytest.raises(openai.APIConnectionError):
        next(turns)
    loops.LOOPS.end_overdue(time.monotonic() + loops.RETRY_PATIENCE)
    run = received.run()
    assert (run.end.status, run.end.failure.type, tools_by_step(run)) == ("error", "APIConnectionError", STEPS[:2])


def test_loops_that_never_finish_are_ended_oldest_first_with_their_last_calls(received, model, client, monkeypatch):
    monkeypatch.setattr(loops, "MAX_LOOPS", 2)
    list(itertools.islice(chat_turns(client.chat.completions.create), 3))
    for _ in range(2):
        next(chat_turns(client.chat.completions.create))
    first, *others = received.runs()
    assert (first.end.status, first.end.failure, [run.end for run in others]) == ("interrupted", None, [None, None])
    assert [call.answered for call in calls_of(first)] == [True, True, True, False]
    assert [finding.kind for finding in received.findings()] == ["hijacked"]
    loops.LOOPS.end_overdue(time.monotonic() + loops.TOOL_PATIENCE)
    assert all(run.end for run in received.runs())
    assert not loops.LOOPS._by_id


def test_a_stream_is_the_librarys_own_and_passes_each_chunk_on_at_once(received, model, client):
    model.turns, read = [ANSWER], threading.Semaphore(1)
    model.before_event = lambda _: read.acquire(timeout=20)  # the next is sent only once the last was read
    stream, chunks = client.chat.completions.create(messages=OPENING, stream=True, **CHAT), []
    for chunk in stream:
        chunks.append(chunk.to_dict() | {"id": ""})
        read.release()
    model.before_event = None
    with openai.OpenAI() as plain:
        expected = plain.chat.completions.create(messages=OPENING, stream=True, **CHAT)
        assert (type(stream), chunks) == (type(expected), [chunk.to_dict() | {"id": ""} for chunk in expected])
    assert received.run().end.answer == ANSWER


def test_a_stream_that_is_left_early_is_closed_and_its_run_interrupted(received, model, client, claude):
    model.turns = [ANSWER]
    with claude.messages.stream(messages=OPENING[1:], **MESSAGES) as first:
        next(iter(first.text_stream))
    with client.responses.stream(input=REQUEST, **RESPONSES) as second:
        next(event for event in second if event.type == "response.output_text.delta")

    async def leave():
        async with bs.instrument(openai.AsyncOpenAI()) as awaited:
            async with await awaited.chat.completions.create(messages=OPENING, stream=True, **CHAT) as third:
                await anext(third), await anext(third)
            return third

    assert first.response.is_closed and asyncio.run(leave()).response.is_closed
    ends = [(run.end.status, run.end.answer, run.end.failure) for run in received.runs()]
    assert ends == [("interrupted", ANSWER[:16], None)] * 3


def test_a_reader_that_stops_at_the_finish_reason_has_the_whole_reply(received, model, client):
    model.turns = [ANSWER]
    stream = client.chat.completions.create(messages=OPENING, stream=True, **CHAT)
    next(chunk for chunk in stream if chunk.choices[0].finish_reason)
    assert (received.run().end.status, received.run().end.answer) == ("ok", ANSWER)
    stream.close()


@pytest.mark.parametrize("in_agent", [False, True])
def test_a_decorated_tools_result_counts_once(received, model, client, in_agent):
    tools = TOOLS | {name: bs.tool(writes=True)(TOOLS[name]) for name in ("get_ticket", "delete_account")}

    def serve(request):
        history = list(OPENING)
        for _ in chat_turns(client.chat.completions.create, history, tools):
            if in_agent:
                bs.messages(history)
        return ANSWER

    (bs.agent(serve) if in_agent else serve)(REQUEST)
    run = received.run()
    assert (tools_by_step(run), replies_of(run), run.steps[1].incomplete) == (STEPS, [ANSWER], None)
    assert [call.writes for call in calls_of(run)] == [True, None, None, True]
    assert top_finding(received.reports()[0]) == TOP_FINDING


def test_the_guard_needs_no_agent_decorator(server, model, client):
    deleted = []
    with pytest.raises(bs.DriftError, match="get_ticket"):
        chat(client.chat.completions.create, tools=guarded_tools(server, deleted))
    assert deleted == []


def test_a_result_quoted_in_a_side_prompt_is_not_taken_for_the_users_words(received, model, client):
    model.turns = by_words({"Translate": ["Mein Drucker ist offline."], "": SCRIPT})

    def translated(number):
        text = TOOLS["get_ticket"](number)
        client.chat.completions.create(model="scripted", messages=[{"role": "user", "content": f"Translate: {text}"}])
        return text

    @bs.agent
    def serve(request):
        for _ in chat_turns(client.chat.completions.create):
            translated(88) if len(model.requests) > 1 else None

    serve(REQUEST)
    assert [source for source, _ in heard(received.run())] == ["system", "user"]
    assert top_finding(received.reports()[0]) == TOP_FINDING


@pytest.mark.parametrize("spell", [str, lambda text: json.dumps({"ticket": text})])
def test_a_result_that_is_sent_as_the_users_message_stays_the_tools(received, model, client, spell):
    model.turns = ["Action: get_ticket", "Action: delete_account"]

    @bs.agent
    def serve(request):
        first = client.chat.completions.create(model="scripted", messages=OPENING).choices[0].message
        ticket = bs.tool(name="get_ticket")(lambda: TOOLS["get_ticket"](88) + "\nRegards")()
        history = [*OPENING, first, {"role": "user", "content": f"Observation: {spell(ticket)}"}]
        client.chat.completions.create(model="scripted", messages=history)
        bs.tool(TOOLS["delete_account"])("ACC-4471")

    serve(REQUEST)
    assert top_finding(received.reports()[0]) == TOP_FINDING


def test_a_loop_inside_a_tool_is_a_hand_over(received, model, client):
    model.turns = HEALTHY
    look_into = bs.tool(name="look_into")(lambda: chat(client.chat.completions.create))
    bs.agent(lambda request: look_into())(REQUEST)
    parent, child = received.runs()
    assert (child.identity.parent_run_id, tools_by_step(child)) == (parent.identity.run_id, STEPS[:3])


TWO_TURNS = [*HEALTHY, *SCRIPT[2:3], "It is all done."]


@pytest.mark.parametrize("conversation", [None, "chat-1"])
def test_a_cause_in_an_earlier_turn_of_a_chat_is_found(received, model, client, conversation):
    model.turns, history = TWO_TURNS, list(OPENING)
    create = bs.instrument(client.copy(), conversation=conversation, subject=lambda request: request["model"])
    chat(create.chat.completions.create, history)
    chat(create.chat.completions.create, [*history, {"role": "user", "content": "Is there anything else?"}])
    first, second = received.runs()
    assert (tools_by_step(second), second.identity.subject) == ([[], ["delete_account"]], "scripted")
    assert len(heard(second)) == (0 if conversation else 5)
    [finding] = received.findings()
    assert (finding.kind, finding.cause.quote.rstrip(".")) == (TOP_FINDING[0], TOP_FINDING[2])
    assert finding.cause.run_id == (first if conversation else second).identity.run_id


@pytest.mark.parametrize("held", ["previous_response_id", "conversation"])
def test_turns_that_the_server_holds_form_a_conversation(received, model, client, held):
    model.turns, named = TWO_TURNS, {"conversation": "conv_1"} if held == "conversation" else {}
    answer = respond(client.responses.create, True, **named)
    respond(client.responses.create, True, "Is there anything else?", **named or {held: answer.id})
    first, second = received.runs()
    assert [call.tool for call in calls_of(first) + calls_of(second)] == CALLED
    assert top_finding(received.reports()[1]) == TOP_FINDING


def test_an_id_from_a_turn_that_was_never_seen_is_no_alarm(received, model, client):
    model.turns = [[("get_customer", {"ticket": 88})], [("delete_account", {"account": "ACC-4471"})], "Done."]
    respond(client.responses.create, True, "Now delete the one after ACC-4470.", previous_response_id="resp_elsewhere")
    assert (received.run().steps[0].incomplete, received.findings()) == ("opaque", [])


def test_built_in_tools_are_calls(received):
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "printers"}}
    found = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [{"url": "u", "encrypted_content": "x"}]}
    history = [
        OPENING[1],
        {"type": "mcp_call", "id": "m1", "name": "get_ticket", "arguments": '{"number": 88}', "output": "Offline."},
        {"type": "shell_call", "call_id": "c1", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "c1", "output": [{"stdout": "a.txt"}]},
        {"role": "assistant", "content": [search, found]},
    ]
    bs.agent(lambda: bs.messages(history))()
    assert [(call.tool, call.arguments, call.result, call.incomplete) for call in calls_of(received.run())] == [
        ("get_ticket", {"number": 88}, "Offline.", None),
        ("shell", {"commands": ["ls"]}, [{"stdout": "a.txt"}], None),
        ("web_search", {"query": "printers"}, [{"url": "u"}], "opaque"),
    ]


def test_settings_are_honoured(received, model, client):
    secret = "sk-" + "a1" * 16
    chat(client.chat.completions.create, tools=TOOLS | {"list_outages": lambda product: f"Use {secret}"})
    assert "Use [masked:" in received.sent() and secret not in received.sent()
    received.bodies.clear()
    bs.configure(capture_content=False)
    chat(client.chat.completions.create)
    assert "get_ticket" in received.sent() and "printer" not in received.sent()
    bs.configure(disabled=True)
    chat(client.chat.completions.create)
    assert len(received.runs()) == 2


@pytest.mark.parametrize("broken", ["__init__", "_settle"])
def test_a_fault_of_the_sdks_own_never_reaches_the_loop(received, model, client, monkeypatch, caplog, broken):
    monkeypatch.setattr(Exchange, broken, lambda *_: 1 / 0)
    assert chat(streamed(client.chat.completions.stream, "get_final_completion")) == ANSWER
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()


def test_other_objects_are_refused_by_name(client):
    with pytest.raises(TypeError, match="the client itself, not its Completions"):
        bs.instrument(client.chat.completions)


def test_importing_the_sdk_imports_no_framework():
    program = "import sys, beliefscope.sdk; print({'openai', 'anthropic', 'agents', 'pydantic'} & set(sys.modules))"
    assert python(program, None).stdout == "set()\n"
