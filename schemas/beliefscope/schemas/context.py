"""What a model's context was made of, and what happened to it. Sizes are in tokens."""

from collections import Counter
from dataclasses import dataclass
from typing import Final, Literal, TypeAlias

from beliefscope.schemas.belief import Json

MemoryTier = Literal["in-context", "session", "episodic", "semantic", "procedural"]
CONTEXT_PARTS: Final = ("instructions", "history", "tool_results", "memory", "skills")
MAX_TOKENS: Final = 2**40

# The source of a summary that a run began with. It is evidence only where nothing before it was recorded.
OPENING_SUMMARY: Final = "summary of earlier turns"

_CHARACTERS_A_TOKEN = 4


@dataclass(frozen=True, slots=True)
class ContextSize:
    """A part is null where it wasn't recorded. `estimated` says that some size was worked out from characters."""

    instructions: int | None = None
    history: int | None = None
    tool_results: int | None = None
    memory: int | None = None
    skills: int | None = None
    estimated: bool = False


@dataclass(frozen=True, slots=True)
class MemoryAccess:
    """A read from a memory, or a write to one."""

    op: Literal["read", "write"]
    tier: MemoryTier
    key: str
    value: Json = None


@dataclass(frozen=True, slots=True)
class SkillLoad:
    """A skill was put into the context."""

    name: str
    reason: str = ""
    op: Literal["skill"] = "skill"


@dataclass(frozen=True, slots=True)
class Compaction:
    """The context was shortened. `kept` is all that was left of it, where that is known."""

    before: int | None = None
    after: int | None = None
    kept: Json = None
    reason: str = ""
    op: Literal["compaction"] = "compaction"


ContextEvent: TypeAlias = MemoryAccess | SkillLoad | Compaction


def summarised(summary: str, before: int | None = None, after: int | None = None) -> Compaction:
    return Compaction(before, after, summary, "a summary took the place of earlier messages")


def memory_source(tier: MemoryTier, key: str) -> str:
    """The source of the observation that a read brings."""
    return f"{tier} memory: {key}"


def tokens_in(characters: int) -> int:
    return -(-characters // _CHARACTERS_A_TOKEN)


def estimated_size(characters: Counter[str]) -> ContextSize:
    """Of a chat history, which doesn't tell memory or skills apart from the rest."""
    instructions, history, tool_results = (tokens_in(characters[part]) for part in CONTEXT_PARTS[:3])
    return ContextSize(instructions, history, tool_results, estimated=True)
