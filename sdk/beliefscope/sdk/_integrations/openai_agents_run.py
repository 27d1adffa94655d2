"""One run of the OpenAI Agents SDK's runner, in which each hand-off begins a nested run."""

from dataclasses import replace
from typing import Any

from agents import Agent, Handoff, RunContextWrapper, RunState

from beliefscope.schemas.text import parsed
from beliefscope.sdk._activities import CallActivity
from beliefscope.sdk._guard import guarded
from beliefscope.sdk._integrations import Labels
from beliefscope.sdk._integrations.clients import field
from beliefscope.sdk._integrations.links import conversation_of, link, note_unseen_past
from beliefscope.sdk._integrations.runs import PAUSED, AgentRun, identity_of, new_conversation
from beliefscope.sdk._other_spans import expect_model_call
from beliefscope.sdk._scope import Scope

_STATE = "context"


def pass_on(agent: Any, *others: Any) -> None:
    """A conversation's next turn often starts with the agent that was handed off to, so that is recorded too."""
    labels = replace(getattr(agent, "_beliefscope", Labels()), name=None)
    for other in others or agent.handoffs:
        if isinstance(other, Agent) and not hasattr(other, "_beliefscope"):
            vars(other)["_beliefscope"] = labels
            pass_on(other)


class Recording:
    def __init__(self, agent: Any, labels: Labels, given: Any, options: dict[str, Any], scope: Scope | None) -> None:
        context, history = options.get("context"), given
        previous, held = options.get("previous_response_id"), options.get("conversation_id")
        self._is_whole = not (previous or held or options.get("auto_previous_response_id"))
        if isinstance(given, RunState):
            context = given._context if context is None else context
            history = _items(given._original_input)
            history += [each.to_input_item() for each in given._generated_items if each.type != "tool_approval_item"]
            held = held or given._conversation_id
            self._is_whole &= not (held or given._previous_response_id or given._auto_previous_response_id)
            previous = given._model_responses[-1].response_id if given._model_responses else None
        self._context = context.context if isinstance(context, RunContextWrapper) else context
        named = _session_id(options.get("session")) or held or field(options.get("run_config"), "group_id")
        conversation = named or conversation_of(previous) or new_conversation()
        identity = identity_of(labels, agent.name, self._context, scope, conversation)
        first = AgentRun.of_framework(identity, _items(history), scope, (_STATE, self._context))
        self._runs, self._held = [first], held
        self._calls: dict[int, CallActivity] = {}
        self._errors: dict[str | None, BaseException] = {}
        if not self._is_whole and not conversation_of(held or previous):
            note_unseen_past(first.run, previous, held, bool(named or labels.conversation))
        if isinstance(given, RunState):
            guarded(first.dialogue.inherit)(history)

    @property
    def scope(self) -> Scope:
        return self._runs[-1].scope

    @guarded
    def on_llm_start(self, context: Any, agent: Any, system_prompt: str | None, input_items: list[object]) -> None:
        expect_model_call(self._runs[0].run)  # whose scope stays in force after a hand-off
        self._runs[-1].dialogue.instruct(system_prompt)
        self._runs[-1].dialogue.hear(input_items, self._is_whole)

    @guarded
    def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        latest = self._runs[-1]
        self._runs[0].run.model_calls = 0
        latest.dialogue.reply(response.output)
        link(response.response_id, latest.run.identity.conversation)
        link(self._held, latest.run.identity.conversation)

    @guarded
    def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        pass_on(from_agent, to_agent)
        parent = self._runs[-1]
        named = [each for each in from_agent.handoffs if isinstance(each, Handoff) and each.agent_name == to_agent.name]
        tools = [*(each.tool_name for each in named), Handoff.default_tool_name(to_agent)]
        asks = parent.run.asked()
        ask = next((ask for ask in asks if ask.tool in tools), asks[0] if asks else None)
        call = parent.begin_call(ask.tool if ask else tools[0], ask and ask.arguments, (ask and ask.id) or "")
        labels = replace(to_agent._beliefscope, conversation=None)
        identity = identity_of(labels, to_agent.name, self._context, parent.scope)
        child = AgentRun(identity, parent.request, call, (_STATE, self._context), parent.dialogue.seen)
        child.run.has_framework = True
        self._runs.append(child)

    @guarded
    def begin_call(self, tool: Any, context: Any) -> Scope | None:
        arguments = parsed(context.tool_arguments or "{}")
        call = self._runs[-1].begin_call(tool.name, arguments, context.tool_call_id, getattr(tool, "__wrapped__", None))
        if call is None:
            return None
        call.opened.is_agent = getattr(tool, "_is_agent_tool", False)
        self._calls[id(context)] = call
        return call.scope

    @guarded
    def note_failure(self, context: Any, error: BaseException | None) -> None:
        if error is not None:
            self._errors[getattr(context, "tool_call_id", None)] = error

    def on_tool_end(self, context: Any, agent: Any, tool: Any, result: object) -> None:
        """Its result is what the model gets, after any guardrail."""
        self.end_call(context, result, None)

    @guarded
    def end_call(self, context: Any, result: object, error: BaseException | None) -> None:
        if call := self._calls.pop(id(context), None):
            call.finish(result, self._errors.pop(context.tool_call_id, error))

    @guarded
    def finish(self, result: Any, error: BaseException | None) -> None:
        answer = None if result is None or error else result.final_output
        if error is None and (result.interruptions or answer is None):
            error = PAUSED
        for run in reversed(self._runs):
            run.finish(answer, error)


def _items(given: Any) -> list[object]:
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def _session_id(session: object) -> str | None:
    try:
        return getattr(session, "session_id", None)
    except ValueError:  # a session that OpenAI holds has no id before its first use
        return None
