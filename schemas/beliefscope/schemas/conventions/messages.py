"""Chat messages as instrumentations write them. What can't be read is marked opaque, and never raises."""

from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import ROLES, Ask, Message, Reply, read_message
from beliefscope.schemas.conventions.attributes import as_name, objects_in
from beliefscope.schemas.text import as_text, parsed

_ASKS = ("tool_call", "server_tool_call")
_BLOCKS = ("text", "tool_use", "tool_result", "image_url", "thinking", "redacted_thinking", "reasoning")
_REPLIES = ("tool_call_response", "server_tool_call_response")


def message_of(raw: Json, role: str) -> Message:
    """`role` is for a message that doesn't say."""
    if not isinstance(raw, dict):
        return _from_parts([{"text": raw}], role)
    if raw.get("role") == "thinking":  # OpenLLMetry gives it a message of its own
        return _from_parts([raw | {"type": "thinking"}], "assistant")
    if "parts" in raw:
        return _from_parts(objects_in(raw["parts"]), ROLES.get(str(raw.get("role")).lower(), role))
    try:
        return read_message(raw | {"role": raw.get("role") or role, "content": _blocks(raw.get("content"))})
    except ValueError:
        return Message("tool", opaque=True)


def _blocks(content: Json) -> Json:
    """An attribute can't hold a list of content blocks, so they come as JSON."""
    if isinstance(content, str) and content.startswith("[{"):
        blocks = objects_in(parsed(content))
        if blocks and all(block.get("type") in _BLOCKS for block in blocks):
            return blocks
    return content


def _from_parts(parts: list[dict[str, Json]], role: str) -> Message:
    message, texts = Message(role), []
    for part in parts:
        kind, call_id, tool = part.get("type"), as_name(part.get("id")), as_name(part.get("name"))
        if kind in _ASKS:
            arguments = part.get("arguments", part.get(kind))
            arguments = (parsed(arguments) if arguments.strip() else {}) if isinstance(arguments, str) else arguments
            message.asks.append(Ask(call_id, tool or "tool", arguments))
        elif kind in _REPLIES:
            message.replies.append(Reply(call_id, tool, part.get("response", part.get("result", part.get(kind)))))
        elif kind in ("reasoning", "thinking") or part.get("thought") is True:
            content = part.get("content")  # OpenLLMetry writes a reasoning item's summary as JSON
            is_json = isinstance(content, str) and content.startswith(("[{", '{"', "[]"))
            message.add_reasoning(parsed(str(content)) if is_json else part)
        elif kind == "compaction" and isinstance(part.get("content"), str):
            message.summary = part["content"]
        elif kind in ("text", "refusal") or (kind is None and "text" in part):
            if content := part.get("content", part.get("text")):
                texts.append(as_text(content))
        else:
            message.opaque = True
    if role == "tool" and texts and not message.replies:
        message.replies = [Reply(None, None, "\n".join(texts))]
    else:
        message.set_text("\n".join(texts))
    return message
