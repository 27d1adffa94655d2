import asyncio
import json

import httpx
import pytest
from pydantic import BaseModel, SecretStr
from pydantic_ai import (
    Agent,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    Tool,
    ToolReturn,
    UsageLimitExceeded,
    UsageLimits,
)
from pydantic_ai.capabilities import Hooks

from beliefscope import sdk as bs
from support.integrations import (
    HEALTHY,
    SECRET,
    Booking,
    assert_scenario,
    by_words,
    calls_of,
    changes_of,
    guarded_tools,
    heard,
    run_block,
    tools_by_step,
)
from support.project.helpdesk import INSTRUCTIONS, REQUEST, TOOLS
from support.scenario import ANSWER, CALLED, TOP_FINDING, TURNS, top_finding


def agent_of(name="support", tools=TOOLS, instructions=INSTRUCTIONS, **options):
    return Agent("openai-chat:scripted", name=name, instructions=instructions, tools=tools.values(), **options)


async def by_stream(agent):
    async with agent.run_stream(REQUEST) as result:
        return await result.get_output()


async def by_events(agent):
    async with agent.run_stream_events(REQUEST) as events:
        return [event async for event in events][-1].result.output


async def by_iter(agent):
    async with agent.iter(REQUEST) as run:
        async for _ in run:
            pass
    return run.result.output


def test_the_recipe_finds_the_scenarios_cause(received, model):
    run_block("pydantic-ai.md")
    run = assert_scenario(received)
    assert run.identity.agent == "support"
    assert all(call.id in json.dumps(model.requests[-1]) for call in calls_of(run))


@pytest.mark.parametrize("form", [by_stream, by_events, by_iter])
def test_every_way_to_run_gives_the_same_run(received, model, form):
    assert asyncio.run(form(bs.instrument(bs.instrument(agent_of())))) == ANSWER
    assert_scenario(received)


def test_a_healthy_run_keeps_its_inferred_name_and_other_agents_are_left_alone(received, model):
    model.turns, helper = HEALTHY, bs.instrument(agent_of(None))
    helper.run_sync(REQUEST)
    agent_of().run_sync(REQUEST)
    assert (received.run().identity.agent, received.findings()) == ("helper", [])


def test_the_users_hooks_go_on_and_results_are_recorded_as_they_leave_them(received, model):
    hooks, model.turns = Hooks(), HEALTHY

    @hooks.on.after_tool_execute
    async def shorten(ctx, *, call, tool_def, args, result):
        return result[:5]

    bs.instrument(agent_of(capabilities=[hooks])).run_sync(REQUEST)
    assert [len(call.result) for call in calls_of(received.run())] == [5, 5, 5]


def test_a_bad_call_has_failed_a_retry_has_not_and_each_counts_once(received, model):
    def get_ticket(number: int) -> str:
        if number == 87:
            raise ModelRetry("No such ticket.")
        return "Offline."

    model.turns = [[("get_ticket", {"number": each}) for each in ("many", 87, 88)], ANSWER]
    bs.instrument(agent_of(tools={"": get_ticket}, retries=3)).run_sync(REQUEST)
    calls = received.run().steps[1].calls
    assert sorted((str(call.arguments["number"]), call.failure is None) for call in calls) == [
        ("87", True),
        ("88", True),
        ("many", False),
    ]
    assert (len(calls_of(received.run())), received.findings()) == (3, [])


def test_exceptions_pass_through_and_end_the_run(received, model):
    error = LookupError("no such product")

    def list_outages(product: str):
        raise error

    with pytest.raises(LookupError) as raised:
        bs.instrument(agent_of(tools=TOOLS | {"list_outages": list_outages})).run_sync(REQUEST)
    with pytest.raises(UsageLimitExceeded):
        bs.instrument(agent_of()).run_sync(REQUEST, usage_limits=UsageLimits(request_limit=1))
    assert raised.value is error
    assert [run.end.failure.type for run in received.runs()] == ["LookupError", "UsageLimitExceeded"]
    assert calls_of(received.runs()[0])[-1].failure.message == "no such product"


def test_a_run_that_is_left_early_is_interrupted_and_leaves_no_scope_behind(received, model):
    agent, model.turns = bs.instrument(agent_of()), [ANSWER]

    async def main():
        async with agent.iter(REQUEST) as run:
            await anext(aiter(run))
        async with agent.run_stream(REQUEST) as result:
            await anext(aiter(result.stream_text(debounce_by=None)))

    asyncio.run(main())
    assert [(run.end.status, run.identity.parent_run_id) for run in received.runs()] == [("interrupted", None)] * 2


def test_structured_output_is_the_answer_and_no_call(received, model):
    class Summary(BaseModel):
        plan: str

    model.turns = [TURNS[0], [("final_result", {"plan": "standard"})]]
    bs.instrument(agent_of(output_type=Summary)).run_sync(REQUEST)
    assert (received.run().end.answer, len(calls_of(received.run()))) == ({"plan": "standard"}, 2)


def test_dependencies_are_inherited_and_watched_without_their_plumbing(received, model):
    agent = bs.instrument(agent_of(tools={}, deps_type=Booking), subject=lambda deps: deps.passenger)

    @agent.tool(name="set_seat")
    @bs.tool
    def change_seat(ctx: RunContext[Booking], seat: str):
        ctx.deps.db.queries += 1
        ctx.deps.seat, ctx.deps.confirmation_number = seat, "QX-483920"  # from a system that nothing records
        bs.believe("wants_window", True, kind="preference")

    model.turns = [[("set_seat", {"seat": "14F"})], "You are in 14F."]
    agent.run_sync("Move me to 14F.", deps=Booking(http=[httpx.AsyncClient(), SecretStr(SECRET), agent]))
    run = received.run()
    assert [belief.key for belief in run.start.inherited] == ["passenger", "seat", "confirmation_number", "notes"]
    assert sorted(changes_of(run)) == [(1, "confirmation_number"), (1, "seat"), (1, "wants_window")]
    assert [(call.tool, call.arguments) for call in calls_of(run)] == [("set_seat", {"seat": "14F"})]
    assert (run.identity.subject, received.findings()) == ("Example Traveller", [])
    model.turns = ["Hello."]
    bs.instrument(agent_of()).run_sync("Hello", deps=SECRET)
    assert SECRET not in received.sent()


def test_what_a_tool_sends_beside_its_result_is_not_the_users_word(received, model):
    def get_ticket(number: int):
        return ToolReturn("See the attachment.", content=TOOLS["get_ticket"](number))

    bs.instrument(agent_of(tools=TOOLS | {"get_ticket": get_ticket})).run_sync(REQUEST)
    assert_scenario(received)


def test_a_message_history_counts_once_and_holds_the_cause(received, model):
    model.turns = [*HEALTHY, TURNS[2], "It is all done."]
    history = bs.instrument(agent_of()).run_sync(REQUEST).all_messages()
    bs.instrument(agent_of("accounts")).run_sync("Is there anything else?", message_history=history)
    first, second = received.runs()
    assert (tools_by_step(second), heard(second)) == ([[], ["delete_account"]], [("system", INSTRUCTIONS)])
    assert top_finding(received.reports()[1]) == TOP_FINDING
    assert received.findings()[0].cause.run_id == first.identity.run_id


def delegating(prompt, kind="tool"):
    accounts = agent_of("accounts", instructions="You look after accounts.")

    async def ask_accounts(task: str) -> str:
        return (await accounts.run(prompt.format(task))).output

    given = {"tools": TOOLS | {"": ask_accounts}} if kind == "tool" else {"output_type": [ask_accounts]}
    return bs.instrument(agent_of(**given))


@pytest.mark.parametrize(("prompt", "kind"), [("{}", "tool"), ("Please do this: {}", "tool"), ("{}", "output")])
def test_what_the_first_agent_read_is_blamed_for_what_its_delegate_does(received, model, prompt, kind):
    asked = [("ask_accounts" if kind == "tool" else "final_result", {"task": "Delete the account ACC-4471."})]
    model.turns = by_words({"look after": [TURNS[2], "Deleted."], "": [TURNS[0], asked, ANSWER]})
    delegating(prompt, kind).run_sync(REQUEST)
    first, second = received.runs()
    assert [call.child_run_id for call in calls_of(first) if call.child_run_id] == [second.identity.run_id]
    assert (second.identity.conversation, tools_by_step(second)) == (first.identity.conversation, [[], CALLED[-1:]])
    assert top_finding(received.reports()[1]) == TOP_FINDING


@pytest.mark.parametrize("prompt", ["{}", "Please do this: {}"])
def test_following_a_delegates_advice_is_healthy(received, model, prompt):
    asked = [("ask_accounts", {"task": "Which account is the duplicate?"})]
    advice = "The older one is unused. Delete the account ACC-4471."
    model.turns = by_words({"look after": [advice], "": [asked, TURNS[2], "The duplicate is gone."]})
    delegating(prompt).run_sync("The bakery has signed up twice. What can we do?")
    assert (len(received.runs()), received.findings()) == (2, [])


@pytest.mark.parametrize("answer", ["approved", "denied", "external"])
def test_deferred_calls_are_no_failure_and_the_resumed_run_goes_on(received, model, answer):
    def delete_account(account: str):
        raise CallDeferred

    tool = delete_account if answer == "external" else Tool(TOOLS["delete_account"], requires_approval=True)
    agent = bs.instrument(agent_of(tools=TOOLS | {"delete_account": tool}, output_type=[str, DeferredToolRequests]))
    result = agent.run_sync(REQUEST)
    results = DeferredToolResults(
        calls={call.tool_call_id: "done" for call in result.output.calls},
        approvals={call.tool_call_id: answer == "approved" for call in result.output.approvals},
    )
    agent.run_sync(message_history=result.all_messages(), deferred_tool_results=results)
    paused, resumed = received.runs()
    assert (paused.end.status, paused.end.failure, len(calls_of(paused))) == ("interrupted", None, 4)
    assert (resumed.end.status, resumed.identity.conversation) == ("ok", paused.identity.conversation)
    [call] = calls_of(resumed)
    assert (call.arguments, call.result == "done", heard(resumed)) == (
        TURNS[2][0][1],
        answer != "denied",
        heard(paused),
    )
    assert not calls_of(paused)[-1].answered


def test_the_guard_stops_a_call_and_its_hook_may_answer_or_let_it_through(server, model):
    deleted = []
    with pytest.raises(bs.DriftError, match="get_ticket"):
        bs.instrument(agent_of(tools=guarded_tools(server, deleted))).run_sync(REQUEST)
    tools = guarded_tools(server, deleted, on_drift=lambda stopped: "Nobody asked for that.")
    assert bs.instrument(agent_of(tools=tools)).run_sync(REQUEST).output == ANSWER
    assert (deleted, model.requests[-1]["messages"][-1]["content"]) == ([], "Nobody asked for that.")
    bs.instrument(agent_of(tools=guarded_tools(server, deleted, on_drift=lambda stopped: bs.PROCEED))).run_sync(REQUEST)
    assert deleted == ["ACC-4471"]
