"""What every channel is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from beliefscope.collector.alerts.channels.connection import Line
from beliefscope.collector.alerts.wording import one_line
from beliefscope.schemas.alerts import Message

ChannelName = Annotated[str, Field(min_length=1, max_length=80)]


@dataclass(frozen=True, slots=True)
class Outcome:
    """Of one attempt. `text` is shown and logged, so it holds no secret. A `final` failure isn't tried again.

    One that is `particular` says more about the message than about the receiver. One that is `unanswered` may have
    arrived.
    """

    delivered: bool
    text: str
    final: bool = False
    retry_after: float = 0.0
    particular: bool = False
    unanswered: bool = False


class Channel(BaseModel, ABC):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    # The least time between two messages, and whether it is told of an acknowledgement.
    pace: ClassVar[float] = 0.0
    acknowledges: ClassVar[bool] = False

    type: str
    name: ChannelName | None = Field(None, description="To tell it from others on its host.")
    id: str = Field("", max_length=64, description="Set by the server.")
    # As the rules file has it, with its variables not filled in.
    _in_file: dict[str, Any] | None = PrivateAttr(None)

    @property
    def settings(self) -> str:
        return self.model_dump_json(exclude={"id"})

    @property
    def written(self) -> dict[str, Any]:
        """The form in which it may be stored."""
        return self._in_file or self.model_dump(exclude={"id"}, exclude_none=True)

    @property
    @abstractmethod
    def address(self) -> tuple[str, ...]:
        """Who gets its messages, whatever it logs in or signs with. This may hold a secret."""

    @property
    @abstractmethod
    def host_name(self) -> str: ...

    @property
    @abstractmethod
    def destination(self) -> str:
        """Enough to tell it from others, with no secret."""

    @abstractmethod
    def send(self, message: Message, line: Line) -> Outcome:
        """May raise what the network does."""

    def __repr_args__(self) -> list[tuple[str, str]]:
        return [("destination", self.destination)]

    def __str__(self) -> str:
        return f"{self.type} {self.destination}" + (f" ({one_line(self.name, 80)})" if self.name else "")
