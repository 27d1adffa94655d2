"""The OpenAI Agents SDK. It is followed through its runner and its hooks, so its tracing plays no part."""

import asyncio
import functools
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from agents import Agent, RunHooks, RunState
from agents import tool as tool_module
from agents.lifecycle import RunHooksBase
from agents.run import AgentRunner
from agents.run_internal import tool_execution

from beliefscope.sdk._guard import guarded, warn_once
from beliefscope.sdk._integrations import Labels, relabel
from beliefscope.sdk._integrations.openai_agents_run import Recording, pass_on
from beliefscope.sdk._integrations.runs import PAUSED, is_recording
from beliefscope.sdk._scope import current, in_force
from beliefscope.sdk._wrap import Function, _in_scope

_recording: ContextVar[Recording | None] = ContextVar("beliefscope_agents", default=None)


def instrument(target: Any, labels: Labels) -> Any:
    if not isinstance(target, Agent):
        raise TypeError(f"of the OpenAI Agents SDK, instrument() takes an Agent, not a {type(target).__qualname__}")
    _follow_runner()
    relabel(target, labels)
    pass_on(target)
    return target


@functools.cache
def _follow_runner() -> None:
    """Hooks are told neither of errors nor of pauses, and run in other tasks than the tools do."""
    patches: list[tuple[object, str, Callable[[Function], Function]]] = [
        (AgentRunner, "run", _running),
        (AgentRunner, "run_streamed", _streaming),
        (Agent, "clone", _cloning),
        (tool_execution, "_invoke_function_tool_with_metadata", _invoking),
        (tool_module, "maybe_invoke_function_tool_failure_error_function", _failing),
    ]
    for home, name, patch in patches:
        if original := getattr(home, name, None):
            setattr(home, name, functools.wraps(original)(patch(original)))
        else:
            warn_once(name, f"this version of the OpenAI Agents SDK has no {name}, so its runs are recorded in part.")


@guarded
def _begin(agent: Any, given: object, options: dict[str, Any]) -> Recording | None:
    scope, labels, hooks = in_force(), getattr(agent, "_beliefscope", None), options.get("hooks")
    if labels is None and scope and scope.hosted:  # an agent that a tool calls
        labels = Labels()
    if labels is None or not is_recording(scope) or not isinstance(hooks, RunHooksBase | None):
        return None
    if isinstance(given, RunState) and (resumed := given._current_agent) not in (None, agent):
        agent, labels = resumed, getattr(resumed, "_beliefscope", replace(labels, name=None))
    recording = Recording(agent, labels, given, options, scope)
    options["hooks"] = _Hooks(recording, hooks or RunHooks())
    return recording


def _running(original: Function) -> Function:
    async def run(self: object, starting_agent: object, input: object, **options: Any) -> Any:
        recording = _begin(starting_agent, input, options)
        token = _recording.set(recording)
        try:
            scope = recording.scope if recording else current.get()
            result = await _in_scope(scope, lambda: original(self, starting_agent, input, **options))
        except BaseException as error:
            if recording:
                recording.finish(None, error)
            raise
        finally:
            with suppress(ValueError):  # the garbage collector closes an abandoned coroutine in another context
                _recording.reset(token)
        if recording:
            recording.finish(result, None)
        return result

    return run


def _streaming(original: Function) -> Function:
    def run_streamed(self: object, starting_agent: object, input: object, **options: Any) -> Any:
        recording = _begin(starting_agent, input, options)
        # The run goes on in a task, which copies the context now.
        tokens = _recording.set(recording), current.set(recording.scope if recording else current.get())
        try:
            result = original(self, starting_agent, input, **options)
        except BaseException as error:
            if recording:
                recording.finish(None, error)
            raise
        finally:
            _recording.reset(tokens[0])
            current.reset(tokens[1])
        if recording:
            _finish_with_task(recording, result)
        return result

    return run_streamed


@guarded
def _finish_with_task(recording: Recording, result: Any) -> None:
    @guarded
    def finish(task: asyncio.Task[Any]) -> None:
        error = result._stored_exception or (PAUSED if task.cancelled() else task.exception())
        recording.finish(result, error)

    result.run_loop_task.add_done_callback(finish)


def _cloning(original: Function) -> Function:
    def clone(self: Any, **changes: Any) -> Any:
        copy = original(self, **changes)
        if labels := getattr(self, "_beliefscope", None):
            relabel(copy, replace(labels, name=None) if "name" in changes else labels)
        return copy

    return clone


def _invoking(original: Function) -> Function:
    async def invoke(*args: Any, **kwargs: Any) -> Any:
        recording, context = _recording.get(), kwargs.get("context")
        if not recording or (scope := recording.begin_call(kwargs.get("function_tool"), context)) is None:
            return await original(*args, **kwargs)
        try:
            return await _in_scope(scope, lambda: original(*args, **kwargs))
        except BaseException as error:
            recording.end_call(context, None, error)
            raise

    return invoke


def _failing(original: Function) -> Function:
    """The SDK catches a tool's exception, and gives the model a sentence in its place."""

    def on_failure(*args: Any, **kwargs: Any) -> Any:
        if recording := _recording.get():
            recording.note_failure(kwargs.get("context"), kwargs.get("error"))
        return original(*args, **kwargs)

    return on_failure


class _Hooks(RunHooksBase[Any, Any]):
    """Tells the recording, and then calls the user's own hooks."""

    def __init__(self, recording: Recording, own: RunHooksBase[Any, Any]) -> None:
        self._recording, self._own = recording, own


def _hook(name: str) -> Function:
    async def hook(self: _Hooks, *args: Any, **kwargs: Any) -> Any:
        if told := getattr(self._recording, name, None):
            told(*args, **kwargs)
        return await _in_scope(self._recording.scope, lambda: getattr(self._own, name)(*args, **kwargs))

    return hook


for _name in vars(RunHooksBase):
    if _name.startswith("on_"):
        setattr(_Hooks, _name, _hook(_name))
