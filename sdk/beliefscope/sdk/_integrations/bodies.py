"""Collectors for the bytes of a reply, where the caller reads them and the library parses nothing."""

from collections.abc import Callable
from typing import Any

from beliefscope.schemas.text import parsed
from beliefscope.sdk._integrations.exchanges import Turn
from beliefscope.sdk._integrations.streams import Collector


class JsonBody:
    def __init__(self, turn: Callable[[Any], Turn]) -> None:
        self._turn, self._read = turn, bytearray()

    def add(self, event: bytes) -> bool:
        self._read += event
        return False

    def turn(self) -> Turn:
        return self._turn(parsed(self._read.decode(errors="replace")))


class EventBody:
    """Server-sent events, each of which both APIs write on one line."""

    def __init__(self, collector: Collector) -> None:
        self._collector, self._rest = collector, b""

    def add(self, event: bytes) -> bool:
        *lines, self._rest = (self._rest + event).split(b"\n")
        events = (parsed(line[5:].decode(errors="replace")) for line in lines if line.startswith(b"data:"))
        return any(self._collector.add(each) for each in events if isinstance(each, dict))

    def turn(self) -> Turn:
        return self._collector.turn()
