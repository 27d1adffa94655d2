"""`@agent` and `@tool`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, TypeVar, cast, overload

from opentelemetry import trace

from beliefscope.schemas.run import Identity
from beliefscope.schemas.wire import fitted
from beliefscope.sdk import _offline, _process
from beliefscope.sdk._activities import CallActivity, RunActivity
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._export import Exporter
from beliefscope.sdk._guard import explained, guarded, warn_once
from beliefscope.sdk._history import latest_user_text, record_messages
from beliefscope.sdk._other_spans import follow_spans
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._scope import (
    UNRECORDED,
    Scope,
    follow_threads,
    hosted_call,
    in_force,
    live_run,
    scope_of_tool,
    within,
)
from beliefscope.sdk._spans import new_id
from beliefscope.sdk._tool_guard import DriftError, Guard
from beliefscope.sdk._types import types_of
from beliefscope.sdk._watch import Watch, is_history
from beliefscope.sdk._wrap import Function, wrap

F = TypeVar("F", bound=Callable[..., Any])
Label: TypeAlias = str | int | Callable[..., object] | None
Args: TypeAlias = tuple[Any, ...]
Kwargs: TypeAlias = dict[str, Any]

_CONTEXTS = frozenset({"RunContext", "RunContextWrapper", "ToolContext"})
# Attributes of a decorated function, which other decorators pass on: its AgentOptions, and that it is a tool.
AGENT_MARK, TOOL_MARK = "_beliefscope_agent", "_beliefscope_tool"


@dataclass(frozen=True, slots=True)
class AgentOptions:
    """For a replay, which has to work the arguments out from what these made of them."""

    name: str
    request: object
    subject: Label
    conversation: Label


@overload
def agent(function: F, /) -> F: ...
@overload
def agent(
    *,
    name: str | None = None,
    version: str | None = None,
    subject: Label = None,
    conversation: Label = None,
    request: object = None,
    state: object = None,
) -> Callable[[F], F]: ...
def agent(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    version: str | None = None,
    subject: Label = None,
    conversation: Label = None,
    request: object = None,
    state: object = None,
) -> F | Callable[[F], F]:
    """Record each call as a run. Its arguments are the request and its return value is the answer.

    `subject` is who the run is about, and runs of one `conversation` share beliefs and evidence. `request`
    replaces the arguments as the request. `state` is watched from the start, and what it holds then is
    inherited. Each of these four may be a function of the call's arguments.
    """

    def prepare(target: Function) -> Function:
        agent_name, named = fitted(str(name or _name_of(target))), _argument_namer(target)

        @guarded
        def start_run(args: Args, kwargs: Kwargs) -> RunActivity | None:
            scope, exporter = in_force(), _process.exporter()
            if exporter is None or scope is UNRECORDED:
                return None
            follow_threads()
            follow_spans()
            identity = Identity(
                run_id=f"{new_id(16):032x}",
                agent=agent_name,
                project=exporter.settings.project,
                version=_label(version),
                subject=_label(_chosen("subject", subject, args, kwargs)),
                conversation=_label(_chosen("conversation", conversation, args, kwargs)),
            )
            if scope and scope.run:
                identity = _nested(identity, scope.run.identity)
            capture, chosen = Capture(), _chosen("request", request, args, kwargs)
            arguments, history, held = named(args, kwargs), None, None
            if request is None and (held := next((key for key in arguments if is_history(arguments[key])), None)):
                # Only the user's latest words are the request. The rest is context, and some of it is tools' words.
                history = list(arguments[held])
                arguments[held] = latest_user_text(history)
            asked = capture.value(arguments if chosen is None else chosen)
            if request is not None and chosen is None:  # `request=` may be there to keep an argument out
                asked, capture.incomplete = None, "opaque"
            types = types_of(arguments if chosen is None else chosen, asked, capture)
            types = {**(types or {}), "history": held} if history else types
            handover = _begin_call(scope, agent_name, asked, capture)
            run = new_run(identity, exporter, handover)
            watched = (lambda: state(*args, **kwargs)) if inspect.isroutine(state) else state
            run.start(asked, capture.incomplete_request, capture.size, None if state is None else Watch(watched), types)
            if history:
                guarded(record_messages)(run, history, is_argument=True)
            return RunActivity(run, handover)

        follow_spans()
        recorded = wrap(target, start_run, follows_generators=True)
        setattr(recorded, AGENT_MARK, AgentOptions(agent_name, request, subject, conversation))
        return recorded

    return _decorator("agent", function, prepare)


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *,
    name: str | None = None,
    writes: bool | None = None,
    guard: bool = False,
    on_drift: Callable[[DriftError], Any] | None = None,
    guard_timeout: float | None = None,
    if_unreachable: Literal["proceed", "stop"] | None = None,
) -> Callable[[F], F]: ...
def tool(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    writes: bool | None = None,
    guard: bool = False,
    on_drift: Callable[[DriftError], Any] | None = None,
    guard_timeout: float | None = None,
    if_unreachable: Literal["proceed", "stop"] | None = None,
) -> F | Callable[[F], F]:
    """Record each call made in a run, with its result or exception.

    `writes` says whether the tool changes the world. Left out, that is guessed from the tool's name.

    With `guard`, the collector judges each call before it is made. One that follows from drift raises DriftError,
    or gets what `on_drift` returns as its result. With no verdict in `guard_timeout` seconds, it raises
    GuardUnavailable, unless `if_unreachable` is "proceed".
    """
    if if_unreachable not in (None, "proceed", "stop"):
        raise ValueError(f'if_unreachable is "proceed" or "stop", not {if_unreachable!r}')
    if guard_timeout is None:
        # Where a late verdict would stop a sound call, it is worth a longer wait.
        guard_timeout = 2.0 if if_unreachable == "proceed" else 10.0
    if not 0 < guard_timeout <= 3600:
        raise ValueError(f"guard_timeout is a number of seconds up to 3600, not {guard_timeout!r}")
    if not guard and (on_drift or if_unreachable == "stop"):
        raise ValueError("on_drift and if_unreachable need guard=True")
    if on_drift is not None and not callable(on_drift):
        raise TypeError(f"on_drift is a function of the DriftError, not {on_drift!r}")
    does_write = None if writes is None else bool(writes)

    def prepare(target: Function) -> Function:
        tool_name, named = fitted(str(name or _name_of(target))), _argument_namer(target)
        bare, itself = inspect.unwrap(target), _offline.Tool(tool_name, target)
        _offline.tool_names.add(tool_name)

        def own(args: Args, kwargs: Kwargs) -> Kwargs:
            """A framework's context holds the whole run, and its secrets."""
            return {key: each for key, each in named(args, kwargs).items() if type(each).__name__ not in _CONTEXTS}

        def scope_of(args: Args, kwargs: Kwargs) -> Scope | None:
            return scope_of_tool(tool_name, lambda: Capture().value(named(args, kwargs)))

        @guarded
        def start_call(args: Args, kwargs: Kwargs) -> CallActivity | None:
            scope = scope_of(args, kwargs)
            if hosted := hosted_call(scope, tool_name, bare):
                hosted.taken, hosted.call.decorated, hosted.call.writes = True, True, does_write
                return None
            if live_run(scope) is None:
                if scope is not UNRECORDED and Recorder.open_runs:
                    Recorder.stray_calls += 1
                return None
            capture = Capture()
            given = own(args, kwargs) if scope and scope.hosted else named(args, kwargs)
            activity = _begin_call(scope, tool_name, capture.value(given), capture)
            if activity:
                activity.opened.call.decorated, activity.opened.call.writes = True, does_write
            return activity

        def run_tool(*args: Any, **kwargs: Any) -> Any:
            if _offline.was_used and (offline := _offline.in_charge()):
                return offline.call(itself, args, kwargs)
            return target(*args, **kwargs)

        recorded = wrap(target, start_call, follows_generators=False, body=run_tool)
        setattr(recorded, TOOL_MARK, True)
        if not guard:
            return recorded
        options = tool_name, does_write, on_drift, guard_timeout, if_unreachable or "stop"
        return Guard(*options, start_call, own, scope_of, bare).around(recorded)

    return _decorator("tool", function, prepare)


def _decorator(kind: str, function: F | None, prepare: Callable[[Function], Function]) -> F | Callable[[F], F]:
    def decorate(target: F) -> F:
        if isinstance(target, staticmethod | classmethod):
            return cast(F, type(target)(decorate(cast(F, target.__func__))))
        if inspect.isclass(target) or not callable(target):
            raise TypeError(f"@{kind} goes on a function or a method, and its options are keywords; got {target!r}")
        return cast(F, prepare(target))

    return decorate if function is None else decorate(function)


def new_run(identity: Identity, exporter: Exporter, handover: CallActivity | None) -> Recorder:
    _offline.left_behind = None
    if handover:
        handover.opened.call.child_run_id = identity.run_id
    return Recorder(identity, exporter, *_place_in_trace(handover))


def _nested(child: Identity, parent: Identity) -> Identity:
    return replace(
        child,
        subject=child.subject or parent.subject,
        conversation=child.conversation or parent.conversation,
        parent_run_id=parent.run_id,
        root_run_id=parent.root_run_id or parent.run_id,
    )


def _begin_call(scope: Scope | None, name: str, arguments: object, capture: Capture) -> CallActivity | None:
    run = live_run(scope)
    if scope is None or run is None or (opened := run.begin_call(name, arguments, capture.size)) is None:
        return None
    # What follows a framework's call that the guard has stopped isn't inside it.
    stopped = scope.hosted.call if scope.hosted and scope.hosted.call.was_stopped else None
    run.has_own_calls = True
    opened.call.parent_call_id = stopped.parent_call_id if stopped else scope.call_id
    opened.call.incomplete = "cut" if capture.incomplete == "cut" else None
    return CallActivity(run, opened)


def _place_in_trace(handover: CallActivity | None) -> tuple[int, int | None]:
    if handover and handover.scope.run:
        return handover.scope.run.trace, handover.opened.span
    context = trace.get_current_span().get_span_context()
    return (context.trace_id, context.span_id) if context.is_valid else (new_id(16), None)


def _chosen(option: str, choice: object, args: Args, kwargs: Kwargs) -> object:
    if not callable(choice):
        return choice
    try:
        return within(UNRECORDED, choice, *args, **kwargs)
    except Exception as error:
        warn_once(option, f"the function given as {option}= raised {explained(error)}")
        return None


def _label(value: object) -> str | None:
    return None if value is None else fitted(Capture().key(value)) or None


def _name_of(function: Function) -> str:
    name: str = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return function.__qualname__.split(".")[-2:][0] if name == "__call__" else name


def _argument_namer(function: Function) -> Callable[[Args, Kwargs], Kwargs]:
    """Names a call's arguments, less `self`, at a fraction of the cost of `Signature.bind`."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), "args")
    receiver = names[0] if names and names[0] in ("self", "cls") else None

    def named(args: Args, kwargs: Kwargs) -> Kwargs:
        arguments = dict(zip(names, args, strict=False), **kwargs)
        if len(args) > len(names):
            arguments[rest] = args[len(names) :]
        if receiver:
            arguments.pop(receiver, None)
        return arguments

    return named
