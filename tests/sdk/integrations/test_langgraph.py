"""Runs, steps and state."""

import asyncio
import operator
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import HumanMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import create_react_agent
from langgraph.types import Command, RetryPolicy, Send
from pydantic import BaseModel

from beliefscope import sdk as bs
from beliefscope.sdk._integrations.langgraph_messages import Transcript
from support import scenario
from support.graphs import THREAD, Model, asking, calls, changes, heard, line, names, says, tool_loop
from support.project.helpdesk import INSTRUCTIONS, REQUEST, TOOLS
from support.recipes import blocks
from support.scripted_model import ScriptedModel
from support.server import ROOT, python


class Refund(TypedDict, total=False):
    question: str
    window_days: int
    verdict: str


@tool
def get_policy(region: str) -> dict:
    """The refund policy."""
    return {"window_days": 30}


@tool
def read_cache(region: str) -> dict:
    """A copy of it."""
    return {"window_days": 14}


def policy(state):
    return get_policy.invoke({"region": "EU"})


def cached(state):
    return read_cache.invoke({"region": "EU"})


def decide(state):
    return {"verdict": "denied"}


QUESTION = {"question": "Can I return this after 20 days?"}


async def drained(stream):
    return [item async for item in stream]


def test_the_recipe_finds_the_scenarios_cause(received, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "support" / "project")
    with ScriptedModel() as model:
        for name, value in model.environment.items():
            monkeypatch.setenv(name, value)
        [recipe] = blocks("langgraph.md")
        exec(recipe, {})
    [report] = received.reports()
    assert scenario.top_finding(report) == scenario.TOP_FINDING
    assert (report.agent, received.run().identity.conversation) == ("support", "ticket-88")


WAYS = {
    "invoke": lambda graph, given: graph.invoke(given),
    "invoke v2": lambda graph, given: graph.invoke(input=given, version="v2"),
    "ainvoke": lambda graph, given: asyncio.run(graph.ainvoke(given)),
    "stream": lambda graph, given: list(graph.stream(given)),
    "stream of tokens": lambda graph, given: list(graph.stream(given, stream_mode="messages")),
    "astream": lambda graph, given: asyncio.run(drained(graph.astream(given, stream_mode=["updates", "debug"]))),
    "astream_events": lambda graph, given: asyncio.run(drained(graph.astream_events(given))),
    "batch": lambda graph, given: graph.batch([given]),
    "with_config": lambda graph, given: graph.with_config(tags=["a"]).with_config(tags=["b"]).invoke(given),
    "in a chain": lambda graph, given: (graph | str).invoke(given),
    "instrumented twice": lambda graph, given: bs.instrument(graph).invoke(given),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_run_a_graph_gives_the_same_run(received, way):
    WAYS[way](bs.instrument(tool_loop()), asking(REQUEST))
    run = received.run()
    assert names(run) == ["model", "tools"] * 3 + ["model"]
    assert sorted(call.id for call in calls(run)) == ["call_0_0", "call_0_1", "call_1_0", "call_2_0"]
    assert [call.parent_call_id for call in calls(run)] == [None] * 4
    assert heard(run) == [("user", REQUEST), ("system", INSTRUCTIONS)]
    assert [reply for step in run.steps for reply in step.replies] == [scenario.ANSWER]
    assert (run.start.request, run.end.answer, run.end.status) == (REQUEST, scenario.ANSWER, "ok")
    assert not any(step.diff or step.incomplete for step in run.steps)
    assert scenario.top_finding(received.reports()[0]) == scenario.TOP_FINDING


@pytest.mark.filterwarnings("ignore:create_react_agent")
def test_a_prebuilt_agent(received):
    model = Model(turns=[*scenario.TURNS, scenario.ANSWER])
    bs.instrument(create_react_agent(model, list(TOOLS.values()), prompt=INSTRUCTIONS)).invoke({"messages": REQUEST})
    assert sorted(call.tool for call in calls(received.run())) == sorted(scenario.CALLED)
    assert received.run().start.request == REQUEST
    assert scenario.top_finding(received.reports()[0]) == scenario.TOP_FINDING


def test_the_graph_is_what_it_was_and_others_are_left_alone(received):
    plain, graph = (line(Refund, policy, cached) for _ in range(2))
    assert type(bs.instrument(graph)) is type(plain)
    for mode in ("values", "updates"):
        assert list(graph.stream(QUESTION, stream_mode=mode)) == list(plain.stream(QUESTION, stream_mode=mode))
    assert graph.get_graph().draw_mermaid() == plain.get_graph().draw_mermaid()
    assert len(received.runs()) == 2


@dataclass
class RefundData:
    question: str
    window_days: int | None = None
    verdict: str | None = None


class RefundModel(BaseModel):
    question: str
    window_days: int | None = None
    verdict: str | None = None


@pytest.mark.parametrize("schema", [Refund, RefundData, RefundModel])
def test_a_stale_tool_overturns_the_state(received, schema):
    bs.instrument(line(schema, policy, cached, decide)).invoke(schema(**QUESTION))
    run, [finding] = received.run(), received.findings()
    assert names(run) == ["policy", "cached", "decide"]
    assert [changes(step) for step in run.steps[1:]] == [
        {"window_days": 30},
        {"window_days": 14},
        {"verdict": "denied"},
    ]
    assert (finding.kind, finding.step, finding.belief) == ("overturned", 2, "window_days")
    assert (finding.before, finding.after, finding.cause.tool, finding.cause.step) == (30, 14, "read_cache", 2)
    assert run.end.answer == {"verdict": "denied"}


def test_a_result_that_a_later_node_takes_up_is_still_the_cause(received):
    class State(Refund):
        raw: str

    def fetch(state):
        return {"raw": str(cached(state))}

    def parse(state):
        return {"window_days": int(state["raw"][-3:-1])}

    bs.instrument(line(State, policy, fetch, parse)).invoke(QUESTION)
    [finding] = received.findings()
    assert (finding.kind, finding.step, finding.cause.tool, finding.cause.step) == ("overturned", 3, "read_cache", 2)


def test_a_model_that_makes_up_an_identifier_is_found(received):
    class State(TypedDict):
        question: str
        tracking_number: str

    def guess(state):
        return {"tracking_number": says("ZX-8841207", f"Answer this: {state['question']}")}

    bs.instrument(line(State, guess)).invoke({"question": "Where is my parcel?"})
    assert [(each.kind, each.belief) for each in received.findings()] == [("unsupported", "tracking_number")]


def test_parallel_nodes_and_sends_share_a_step(received):
    class State(TypedDict):
        found: Annotated[list, operator.add]

    builder = StateGraph(State)
    builder.add_node("region", lambda region: {"found": [get_policy.invoke(region) | region]})
    builder.add_node("other", lambda state: {"found": ["none"]}).add_node("join", lambda state: None)
    builder.add_conditional_edges(START, lambda _: [*(Send("region", {"region": each}) for each in "AB"), "other"])
    builder.add_edge("region", "join").add_edge("other", "join")
    found = bs.instrument(builder.compile()).invoke({"found": []})["found"]
    run = received.run()
    assert [set(name.split(", ")) for name in names(run)] == [{"region", "other"}, {"join"}]
    assert sorted(call.arguments["region"] for call in run.steps[1].calls) == ["A", "B"]
    assert changes(run.steps[1]) == {"found": found}
    assert len(found) == 3


@pytest.mark.parametrize("instrumented", [False, True])
@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
def test_a_subgraphs_nodes_are_steps(received, instrumented, way):
    class Inner(Refund):
        goal: str

    inner = line(Inner, ("aim", lambda _: {"goal": "Check the window again"}), cached, ("rest", lambda _: None))
    graph = line(Refund, policy, ("check", bs.instrument(inner) if instrumented else inner), decide, ("log", decide))
    WAYS[way](bs.instrument(graph), QUESTION)
    run, [finding] = received.run(), received.findings()
    assert names(run) == ["policy", "check/aim", "check/cached", "check/rest", "decide", "log"]
    assert [changes(step) for step in run.steps[2:6]] == [
        {"check.goal": "Check the window again"},
        {"window_days": 14},
        {},
        {"check.goal": None, "verdict": "denied"},
    ]
    assert (finding.kind, finding.step, finding.cause.tool) == ("overturned", 3, "read_cache")


def test_a_subgraph_that_a_node_runs_for_each_item_has_keys_of_its_own(received):
    inner = line(Refund, ("look", lambda state: (cached if state["question"] == "US" else policy)(state)))

    def compare(state):
        return {"verdict": str([inner.invoke({"question": each})["window_days"] for each in ("EU", "US")])}

    bs.instrument(line(Refund, compare)).invoke(QUESTION)
    run = received.run()
    assert names(run) == ["compare/look"] * 2
    assert [changes(step)["compare.window_days"] for step in run.steps[1:]] == [30, 14]
    assert received.findings() == []


@pytest.mark.parametrize("beside", [False, True])
def test_an_agent_as_a_subgraph_counts_its_calls_and_messages_once(received, beside):
    builder = StateGraph(MessagesState).add_node("support", tool_loop()).add_edge(START, "support")
    if beside:
        builder.add_node("audit", lambda _: None).add_edge(START, "audit")
    bs.instrument(builder.compile()).invoke(asking(REQUEST))
    run = received.run()
    assert sorted(call.tool for call in calls(run)) == sorted(scenario.CALLED)
    assert heard(run) == [("user", REQUEST), ("system", INSTRUCTIONS)]
    assert len(names(run)) == (1 if beside else 7)
    assert scenario.top_finding(received.reports()[0]) == scenario.TOP_FINDING


def test_a_subgraph_hands_off_to_its_parent(received):
    inner = line(Refund, ("leave", lambda _: Command(graph=Command.PARENT, goto="decide", update={"window_days": 30})))
    builder = StateGraph(Refund).add_node("triage", inner).add_node(decide).add_edge(START, "triage")
    bs.instrument(builder.compile()).invoke(QUESTION)
    run = received.run()
    assert (names(run), run.end.status) == (["triage/leave", "decide"], "ok")
    assert changes(run.steps[1]) == {"window_days": 30}


def test_retries_share_a_step_and_an_error_passes_through(received):
    attempts, error = [], ValueError("no verdict")

    def flaky(state):
        attempts.append(policy(state))
        if len(attempts) < 3:
            raise ConnectionError
        return attempts[-1]

    def broken(state):
        raise error

    builder = StateGraph(Refund).add_node(flaky, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    with pytest.raises(ValueError, match="no verdict") as raised:
        bs.instrument(builder.add_node(broken).add_edge(START, "flaky").add_edge("flaky", "broken").compile()).invoke(
            {}
        )
    run = received.run()
    assert raised.value is error
    assert (names(run), len(run.steps[1].calls), changes(run.steps[1])) == (["flaky", "broken"], 3, {"window_days": 30})
    assert (run.end.status, run.end.failure.type) == ("error", "ValueError")


def test_a_graph_that_fails_before_it_begins_is_a_failed_run(received):
    with pytest.raises(ValueError, match="Checkpointer requires"):
        bs.instrument(line(Refund, policy, checkpointer=InMemorySaver())).invoke(QUESTION)
    assert (received.run().start.request, received.run().end.status) == (QUESTION, "error")


@pytest.mark.parametrize("checkpointed", [True, False])
def test_a_threads_history_counts_once(received, checkpointed):
    turns = [[("list_outages", {"product": "printer"})], "None.", "You are welcome.", "Bye."]
    graph, history = bs.instrument(tool_loop(turns, checkpointer=InMemorySaver() if checkpointed else None)), []
    for words in ("Any outage?", "Thanks", "Thanks"):
        history = graph.invoke({"messages": [*([] if checkpointed else history), ("user", words)]}, THREAD)["messages"]
    runs = received.runs()
    assert heard(*runs) == [("user", "Any outage?"), ("system", INSTRUCTIONS), ("user", "Thanks"), ("user", "Thanks")]
    assert len(calls(*runs)) == 1
    assert [[reply for step in run.steps for reply in step.replies] for run in runs] == [[each] for each in turns[1:]]
    assert {run.identity.conversation for run in runs} == {"thread-1"}


def test_trimming_the_history_is_a_compaction(received):
    def trim(state):
        return {"messages": [RemoveMessage(state["messages"][0].id)]}

    bs.instrument(line(MessagesState, trim)).invoke({"messages": [HumanMessage("Hello " * 99), HumanMessage("Go on")]})
    assert [event.op for event in received.run().steps[1].context_events] == ["compaction"]
    assert not any(step.incomplete for step in received.run().steps)


@pytest.mark.parametrize("way", ["batch", "abatch"])
def test_concurrent_runs_stay_apart(received, way):
    def look(state):
        return get_policy.invoke({"region": state["question"]}) | {"verdict": state["question"]}

    graph = bs.instrument(line(Refund, look, ("again", look)), subject=lambda given, config: given["question"])
    inputs = [{"question": f"R{number}"} for number in range(8)]
    graph.batch(inputs) if way == "batch" else asyncio.run(graph.abatch(inputs))
    runs = received.runs()
    assert len(runs) == 8
    for run in runs:
        assert [call.arguments["region"] for call in calls(run)] == [run.identity.subject] * 2
        assert (changes(run.steps[1])["verdict"], run.identity.parent_run_id) == (run.identity.subject, None)


@pytest.mark.parametrize("is_async", [False, True])
def test_an_abandoned_stream_ends_its_run(received, is_async):
    graph = bs.instrument(line(Refund, policy, cached))

    async def leave():
        async for _ in graph.astream(QUESTION):
            break

    asyncio.run(leave()) if is_async else next(graph.stream(QUESTION))
    run = received.run()
    assert changes(run.steps[1]) == {"window_days": 30}
    # An event loop may begin the next node before it closes the stream.
    assert names(run) == ["policy", None] or (is_async and names(run) == ["policy", "cached"])
    assert (run.end.status, run.end.failure) == ("interrupted", None)


def test_inside_an_agent_it_is_a_hand_over(received):
    graph = bs.instrument(tool_loop(checkpointer=InMemorySaver()), name="support", version="2")

    @bs.agent(conversation="chat-7")
    def serve(request):
        return graph.invoke(asking(request), THREAD)["messages"][-1].content

    serve(REQUEST)
    outer, inner = received.runs()
    [handover] = calls(outer)
    assert (handover.tool, handover.child_run_id, handover.result) == (
        "support",
        inner.identity.run_id,
        scenario.ANSWER,
    )
    assert (inner.identity.conversation, inner.identity.version) == ("chat-7", "2")
    assert [scenario.top_finding(each) for each in received.reports() if each.findings] == [scenario.TOP_FINDING]


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
def test_statements_work_in_nodes_and_tools(received, way):
    @tool
    def measure() -> str:
        """Measure."""
        bs.believe("measured", True)
        return "done"

    def pin(state):
        bs.watch(state)
        bs.believe("window_days", 30, pinned=True)
        with bs.step("measuring"):
            measure.invoke({})
        bs.outcome(success=False)

    WAYS[way](bs.instrument(line(Refund, policy, pin, cached)), QUESTION)
    run, [finding] = received.run(), received.findings()
    assert names(run) == ["policy", "pin", "measuring", "cached"]
    assert (changes(run.steps[3]), run.end.outcome.success) == ({"measured": True}, False)
    assert (finding.step, finding.score) == (4, 0.95)


def test_an_entrypoint_is_one_node(received):
    @entrypoint()
    def refund(question):
        return task(policy)(question).result()["window_days"]

    assert bs.instrument(refund).invoke("How long?") == 30
    run = received.run()
    assert (names(run), [call.tool for call in calls(run)], run.end.answer) == (["refund"], ["get_policy"], 30)


def test_secrets_are_masked_and_content_can_be_withheld(received):
    class State(MessagesState):
        api_key: str

    def answer(state):
        return {"messages": [("ai", says("Sunny in Faro", "Speak like a pirate."))], "api_key": "hunter2-hunter2"}

    graph = bs.instrument(line(State, answer))
    bs.configure(capture_content=False)
    graph.invoke(asking("Weather in Tavira?"))
    assert not any(word in received.sent() for word in ("Tavira", "Faro", "pirate", "hunter2"))
    bs.configure(capture_content=True)
    graph.invoke(asking("Weather in Tavira?"))
    assert [word in received.sent() for word in ("Tavira", "Faro", "pirate", "hunter2")] == [True, True, True, False]
    bs.configure(disabled=True)
    assert graph.invoke(asking("Weather in Tavira?"))["api_key"] == "hunter2-hunter2"
    assert len(received.runs()) == 2


@pytest.mark.parametrize("method", ["inherit", "open", "add", "prompt", "reply", "measure"])
def test_a_fault_of_the_sdk_stays_inside_it(received, monkeypatch, caplog, method):
    monkeypatch.setattr(Transcript, method, lambda *args, **kwargs: 1 / 0)
    assert bs.instrument(tool_loop()).invoke(asking(REQUEST))["messages"][-1].content == scenario.ANSWER
    assert "ZeroDivisionError" in caplog.text
    assert received.run().end.status == "ok"
    caplog.clear()


def test_the_sdk_imports_no_framework():
    loaded = python("import sys, beliefscope.sdk; print(*sys.modules)", None).stdout.split()
    assert not {"langgraph", "langchain_core", "mem0"} & set(loaded)
