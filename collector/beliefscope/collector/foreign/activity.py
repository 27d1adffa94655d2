"""A span as it is read: what it says happened, and its place in its trace."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from beliefscope.schemas.chat import Message
from beliefscope.schemas.conventions.doings import Doing
from beliefscope.schemas.run import Failure
from beliefscope.schemas.signals import Signal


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
    # The id of the SDK's run that has its content.
    recorded_in: str | None = None
    # Those of a model call's inputs that a run of an earlier turn holds, in the conversation that its labels name.
    seen_before: Sequence[Message] = ()

    @property
    def order(self) -> tuple[int, int, str]:
        return self.started, self.ended, self.span_id
