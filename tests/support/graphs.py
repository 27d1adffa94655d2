"""Small LangGraph graphs, and a chat model that needs no server."""

from itertools import pairwise

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from beliefscope.schemas.diff import Edit, Remove
from support import scenario
from support.project.helpdesk import INSTRUCTIONS, TOOLS

THREAD = {"configurable": {"thread_id": "thread-1"}}


class Model(BaseChatModel):
    """Each of `turns` is words, or a list of (tool, arguments). It plays the one after those in its prompt."""

    turns: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        number = sum(message.type == "ai" for message in messages)
        turn = self.turns[min(number, len(self.turns) - 1)]
        if isinstance(turn, str):
            return ChatResult(generations=[ChatGeneration(message=AIMessage(turn))])
        calls = [{"name": tool, "args": given, "id": f"call_{number}_{at}"} for at, (tool, given) in enumerate(turn)]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


def says(words, prompt):
    return Model(turns=[words]).invoke(prompt).content


def line(schema, *nodes, **options):
    """The nodes, one after the other. Each is a function, or a name with one."""
    builder, named = StateGraph(schema), [node if isinstance(node, tuple) else (node.__name__, node) for node in nodes]
    for name, node in named:
        builder.add_node(name, node)
    for before, after in pairwise([START, *dict(named)]):
        builder.add_edge(before, after)
    return builder.compile(**options)


def tool_loop(turns=(*scenario.TURNS, scenario.ANSWER), tools=None, handle_tool_errors=True, **options):
    model, builder = Model(turns=list(turns)), StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": model.invoke([("system", INSTRUCTIONS), *state["messages"]])})
    builder.add_node("tools", ToolNode(list(tools or TOOLS.values()), handle_tool_errors=handle_tool_errors))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return builder.compile(**options)


def asking(words):
    return {"messages": [("user", words)]}


def names(run):
    return [step.name for step in run.steps[1:]]


def calls(*runs):
    return [call for run in runs for step in run.steps for call in step.calls]


def heard(*runs):
    return [(each.source, each.content) for run in runs for step in run.steps for each in step.observations]


def changes(step):
    """The new values by key: None for a belief that went, and what was added for a list that was edited."""
    return {change.key: _new_value(change) for change in step.diff}


def _new_value(change):
    if isinstance(change, Edit):
        return [item.value for item in change.added]
    return None if isinstance(change, Remove) else change.belief.value
