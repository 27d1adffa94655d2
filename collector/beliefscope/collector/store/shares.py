"""How runs are split between workers. Those that are analysed together, by their context, go to the same one."""

import zlib
from typing import NamedTuple


class Share(NamedTuple):
    """`part` counts from 1."""

    part: int
    parts: int

    def __str__(self) -> str:
        return f"{self.part}/{self.parts}"

    def holds(self, context: str) -> bool:
        return zlib.crc32(context.encode()) % self.parts == self.part - 1

    def on(self, conversation: str, context: str) -> str:
        """The same in SQL, for these two expressions."""
        name = f"if({conversation} != '', concat('conversation:', {conversation}), {context})"
        return f"CRC32({name}) % {self.parts:d} = {self.part - 1:d}"


WHOLE = Share(1, 1)
