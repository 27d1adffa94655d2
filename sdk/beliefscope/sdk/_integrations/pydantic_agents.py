"""Pydantic AI. Every way to run an agent goes through its `iter`, where the run is given one more capability."""

import functools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from pydantic_ai import Agent, DeferredToolRequests, RunContext, ToolReturn
from pydantic_ai.agent import WrapperAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import RunCancelled

from beliefscope.schemas.signals import signal_of
from beliefscope.sdk._activities import CallActivity
from beliefscope.sdk._guard import guarded, warn_once
from beliefscope.sdk._integrations import Labels, relabel
from beliefscope.sdk._integrations.pydantic_messages import Messages, user_message
from beliefscope.sdk._integrations.runs import PAUSED, AgentRun, identity_of, is_recording
from beliefscope.sdk._other_spans import expect_model_call
from beliefscope.sdk._scope import Scope, current, in_force
from beliefscope.sdk._wrap import _in_scope

# An output function may hand off to another agent.
_in_output: ContextVar[bool] = ContextVar("beliefscope_output", default=False)


def instrument(target: Any, labels: Labels) -> Any:
    agent = target
    while isinstance(agent, WrapperAgent) and not _is_durable(agent):
        agent = agent.wrapped
    if not isinstance(agent, Agent):
        raise TypeError(f"of Pydantic AI, instrument() takes an Agent, not a {type(agent).__qualname__}")
    _follow_agents()
    relabel(agent, labels)
    return target


@functools.cache
def _follow_agents() -> None:
    """On the class, since the agents that a tool delegates to can't be known before."""
    original: Any = Agent.iter

    @functools.wraps(original)
    def iterate(self: Agent[Any, Any], *args: Any, **options: Any) -> Any:
        _add_capability(self, options)
        return original(self, *args, **options)

    Agent.iter = iterate  # type: ignore[method-assign]


@guarded
def _add_capability(agent: Agent[Any, Any], options: dict[str, Any]) -> None:
    scope, labels = in_force(), getattr(agent, "_beliefscope", None)
    if labels is None and scope and (scope.hosted or _in_output.get()):
        labels = Labels()
    if labels is None or not is_recording(scope):
        return
    own: list[object] = []
    agent.root_capability.apply(own.append)
    if any(map(_is_durable, own)):
        warn_once("durable", "an agent under durable execution is not recorded, since its runs are replayed.")
        return
    options["capabilities"] = [*(options.get("capabilities") or ()), Beliefscope(_Recording(agent, labels))]


def _is_durable(obj: object) -> bool:
    return any(kind.__module__.startswith("pydantic_ai.durable_exec.") for kind in type(obj).__mro__)


class _Recording:
    def __init__(self, agent: Agent[Any, Any], labels: Labels) -> None:
        self._agent, self._labels, self._messages = agent, labels, Messages()
        self._run: AgentRun | None = None

    @guarded
    def begin(self, ctx: RunContext[Any]) -> Scope:
        scope, history = in_force(), self._messages.of(ctx.messages)
        asked = history if ctx.prompt is None else [user_message(ctx.prompt)]
        identity = identity_of(self._labels, self._agent.name or "agent", ctx.deps, scope, ctx.conversation_id)
        self._run = AgentRun.of_framework(identity, asked, scope, ("deps", ctx.deps))
        # Calls that were approved meanwhile are made before the model is next asked.
        if (ctx.messages and ctx.messages[-1].kind == "response" and ctx.messages[-1].tool_calls) or ctx.prompt is None:
            guarded(self._run.dialogue.inherit)(history)
        return self._run.scope

    @guarded
    def hear(self, request: Any) -> None:
        if self._run:
            expect_model_call(self._run.run)
            parameters = request.model_request_parameters
            self._messages.outputs.update(tool.name for tool in parameters.output_tools)
            self._run.dialogue.instruct("\n\n".join(part.content for part in parameters.instruction_parts or ()))
            self._run.dialogue.hear(self._messages.of(request.messages))

    @guarded
    def reply(self, response: Any) -> None:
        if self._run:
            self._run.run.model_calls = 0
            self._run.dialogue.reply(self._messages.of([response]))

    @guarded
    def begin_call(self, ctx: Any, call: Any) -> CallActivity | None:
        tool: Any = (getattr(ctx.tool_manager, "tools", None) or {}).get(call.tool_name)
        while hasattr(tool, "source_tool"):  # toolsets wrap each other's tools
            tool = tool.source_tool
        function = getattr(getattr(getattr(tool, "call_func", None), "__self__", None), "function", None)
        if self._run is None:
            return None
        return self._run.begin_call(call.tool_name, call.args_as_dict(), call.tool_call_id, function)

    @guarded
    def end_call(self, activity: CallActivity, call: Any, result: object, error: BaseException | None) -> None:
        if self._run and signal_of(error) == "pause":
            self._run.put_off(activity, call.tool_call_id)
            return
        if isinstance(result, ToolReturn):
            if result.content:
                self._messages.from_tools.add(repr(result.content))
            result = [result.return_value, result.content] if result.content else result.return_value
        activity.finish(result, error)

    @guarded
    def finish(self, result: Any, error: BaseException | None) -> None:
        answer = None if result is None else result.output
        stopped = isinstance(error, RunCancelled) and not isinstance(error, TimeoutError)
        if stopped or isinstance(answer, DeferredToolRequests):
            answer, error = None, PAUSED
        if self._run:
            self._run.finish(answer, error)


@dataclass
class Beliefscope(AbstractCapability[Any]):
    recording: _Recording

    def get_ordering(self) -> CapabilityOrdering:
        """So that it sees a result as the model will, after the user's own hooks."""
        return CapabilityOrdering(position="outermost")

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Callable[[], Awaitable[Any]]) -> Any:
        scope, token = self.recording.begin(ctx) or current.get(), _in_output.set(False)
        try:
            result = await _in_scope(scope, handler)
        except BaseException as error:
            self.recording.finish(None, error)
            raise
        finally:
            with suppress(ValueError):
                _in_output.reset(token)
        self.recording.finish(result, None)
        return result

    async def prepare_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        self.recording.hear(request_context)
        return request_context

    async def after_model_request(self, ctx: RunContext[Any], *, request_context: Any, response: Any) -> Any:
        self.recording.reply(response)
        return response

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        if (activity := self.recording.begin_call(ctx, call)) is None:
            return await handler(args)
        try:
            result = await _in_scope(activity.scope, lambda: handler(args))
        except BaseException as error:
            self.recording.end_call(activity, call, None, error)
            raise
        self.recording.end_call(activity, call, result, None)
        return result

    async def wrap_output_process(self, ctx: RunContext[Any], *, output_context: Any, output: Any, handler: Any) -> Any:
        token = _in_output.set(True)
        try:
            return await handler(output)
        finally:
            with suppress(ValueError):
                _in_output.reset(token)
