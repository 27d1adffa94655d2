"""LangChain's tools, retrievers and models, while a graph's run is in force. At other times these hooks do nothing."""

import functools
from dataclasses import replace
from typing import Any, cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook
from langgraph.types import Command

from beliefscope.schemas.run import Identity, Incomplete, Observation
from beliefscope.schemas.wire import fitted
from beliefscope.sdk._activities import CallActivity
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._decorators import Args, Kwargs
from beliefscope.sdk._export import Exporter
from beliefscope.sdk._guard import guarded
from beliefscope.sdk._history import _entry
from beliefscope.sdk._integrations.langgraph_messages import Transcript
from beliefscope.sdk._integrations.langgraph_state import fields_of, readable, split
from beliefscope.sdk._integrations.runs import host
from beliefscope.sdk._other_spans import expect_model_call
from beliefscope.sdk._recorder import OpenCall, Recorder
from beliefscope.sdk._scope import Scope, current, in_force, live_run
from beliefscope.sdk._wrap import wrap


class CallRecorder(Recorder):
    def __init__(self, identity: Identity, exporter: Exporter, trace: int, parent_span: int | None) -> None:
        super().__init__(identity, exporter, trace, parent_span)
        self.transcript = Transcript(self)
        self.has_framework = True
        self.retrievals: dict[UUID | None, CallActivity] = {}
        self.prompts = 0

    def open_call(self, scope: Scope, tool: str, arguments: object, call_id: str | None) -> CallActivity | None:
        capture = Capture()
        if (opened := self.begin_call(fitted(tool), capture.value(arguments), capture.size, call_id)) is None:
            return None
        opened.call.parent_call_id = scope.call_id
        opened.call.incomplete = "cut" if capture.incomplete == "cut" else None
        return CallActivity(self, opened)

    def end_call(self, opened: OpenCall) -> None:
        call = opened.call
        self.transcript.heard.add([call.result, call.failure and call.failure.message])
        super().end_call(opened)

    def observe(self, observation: Observation, size: int, incomplete: Incomplete | None, opens_step: bool) -> None:
        if observation.source != "system":
            self.transcript.heard.add(observation.content)
        super().observe(observation, size, incomplete, opens_step)

    def discard(self) -> None:
        super().discard()
        self.transcript = Transcript(self)


def outside_tools(scope: Scope | None) -> CallRecorder | None:
    """The graph's run, unless the code is a tool's. A graph or a model in there is the tool's own affair."""
    run = live_run(scope)
    return run if isinstance(run, CallRecorder) and scope and scope.call_id is None else None


class _ToolActivity:
    def __init__(self, run: CallRecorder, activity: CallActivity) -> None:
        self.scope = replace(activity.scope, hosted=activity.opened)
        self.yielded, self.resumed = activity.yielded, activity.resumed
        self._run, self._activity = run, activity

    @guarded
    def finish(self, result: object, error: BaseException | None) -> None:
        if (message := _message_in(result)) is None:
            self._activity.finish(result, error)
        elif self._run.is_open(opened := self._activity.opened):  # unless the guard has stopped it
            entry = _entry(readable(message))
            entry.message.replies[0].fill(opened.call)
            opened.call.incomplete = entry.incomplete or opened.call.incomplete
            opened.size += entry.size
            self._run.end_call(opened)


def _message_in(result: object) -> ToolMessage | None:
    """What the model will be shown. A command that also changes the state says more than its message."""
    if isinstance(result, Command):
        beliefs, histories = split((fields_of(result.update) or {}).items())
        result = None if beliefs or not histories or not histories[0] else histories[0][-1]
    return result if isinstance(result, ToolMessage) else None


@guarded
def _start_tool(args: Args, kwargs: Kwargs) -> _ToolActivity | None:
    scope = in_force()
    if not (scope and isinstance(run := live_run(scope), CallRecorder)):
        return None
    tool, given = args[0], args[1] if len(args) > 1 else kwargs.get("tool_input")
    arguments = (
        tool._filter_injected_args(given) if isinstance(given, dict) else {next(iter(tool.args), "input"): given}
    )
    if (activity := run.open_call(scope, tool.name, arguments, kwargs.get("tool_call_id"))) is None:
        return None
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or type(tool)._run
    host(run, activity.opened, function)
    return _ToolActivity(run, activity)


class _Handler(BaseCallbackHandler):
    run_inline = True
    ignore_chain = ignore_agent = ignore_retry = ignore_custom_event = True

    def get(self) -> "_Handler | None":
        """It is its own context variable, so that it follows the run into threads that LangChain's don't reach."""
        return self if isinstance(live_run(current.get()), CallRecorder) else None

    @guarded
    def on_chat_model_start(self, serialized: Any, messages: list[list[Any]], **kwargs: Any) -> None:
        if run := outside_tools(in_force()):
            with run.lock:
                run.prompts += 1
                expect_model_call(run)
                for prompt in messages:
                    run.transcript.prompt(prompt)

    def on_llm_start(self, serialized: Any, prompts: list[str], **kwargs: Any) -> None:
        self.on_chat_model_start(serialized, [[{"role": "user", "content": prompt}] for prompt in prompts])

    @guarded
    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        if run := outside_tools(in_force()):
            with run.lock:
                run.model_calls = max(run.model_calls - 1, 0)
                for first, *_ in filter(None, response.generations):
                    run.transcript.reply(getattr(first, "message", None) or {"role": "ai", "content": first.text})

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        self.on_llm_end(LLMResult(generations=[]))

    @guarded
    def on_retriever_start(
        self, serialized: Any, query: str, *, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any
    ) -> None:
        if (scope := in_force()) and isinstance(run := live_run(scope), CallRecorder):
            outer = run.retrievals.get(parent_run_id)
            name = kwargs.get("name") or "retriever"
            if activity := run.open_call(outer.scope if outer else scope, name, {"query": query}, None):
                activity.opened.call.writes = False
                run.retrievals[run_id] = activity

    @guarded
    def on_retriever_end(self, documents: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self._end_retrieval(run_id, [{"content": each.page_content, **each.metadata} for each in documents], None)

    @guarded
    def on_retriever_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._end_retrieval(run_id, None, error)

    def _end_retrieval(self, run_id: UUID, result: object, error: BaseException | None) -> None:
        if isinstance(run := live_run(current.get()), CallRecorder) and (activity := run.retrievals.pop(run_id, None)):
            activity.finish(result, error)


@functools.cache
def follow_langchain() -> None:
    # Not by callbacks, which can't set the scope that a tool runs in.
    for name in ("run", "arun"):
        setattr(BaseTool, name, wrap(getattr(BaseTool, name), _start_tool, follows_generators=False))
    register_configure_hook(cast(Any, _Handler()), inheritable=False)
