"""Which run, and which call in it, the current code belongs to."""

import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from beliefscope.sdk._recorder import OpenCall, Recorder


@dataclass(slots=True)
class Scope:
    run: "Recorder | None"
    call_id: str | None = None
    # On a daemon thread, which may be a worker that serves every run. It counts the uses of the scope.
    guessed: Iterator[int] | None = None
    # The call, if a framework began it.
    hosted: "OpenCall | None" = None


# In force while the SDK itself calls the host's code, so that a watched function may use a tool.
UNRECORDED = Scope(None)

current: ContextVar[Scope | None] = ContextVar("beliefscope", default=None)
# The loops on a model client that have asked the code in this context to call tools, each with the scope around it.
awaiting: ContextVar[tuple[tuple["Recorder", Scope | None], ...]] = ContextVar("beliefscope_awaiting", default=())

# Set once a signal is ending the process.
halted = threading.Event()


def stop_if_halted() -> None:
    """The process would be dead by now, so an agent that is still going must call no tool and give no answer."""
    while halted.is_set() and current.get() is not UNRECORDED:
        time.sleep(1)


def in_force() -> Scope | None:
    """The current scope, unless it is a guess that another open run could as well be the answer to."""
    stop_if_halted()
    scope = current.get()
    if scope and scope.run and scope.guessed and next(scope.guessed) and scope.run.has_company():
        return None
    return scope


def scope_of_tool(tool: str, arguments: Callable[[], object]) -> Scope | None:
    """A loop on a model client has no block of code to be in force in, so a call that it waits for finds it."""
    scope = in_force()
    if waiting := awaiting.get():
        given = arguments()
        askers = [run for run, outer in waiting if outer is scope and run.has_asked(tool, given)]
        if len(askers) == 1:
            return Scope(askers[0])
    return scope


def hosted_call(scope: Scope | None, tool: str, function: object) -> "OpenCall | None":
    """The call that a framework has begun of this very tool, which its decorator must not record again."""
    hosted = scope.hosted if scope else None
    return hosted if hosted and not hosted.taken and (hosted.call.tool == tool or hosted.function is function) else None


def live_run(scope: Scope | None) -> "Recorder | None":
    return scope.run if scope and scope.run and not scope.run.finished else None


def within(scope: Scope | None, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = current.set(scope)
    try:
        return function(*args, **kwargs)
    finally:
        current.reset(token)


@functools.cache
def follow_threads() -> None:
    """Carry the scope, and no other context, into new threads and thread pools, which Python doesn't do."""
    ThreadPoolExecutor.submit = _per_task(ThreadPoolExecutor.submit, always=False)  # type: ignore[method-assign]
    _follow_thread_pool()
    start = threading.Thread.start

    @functools.wraps(start)
    def start_in_scope(thread: threading.Thread) -> None:
        _follow_thread_pool()
        if (scope := current.get()) is not None:
            run, carried = thread.run, replace(scope, guessed=count()) if thread.daemon and scope.run else scope

            def run_in_scope() -> None:
                vars(thread).pop("run", None)
                within(carried, run)

            vars(thread)["run"] = run_in_scope
        start(thread)

    threading.Thread.start = start_in_scope  # type: ignore[method-assign,assignment]


def _follow_thread_pool() -> None:
    """That of multiprocessing, which is slow to import. One that is made later starts threads before it gets a task."""
    pool = getattr(sys.modules.get("multiprocessing.pool"), "ThreadPool", None)
    if pool and "apply_async" not in vars(pool):
        for method in ("map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered", "apply_async"):
            setattr(pool, method, _per_task(getattr(pool.__base__, method), always=True))


def _per_task(submit: Callable[..., Any], always: bool) -> Callable[..., Any]:
    """A pool's threads serve many runs, so each task brings its own scope, even if that is none."""

    @functools.wraps(submit)
    def submit_in_scope(pool: object, /, *args: Any, **kwargs: Any) -> Any:
        scope = current.get()
        if args and (scope is not None or always):
            args = (functools.partial(within, scope, args[0]), *args[1:])
        return within(None, submit, pool, *args, **kwargs)

    return submit_in_scope
