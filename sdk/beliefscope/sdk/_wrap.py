"""Wraps functions, coroutines and both kinds of generator, so that each stays what it was."""

import functools
import inspect
import sys
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import suppress
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, Protocol, TypeAlias

from beliefscope.sdk._scope import Scope, current, within


class Activity(Protocol):
    """A run or a call in progress. None of these methods raises."""

    scope: Scope

    def yielded(self, item: object) -> None: ...

    def resumed(self) -> None: ...

    def finish(self, result: object, error: BaseException | None) -> None: ...


Function: TypeAlias = Callable[..., Any]
Begin: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], Activity | None]


def wrap(function: Function, begin: Begin, follows_generators: bool, body: Function | None = None) -> Function:
    """`follows_generators` says that a generator which a plain function returns is the rest of its work.

    `body` is called in the function's place, and gives what that would: a value, a coroutine or a generator.
    """
    # An instance with `__call__` is of the kind that this method is.
    forms = (function, type(function).__call__)
    body = body or function
    if any(map(inspect.isasyncgenfunction, forms)):
        wrapper = _async_generator(body, begin)
    elif any(map(inspect.isgeneratorfunction, forms)):
        wrapper = _generator(body, begin)
    elif any(map(inspect.iscoroutinefunction, forms)):
        wrapper = _coroutine(body, begin, follows_generators)
    else:
        wrapper = _plain(body, begin, follows_generators)
    return functools.wraps(function)(wrapper)


def _plain(function: Function, begin: Begin, follows_generators: bool) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (activity := begin(args, kwargs)) is None:
            return function(*args, **kwargs)
        token = current.set(activity.scope)
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            activity.finish(None, error)
            raise
        finally:
            current.reset(token)
        kind = type(result)
        if kind is CoroutineType or (follows_generators and kind in (GeneratorType, AsyncGeneratorType)):
            return _continued(activity, result)
        activity.finish(result, None)
        return result

    return wrapper


def _continued(activity: Activity, rest: Any) -> Any:
    """The activity goes on in what was returned, as it does behind someone's plain decorator."""
    wrappers: dict[type, Callable[[Function, Begin], Function]] = {
        CoroutineType: _coroutine,
        GeneratorType: _generator,
        AsyncGeneratorType: _async_generator,
    }

    def begin(_args: object, _kwargs: object) -> Activity:
        dropped.detach()
        return activity

    continued = wrappers[type(rest)](lambda: rest, begin)()
    dropped = weakref.finalize(continued, activity.finish, None, GeneratorExit())
    return continued


def _coroutine(function: Function, begin: Begin, follows_generators: bool = False) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (activity := begin(args, kwargs)) is None:
            return await function(*args, **kwargs)
        try:
            result = await _in_scope(activity.scope, lambda: function(*args, **kwargs))
        except BaseException as error:
            activity.finish(None, error)
            raise
        if follows_generators and type(result) in (GeneratorType, AsyncGeneratorType):
            return _continued(activity, result)
        activity.finish(result, None)
        return result

    return wrapper


async def _in_scope(scope: Scope | None, start: Callable[[], Awaitable[Any]]) -> Any:
    token = current.set(scope)
    try:
        return await start()
    finally:
        with suppress(ValueError):  # the garbage collector closes an abandoned coroutine in another context
            current.reset(token)


def _generator(function: Function, begin: Begin) -> Function:
    # The scope is set for each resumption alone: a server may advance a generator from a new thread each time.
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        inner = function(*args, **kwargs)
        if (activity := begin(args, kwargs)) is None:
            return (yield from inner)
        advance, sent = inner.send, None
        try:
            while True:
                item = within(activity.scope, advance, sent)
                activity.yielded(item)
                try:
                    advance, sent = inner.send, (yield item)
                except GeneratorExit:
                    within(activity.scope, inner.close)
                    raise
                except BaseException as thrown:
                    advance, sent = inner.throw, thrown
                activity.resumed()
        except StopIteration as stop:
            activity.finish(stop.value, None)
            return stop.value
        except BaseException as error:
            activity.finish(None, error)
            raise

    return wrapper


def _async_generator(function: Function, begin: Begin) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*args, **kwargs)
        activity = begin(args, kwargs) or _Unrecorded()
        advance = functools.partial(_first_step, inner)
        try:
            while True:
                item = await _in_scope(activity.scope, advance)
                activity.yielded(item)
                try:
                    advance = functools.partial(inner.asend, (yield item))
                except GeneratorExit:
                    await _in_scope(activity.scope, inner.aclose)
                    raise
                except BaseException as thrown:
                    advance = functools.partial(inner.athrow, thrown)
                activity.resumed()
        except StopAsyncIteration:
            activity.finish(None, None)
        except BaseException as error:
            activity.finish(None, error)
            raise

    return wrapper


def _first_step(inner: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    # The wrapper closes this generator. An event loop that knew of it would close it too, at the same time.
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


class _Unrecorded:
    """Stands in for an activity, since an async generator can't `yield from`."""

    def __init__(self) -> None:
        self.scope = current.get() or Scope(None)

    def yielded(self, item: object) -> None:
        pass

    def resumed(self) -> None:
        pass

    def finish(self, result: object, error: BaseException | None) -> None:
        pass
