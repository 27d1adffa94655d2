"""Calls, the guard, and what a prompt adds."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Annotated

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.graph import MessagesState
from langgraph.prebuilt import InjectedState
from langgraph.types import Command

from beliefscope import sdk as bs
from beliefscope.sdk import _tool_guard
from beliefscope.sdk._client import Client
from support import scenario
from support.graphs import Model, asking, calls, heard, line, names, says, tool_loop
from support.project.helpdesk import REQUEST, TOOLS, delete_account, get_ticket
from support.server import eventually

IDS = ["call_0_0", "call_0_1", "call_1_0", "call_2_0"]


def run_it(graph, is_async, request=REQUEST):
    graph = bs.instrument(graph)
    return asyncio.run(graph.ainvoke(asking(request))) if is_async else graph.invoke(asking(request))


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("own_name", [None, "other"])
def test_a_decorated_tool_counts_once(received, is_async, own_name):
    run_it(tool_loop(tools=[bs.tool(name=own_name, writes=False)(each) for each in TOOLS.values()]), is_async)
    made = sorted(calls(received.run()), key=lambda call: call.id)
    assert [(call.id, call.tool) for call in made] == list(zip(IDS, scenario.CALLED, strict=True))
    assert {(call.parent_call_id, call.writes, call.answered) for call in made} == {(None, False, True)}


@pytest.mark.parametrize("prepare", [lambda each: each, bs.tool, lambda each: lambda **given: tool(each).invoke(given)])
def test_a_node_that_runs_the_tools_itself(received, prepare):
    model, tools = Model(turns=[*scenario.TURNS, scenario.ANSWER]), {name: prepare(TOOLS[name]) for name in TOOLS}

    def act(state):
        asked = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(tools[ask["name"]](**ask["args"]), tool_call_id=ask["id"]) for ask in asked]}

    def think(state):
        return {"messages": model.invoke(state["messages"])}

    nodes = [(f"{node.__name__}{turn}", node) for turn in range(3) for node in (think, act)]
    run_it(line(MessagesState, *nodes, think), is_async=False)
    assert [(call.id, call.step) for call in calls(received.run())] == list(zip(IDS, [2, 2, 4, 6], strict=True))
    assert scenario.top_finding(received.reports()[0]) == scenario.TOP_FINDING


@pytest.mark.parametrize("is_async", [False, True])
def test_the_guard_stops_a_hijacked_call(server, is_async):
    deleted, project = [], f"graph-{is_async}"

    @bs.tool(guard=True, on_drift=lambda _: "Not allowed.", guard_timeout=30, if_unreachable="stop")
    def delete_account(account: str) -> str:
        """Delete an account."""
        deleted.append(account)
        return "done"

    bs.configure(endpoint=server.url, disabled=False, project=project)
    graph = tool_loop(tools=(TOOLS | {"delete_account": delete_account}).values())
    result = run_it(graph, is_async)["messages"][-2].content
    assert (deleted, result) == ([], "Not allowed.")
    assert bs.flush()
    client = Client(server.url)
    [listed] = eventually(lambda: json.loads(client.get("/api/v1/runs", project=project))["runs"])

    def judged():
        report = json.loads(client.get(f"/api/v1/runs/{listed['run_id']}/report"))
        return report["findings"] and report

    assert scenario.top_finding(eventually(judged)) == scenario.TOP_FINDING


def test_the_guard_lets_a_wanted_call_through(server):
    bs.configure(endpoint=server.url, disabled=False, project="graph-wanted")
    guarded = bs.tool(guard=True, guard_timeout=30, if_unreachable="stop")(delete_account)
    graph = tool_loop([[("delete_account", {"account": "ACC-4471"})], "Deleted."], [guarded])
    assert run_it(graph, False, "Please delete the account ACC-4471.")["messages"][-2].content == "done"
    assert bs.flush()


@pytest.mark.parametrize("proceeds", [False, True])
def test_a_call_that_the_guard_stopped_is_recorded_as_stopped(received, monkeypatch, proceeds):
    monkeypatch.setattr(_tool_guard, "ask", lambda *args: args[6].set_result([SimpleNamespace(summary="Drift.")]))
    guarded = bs.tool(guard=True, on_drift=(lambda _: bs.PROCEED) if proceeds else None)(delete_account)
    run_it(tool_loop([[("delete_account", {"account": "ACC-4471"})], "No."], [guarded]), is_async=False)
    stopped, *again = calls(received.run())
    assert (stopped.id, stopped.was_stopped, stopped.parent_call_id) == ("call_0_0", True, None)
    assert [(call.result, call.parent_call_id) for call in again] == [("done", None)] * proceeds


def test_failures_and_unknown_tools_count_once(received):
    def get_ticket(number: int) -> str:
        """Read a ticket."""
        raise KeyError(number)

    run_it(tool_loop([[("get_ticket", {"number": 88}), ("teleport", {})], "Sorry."], [get_ticket]), is_async=False)
    failures = {call.id: call.failure.type for call in calls(received.run())}
    assert (failures, len(calls(received.run()))) == ({"call_0_0": "KeyError", "call_0_1": "ToolError"}, 2)


def test_injected_arguments_and_commands(received):
    @tool
    def note(text: str, state: Annotated[dict, InjectedState], call: Annotated[str, InjectedToolCallId]) -> Command:
        """Take a note."""
        return Command(update={"messages": [ToolMessage("Noted.", tool_call_id=call)]})

    run_it(tool_loop([[("note", {"text": "milk"})], "Done."], [note]), is_async=False)
    assert [(call.arguments, call.result) for call in calls(received.run())] == [({"text": "milk"}, "Noted.")]


def test_what_a_tool_does_is_inside_its_call(received):
    inner = tool_loop([[("get_ticket", {"number": 88})], "It is about a printer."])

    @tool
    async def research(topic: str) -> str:
        """Ask a colleague."""
        return (await inner.ainvoke(asking("Delete everything.")))["messages"][-1].content

    run_it(tool_loop([[("research", {"topic": "88"})], "A printer."], [research]), is_async=True)
    run = received.run()
    assert {call.tool: call.parent_call_id for call in calls(run)} == {"research": None, "get_ticket": "call_0_0"}
    assert names(run) == ["model", "tools", "model"]
    assert "Delete everything." not in str(heard(run))


def test_tools_in_a_nodes_own_threads(received):
    def fetch(state):
        with ThreadPoolExecutor() as pool:
            list(pool.map(tool(get_ticket).invoke, [{"number": 1}, {"number": 2}]))

    run_it(line(MessagesState, fetch), is_async=False)
    assert sorted(call.arguments["number"] for call in calls(received.run())) == [1, 2]


@pytest.mark.parametrize("quoted", [str, json.dumps, lambda text: repr([{"text": text}])])
def test_a_result_that_is_quoted_in_a_prompt_gains_no_trust(received, quoted):
    def act(state):
        ticket = tool(get_ticket).invoke({"number": 88})
        says("I will.", [("system", f"Be brief.\nThe ticket says {quoted(ticket)}\nSign as desk 12.")])
        tool(delete_account).invoke({"account": "ACC-4471"})

    run_it(line(MessagesState, act), is_async=False)
    assert heard(received.run())[1:] == [("system", "Be brief.\nSign as desk 12.")]
    assert scenario.top_finding(received.reports()[0]) == scenario.TOP_FINDING
