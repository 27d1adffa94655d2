"""What the memory integrations share: reads are observations, and writes are belief changes."""

import functools
import inspect
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from beliefscope.schemas.belief import Belief, kind_of
from beliefscope.schemas.context import MemoryTier
from beliefscope.schemas.wire import MAX_STATED_BELIEFS, fitted
from beliefscope.sdk._context import access_memory
from beliefscope.sdk._guard import guarded
from beliefscope.sdk._limits import cut_at
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._scope import UNRECORDED, Scope, in_force, live_run, within
from beliefscope.sdk._watch import Watch
from beliefscope.sdk._wrap import Function, _in_scope

# Gets the run, the call's arguments by name, and its result.
Record: TypeAlias = Callable[[Recorder, dict[str, Any], Any], None]
Hit: TypeAlias = tuple[str, object, MemoryTier]


@dataclass(frozen=True, slots=True)
class _Written:
    beliefs: list[str]
    owners: Mapping[str, object]


_lock = threading.Lock()
_followed: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()
_hooks: weakref.WeakSet[Function] = weakref.WeakSet()
_written: weakref.WeakKeyDictionary[Recorder, dict[str, _Written]] = weakref.WeakKeyDictionary()


def follow(memory: object, records: Mapping[str, Record]) -> None:
    """Hooks go on the class, since a store has slots, and do nothing for its other instances."""
    if _followed.get(id(memory)) is memory:
        return
    with _lock:
        for name, record in records.items():
            method = inspect.getattr_static(type(memory), name, None)
            if inspect.isfunction(method) and method not in _hooks:
                _hooks.add(hook := _hooked(method, record))
                setattr(type(memory), name, hook)
        _followed[id(memory)] = memory


def _hooked(method: Function, record: Record) -> Function:
    """The method runs unrecorded: it may call the others, or a model of its own."""
    signature = inspect.signature(method)

    def scope_for(memory: object) -> Scope | None:
        scope = in_force() if _followed.get(id(memory)) is memory else None
        return scope if live_run(scope) else None

    @guarded
    def memory_access(scope: Scope, args: tuple[Any, ...], kwargs: dict[str, Any], result: object) -> None:
        if run := live_run(scope):
            named = signature.bind(*args, **kwargs).arguments | kwargs
            within(Scope(run, scope.call_id), record, run, named, result)

    def called(*args: Any, **kwargs: Any) -> Any:
        if (scope := scope_for(args[0])) is None:
            return method(*args, **kwargs)
        args = _kept(args)
        result = within(UNRECORDED, method, *args, **kwargs)
        if inspect.iscoroutine(result):  # behind a plain decorator
            return finished(scope, args, kwargs, lambda: result)
        memory_access(scope, args, kwargs, result)
        return result

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        if (scope := scope_for(args[0])) is None:
            return await method(*args, **kwargs)
        args = _kept(args)
        return await finished(scope, args, kwargs, lambda: method(*args, **kwargs))

    async def finished(scope: Scope, args: tuple[Any, ...], kwargs: dict[str, Any], start: Function) -> Any:
        result = await _in_scope(UNRECORDED, start)
        memory_access(scope, args, kwargs, result)
        return result

    def _kept(args: tuple[Any, ...]) -> tuple[Any, ...]:
        """A batch may be an iterator, which can be read only once."""
        return (args[0], list(args[1]), *args[2:]) if "ops" in signature.parameters and len(args) > 1 else args

    return functools.wraps(method)(awaited if inspect.iscoroutinefunction(method) else called)


def read(hits: Iterable[Hit]) -> None:
    """The hits of one search share a step."""
    opens_step = True
    for key, value, tier in hits:
        access_memory("read", key, value, tier, opens_step)
        opens_step &= value is None


def write(
    run: Recorder, key: str, value: object, tier: MemoryTier = "semantic", owners: Mapping[str, object] | None = None
) -> None:
    access_memory("write", key, value, tier)
    reading = Watch(value, name=fitted(f"memory.{key}")).read()
    with run.lock:
        written = _written.setdefault(run, {})
        before = written.get(key, _Written([], {}))
        for name in set(before.beliefs) - reading.values.keys():
            run.beliefs.put(name, None)
        full = len(run.beliefs.now) >= MAX_STATED_BELIEFS
        for name, new in reading.values.items():
            if held := run.beliefs.now.get(name):
                run.beliefs.put(name, held if held.value == new else replace(held, value=new, source=None))
            elif not full:
                run.beliefs.put(name, Belief(name, new, kind_of(name)))
        written[key] = _Written(list(reading.values), owners or before.owners)
        run.note_incomplete(cut_at("stated") if full else reading.incomplete)


def delete(run: Recorder, key: str) -> None:
    access_memory("write", key, None, "semantic")
    with run.lock:
        written = _written.get(run, {}).pop(key, None)
        for name in written.beliefs if written else [fitted(f"memory.{key}")]:
            if written:
                run.beliefs.put(name, None)
            run.step.retractions[name] = "deleted from memory"


def written_for(run: Recorder, owners: Mapping[str, object]) -> list[str]:
    """The keys that this run has written for all of these owners."""
    with run.lock:
        return [key for key, each in _written.get(run, {}).items() if owners.items() <= each.owners.items()]
