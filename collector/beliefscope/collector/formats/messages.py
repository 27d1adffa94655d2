"""One entry of a saved history, in any maker's form, as plain messages."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from beliefscope.collector.formats import responses, shapes
from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import Message, read_message

_PICTURES = ("image", "image_url", "input_image")


def messages_of(raw: Json) -> list[Message]:
    """Raises ValueError with the reason."""
    raw = shapes.opened(raw)
    if (found := shapes.message_in(raw)) is None and (response := shapes.response_in(raw)):
        return [message for each in response[1] for message in messages_of(each)]
    if found and responses.is_item(found):
        return [_without_pictures(message) for message in responses.read_item(found)]
    return [_without_pictures(message) for message in _turns(found or raw)]


def _turns(raw: Json) -> Iterator[Message]:
    """A model that ran tools on its maker's side has their calls and results inside one message."""
    content = raw.get("content") if isinstance(raw, dict) else None
    if not isinstance(content, list) or raw.get("role") not in ("assistant", "ai") or not any(map(_is_hosted, content)):
        yield read_message(raw)
        return
    blocks = [block for block in content if _kind(block) not in ("function_call", "tool_call")]
    for is_hosted, group in groupby(blocks, _is_hosted):
        if is_hosted:
            yield from (message for block in group for message in _hosted(block))
        else:
            yield read_message({"role": "assistant", "content": [each for each in group if _kind(each) != "tool_use"]})
    asks = [block for block in content if _kind(block) in ("function_call", "tool_call", "tool_use")]
    yield read_message(raw | {"content": asks})


def _hosted(block: dict[str, Json]) -> list[Message]:
    if block["type"].endswith(("_tool_use", "server_tool_call")):
        return [read_message(block | {"type": "function_call"})]
    if not block["type"].endswith("_tool_result"):
        return responses.read_item(block)
    content = block.get("content", block.get("output"))
    failed = block.get("is_error") or block.get("status") == "error" or _kind(content).endswith("_error")
    # Search results come encrypted, so only the model has read them.
    hits = [hit for hit in content if isinstance(hit, dict)] if isinstance(content, list) else []
    if sealed := any("encrypted_content" in hit for hit in hits):
        content = [{key: hit.get(key) for key in ("title", "url")} for hit in hits]
    call_id = block.get("tool_use_id", block.get("tool_call_id"))
    result = {"role": "tool", "tool_call_id": call_id, "content": content, "status": "error" if failed else None}
    return [replace(read_message(result), opaque=sealed)]


def _is_hosted(block: Json) -> bool:
    kind = _kind(block)
    is_own = kind in ("function_call", "tool_call", "invalid_tool_call")
    return kind.endswith(("_tool_use", "_tool_result", "_call")) and not is_own


def _without_pictures(message: Message) -> Message:
    for at, reply in enumerate(message.replies):
        if isinstance(reply.content, list) and any(_kind(block) in _PICTURES for block in reply.content):
            rest = [block for block in reply.content if _kind(block) not in _PICTURES]
            [plain] = read_message({"role": "tool", "content": rest or None}).replies
            message.replies[at], message.opaque = replace(reply, content=plain.content), True
    return message


def _kind(block: Json) -> str:
    return str(block.get("type")) if isinstance(block, dict) else ""
