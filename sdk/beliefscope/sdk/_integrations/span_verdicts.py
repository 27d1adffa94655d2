"""Decides whether another instrumentation's span belongs to a run of the SDK's, or to an agent of its own."""

from typing import Any

from beliefscope.schemas.conventions.attributes import RECORDED_IN, Attributes
from beliefscope.schemas.conventions.doings import Doing, Invocation, ModelCall, ToolRun
from beliefscope.schemas.conventions.spans import TELLING, doing_of
from beliefscope.sdk import _offline
from beliefscope.sdk._history import _Tracker
from beliefscope.sdk._integrations.span_contents import doing_in, record
from beliefscope.sdk._other_spans import OpenSpan
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._scope import awaiting, live_run


def claim_around(opened: OpenSpan, run_id: str) -> None:
    """Up to the tool that it happens in, which is another agent's."""
    for each in opened.outwards():
        if isinstance(_kind_of(each), ToolRun):
            break
        each.recorded_in = each.recorded_in or run_id


def settle(opened: OpenSpan, span: Any) -> None:
    """Mark the span, just before it ends, if a run has its content. A run that lacks the content takes it now."""
    if (kind := _kind_of(opened)) is None:
        return
    run_id = opened.recorded_in if isinstance(kind, ModelCall | Invocation) else None
    if run_id is None and (run := live_run(opened.scope)):
        run_id = run.identity.run_id if _is_taken(opened, span, kind, run) else None
    elif run_id is None and isinstance(kind, ToolRun):
        loops = (loop for loop, _ in awaiting.get() if any(ask.tool == kind.tool for ask in loop.asked()))
        run_id = next((loop.identity.run_id for loop in loops), None)
    if run_id:
        span._attributes._dict[RECORDED_IN] = run_id  # a span that is at its limit would refuse it
        if isinstance(kind, ModelCall):
            claim_around(opened, run_id)


def _is_taken(opened: OpenSpan, span: Any, kind: Doing, run: Recorder) -> bool:
    """For a span that began in a run, and that no integration has claimed."""
    around = [(each, _kind_of(each)) for each in opened.outwards() if each.scope and each.scope.run is run]
    in_tool = bool(opened.scope and opened.scope.call_id) or any(isinstance(it, ToolRun) for _, it in around[1:])
    agent = next((each for each, it in around if isinstance(it, Invocation)), None)
    is_unclaimed = agent is not None and agent.recorded_in is None
    if in_tool or run.has_framework:
        # An agent or a loop that the SDK doesn't see is a run of its own. A tool's own prompt is none.
        if is_unclaimed or not isinstance(kind, ModelCall):
            return not is_unclaimed
        return in_tool and not (isinstance(call := doing_in(span), ModelCall) and call.is_an_agents)
    doing = doing_in(span)
    if agent and is_unclaimed and agent.follows_acts and not _goes_on_with(run, doing):
        return False  # the run has been at work itself, and now hands over
    record(run, doing, span)
    return True


def _goes_on_with(run: Recorder, doing: Doing | None) -> bool:
    """Whether a model asks for the run's decorated tools, or has been handed its history."""
    if not isinstance(doing, ModelCall):
        return False
    known = {ask.id for ask in run.history.seen.asks} if isinstance(run.history, _Tracker) else set()
    wanted = {ask.tool for message in doing.outputs for ask in message.asks}
    return bool(wanted & _offline.tool_names) or any(one.id in known for each in doing.inputs for one in each.replies)


def _kind_of(opened: OpenSpan) -> Doing | None:
    """What the span does, without its content."""
    if (span := opened.span()) is None:
        return None
    held = span.attributes
    return doing_of(span.name, Attributes({key: held[key] for key in TELLING if key in held}), [])
