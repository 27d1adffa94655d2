"""Marks the spans of other instrumentations whose content the SDK records, so that they make no second run.

Each span carries its own mark, so it doesn't matter which trace it is in or when it arrives.
"""

import functools
import sys
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from beliefscope.sdk._guard import guarded
from beliefscope.sdk._scope import Scope, awaiting, current, live_run

if TYPE_CHECKING:
    from beliefscope.sdk._recorder import Recorder


@dataclass(slots=True, eq=False)
class OpenSpan:
    """`outer` is the span that was open in the same context when it began. Many are never made the current span."""

    span: "weakref.ref[Any]"
    outer: "OpenSpan | None"
    scope: Scope | None
    # The id of the run that has recorded a model call which this span is, or is around.
    recorded_in: str | None = None
    # Whether the run had done something before it began.
    follows_acts: bool = False

    def outwards(self) -> Iterator["OpenSpan"]:
        """Itself and those around it, as far as they haven't ended."""
        each: OpenSpan | None = self
        while each:
            if (span := each.span()) is not None and span.end_time is None:
                yield each
            each = each.outer


@dataclass(slots=True)
class ModelRequest:
    """The latest request of an instrumented client."""

    run_id: str
    started: int
    is_under_way: bool = True


_latest: ContextVar[OpenSpan | None] = ContextVar("beliefscope_span", default=None)
_request: ContextVar[ModelRequest | None] = ContextVar("beliefscope_request", default=None)


def follow_spans() -> None:
    """On the class, since a tracer provider needn't be the global one."""
    if "opentelemetry.sdk.trace" in sys.modules:
        _wrap_spans()


@guarded
def claim(run_id: str) -> None:
    """Note that this run is recording the model call that is about to be made."""
    if latest := _latest.get():
        _verdicts().claim_around(latest, run_id)


@contextmanager
def sending(run_id: str | None) -> Iterator[None]:
    """For a client's request. Its span may be around this, inside it, or made afterwards with an earlier start."""
    _request.set(request := ModelRequest(run_id, time.time_ns()) if run_id else None)
    if run_id:
        claim(run_id)
    try:
        yield
    finally:
        if request:
            request.is_under_way = False


def expect_model_call(run: "Recorder") -> None:
    """For a framework, which makes the call in another task than the one that tells of it."""
    run.model_calls += 1
    claim(run.identity.run_id)


@functools.cache
def _wrap_spans() -> None:
    kind = sys.modules["opentelemetry.sdk.trace"].Span
    start, end = kind.start, kind.end

    @functools.wraps(start)
    def started(span: Any, *args: Any, **kwargs: Any) -> None:
        start(span, *args, **kwargs)
        _note_start(span)

    @functools.wraps(end)
    def ended(span: Any, *args: Any, **kwargs: Any) -> Any:
        _note_end(span)
        return end(span, *args, **kwargs)

    kind.start, kind.end = started, ended


@guarded
def _note_start(span: Any) -> None:
    latest, scope = _latest.get(), current.get()
    if scope and scope.guessed and scope.run and scope.run.has_company():  # a worker, which may serve any run
        scope = None
    opened = OpenSpan(weakref.ref(span), latest and next(latest.outwards(), None), scope)
    if (request := _request.get()) and (request.is_under_way or span.start_time <= request.started):
        opened.recorded_in = request.run_id
    if scope and (run := live_run(scope)):
        opened.follows_acts = bool(run.step.number or run.step.replies)
        if run.model_calls and scope.call_id is None:
            opened.recorded_in = run.identity.run_id
    span._beliefscope = opened
    _latest.set(opened)


@guarded
def _note_end(span: Any) -> None:
    opened: OpenSpan | None = vars(span).pop("_beliefscope", None)
    if opened and (opened.recorded_in or live_run(opened.scope) or awaiting.get()):
        _verdicts().settle(opened, span)
    if opened:
        # Later spans in its context point to it. Where spans overlap, it would otherwise keep all the earlier ones.
        opened.scope, opened.outer = None, opened.outer and next(opened.outer.outwards(), None)


def _verdicts() -> Any:
    """Imported only once there is such a span."""
    from beliefscope.sdk._integrations import span_verdicts

    return span_verdicts
