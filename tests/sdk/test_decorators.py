import asyncio
import functools
import inspect
import typing

import pytest

from beliefscope import sdk as bs


@bs.tool
def plain(city: str, *, days: int = 1) -> dict:
    """The forecast."""
    return {"city": city}


@bs.tool
async def coroutine(city: str, *, days: int = 1) -> dict:
    """The forecast."""
    await asyncio.sleep(0)
    return {"city": city}


@bs.tool
def generator(city: str, *, days: int = 1) -> dict:
    """The forecast."""
    yield "sun in "
    yield city


@bs.tool
async def async_generator(city: str, *, days: int = 1) -> dict:
    """The forecast."""
    yield "sun in "
    yield city


@pytest.mark.parametrize(
    ("function", "is_of_its_kind"),
    [
        (plain, inspect.isfunction),
        (coroutine, inspect.iscoroutinefunction),
        (generator, inspect.isgeneratorfunction),
        (async_generator, inspect.isasyncgenfunction),
    ],
)
def test_kind_signature_and_types_are_kept(function, is_of_its_kind):
    for decorated in (function, bs.agent(function)):
        assert is_of_its_kind(decorated)
        assert str(inspect.signature(decorated)) == "(city: str, *, days: int = 1) -> dict"
        assert typing.get_type_hints(decorated) == {"city": str, "days": int, "return": dict}
        assert decorated.__doc__ == "The forecast."


def test_each_kind_of_tool_opens_a_step(received):
    @bs.agent
    async def forecaster(question):
        plain("Oslo")
        await coroutine(city="Rome")
        list(generator("Nice"))
        return [part async for part in async_generator("Bern")]

    assert asyncio.run(forecaster("Weather?")) == ["sun in ", "Bern"]
    run = received.run()
    assert (run.identity.agent, run.start.request) == ("forecaster", {"question": "Weather?"})
    assert [(call.step, call.tool, call.arguments, call.result) for step in run.steps for call in step.calls] == [
        (1, "plain", {"city": "Oslo"}, {"city": "Oslo"}),
        (2, "coroutine", {"city": "Rome"}, {"city": "Rome"}),
        (3, "generator", {"city": "Nice"}, "sun in Nice"),
        (4, "async_generator", {"city": "Bern"}, "sun in Bern"),
    ]
    assert (run.end.status, run.end.steps, run.end.answer, run.gaps) == ("ok", 5, ["sun in ", "Bern"], [])


def test_the_very_same_objects_pass_through(received):
    argument, error = object(), KeyError("no such order")

    @bs.tool
    def failing():
        bs.believe("tried", True)
        raise error

    @bs.agent
    def fails():
        failing()

    assert bs.agent(lambda: bs.tool(lambda value: value)(argument))() is argument
    with pytest.raises(KeyError) as raised:
        fails()
    assert raised.value is error and error.__context__ is None
    run = received.runs()[1]
    assert run.steps[1].calls[0].failure.type == "KeyError"
    assert [change.key for change in run.steps[1].diff] == ["tried"]
    assert (run.end.status, run.end.failure.message) == ("error", "'no such order'")


def test_methods_leave_self_out_and_options_take_the_arguments(received):
    class Chat:
        def __init__(self):
            self.memory = {"name": "Ada"}

        @bs.agent(
            name="chat",
            version="2",
            subject=lambda self, message: 17,
            conversation="c-1",
            request=lambda self, message: message.upper(),
            state=lambda self, message: self.memory,
        )
        def reply(self, message):
            self.memory = {"name": self.look_up(message) + self.suffix()}

        @bs.tool
        def look_up(self, text):
            return "Grace"

        @bs.tool
        @staticmethod
        def suffix():
            return "!"

    Chat().reply("hello")
    run = received.run()
    identity = run.identity
    assert (identity.agent, identity.version, identity.subject, identity.conversation) == ("chat", "2", "17", "c-1")
    assert run.start.request == "HELLO"
    assert [(belief.key, belief.value) for belief in run.start.inherited] == [("name", "Ada")]
    assert run.steps[1].calls[0].arguments == {"text": "hello"}
    assert run.steps[2].diff[0].belief.value == "Grace!"


def test_a_request_function_that_fails_does_not_expose_the_arguments(received, caplog):
    assert bs.agent(request=lambda: "never fits")(lambda private: 1)("my diary") == 1
    assert "my diary" not in received.sent()
    assert "request= raised TypeError" in caplog.text


def test_generators_keep_send_throw_close_and_return(received):
    closed = []

    @bs.agent
    def talker():
        try:
            heard = yield "first"
            try:
                yield heard
            except ValueError:
                yield "caught"
            return "done"
        finally:
            closed.append(plain("Oslo"))

    talk = talker()
    assert [next(talk), talk.send("echo"), talk.throw(ValueError())] == ["first", "echo", "caught"]
    with pytest.raises(StopIteration, match="done"):
        next(talk)
    early = talker()
    next(early)
    plain("not in the run")
    early.close()
    assert len(closed) == 2
    assert [(run.end.status, run.end.steps) for run in received.runs()] == [("ok", 2), ("interrupted", 2)]


def test_async_generators_keep_asend_athrow_and_close_once_at_shutdown(received):
    troubles, closed = [], []

    @bs.agent
    async def talker():
        try:
            try:
                yield (yield "first")
            except ValueError:
                yield "caught"
        finally:
            await asyncio.sleep(0)
            closed.append(True)

    talk = talker()

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: troubles.append(context))
        return [await anext(talk), await talk.asend("echo"), await talk.athrow(ValueError())]

    assert asyncio.run(main()) == ["first", "echo", "caught"]
    assert (closed, troubles, received.run().end.status) == ([True], [], "interrupted")


def test_a_cancelled_run_is_interrupted(received):
    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(bs.agent(asyncio.sleep)(60), 0.01)

    asyncio.run(main())
    assert received.run().end.status == "interrupted"


def test_a_coroutine_behind_a_plain_decorator_is_recorded_when_it_ends(received):
    async def ask():
        return await coroutine("Oslo")

    assert asyncio.run(bs.agent(functools.wraps(ask)(lambda: ask()))()) == {"city": "Oslo"}
    assert (received.run().end.answer, received.run().end.steps) == ({"city": "Oslo"}, 2)


def test_an_agent_that_returns_a_generator_goes_on_in_it(received):
    def stream():
        yield plain("Oslo")["city"]
        yield from "." * 100_000

    async def async_stream():
        yield plain("Rome")["city"]

    @bs.agent
    async def streams_later():
        return async_stream()

    async def read():
        return [part async for part in await streams_later()]

    streams = bs.agent(lambda: stream())
    assert ("".join(streams()), asyncio.run(read())) == ("Oslo" + "." * 100_000, ["Rome"])
    streams()  # and never read
    ends = [(run.end.status, run.end.steps, len(run.end.answer or "")) for run in received.runs()]
    assert ends == [("ok", 2, 100_004), ("ok", 2, 4), ("interrupted", 1, 0)]


def test_a_hand_over_is_a_run_of_its_own_and_a_call_in_its_parent(received):
    @bs.agent
    def researcher(topic):
        return plain(topic)

    @bs.agent(conversation="c-2")
    def manager(task):
        return researcher("Oslo")

    manager("Plan a trip")
    parent, child = received.runs()
    [handover] = parent.steps[1].calls
    assert (handover.child_run_id, handover.result) == (child.identity.run_id, {"city": "Oslo"})
    assert (child.identity.parent_run_id, child.identity.conversation) == (parent.identity.run_id, "c-2")
    assert child.steps[1].calls[0].tool == "plain"


def test_when_disabled_nothing_is_sent_and_everything_works(received):
    bs.configure(disabled=True)

    @bs.agent
    async def quiet():
        bs.believe("x", 1)
        with bs.step("s"):
            return bs.watch([plain("a"), *generator("b"), *[part async for part in async_generator("c")]])

    assert asyncio.run(quiet()) == [{"city": "a"}, "sun in ", "b", "sun in ", "c"]
    assert received.spans() == []


@pytest.mark.parametrize("target", ["a name", dict])
def test_misuse_is_refused_when_decorating(target):
    with pytest.raises(TypeError, match="goes on a function"):
        bs.tool(target)
