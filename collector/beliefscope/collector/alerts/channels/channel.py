"""What every channel is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field

from beliefscope.collector.alerts.channels.connection import Line
from beliefscope.collector.alerts.wording import one_line
from beliefscope.schemas.alerts import Message


@dataclass(frozen=True, slots=True)
class Outcome:
    """Of one attempt. `text` is shown and logged, so it holds no secret. A `final` failure isn't tried again.

    One that is `particular` says more about the message than about the receiver.
    """

    delivered: bool
    text: str
    final: bool = False
    retry_after: float = 0.0
    particular: bool = False


class Channel(BaseModel, ABC):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    # The least time between two messages, and whether it is told of an acknowledgement.
    pace: ClassVar[float] = 0.0
    acknowledges: ClassVar[bool] = False

    type: str
    name: str | None = Field(None, min_length=1, max_length=80, description="To tell it from others on its host.")
    id: str = Field("", max_length=64, description="Set by the server.")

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
