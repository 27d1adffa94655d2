"""What an agent can say about its model's context. Like the other statements, none of it raises."""

from itertools import islice
from numbers import Real
from typing import Any, Literal, get_args

from beliefscope.schemas.context import (
    CONTEXT_PARTS,
    MAX_TOKENS,
    Compaction,
    MemoryAccess,
    MemoryTier,
    SkillLoad,
    memory_source,
    tokens_in,
)
from beliefscope.schemas.run import Observation
from beliefscope.schemas.wire import fitted
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._guard import guarded, warn_once
from beliefscope.sdk._scope import in_force
from beliefscope.sdk._statements import as_key, observe, run_of

_MAX_ITEMS = 100_000


@guarded
def context(
    *,
    instructions: object = None,
    history: object = None,
    tool_results: object = None,
    memory: object = None,
    skills: object = None,
) -> None:
    """Record what the model's context is made of now. Only sizes are sent.

    Each part is its number of tokens, or its content, whose size is then estimated. One that is left out stays as
    it was.
    """
    if run := run_of("context"):
        given = zip(CONTEXT_PARTS, (instructions, history, tool_results, memory, skills), strict=True)
        sizes = {name: (_tokens(part), not _is_count(part)) for name, part in given if _is_usable(part)}
        with run.lock:
            run.context.state(sizes)


@guarded
def memory_read(key: str, value: object, *, tier: MemoryTier = "session") -> None:
    """Record what a memory gave. Outside a tool it is an observation too, so a bad memory can be blamed."""
    access_memory("read", key, value, tier)


@guarded
def memory_write(key: str, value: object, *, tier: MemoryTier = "session") -> None:
    """Record what was put into a memory."""
    access_memory("write", key, value, tier)


@guarded
def skill(name: str, reason: str = "", *, content: object = None) -> None:
    """Record that a skill was loaded, and why. Its `content` counts as instructions, which the agent may follow."""
    if run := run_of("skill"):
        if content is not None:
            observe(content, source="system")
        capture = Capture()
        run.add_event(SkillLoad(as_key(name), capture.key(reason or "")), capture.size)


@guarded
def compaction(before: object = None, after: object = None, *, reason: str = "") -> None:
    """Record that the context was shortened. Each side is a number of tokens, or the content itself.

    Content given as `after` is sent, so that the beliefs which it no longer mentions can be listed.
    """
    if run := run_of("compaction"):
        capture, why = Capture(), Capture().key(reason or "")
        kept = None if _is_count(after) else capture.value(after)
        sizes = (_tokens(side) if _is_usable(side) else None for side in (before, after))
        # Of a text that is cut, nobody can say what it leaves out.
        event = Compaction(next(sizes), next(sizes), None if capture.incomplete == "cut" else kept, why)
        run.add_event(event, len(why) + (0 if event.kept is None else capture.size))


def access_memory(
    op: Literal["read", "write"], key: str, value: object, tier: MemoryTier, opens_step: bool = True
) -> None:
    if not (run := run_of(f"memory_{op}")):
        return
    if tier not in get_args(MemoryTier):
        warn_once("tier", f"memory_{op}() ignored tier={tier!r}; the tiers are {', '.join(get_args(MemoryTier))}.")
        tier = "session"
    capture, scope = Capture(), in_force()
    access = MemoryAccess(op, tier, as_key(key), capture.value(value))
    if op == "read" and value is not None and scope and scope.call_id is None:
        observation = Observation(fitted(memory_source(tier, access.key)), access.value)
        run.observe(observation, capture.size, capture.incomplete, opens_step)
    run.add_event(access, capture.size)


def _is_count(part: object) -> bool:
    return isinstance(part, Real)


def _is_usable(part: Any) -> bool:
    if _is_count(part) and not 0 <= part <= MAX_TOKENS:
        warn_once("tokens", f"the size {part!r} was ignored, since it is no number of tokens.")
        return False
    return part is not None


def _tokens(part: Any) -> int:
    if isinstance(part, list) and part and type(part[0]) is type(part[-1]) is int:  # token ids
        return len(part)
    return int(part) if _is_count(part) else tokens_in(_characters(part))


def _characters(content: object) -> int:
    """Without copying it, since a long context is measured again at every step."""
    capture, total = Capture(), 0
    items: list[Any] = [content]
    for item in items:  # it grows as it is read, up to the limit
        if isinstance(item, str | bytes):
            total += len(item)
        elif type(item) is dict:
            items += islice(item.values(), _MAX_ITEMS - len(items))
        elif item is None or type(item) in (int, float, bool):
            total += 4
        elif isinstance(item, list | tuple):
            items += item[: _MAX_ITEMS - len(items)]
        elif (members := capture.members(item)) is not None:
            items += [value for _, value in members[: _MAX_ITEMS - len(items)]]
        elif isinstance(plain := Capture().value(item), list):
            items += plain[: _MAX_ITEMS - len(items)]
        elif plain is not None:
            total += len(str(plain))
    return total
