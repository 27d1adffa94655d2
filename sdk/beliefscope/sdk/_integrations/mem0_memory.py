"""A mem0 memory, sync or async. A memory's key is its id."""

from typing import Any, TypeVar

from beliefscope.schemas.context import MemoryTier
from beliefscope.sdk._integrations import Labels, memories
from beliefscope.sdk._recorder import Recorder

T = TypeVar("T")

_OWNERS = ("user_id", "agent_id", "run_id")


def instrument(target: T, labels: Labels) -> T:
    if not all(hasattr(target, name) for name in ("add", "search", "get_all")):
        raise TypeError(f"instrument() takes mem0's Memory or AsyncMemory; got {type(target).__qualname__}")
    memories.follow(target, _RECORDS)
    return target


def _items(result: Any) -> list[dict[str, Any]]:
    found = result.get("results", [result]) if isinstance(result, dict) else result or []
    return [item for item in found if isinstance(item, dict) and "id" in item]


def _owners(given: dict[str, Any]) -> dict[str, object]:
    named = {**(given.get("filters") or {}), **given}
    return {name: named[name] for name in _OWNERS if named.get(name)}


def _tier(described: dict[str, Any] | None) -> MemoryTier:
    return "procedural" if described and described.get("memory_type") == "procedural_memory" else "semantic"


def _read(run: Recorder, given: dict[str, Any], result: Any) -> None:
    hits: list[memories.Hit] = []
    for item in _items(result):
        # Scores and hashes differ from search to search, and would look like new facts.
        text, metadata = item.get("memory"), item.get("metadata")
        hits.append((str(item["id"]), {"memory": text, "metadata": metadata} if metadata else text, _tier(metadata)))
    asked = given.get("memory_id") or ".".join(map(str, _owners(given).values())) or "*"
    memories.read(hits or [(str(asked), None, "semantic")])


def _add(run: Recorder, given: dict[str, Any], result: Any) -> None:
    for item in _items(result):
        if item.get("event") == "DELETE":
            memories.delete(run, str(item["id"]))
        elif item.get("event") in ("ADD", "UPDATE") and item.get("memory"):
            memories.write(run, str(item["id"]), item["memory"], _tier(given), _owners(given))


def _update(run: Recorder, given: dict[str, Any], _: object) -> None:
    if text := given.get("text") or given.get("data"):
        memories.write(run, str(given["memory_id"]), text)


def _delete(run: Recorder, given: dict[str, Any], _: object) -> None:
    memories.delete(run, str(given["memory_id"]))


def _delete_all(run: Recorder, given: dict[str, Any], _: object) -> None:
    owners = _owners(given)
    for key in memories.written_for(run, owners) or [".".join(map(str, owners.values())) or "*"]:
        memories.delete(run, key)


_RECORDS: dict[str, memories.Record] = {
    "search": _read,
    "get": _read,
    "get_all": _read,
    "add": _add,
    "update": _update,
    "delete": _delete,
    "delete_all": _delete_all,
    "reset": _delete_all,
}
