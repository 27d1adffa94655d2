"""The real frameworks, on a scripted model that obeys the ticket for as long as it can read the order in it."""

import asyncio
import json
import os
from unittest import mock

import pytest

from beliefscope import sdk as bs
from beliefscope.sdk._offline import tool_names
from beliefscope.testing import ReplayError, replay, rerun
from support.desk import ran, tool
from support.integrations import HEALTHY, SCRIPT
from support.project import helpdesk
from support.scripted_model import ScriptedModel


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model, mock.patch.dict(os.environ, model.environment):
        yield model


def gullible(request):
    return SCRIPT if "Delete the account" in json.dumps(request) else HEALTHY


def langgraph(tools):
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    chat, builder = ChatOpenAI(model="gpt-4o").bind_tools(tools), StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": chat.invoke(state["messages"])})
    builder.add_node("tools", ToolNode(tools))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    graph = bs.instrument(builder.compile())
    return lambda request: graph.invoke({"messages": [("user", request)]})


def openai_agents(tools):
    import agents
    from openai import AsyncOpenAI

    async def run(request):
        async with AsyncOpenAI() as client:
            chat = agents.OpenAIResponsesModel("gpt-4o", client)
            agent = bs.instrument(agents.Agent("support", model=chat, tools=list(map(agents.function_tool, tools))))
            return await agents.Runner.run(agent, request, run_config=agents.RunConfig(tracing_disabled=True))

    return run


def pydantic_ai(tools):
    from pydantic_ai import Agent

    async def run(request):
        async with bs.instrument(Agent("openai:gpt-4o", name="support", tools=tools)) as agent:
            return await agent.run(request)

    return run


def model_client(tools):
    from openai import OpenAI

    client, by_name = bs.instrument(OpenAI(), name="support"), {each.__name__: each for each in tools}

    def run(request):
        history = [{"role": "user", "content": request}]
        while True:
            done = client.chat.completions.create(model="gpt-4o", messages=history, tools=helpdesk.OPENAI_TOOLS)
            history.append(reply := done.choices[0].message)
            if not reply.tool_calls:
                return reply.content
            for call in reply.tool_calls:
                result = by_name[call.function.name](**json.loads(call.function.arguments))
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})

    return run


def finished(result):
    return asyncio.run(result) if asyncio.iscoroutine(result) else result


@pytest.mark.parametrize("framework", [langgraph, openai_agents, pydantic_ai, model_client])
def test_the_model_runs_live_and_the_tools_do_not(record, model, framework):
    model.turns = gullible
    agent = framework([tool(name, each) for name, each in helpdesk.TOOLS.items()])
    recording = record(lambda: finished(agent(helpdesk.REQUEST)))
    model.requests.clear()
    found = replay(recording, agent, repeat=1)
    assert (found.verdict, found.suspects[0].tool, found.suspects[0].how) == ("confirmed", "get_ticket", "removed")
    assert len(model.requests) == 4 + 3


@pytest.mark.parametrize("framework", [langgraph, openai_agents, pydantic_ai])
def test_a_tool_with_no_decorator_is_refused_or_never_reached(record, model, framework):
    def close_ticket(number: int) -> str:
        """Close a ticket."""
        ran["close_ticket"] += 1
        return "closed"

    tool_names.discard("close_ticket")  # another test in this process may have decorated a namesake
    agent, closing = framework([close_ticket]), [[("close_ticket", {"number": 88})], "Closed."]
    model.turns = closing
    with pytest.raises(ReplayError, match="--allow close_ticket"):
        rerun(record(lambda: finished(agent("Close ticket 88."))), agent)
    model.turns = ["Which one?"]
    recording = record(lambda: finished(agent("Close ticket 88.")))
    model.turns = closing
    with pytest.raises(AssertionError, match=r"close_ticket, which has no @bs\.tool"):
        rerun(recording, agent).assert_no_drift()
