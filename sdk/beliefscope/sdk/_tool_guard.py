"""`@tool(guard=True)`: the collector judges a call before it is made. docs/guard.md is the reference."""

import functools
import inspect
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Final, Literal

from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Failure
from beliefscope.sdk import _offline, _process
from beliefscope.sdk._activities import CallActivity
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._checking import ask
from beliefscope.sdk._guard import explained, warn_once
from beliefscope.sdk._scope import Scope, current, hosted_call, in_force, live_run
from beliefscope.sdk._wrap import Begin, Function


class DriftError(Exception):
    """The guard stopped a call of `tool` with these `arguments`, because of `finding`, the first of `findings`."""

    def __init__(self, tool: str, arguments: dict[str, Any], findings: list[Finding]) -> None:
        super().__init__(tool, arguments, findings)
        self.tool, self.arguments, self.findings, self.finding = tool, arguments, findings, findings[0]

    def __str__(self) -> str:
        return f"{self.tool} was not called. {self.finding.summary}"


class GuardUnavailable(Exception):
    """A call of a guarded tool couldn't be judged, and so wasn't made."""


class _Proceed:
    def __repr__(self) -> str:
        return "PROCEED"


PROCEED: Final = _Proceed()

_hook: ContextVar["_Hook | None"] = ContextVar("beliefscope_on_drift", default=None)


# Neither is a @contextmanager, which writes to an exception that passes through it, and so breaks a frozen one.
class _Hook:
    """A task that the hook starts inherits it, so it says itself when it is over."""

    def __init__(self, on_drift: Callable[[DriftError], Any]) -> None:
        self._on_drift, self.is_running = on_drift, True

    def __enter__(self) -> Callable[[DriftError], Any]:
        self._token = _hook.set(self)
        return self._on_drift

    def __exit__(self, *error: object) -> None:
        self.is_running = False
        _hook.reset(self._token)


class _OneScope:
    """On a daemon thread the run is a guess that holds once, and the check and the call must share it."""

    def __enter__(self) -> None:
        scope = current.get()
        self._token = current.set(replace(scope, guessed=None)) if scope and scope.guessed and in_force() else None

    def __exit__(self, *error: object) -> None:
        if self._token:
            current.reset(self._token)


@dataclass(frozen=True, slots=True)
class Guard:
    """`begin` records a call of the tool, and `named` names a call's arguments and `scope_of` finds its run."""

    tool: str
    writes: bool | None
    on_drift: Callable[[DriftError], Any] | None
    timeout: float
    if_unreachable: Literal["proceed", "stop"]
    begin: Begin
    named: Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]
    scope_of: Callable[[tuple[Any, ...], dict[str, Any]], Scope | None]
    function: object

    def around(self, recorded: Function) -> Function:
        if inspect.isgeneratorfunction(recorded) or inspect.isasyncgenfunction(recorded):
            raise TypeError(f"guard=True is for functions and coroutines, and {self.tool} is a generator")
        if inspect.iscoroutinefunction(recorded):
            return functools.wraps(recorded)(self._awaited(recorded))
        if inspect.iscoroutinefunction(self.on_drift):
            raise TypeError(f"on_drift is a coroutine function, so {self.tool} must be one too")
        return functools.wraps(recorded)(self._called(recorded))

    def _called(self, recorded: Function) -> Function:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            deadline = time.monotonic() + self.timeout
            with _OneScope():
                if error := self._objection(self._ask(args, kwargs), deadline, args, kwargs):
                    with self._hook(error) as on_drift:
                        instead = on_drift(error)
                    if instead is not PROCEED:
                        return instead
                return recorded(*args, **kwargs)

        return wrapper

    def _awaited(self, recorded: Function) -> Function:
        async def wrapper(*args: Any, **kwargs: Any) -> Any:
            deadline = time.monotonic() + self.timeout
            with _OneScope():
                asked = self._ask(args, kwargs)
                if not asked.done() and _is_under_asyncio():
                    import asyncio  # it is loaded by now, and is slow to import for those who don't use it

                    waiting = asyncio.wrap_future(asked)
                    waiting.add_done_callback(lambda done: done.cancelled() or done.exception())  # it is read below
                    await asyncio.wait([waiting], timeout=max(deadline - time.monotonic(), 0))
                if error := self._objection(asked, deadline, args, kwargs):
                    with self._hook(error) as on_drift:
                        instead = on_drift(error)
                        instead = await instead if inspect.isawaitable(instead) else instead
                    if instead is not PROCEED:
                        return instead
                return await recorded(*args, **kwargs)

        return wrapper

    def _ask(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Future[list[Finding]]:
        answer: Future[list[Finding]] = Future()
        try:
            if run := live_run(scope := self.scope_of(args, kwargs)):
                assert scope
                arguments = Capture().value(self.named(args, kwargs))
                if hosted := hosted_call(scope, self.tool, self.function):
                    hosted.call.writes = self.writes
                begun = hosted.call.id if hosted else None
                ask(run, self.tool, arguments, self.writes, scope.call_id, self.timeout, answer, begun)
            elif _process.exporter():
                raise LookupError("it was called outside any @agent run")
            elif reason := _process.settings().disabled_by:
                raise LookupError(f"nothing is recorded, because {reason}")
            else:
                warn_once("guard off", "guarded tools run unjudged, since recording has been turned off.")
                answer.set_result([])
        except Exception as error:
            answer.set_exception(error)
        return answer

    def _objection(
        self, asked: Future[list[Finding]], deadline: float, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> DriftError | None:
        try:
            findings = asked.result(max(deadline - time.monotonic(), 0))
        except Exception as error:
            if (offline := _offline.in_charge()) and not offline.lets_run(self.tool):
                return None  # the replay answers or refuses the call, and the tool isn't run
            reason = f"no verdict came in {self.timeout:g} s" if isinstance(error, TimeoutError) else explained(error)
            if self.if_unreachable == "stop":
                self._record_stop(GuardUnavailable, args, kwargs)
                raise GuardUnavailable(f"{self.tool} was not called, since it couldn't be judged: {reason}") from None
            warn_once(f"unjudged {self.tool}", f"{self.tool} went ahead unjudged: {reason}.")
            return None
        if findings:
            self._record_stop(DriftError, args, kwargs)
        return DriftError(self.tool, self.named(args, kwargs), findings) if findings else None

    def _hook(self, error: DriftError) -> "_Hook":
        # A hook that calls a guarded tool, and is stopped again, would otherwise never end.
        if self.on_drift is None or ((outer := _hook.get()) and outer.is_running):
            raise error
        return _Hook(self.on_drift)

    def _record_stop(self, error: type[Exception], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        scope = current.get()
        hosted, activity = hosted_call(scope, self.tool, self.function), self.begin(args, kwargs)
        if hosted and scope and scope.run:
            activity = CallActivity(scope.run, hosted)
        if isinstance(activity, CallActivity):
            activity.opened.call.answered = False
            # Not the finding's words, which would then look like evidence for the drifted value.
            activity.end(None, Failure(error.__name__, "Stopped by the guard."), Capture())


def _is_under_asyncio() -> bool:
    try:
        return sys.modules["asyncio"].get_running_loop() is not None
    except (KeyError, RuntimeError):
        return False
