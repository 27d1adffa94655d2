"""Which run, and which call in it, the current code belongs to."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from beliefscope.sdk._recorder import Recorder


@dataclass(frozen=True, slots=True)
class Scope:
    run: "Recorder | None"
    call_id: str | None = None


# In force while the SDK itself calls the host's code, so that a watched function may use a tool.
UNRECORDED = Scope(None)

current: ContextVar[Scope | None] = ContextVar("beliefscope", default=None)


def within(scope: Scope | None, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = current.set(scope)
    try:
        return function(*args, **kwargs)
    finally:
        current.reset(token)


@functools.cache
def follow_threads() -> None:
    """Carry the scope, and no other context, into new threads and thread pools, which Python doesn't do."""
    submit: Callable[..., Any] = ThreadPoolExecutor.submit
    start = threading.Thread.start

    @functools.wraps(submit)
    def submit_in_scope(pool: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (scope := current.get()) is None:
            return submit(pool, function, *args, **kwargs)
        # A pool's threads go on to serve other runs, so the task gets the scope and the thread doesn't.
        return within(None, submit, pool, functools.partial(within, scope, function), *args, **kwargs)

    @functools.wraps(start)
    def start_in_scope(thread: threading.Thread) -> None:
        if (scope := current.get()) is not None:
            run = thread.run

            def run_in_scope() -> None:
                vars(thread).pop("run", None)
                within(scope, run)

            vars(thread)["run"] = run_in_scope
        start(thread)

    ThreadPoolExecutor.submit = submit_in_scope  # type: ignore[method-assign,assignment]
    threading.Thread.start = start_in_scope  # type: ignore[method-assign,assignment]
