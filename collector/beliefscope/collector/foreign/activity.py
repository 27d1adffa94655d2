"""What a span says happened, whichever convention it follows."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import Message
from beliefscope.schemas.run import Failure
from beliefscope.schemas.signals import Signal


@dataclass(slots=True)
class ModelCall:
    """`uses_tools` says that tools were offered or called, which shows even when content doesn't.

    `is_flat` says that each field of each message was an attribute, so that a limit on their number drops messages.
    """

    inputs: list[Message]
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


@dataclass(slots=True, eq=False)
class Activity:
    """`doing` is None for a span that only gives structure. `labels` holds fields of a run's Identity."""

    trace_id: str
    span_id: str
    parent_id: str
    started: int
    ended: int
    doing: Doing | None = None
    labels: dict[str, str] = field(default_factory=dict)
    failure: Failure | None = None
    # How its framework was steered by the exception that ended it, and that exception's message.
    signal: tuple[Signal, str] | None = None
    # It has no parent, or one in another process.
    is_top: bool = False
    is_cut: bool = False
    # The length at which its texts were cut off, if they were.
    cut_at: int | None = None
    capture_switch: str = ""
    service: str = ""
