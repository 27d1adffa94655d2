"""Chat messages, in OpenAI's and Anthropic's shapes."""

from collections import Counter
from dataclasses import dataclass, field

from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Call, Failure
from beliefscope.schemas.text import as_text, parsed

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
    """One turn. `opaque` says that it also held something other than text, such as an image."""

    role: str
    text: str = ""
    asks: list[Ask] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    opaque: bool = False

    def characters(self) -> Counter[str]:
        """How many it adds to each part of the context."""
        sizes = Counter({"instructions" if self.role == "system" else "history": len(self.text)})
        sizes["history"] += sum(len(ask.tool) + len(str(ask.arguments or "")) for ask in self.asks)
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
        return Message("assistant")
    if not isinstance(named, str) or named.strip().lower() not in ROLES:
        raise ValueError("it has no role" if named is None else f"its role {str(named)[:40]!r} is unknown")
    message = Message(ROLES[named.strip().lower()])
    content = raw.get("content")
    if message.role == "tool":
        call_id, tool = _name(raw.get("tool_call_id")), _name(raw.get("name"))
        message.replies.append(Reply(call_id, tool, _result(content), raw.get("status") == "error"))
        return message
    _read_content(raw.get("refusal") if content is None else content, message)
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
        if kind is None:
            texts.append("" if block is None else as_text(block))
        elif kind in ("tool_use", "tool_call", "function_call"):
            message.asks.append(_ask(block))
        elif kind == "tool_result":
            result = _result(block.get("content"))
            message.replies.append(Reply(_name(block.get("tool_use_id")), None, result, bool(block.get("is_error"))))
        elif isinstance(text := block.get("text", block.get("thinking", block.get("refusal"))), str):
            texts.append(text)
        elif kind not in ("reasoning", "redacted_thinking"):
            message.opaque = True
    message.text = "\n".join(text for text in texts if text)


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
