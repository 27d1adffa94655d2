"""Pydantic AI's messages in the shapes that the SDK reads."""

from collections.abc import Iterator, Sequence
from typing import Any

from beliefscope.schemas.run import RETRY_REQUESTED

_UNREADABLE = {"type": "file"}


class Messages:
    def __init__(self) -> None:
        # An output tool is how the model gives its answer, and no call. The default one may be in any history.
        self.outputs = {"final_result"}
        # What a tool sends beside its result reaches the model as a message of the user's.
        self.from_tools: set[str] = set()

    def of(self, messages: Sequence[Any]) -> list[object]:
        found: list[object] = []
        for message in messages:
            if message.kind == "response":
                found.append({"role": "assistant", "content": list(self._blocks(message.parts))})
            else:
                found += self._sent(message.parts)
        return found

    def _sent(self, parts: Sequence[Any]) -> Iterator[object]:
        for part in parts:
            kind, tool = part.part_kind, getattr(part, "tool_name", None)
            if tool in self.outputs:
                continue
            if tool and kind in ("tool-return", "retry-prompt"):
                outcome, content = getattr(part, "outcome", "retried"), part.content
                if outcome == "retried" and isinstance(content, str):  # and not a list of what failed validation
                    outcome, content = "success", RETRY_REQUESTED + content
                yield {"role": "tool", "tool_call_id": part.tool_call_id, "name": tool} | {
                    "content": content,
                    "status": "success" if outcome == "success" else "error",
                }
            elif kind in ("system-prompt", "retry-prompt", "retry-feedback"):
                yield {
                    "role": "system",
                    "content": part.content if isinstance(part.content, str) else str(part.content),
                }
            elif kind == "user-prompt" and not (self.from_tools and repr(part.content) in self.from_tools):
                yield user_message(part.content)

    def _blocks(self, parts: Sequence[Any]) -> Iterator[object]:
        for part in parts:
            kind = part.part_kind
            if kind in ("text", "thinking"):
                yield {"type": kind, "text": part.content}
            elif kind == "compaction" and isinstance(part.content, str):
                yield {"type": kind, "content": part.content}
            elif kind in ("tool-call", "builtin-tool-call"):
                if part.tool_name not in self.outputs:
                    yield {
                        "type": "tool_use",
                        "id": part.tool_call_id,
                        "name": part.tool_name,
                        "input": part.args or {},
                    }
            elif kind == "builtin-tool-return":
                yield {"type": "tool_result", "tool_use_id": part.tool_call_id, "content": part.content}
                if part.provider_name == "openai":  # which doesn't show what its searches found
                    yield _UNREADABLE
            else:
                yield _UNREADABLE


def user_message(content: Any) -> object:
    items: list[Any] = (
        [content] if isinstance(content, str) else [each for each in content if _kind(each) != "cache-point"]
    )
    texts = [each.content if _kind(each) == "text-content" else each for each in items]
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else _UNREADABLE for each in texts]
    return {"role": "user", "content": blocks}


def _kind(item: object) -> str | None:
    return getattr(item, "kind", None)
