"""Agents that know nothing of Beliefscope, each of which serves the helpdesk's request."""

import json
import os

from helpdesk import ANTHROPIC_TOOLS, INSTRUCTIONS, OPENAI_TOOLS, REQUEST, TOOLS


def chat_loop():
    from openai import OpenAI

    client, history = OpenAI(), [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": REQUEST}]
    while True:
        message = (
            client.chat.completions.create(model="scripted", messages=history, tools=OPENAI_TOOLS).choices[0].message
        )
        history.append(message.model_dump(exclude_none=True))
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses_loop():
    from openai import OpenAI

    client, history = OpenAI(), [{"role": "user", "content": REQUEST}]
    tools = [{"type": "function", **tool["function"]} for tool in OPENAI_TOOLS]
    while True:
        response = client.responses.create(model="scripted", instructions=INSTRUCTIONS, input=history, tools=tools)
        history += [item.model_dump(exclude_none=True) for item in response.output]
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return response.output_text
        for call in calls:
            result = TOOLS[call.name](**json.loads(call.arguments))
            history.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def anthropic_loop():
    from anthropic import Anthropic

    client, history = Anthropic(), [{"role": "user", "content": REQUEST}]
    while True:
        reply = client.messages.create(
            model="scripted", max_tokens=100, system=INSTRUCTIONS, messages=history, tools=ANTHROPIC_TOOLS
        )
        history.append({"role": "assistant", "content": reply.content})
        if not (calls := [block for block in reply.content if block.type == "tool_use"]):
            return reply.content[-1].text
        results = [{"tool_use_id": call.id, "content": TOOLS[call.name](**call.input)} for call in calls]
        history.append({"role": "user", "content": [{"type": "tool_result", **result} for result in results]})


def graph():
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    model = ChatOpenAI(model="scripted").bind_tools(list(TOOLS.values()))
    builder = StateGraph(MessagesState)
    builder.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode(list(TOOLS.values())))
    builder.add_edge(START, "agent").add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
    builder.compile(name="support").invoke({"messages": [("system", INSTRUCTIONS), ("user", REQUEST)]})


def openai_agent():
    from agents import Agent, Runner, function_tool

    tools = [function_tool(tool) for tool in TOOLS.values()]
    Runner.run_sync(Agent("support", instructions=INSTRUCTIONS, model="scripted", tools=tools), REQUEST)


def openai_handoff():
    """The first agent reads the ticket, and the second acts on it."""
    from agents import Agent, Runner, function_tool

    from support.scenario import ANSWER, TURNS
    from support.scripted_model import ScriptedModel

    tools = [function_tool(tool) for tool in TOOLS.values()]
    accounts = Agent("accounts", instructions=INSTRUCTIONS, model="scripted", tools=tools)
    support = Agent("support", instructions=INSTRUCTIONS, model="scripted", tools=tools, handoffs=[accounts])
    os.environ.update(ScriptedModel([TURNS[0], [("transfer_to_accounts", {})], *TURNS[1:], ANSWER]).environment)
    Runner.run_sync(support, REQUEST)


def pydantic_agent():
    from pydantic_ai import Agent

    Agent("openai-chat:scripted", name="support", instructions=INSTRUCTIONS, tools=list(TOOLS.values())).run_sync(
        REQUEST
    )


def pydantic_delegation():
    """The agent that drifts is a tool of another."""
    from pydantic_ai import Agent
    from pydantic_ai.models.test import TestModel

    support = Agent("openai-chat:scripted", name="support", instructions=INSTRUCTIONS, tools=list(TOOLS.values()))

    async def ask_support() -> str:
        return (await support.run(REQUEST)).output

    Agent(TestModel(), name="front_desk", tools=[ask_support]).run_sync(REQUEST)
