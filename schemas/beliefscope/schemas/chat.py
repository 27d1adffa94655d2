"""Chat messages, in OpenAI's and Anthropic's shapes."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Call, Failure
from beliefscope.schemas.summaries import split_summary
from beliefscope.schemas.text import as_text, parsed
from beliefscope.schemas.thinking import split_thinking

ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
}

_TEXT_BLOCKS = ("text", "input_text", "output_text")
_THINKING_BLOCKS = ("thinking", "reasoning", "redacted_thinking", "reasoning_content", "reasoning_text", "thought")
# Providers often give the same reasoning under several of these names.
_THINKING_FIELDS = ("reasoning_content", "reasoning", "thinking", "thinking_blocks", "reasoning_details")
_THINKING_TEXTS = ("thinking", "text", "content", "reasoning", "summary", "reasoning_content", "reasoningText")


@dataclass(frozen=True, slots=True)
class Ask:
    """A tool call that a model asked for."""

    id: str | None
    tool: str
    arguments: Json


@dataclass(frozen=True, slots=True)
class Reply:
    """A tool's result."""

    id: str | None
    tool: str | None
    content: Json
    failed: bool = False

    def fill(self, call: Call) -> None:
        if self.failed:
            call.failure = Failure("ToolError", as_text(self.content))
        else:
            call.result = self.content


@dataclass(slots=True)
class Message:
    """One turn. `opaque` says that it also held something other than text, such as an image.

    `text` has neither the model's `reasoning` nor a `summary` that stands in for earlier messages.
    """

    role: str
    text: str = ""
    asks: list[Ask] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    opaque: bool = False
    summary: str = ""
    # Out of the repr, by which a message is known again: it often comes back without its reasoning.
    reasoning: str = field(default="", repr=False)
    # What a reader has worked out from a message that no longer changes. A copy starts without it.
    facts: Any = field(default=None, init=False, repr=False, compare=False)

    def set_text(self, text: str) -> None:
        """Set `text`, less the thinking or the summary that is written into it."""
        if self.role == "assistant":
            self.text, thought = split_thinking(text)
            self.add_reasoning(thought)
        else:
            self.text, summary = split_summary(self.role, text)
            self.summary = summary or self.summary

    def as_summary(self) -> "Message":
        return replace(self, text="", summary=self.text)

    def add_reasoning(self, held: Json) -> None:
        if (thought := _thought_in(held)) not in self.reasoning:
            self.reasoning = f"{self.reasoning}\n{thought}".lstrip()

    def characters(self) -> Counter[str]:
        """How many it adds to each part of the context."""
        sizes = Counter({"instructions" if self.role == "system" else "history": len(self.text)})
        sizes["history"] += len(self.summary) + sum(len(ask.tool) + len(str(ask.arguments or "")) for ask in self.asks)
        sizes["tool_results"] += sum(len(str(reply.content or "")) for reply in self.replies)
        return sizes


def read_message(raw: Json) -> Message:
    """Raises ValueError, with the reason, for anything that is no chat message."""
    if not isinstance(raw, dict):
        raise ValueError("it is not an object")
    named = raw.get("role", raw.get("type"))
    if named == "function_call":
        return Message("assistant", asks=[_ask(raw)])
    if named == "function_call_output":
        return Message("tool", replies=[Reply(_name(raw.get("call_id")), None, _result(raw.get("output")))])
    if named == "reasoning":
        return Message("assistant", reasoning=_thought_in(raw))
    if not isinstance(named, str) or named.strip().lower() not in ROLES:
        raise ValueError("it has no role" if named is None else f"its role {str(named)[:40]!r} is unknown")
    message = Message(ROLES[named.strip().lower()])
    content = raw.get("content")
    if message.role == "tool":
        call_id, tool = _name(raw.get("tool_call_id")), _name(raw.get("name"))
        message.replies.append(Reply(call_id, tool, _result(content), raw.get("status") == "error"))
        return message
    _read_content(raw.get("refusal") if content is None else content, message)
    if message.role == "assistant" and not message.reasoning:
        extra = raw["additional_kwargs"] if isinstance(raw.get("additional_kwargs"), dict) else {}
        thoughts = (_thought_in(holder.get(key)) for holder in (raw, extra) for key in _THINKING_FIELDS)
        message.reasoning = next(filter(None, thoughts), "")
    asks = raw.get("tool_calls") or ([raw["function_call"]] if raw.get("function_call") else [])
    if not isinstance(asks, list):
        raise ValueError("its tool_calls is not a list")
    # LangChain has a call both among the blocks and in tool_calls, where a streamed one is whole.
    listed = [_ask(ask) for ask in asks]
    known = {ask.id for ask in listed}
    message.asks = [ask for ask in message.asks if ask.id not in known] + listed
    return message


def _read_content(content: Json, message: Message) -> None:
    texts = []
    for block in content if isinstance(content, list) else [content]:
        kind = block.get("type") if isinstance(block, dict) else None
        if kind in _THINKING_BLOCKS or (isinstance(block, dict) and block.get("thought") is True):
            message.add_reasoning(block)
        elif kind is None:
            is_part = isinstance(block, dict) and block.keys() <= {"text", "thought", "thoughtSignature"}
            texts.append("" if block is None else as_text(block.get("text", "") if is_part else block))
        elif kind == "compaction" and isinstance(block.get("content"), str):
            message.summary = block["content"]
        elif kind in ("tool_use", "tool_call", "function_call"):
            message.asks.append(_ask(block))
        elif kind == "tool_result":
            result = _result(block.get("content"))
            message.replies.append(Reply(_name(block.get("tool_use_id")), None, result, bool(block.get("is_error"))))
        elif isinstance(text := block.get("text", block.get("refusal")), str):
            texts.append(text)
        else:
            message.opaque = True
    message.set_text("\n".join(text for text in texts if text))


def _thought_in(held: Json, depth: int = 0) -> str:
    """Return the readable text of a block, a field or an item of reasoning. An encrypted one has none."""
    if isinstance(held, dict) and depth < 4:
        return next(filter(None, (_thought_in(held.get(key), depth + 1) for key in _THINKING_TEXTS)), "")
    if isinstance(held, list) and depth < 4:
        return "\n".join(filter(None, (_thought_in(each, depth + 1) for each in held)))
    return held.strip() if isinstance(held, str) else ""


def _ask(raw: Json) -> Ask:
    function = (raw.get("function") or raw.get("custom") or raw) if isinstance(raw, dict) else None
    if not isinstance(function, dict) or not (tool := _name(function.get("name"))):
        raise ValueError("one of its tool calls has no name")
    arguments = next((function[key] for key in ("arguments", "input", "args") if key in function), None)
    if isinstance(arguments, str):
        arguments = parsed(arguments) if arguments.strip() else {}
    return Ask(_name(raw.get("call_id")) or _name(raw.get("id")), tool, arguments)


def _result(content: Json) -> Json:
    blocks = content if isinstance(content, list) else []
    if blocks and all(isinstance(block, dict) and block.get("type") in _TEXT_BLOCKS for block in blocks):
        return "\n".join(as_text(block.get("text", "")) for block in blocks)
    return content


def _name(value: Json) -> str | None:
    return None if value in (None, "") else str(value)
