import asyncio
import pickle
from typing import TypedDict

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import create_react_agent
from langgraph.types import Command, interrupt

from beliefscope import sdk as bs
from support import scenario
from support.graphs import THREAD, Model, asking, calls, changes, heard, line, names, tool_loop
from support.project.helpdesk import REQUEST, TOOLS
from support.server import ROOT, python


class Refund(TypedDict, total=False):
    window_days: int
    raw: str
    note: str


@tool
def get_policy() -> dict:
    """The refund policy."""
    return {"window_days": 30}


@tool
def read_cache() -> str:
    """A copy of it."""
    return "window_days: 14"


def fetch(state):
    return get_policy.invoke({}) | {"raw": read_cache.invoke({})}


def review(state):
    return {"note": interrupt("Anything to add?")}


def parse(state):
    return {"window_days": int(state["raw"][-2:])}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("nested", [False, True])
def test_an_interrupt_is_no_failure_and_the_resumed_run_goes_on(received, is_async, nested):
    asks = ("review", line(Refund, review) if nested else review)
    graph = bs.instrument(line(Refund, fetch, asks, parse, checkpointer=InMemorySaver()))
    invoke = (lambda *given: asyncio.run(graph.ainvoke(*given))) if is_async else graph.invoke
    assert invoke({}, THREAD)["__interrupt__"][0].value == "Anything to add?"
    invoke(Command(resume="Nothing, carry on"), THREAD)
    (first, second), [finding] = received.runs(), received.findings()
    assert (first.end.status, first.end.failure, first.end.answer) == ("interrupted", None, "Anything to add?")
    assert first.identity.conversation == second.identity.conversation == "thread-1"
    assert {each.key: each.value for each in second.start.inherited} == {"window_days": 30, "raw": "window_days: 14"}
    assert (heard(second), second.end.status) == ([("user", "Nothing, carry on")], "ok")
    assert names(second) == ["review/review" if nested else "review", "parse"]
    assert (finding.kind, finding.step) == ("overturned", 2)
    assert (finding.cause.tool, finding.cause.run_id) == ("read_cache", first.identity.run_id)


def test_a_cause_is_blamed_after_resuming_in_another_process(received, tmp_path):
    saver = InMemorySaver()
    graph = bs.instrument(tool_loop(checkpointer=saver))
    graph.invoke(asking(REQUEST), THREAD, interrupt_after=["tools"])
    saved = saver.get_tuple(THREAD)
    (tmp_path / "checkpoint").write_bytes(pickle.dumps((saved.checkpoint, saved.metadata)))
    program = """
        import pickle, sys
        from langgraph.checkpoint.memory import InMemorySaver
        from beliefscope import sdk as bs
        from support.graphs import THREAD, tool_loop

        saver, (checkpoint, metadata) = InMemorySaver(), pickle.load(open(sys.argv[1], "rb"))
        place = {"configurable": THREAD["configurable"] | {"checkpoint_ns": ""}}
        saver.put(place, checkpoint, metadata, checkpoint["channel_versions"])
        bs.instrument(tool_loop(checkpointer=saver)).invoke(None, THREAD)
    """
    python(program, received.url, tmp_path / "checkpoint", PYTHONPATH=str(ROOT / "tests"))
    runs, (before, after) = received.runs(), received.reports()
    assert sorted(call.tool for call in calls(*runs)) == sorted(scenario.CALLED)
    assert [source for source, _ in heard(*runs) if source != "system"] == ["user"]
    assert (before.status, before.findings, scenario.top_finding(after)) == ("interrupted", [], scenario.TOP_FINDING)
    assert after.findings[0].cause.run_id == before.run_id


@pytest.mark.filterwarnings("ignore:create_react_agent")
@pytest.mark.parametrize("prepare", [lambda each: each, bs.tool])
def test_a_tool_that_interrupts_has_not_failed_and_its_neighbour_counts_once(received, prepare):
    def book(room: str) -> str:
        """Book a room."""
        return f"Booked: {interrupt({'confirm': room})}"

    model = Model(turns=[[("book", {"room": "Blue"}), ("list_outages", {"product": "lift"})], "It is booked."])
    tools = [prepare(book), TOOLS["list_outages"]]
    graph = bs.instrument(create_react_agent(model, tools, checkpointer=InMemorySaver()))
    [asked] = graph.invoke(asking("Book the Blue room."), THREAD)["__interrupt__"]
    graph.invoke(Command(resume={asked.id: "yes"}), THREAD)
    first, second = received.runs()
    assert {(call.id, call.answered, call.failure) for call in calls(first)} == {
        ("call_0_0", False, None),
        ("call_0_1", True, None),
    }
    assert [(call.id, call.result) for call in calls(second)] == [("call_0_0", "Booked: yes")]
    assert (second.start.request, heard(second), received.findings()) == ("yes", [("user", "yes")], [])


def test_a_node_that_ended_beside_an_interrupt_changes_the_state_once(received):
    builder = StateGraph(Refund).add_node(fetch).add_node(review).add_edge(START, "fetch").add_edge(START, "review")
    graph = bs.instrument(builder.compile(checkpointer=InMemorySaver()))
    graph.invoke({"window_days": 0}, THREAD)
    graph.invoke(Command(resume="No"), THREAD)
    first, second = received.runs()
    assert (changes(first.steps[1]), names(second), changes(second.steps[1])["window_days"]) == ({}, ["review"], 30)


def test_the_users_words_count_once_however_they_come(received):
    def listen(state):
        return {"messages": [HumanMessage(interrupt("Yes?"))]}

    graph = bs.instrument(line(MessagesState, listen, ("again", listen), checkpointer=InMemorySaver()))
    graph.invoke(asking("Hello"), THREAD)
    graph.invoke(Command(resume="Book a room", update=asking("For two")), THREAD)
    graph.update_state(THREAD, asking("In the annex"), as_node="listen")
    graph.invoke(None, THREAD)
    assert [words for _, words in heard(*received.runs())] == ["Hello", "Book a room", "For two", "In the annex"]
