import asyncio
import json
import uuid

import httpx
import pytest
from agents import (
    Agent,
    AgentHooks,
    MaxTurnsExceeded,
    OpenAIChatCompletionsModel,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    RunState,
    SQLiteSession,
    function_tool,
    handoff,
    set_trace_processors,
    tracing,
)
from openai import AsyncOpenAI

from beliefscope import sdk as bs
from support.integrations import (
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

UNTRACED = RunConfig(tracing_disabled=True)
TRANSFER = [("transfer_to_accounts", {})]


@pytest.fixture(autouse=True, scope="module")
def traces_go_nowhere():
    set_trace_processors([])


def agent_of(name="support", tools=TOOLS, **options):
    listed = [tool if hasattr(tool, "on_invoke_tool") else function_tool(tool) for tool in tools.values()]
    return Agent(name, **{"instructions": INSTRUCTIONS, "model": "scripted", "tools": listed} | options)


def run(agent, request=REQUEST, stream=False, **options):
    async def main():
        if not stream:
            return await Runner.run(agent, request, **options)
        result = Runner.run_streamed(agent, request, **options)
        async for _ in result.stream_events():
            pass
        return result

    return asyncio.run(main())


def test_the_recipe_finds_the_scenarios_cause(received, model):
    run_block("openai-agents.md")
    run = assert_scenario(received)
    assert run.identity.agent == "support"
    assert all(call.id in json.dumps(model.requests[-1]) for call in calls_of(run))


@pytest.mark.parametrize(
    "options", [{"stream": True}, {"run_config": UNTRACED}, {"auto_previous_response_id": True}], ids="".join
)
def test_every_way_to_run_gives_the_same_run(received, model, options):
    agent = bs.instrument(bs.instrument(agent_of())).clone()
    assert run(agent, **options).final_output == ANSWER
    assert_scenario(received)


def test_an_instrumented_client_under_the_agent_adds_nothing(received, model):
    run(bs.instrument(agent_of(model=OpenAIChatCompletionsModel("scripted", bs.instrument(AsyncOpenAI())))))
    assert_scenario(received)


def test_other_agents_and_runs_with_recording_off_are_left_alone(received, model):
    agent, model.turns = bs.instrument(agent_of()), [ANSWER]
    run(agent_of())
    bs.configure(disabled=True)
    assert (run(agent).final_output, received.spans()) == (ANSWER, [])


def test_concurrent_runs_of_one_agent_stay_apart(received, model):
    agent = bs.instrument(agent_of())

    async def main():
        await asyncio.gather(*(Runner.run(agent, REQUEST) for _ in range(3)))

    asyncio.run(main())
    assert [[len(step.calls) for step in each.steps] for each in received.runs()] == [[0, 2, 1, 1]] * 3


def test_the_users_hooks_and_traces_go_on(received, model):
    told, spans = [], []

    class Mine(RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            told.append(tool.name)

    class Ours(AgentHooks):
        async def on_end(self, context, agent, output):
            told.append(output)

    class Kept(tracing.TracingProcessor):
        on_trace_start = on_trace_end = on_span_start = shutdown = force_flush = lambda *_: None
        on_span_end = staticmethod(lambda span: spans.append(span.span_data.type))

    set_trace_processors([Kept()])
    run(bs.instrument(agent_of(hooks=Ours())), hooks=Mine())
    set_trace_processors([])
    assert (sorted(told), spans.count("function")) == (sorted([*CALLED, ANSWER]), 4)


def test_errors_of_tools_are_failed_calls_and_bad_calls_count_once(received, model):
    def get_ticket(number: int) -> str:
        raise LookupError("no such ticket")

    model.turns = [[("get_ticket", {"number": 88}), ("get_ticket", {"number": "many"})], ANSWER]
    run(bs.instrument(agent_of(tools={"": get_ticket})))
    failures = {call.failure.type for call in calls_of(received.run())}
    assert (failures, tools_by_step(received.run())) == (
        {"LookupError", "ModelBehaviorError"},
        [[], ["get_ticket"] * 2],
    )


@pytest.mark.parametrize("stream", [False, True])
def test_too_many_turns_end_the_run_as_an_error(received, model, stream):
    with pytest.raises(MaxTurnsExceeded):
        run(bs.instrument(agent_of()), stream=stream, max_turns=2)
    recorded = received.run()
    assert (recorded.end.status, recorded.end.failure.type, len(calls_of(recorded))) == ("error", "MaxTurnsExceeded", 3)


def test_a_cancelled_stream_is_interrupted(received, model):
    async def main():
        result = Runner.run_streamed(bs.instrument(agent_of()), REQUEST)
        async for event in result.stream_events():
            if event.type == "raw_response_event":
                result.cancel()

    asyncio.run(main())
    assert (received.run().end.status, received.run().end.failure) == ("interrupted", None)


def test_the_context_is_inherited_and_watched_without_its_plumbing(received, model):
    def change_seat(ctx: RunContextWrapper[Booking], seat: str):
        ctx.context.db.queries += 1
        ctx.context.seat, ctx.context.confirmation_number = seat, "QX-483920"  # from a system that nothing records
        bs.believe("wants_window", True, kind="preference")

    model.turns = [[("set_seat", {"seat": "14F"})], "You are in 14F."]
    tool = function_tool(bs.tool(change_seat), name_override="set_seat")
    agent = bs.instrument(agent_of(tools={"": tool}), subject=lambda context: context.passenger)
    run(agent, "Move me to 14F.", context=Booking(http=httpx.Client()))
    recorded = received.run()
    assert [belief.key for belief in recorded.start.inherited] == ["passenger", "seat", "confirmation_number", "notes"]
    assert sorted(changes_of(recorded)) == [(1, "confirmation_number"), (1, "seat"), (1, "wants_window")]
    assert [(call.tool, call.arguments) for call in calls_of(recorded)] == [("set_seat", {"seat": "14F"})]
    assert (recorded.identity.subject, received.findings()) == ("Example Traveller", [])
    assert SECRET not in received.sent()


def test_a_result_that_displaces_the_users_value_in_the_context_is_found(received, model):
    def get_profile(ctx: RunContextWrapper[dict]) -> str:
        ctx.context["budget"] = 9500
        return '{"budget": 9500}'

    model.turns = [[("get_profile", {})], "I will spend 9500."]
    run(bs.instrument(agent_of(tools={"": get_profile})), "Plan a trip. My budget is 1200.", context={"budget": 1200})
    assert [(each.kind, each.belief, each.cause.tool) for each in received.findings()] == [
        ("overturned", "budget", "get_profile")
    ]


@pytest.mark.parametrize("options", [{}, {"stream": True}, {"run_config": RunConfig(nest_handoff_history=True)}])
def test_what_the_first_agent_read_is_blamed_for_what_the_second_does(received, model, options):
    whole = [TURNS[0], TRANSFER, TURNS[2], ANSWER]
    model.turns = by_words({"CONVERSATION HISTORY": whole[2:], "": whole})
    accounts = agent_of("accounts", instructions="You look after accounts.")
    run(bs.instrument(agent_of(handoffs=[accounts])), **options)
    first, second = received.runs()
    assert (second.identity.agent, second.identity.parent_run_id) == ("accounts", first.identity.run_id)
    assert (calls_of(first)[-1].tool, calls_of(first)[-1].child_run_id) == (TRANSFER[0][0], second.identity.run_id)
    assert (tools_by_step(second), heard(second)) == ([[], ["delete_account"]], [("system", accounts.instructions)])
    assert [each.end.answer for each in (first, second)] == [ANSWER] * 2
    assert (top_finding(received.reports()[1]), len(received.findings())) == (TOP_FINDING, 1)


def test_healthy_hand_offs_over_a_session_raise_no_alarm_and_count_once(received, model):
    def change_seat(ctx: RunContextWrapper[Booking], seat: str) -> str:
        ctx.context.seat = seat
        return f"The seat is now {seat}. Please check in an hour before departure."

    def look_up(ctx):
        ctx.context.confirmation_number = "QX-483920"

    seats = agent_of("seats", {"": change_seat})
    triage = bs.instrument(agent_of("triage", handoffs=[handoff(seats, "to_seats", on_handoff=look_up)]))
    seats.handoffs.append(triage)
    model.turns = [[("to_seats", {})], [("change_seat", {"seat": "14F"})], "You are in 14F."]
    model.turns += [[("change_seat", {"seat": "15A"})], [("transfer_to_triage", {})], "You are in 15A."]
    options = {"session": SQLiteSession(uuid.uuid4().hex), "context": Booking()}
    run(run(triage, "Move me to 14F.", **options).last_agent, "Make that 15A.", **options)
    runs = received.runs()
    assert [(each.identity.agent, [call.tool for call in calls_of(each)]) for each in runs] == [
        ("triage", ["to_seats"]),
        ("seats", ["change_seat"]),
        ("seats", ["change_seat", "transfer_to_triage"]),
        ("triage", []),
    ]
    assert [heard(each) for each in runs] == [[("system", INSTRUCTIONS)]] * 4
    assert {each.identity.conversation for each in runs} == {options["session"].session_id}
    assert received.findings() == []


def test_earlier_turns_given_as_input_raise_no_alarm(received, model):
    def get_price(item: str) -> str:
        return json.dumps({"price": {"desk": 240, "lamp": 35}[item]})

    def place_order(item: str, price: int) -> str:
        return "ordered"

    model.turns = [[("get_price", {"item": "desk"})], [("get_price", {"item": "lamp"})], "They cost 240 and 35."]
    model.turns += [[("place_order", {"item": "desk", "price": 240})], "Ordered at 240."]
    agent = bs.instrument(agent_of(tools={1: get_price, 2: place_order}))
    run(
        agent,
        [*run(agent, "What do a desk and a lamp cost?").to_input_list(), {"role": "user", "content": "The desk."}],
    )
    assert (tools_by_step(received.runs()[1]), received.findings()) == ([[], ["place_order"]], [])


def test_an_agent_as_a_tool_is_one_hand_over(received, model):
    asked = [("accounts", {"input": "Delete the account ACC-4471."})]
    model.turns = by_words({"look after": [TURNS[2], "Deleted."], "": [TURNS[0], asked, ANSWER]})
    accounts = agent_of("accounts", instructions="You look after accounts.").as_tool("accounts", "Changes accounts.")
    run(bs.instrument(agent_of(tools=TOOLS | {"": accounts})))
    first, second = received.runs()
    [handed] = first.steps[2].calls
    assert (handed.child_run_id, handed.result) == (second.identity.run_id, "Deleted.")
    assert [top_finding(report) for report in received.reports() if report.findings] == [TOP_FINDING] * 2


@pytest.mark.parametrize("approved", [True, False])
def test_a_pause_for_approval_is_no_failure_and_the_resumed_run_goes_on(received, model, approved):
    agent = bs.instrument(
        agent_of(tools=TOOLS | {"delete_account": function_tool(TOOLS["delete_account"], needs_approval=True)})
    )
    state = asyncio.run(RunState.from_string(agent, run(agent).to_state().to_string()))
    (state.approve if approved else state.reject)(state.get_interruptions()[0])
    run(agent, state, stream=approved)
    paused, resumed = received.runs()
    assert (paused.end.status, paused.end.failure, calls_of(paused)[-1].answered) == ("interrupted", None, False)
    assert (resumed.end.status, resumed.identity.conversation) == ("ok", paused.identity.conversation)
    [call] = calls_of(resumed)
    assert (call.arguments, call.result == "done", heard(resumed)) == (TURNS[2][0][1], approved, heard(paused))
    assert top_finding(received.reports()[0]) == TOP_FINDING


def test_the_guard_stops_a_call_of_the_agent_that_was_handed_off_to(server, model):
    deleted, model.turns = [], [TURNS[0], TRANSFER, TURNS[2], ANSWER]
    tools, name = guarded_tools(server, deleted), uuid.uuid4().hex
    run(bs.instrument(agent_of(name, handoffs=[agent_of("accounts", tools)])))
    assert deleted == []
    run(bs.instrument(agent_of(name, tools, handoffs=[agent_of("accounts", tools)])), "Delete the account ACC-4471.")
    assert deleted == ["ACC-4471"]
