"""What a sender of spans may write."""

from dataclasses import dataclass

from beliefscope.collector.store import SpanRow


class Denied(Exception):
    """`status` is 401 or 403, and the message is a sentence for the sender."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class Sender:
    """With a `project`, that is where spans go that name none, or the default one."""

    project: str | None = None

    def admitted(self, rows: list[SpanRow], rejections: list[str]) -> list[SpanRow]:
        """It adds a reason for each row that it leaves out, or raises Denied."""
        return rows


ANYONE = Sender()
