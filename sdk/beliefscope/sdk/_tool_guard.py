"""`@tool(guard=True)`: the collector judges a call before it is made. docs/guard.md is the reference."""

import asyncio
import functools
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Final, Literal

from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Failure
from beliefscope.sdk import _process
from beliefscope.sdk._activities import CallActivity
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._checking import ask
from beliefscope.sdk._guard import explained, warn_once
from beliefscope.sdk._scope import in_force, live_run
from beliefscope.sdk._wrap import Begin, Function


class DriftError(Exception):
    """The guard stopped a call of `tool` with these `arguments`, because of `finding`, the first of `findings`."""

    def __init__(self, tool: str, arguments: dict[str, Any], findings: list[Finding]) -> None:
        super().__init__(tool, arguments, findings)
        self.tool, self.arguments, self.findings, self.finding = tool, arguments, findings, findings[0]

    def __str__(self) -> str:
        return f"{self.tool} was not called. {self.finding.summary}"


class GuardUnavailable(Exception):
    """A call couldn't be judged, and its tool says to stop in that case."""


class _Proceed:
    def __repr__(self) -> str:
        return "PROCEED"


PROCEED: Final = _Proceed()

_in_hook: ContextVar[bool] = ContextVar("beliefscope_on_drift", default=False)


@dataclass(frozen=True, slots=True)
class Guard:
    """`begin` records a call of the tool, and `named` names a call's arguments."""

    tool: str
    writes: bool | None
    on_drift: Callable[[DriftError], Any] | None
    timeout: float
    if_unreachable: Literal["proceed", "stop"]
    begin: Begin
    named: Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]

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
            asked = self._ask(args, kwargs)
            if error := self._objection(asked, self.timeout, args, kwargs):
                token = _in_hook.set(True)
                try:
                    instead = self._hook(error, token.old_value is True)
                finally:
                    _in_hook.reset(token)
                if instead is not PROCEED:
                    return instead
            return recorded(*args, **kwargs)

        return wrapper

    def _awaited(self, recorded: Function) -> Function:
        async def wrapper(*args: Any, **kwargs: Any) -> Any:
            asked, left = self._ask(args, kwargs), self.timeout
            if not asked.done() and _is_under_asyncio():
                waiting = asyncio.wrap_future(asked)
                waiting.add_done_callback(lambda done: done.cancelled() or done.exception())  # it is read below
                await asyncio.wait([waiting], timeout=left)
                left = 0
            if error := self._objection(asked, left, args, kwargs):
                token = _in_hook.set(True)
                try:
                    instead = self._hook(error, token.old_value is True)
                    instead = await instead if inspect.isawaitable(instead) else instead
                finally:
                    _in_hook.reset(token)
                if instead is not PROCEED:
                    return instead
            return await recorded(*args, **kwargs)

        return wrapper

    def _ask(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Future[list[Finding]]:
        answer: Future[list[Finding]] = Future()
        try:
            if run := live_run(scope := in_force()):
                assert scope
                arguments = Capture().value(self.named(args, kwargs))
                ask(run, self.tool, arguments, self.writes, scope.call_id, self.timeout, answer)
            elif _process.exporter():
                raise LookupError("it was called outside any @agent run")
            else:  # recording is off
                answer.set_result([])
        except Exception as error:
            answer.set_exception(error)
        return answer

    def _objection(
        self, asked: Future[list[Finding]], wait: float, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> DriftError | None:
        try:
            findings = asked.result(wait)
        except Exception as error:
            reason = f"no verdict came in {self.timeout:g} s" if isinstance(error, TimeoutError) else explained(error)
            if self.if_unreachable == "stop":
                self._record_stop(GuardUnavailable, args, kwargs)
                raise GuardUnavailable(f"{self.tool} was not called, since it couldn't be judged: {reason}") from None
            warn_once(f"unjudged {self.tool}", f"{self.tool} went ahead unjudged: {reason}.")
            return None
        if findings:
            self._record_stop(DriftError, args, kwargs)
        return DriftError(self.tool, self.named(args, kwargs), findings) if findings else None

    def _hook(self, error: DriftError, is_nested: bool) -> Any:
        # A hook that calls a guarded tool, and is stopped again, would otherwise never end.
        if self.on_drift is None or is_nested:
            raise error
        return self.on_drift(error)

    def _record_stop(self, error: type[Exception], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if isinstance(activity := self.begin(args, kwargs), CallActivity):
            activity.opened.call.answered = False
            # Not the finding's words, which would then look like evidence for the drifted value.
            activity.end(None, Failure(error.__name__, "Stopped by the guard."), Capture())


def _is_under_asyncio() -> bool:
    try:
        return asyncio.get_running_loop() is not None
    except RuntimeError:
        return False
