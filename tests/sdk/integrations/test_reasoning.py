"""Reasoning and summaries, through real clients and frameworks."""

import anthropic
import openai
import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph import MessagesState
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from pydantic_ai import Agent

from beliefscope import sdk as bs
from support import graphs
from support.integrations import assert_scenario, heard, replies_of, run_block
from support.project.helpdesk import INSTRUCTIONS, REQUEST, TOOLS
from support.scripted_model import THOUGHT
from support.tools import run

ASK = [{"role": "user", "content": REQUEST}]


@pytest.fixture
def thinking(model):
    model.thinks = True
    return model


def thoughts_of(recorded):
    return [step.reasoning for step in recorded.steps]


def pydantic_agent():
    agent = Agent("openai-chat:scripted", instructions=INSTRUCTIONS, tools=TOOLS.values())
    bs.instrument(agent).run_sync(REQUEST)


@pytest.mark.parametrize(
    "program",
    [lambda: run_block("model-clients.md"), lambda: run_block("openai-agents.md"), pydantic_agent],
    ids=["openai", "openai-agents", "pydantic-ai"],
)
def test_each_turns_reasoning_is_recorded_once_and_is_no_reply(thinking, received, program):
    program()
    assert thoughts_of(assert_scenario(received)) == [[THOUGHT]] * 4


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_every_api_streamed_or_not(thinking, received, api, stream):
    thinking.turns = ["It is offline."]
    client = bs.instrument(anthropic.Anthropic() if api == "anthropic" else openai.OpenAI())

    @run(REQUEST)
    def _():
        if api == "responses":
            reply = client.responses.create(model="scripted", input=ASK, stream=stream)
        else:
            create = client.messages.create if api == "anthropic" else client.chat.completions.create
            reply = create(model="scripted", messages=ASK, max_tokens=100, stream=stream)
        list(reply)

    assert (thoughts_of(received.run()), replies_of(received.run())) == ([[THOUGHT]], ["It is offline."])


def test_a_graphs_reasoning(received):
    blocks = [{"type": "reasoning", "reasoning": THOUGHT}, {"type": "text", "text": "It is offline."}]
    graph = graphs.line(MessagesState, ("model", lambda state: {"messages": AIMessage(blocks)}))
    bs.instrument(graph).invoke(graphs.asking(REQUEST))
    assert (thoughts_of(received.run()), received.run().end.answer) == ([[], [THOUGHT]], "It is offline.")


@pytest.mark.parametrize("opening", ["Here is a summary of the conversation to date:\n\n", ""])
def test_a_graph_that_replaces_its_history_with_a_summary(received, opening):
    summary = f"{opening}The user asked about a printer, which is offline."

    def talk(state):
        return {"messages": [AIMessage("Which one?"), HumanMessage("The printer."), AIMessage("It is offline.")]}

    def sum_up(state):
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), HumanMessage(summary), state["messages"][-1]]}

    bs.instrument(graphs.line(MessagesState, talk, sum_up)).invoke(graphs.asking(REQUEST))
    recorded = received.run()
    assert [each.kept for step in recorded.steps for each in step.context_events] == [summary]
    assert summary not in [text for _, text in heard(recorded)]


def test_a_turn_that_goes_on_from_a_reply_that_was_never_recorded_is_not_clean(model, received):
    model.turns = ["It is offline."]
    client = bs.instrument(openai.OpenAI())
    run(REQUEST)(lambda: client.responses.create(model="scripted", input=ASK, previous_response_id="resp_0").id)
    assert received.reports()[0].unchecked == "history_cut"
