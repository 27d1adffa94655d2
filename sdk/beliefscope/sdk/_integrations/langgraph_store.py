"""A LangGraph store. An item's key is its namespace and its own key, joined by dots."""

import asyncio
from contextlib import suppress
from typing import Any

from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, PutOp, SearchOp

from beliefscope.sdk._integrations import Labels, memories
from beliefscope.sdk._recorder import Recorder


def instrument(target: BaseStore, labels: Labels) -> BaseStore:
    follow(target)
    return target


def follow(store: BaseStore) -> None:
    memories.follow(store, _RECORDS)


def _key(*parts: object) -> str:
    return ".".join(map(str, parts)) or "*"


def _get(run: Recorder, given: dict[str, Any], item: Any) -> None:
    memories.read([(_key(*given["namespace"], given["key"]), None if item is None else item.value, "semantic")])


def _search(run: Recorder, given: dict[str, Any], items: Any) -> None:
    # The keys weren't known beforehand, so they are a part of what was read.
    hits: list[memories.Hit] = [(_key(*item.namespace, item.key), {item.key: item.value}, "semantic") for item in items]
    memories.read(hits or [(_key(*given["namespace_prefix"]), None, "semantic")])


def _list(run: Recorder, given: dict[str, Any], namespaces: Any) -> None:
    memories.read([(_key(*given.get("prefix") or ()), namespaces or None, "semantic")])


def _put(run: Recorder, given: dict[str, Any], _: object) -> None:
    key = _key(*given["namespace"], given["key"])
    if given.get("value") is None:
        memories.delete(run, key)
    else:
        memories.write(run, key, given["value"])


def _batch(run: Recorder, given: dict[str, Any], results: Any) -> None:
    with suppress(RuntimeError):  # a batching store's own task serves every run, and its callers are recorded
        if (task := asyncio.current_task()) and task is getattr(given["self"], "_task", None):
            return
    for op, result in zip(given["ops"], results, strict=False):
        _OF_OP[type(op)](run, op._asdict(), result)


_OF_OP: dict[type, memories.Record] = {GetOp: _get, SearchOp: _search, ListNamespacesOp: _list, PutOp: _put}
_METHODS = {"get": _get, "search": _search, "list_namespaces": _list, "put": _put, "delete": _put, "batch": _batch}
_RECORDS: dict[str, memories.Record] = {form + name: _METHODS[name] for name in _METHODS for form in ("", "a")}
