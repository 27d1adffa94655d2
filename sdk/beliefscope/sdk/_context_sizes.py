"""The size of one run's context, from what the agent states and what its chat history shows."""

from dataclasses import replace
from typing import Any

from beliefscope.schemas.context import ContextSize


class ContextSizes:
    """A part that the agent has stated wins over the estimate from its history."""

    def __init__(self) -> None:
        self.of_history = ContextSize()
        self.compacted = False
        self._stated: dict[str, tuple[int, bool]] = {}
        self._sent = self.of_history

    def state(self, sizes: dict[str, tuple[int, bool]]) -> None:
        """By part: its tokens, and whether they are an estimate."""
        self._stated |= sizes

    def take_change(self) -> ContextSize | None:
        now = self.of_history
        if stated := self._stated:
            guessed = now.estimated and not stated.keys() >= {"instructions", "history", "tool_results"}
            tokens: dict[str, Any] = {part: size for part, (size, _) in stated.items()}
            now = replace(now, **tokens, estimated=guessed or any(estimated for _, estimated in stated.values()))
        if now is self._sent or now == self._sent:
            return None
        self._sent = now
        return now
