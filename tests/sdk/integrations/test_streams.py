"""Streams that are left early, and replies that the caller reads itself."""

import asyncio
import gc
import json
from contextlib import suppress

import anthropic
import openai
import pytest

from beliefscope import sdk as bs
from beliefscope.sdk._integrations import loops
from support import scripted_model
from support.integrations import SCRIPT, assert_scenario, replies_of
from support.model_loops import CHAT, MESSAGES, OPENING, RESPONSES, chat, streamed
from support.project.helpdesk import REQUEST
from support.scenario import ANSWER
from support.server import python

WORDS = ANSWER[:16]
APIS = {
    "chat": ("OpenAI", lambda client: client.chat.completions, CHAT | {"messages": OPENING}),
    "responses": ("OpenAI", lambda client: client.responses, RESPONSES | {"input": REQUEST}),
    "messages": ("Anthropic", lambda client: client.messages, MESSAGES | {"messages": OPENING[1:]}),
}


@pytest.fixture(autouse=True)
def answers_at_once(model):
    model.turns = [ANSWER]
    gc.disable()  # so that no run is ended by luck
    yield
    gc.enable()


@pytest.fixture(params=APIS)
def api(request, client, claude):
    maker, resource, asked = APIS[request.param]
    return resource(client if maker == "OpenAI" else claude), asked


def read_some(events):
    for event in events:
        if WORDS in str(event):
            break


def ends(received):
    return [run.end and (run.end.status, run.end.answer, run.end.failure) for run in received.runs()]


def test_a_stream_that_is_left_early_is_an_interrupted_run_with_its_words(received, api):
    resource, asked = api
    read_some(resource.create(stream=True, **asked))
    read_some(resource.with_raw_response.create(stream=True, **asked).parse())
    with resource.stream(**asked) as helper:
        read_some(helper)
    with resource.with_streaming_response.create(stream=True, **asked) as raw:
        read_some(raw.iter_lines())
    with suppress(ZeroDivisionError):
        for event in resource.create(stream=True, **asked):
            assert WORDS not in str(event) or 1 / 0
    assert ends(received) == [("interrupted", WORDS, None)] * 5


def test_a_stream_that_is_held_is_a_run_until_it_is_collected(received, api):
    resource, asked = api
    resource.create(stream=True, **asked)
    cycle = [resource.create(stream=True, **asked)]
    cycle.append(cycle)
    read_some(cycle[0])
    assert ends(received) == [("interrupted", None, None), None]
    del cycle
    gc.collect(1)
    assert ends(received)[1] == ("interrupted", WORDS, None)


@pytest.mark.parametrize("name", APIS)
def test_an_async_reader_that_leaves_or_is_cancelled_ends_its_run(received, name):
    maker, resource_of, asked = APIS[name]

    async def read(events, then=lambda: True):
        async for event in events:
            if WORDS in str(event) and then():
                break

    async def cancelled(resource):
        async with await resource.create(stream=True, **asked) as stream:
            await read(stream, asyncio.current_task().cancel)
            await asyncio.sleep(0)

    async def main():
        async with bs.instrument(getattr(openai if maker == "OpenAI" else anthropic, f"Async{maker}")()) as client:
            resource = resource_of(client)
            await read(await resource.create(stream=True, **asked))
            async with resource.stream(**asked) as helper:
                await read(helper)
            async with resource.with_streaming_response.create(stream=True, **asked) as raw:
                await read(raw.iter_lines())
            await asyncio.wait([asyncio.create_task(cancelled(resource))])
            return ends(received)

    assert asyncio.run(main()) == [("interrupted", WORDS, None)] * 4


def test_an_agent_that_returns_with_its_stream_open_keeps_the_words(received, client):
    stream = []

    @bs.agent
    def serve(request):
        stream.append(client.chat.completions.create(messages=OPENING, stream=True, **CHAT))
        read_some(stream[0])

    serve(REQUEST)
    stream[0].close()
    assert (replies_of(received.run()), received.run().end.status) == ([WORDS], "ok")


def test_a_stream_that_is_open_at_exit_is_an_interrupted_run(received):
    program = f"""if True:
        import openai
        from beliefscope import sdk as bs
        stream = bs.instrument(openai.OpenAI()).chat.completions.create(messages={OPENING}, stream=True, **{CHAT})
        next(stream), next(stream)
    """
    python(program, received.url)
    assert ends(received) == [("interrupted", WORDS, None)]


@pytest.mark.parametrize("is_retried", [True, False])
def test_a_first_stream_that_breaks_makes_one_run(received, model, client, is_retried):
    complete = streamed(client.chat.completions.stream, "get_final_completion")
    model.before_event = lambda number: number < 2
    with pytest.raises(openai.APIConnectionError):
        chat(complete)
    model.before_event = None
    if is_retried:
        chat(complete)
    loops.LOOPS.end_overdue()
    assert received.run().end.status == ("ok" if is_retried else "error")


def test_a_response_that_fails_in_its_stream_is_an_error(received, client, monkeypatch):
    failed = {"type": "response.failed", "response": {"status": "failed", "error": {"message": "Overloaded."}}}
    monkeypatch.setitem(scripted_model._EVENTS, "/v1/responses", lambda reply: [failed])
    list(client.responses.create(stream=True, input=REQUEST, **RESPONSES))
    loops.LOOPS.end_overdue()
    assert (received.run().end.status, received.run().end.failure.message) == ("error", "Overloaded.")


@pytest.mark.parametrize("form", ["with_raw_response", "with_streaming_response"])
def test_a_reply_that_the_library_never_parses_is_recorded(received, model, client, form):
    def complete(messages, **asked):
        response = getattr(client.chat.completions, form).create(messages=iter(messages), **asked)
        if form == "with_raw_response":
            return openai.types.chat.ChatCompletion(**json.loads(response.text))
        with response as opened:
            return openai.types.chat.ChatCompletion(**opened.json())

    model.turns = SCRIPT
    chat(complete)
    assert_scenario(received)
