"""The things that a span can say happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import Message


@dataclass(slots=True)
class ModelCall:
    """`uses_tools` says that tools were offered or called, which shows even when content doesn't.

    `is_flat` says that each field of each message was an attribute, so that a limit on their number drops messages.
    """

    inputs: Sequence[Message]
    outputs: list[Message]
    uses_tools: bool = False
    is_flat: bool = False

    @property
    def has_content(self) -> bool:
        return any(
            each.text or each.summary or any(reply.content is not None for reply in each.replies)
            for each in self.inputs
        )

    @property
    def is_an_agents(self) -> bool:
        return self.uses_tools or any(each.asks for each in (*self.outputs, *self.inputs))

    @property
    def begins_midway(self) -> bool:
        """Whether the prompt opens with a result, as it does where the server holds the history."""
        first = next((each for each in self.inputs if each.role != "system"), None)
        return first is not None and bool(first.replies) and not first.asks

    @property
    def is_answer(self) -> bool:
        return bool(self.outputs) and not any(message.asks for message in self.outputs)


@dataclass(slots=True)
class ToolRun:
    tool: str
    id: str | None = None
    arguments: Json = None
    result: Json = None


@dataclass(slots=True)
class Retrieval:
    source: str
    query: Json
    documents: Json


@dataclass(slots=True)
class MemoryUse:
    """`records` is by id."""

    op: Literal["read", "write", "delete"]
    store: str
    records: dict[str, Json]


@dataclass(slots=True)
class Invocation:
    """One call of an agent."""

    name: str | None
    request: Json = None
    answer: Json = None


Doing: TypeAlias = ModelCall | ToolRun | Retrieval | MemoryUse | Invocation
