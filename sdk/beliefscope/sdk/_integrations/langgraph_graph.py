"""A compiled LangGraph graph. Every way to run one goes through its `stream` or `astream`."""

import functools
from collections.abc import Callable
from dataclasses import replace
from types import MethodType
from typing import Any

from langgraph.pregel import Pregel
from langgraph.pregel._loop import PregelLoop

from beliefscope.schemas.run import Identity
from beliefscope.schemas.signals import signal_of
from beliefscope.sdk import _process
from beliefscope.sdk._activities import RunActivity
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._decorators import Args, Kwargs, _chosen, _label, _place_in_trace
from beliefscope.sdk._guard import guarded
from beliefscope.sdk._integrations import Labels, relabel
from beliefscope.sdk._integrations.langgraph_calls import follow_langchain, outside_tools
from beliefscope.sdk._integrations.langgraph_state import request_of
from beliefscope.sdk._integrations.langgraph_steps import GraphRun
from beliefscope.sdk._integrations.runs import PAUSED, hand_over, identity_of
from beliefscope.sdk._scope import UNRECORDED, Scope, follow_threads, in_force
from beliefscope.sdk._wrap import wrap

Graph = Pregel[Any, Any, Any, Any]


def instrument(target: Graph, labels: Labels) -> Graph:
    if not isinstance(target, Pregel):
        raise TypeError(f"a {type(target).__name__} can't be instrumented; instrument the graph where it is compiled")
    _follow_loops()
    follow_langchain()
    if relabel(target, labels):
        methods = {name: wrap(getattr(type(target), name), _start_run, False) for name in ("stream", "astream")}
        vars(target).update({name: MethodType(method, target) for name, method in {**methods, "copy": _copy}.items()})
    return target


def _copy(graph: Graph, update: dict[str, Any] | None = None) -> Graph:
    """`with_config` builds a new graph through this."""
    return instrument(type(graph).copy(graph, update), vars(graph)["_beliefscope"])


class _GraphActivity:
    """What a stream yields depends on its mode, so the answer is taken from the state."""

    def __init__(self, run: GraphRun, activity: RunActivity) -> None:
        self.scope, self.resumed = activity.scope, activity.resumed
        self._run, self._activity = run, activity

    @guarded
    def yielded(self, item: object) -> None:
        if self._activity._handover:
            self._activity._handover.suspend()

    def finish(self, result: object, error: BaseException | None) -> None:
        answer = self._run.conclude()
        if self._run.paused:
            error = PAUSED
        self._activity.finish(None if isinstance(error, Exception) and not signal_of(error) else answer, error)


@guarded
def _start_run(args: Args, kwargs: Kwargs) -> _GraphActivity | None:
    scope, exporter = in_force(), _process.exporter()
    if exporter is None or scope is UNRECORDED or outside_tools(scope):  # a subgraph is a part of its parent's run
        return None
    follow_threads()
    given = dict(zip(("graph", "input", "config"), args, strict=False), **kwargs)
    identity = _identity(given["graph"], given.get("input"), given.get("config") or {}, scope)
    capture = Capture()
    request = capture.value(request_of(given.get("input")))
    if handover := hand_over(scope, identity.agent, request):
        handover.opened.call.child_run_id = identity.run_id
    run = GraphRun(identity, exporter, *_place_in_trace(handover))
    run.prepare(request, capture)
    return _GraphActivity(run, RunActivity(run, handover))


def _identity(graph: Graph, given: object, passed: dict[str, Any], scope: Scope | None) -> Identity:
    labels: Labels = vars(graph)["_beliefscope"]
    own: dict[str, Any] = dict(graph.config or {})
    config = {**own, **passed, "configurable": {**own.get("configurable", {}), **passed.get("configurable", {})}}
    subject, conversation = (
        _label(_chosen(option, getattr(labels, option), (given, config), {})) for option in ("subject", "conversation")
    )
    # A hand-over shares its parent's evidence, unless that would part it from the earlier runs of its thread.
    parent = scope.run.identity if scope and scope.run else None
    if conversation is None and (parent is None or (graph.checkpointer and not parent.conversation)):
        conversation = _label(config["configurable"].get("thread_id", config.get("thread_id")))
    return identity_of(replace(labels, subject=subject, conversation=conversation), graph.get_name(), None, scope)


@functools.cache
def _follow_loops() -> None:
    """No callback is told the state, and asking for it in the stream would change what the caller gets."""
    first, tick, leave = (getattr(PregelLoop, name) for name in ("_first", "tick", "_suppress_interrupt"))

    def tell(event: Callable[..., None], *args: object) -> None:
        if run := outside_tools(in_force()):
            event(run, *args)

    @functools.wraps(first)
    def before_input(loop: PregelLoop, *args: Any, **kwargs: Any) -> Any:
        tell(GraphRun.enter_graph, loop)
        return first(loop, *args, **kwargs)

    @functools.wraps(tick)
    def before_nodes(loop: PregelLoop, *args: Any, **kwargs: Any) -> Any:
        if goes_on := tick(loop, *args, **kwargs):
            tell(GraphRun.enter_nodes, loop)
        return goes_on

    @functools.wraps(leave)
    def on_exit(loop: PregelLoop, kind: object, error: object, traceback: object) -> Any:
        tell(GraphRun.leave_graph, loop, error)
        return leave(loop, kind, error, traceback)

    for name, hook in (("_first", before_input), ("tick", before_nodes), ("_suppress_interrupt", on_exit)):
        setattr(PregelLoop, name, hook)
