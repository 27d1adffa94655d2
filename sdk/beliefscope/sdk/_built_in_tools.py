"""Calls of the tools that are built into OpenAI's and Anthropic's APIs, in the form of ordinary ones."""

from beliefscope.schemas.belief import Json

_ARGUMENTS = ("arguments", "input", "action", "actions", "operation", "queries", "code")
_RESULTS = ("output", "outputs", "results", "tools", "error")
_OPAQUE_ITEMS = ("mcp_list_tools", "item_reference", "compaction")


def as_ordinary(message: Json) -> tuple[Json, bool]:
    """With whether the model saw more than the message shows."""
    if not isinstance(message, dict):
        return message, False
    if message.get("role") == "assistant" and isinstance(blocks := message.get("content"), list):
        read = [_block(block) for block in blocks]
        return message | {"content": [block for block, _ in read]}, any(hidden for _, hidden in read)
    kind = message.get("type")
    if not isinstance(kind, str) or "role" in message or kind.startswith("function_call"):
        return message, False
    return _item(kind, message)


def _item(kind: str, item: dict[str, Json]) -> tuple[Json, bool]:
    """Of the Responses API."""
    arguments, result = (next((item[key] for key in keys if item.get(key)), None) for keys in (_ARGUMENTS, _RESULTS))
    call_id, tool = item.get("call_id") or item.get("id"), item.get("name") or kind.removesuffix("_call")
    if kind == "mcp_approval_request":
        return _said({"type": "tool_use", "id": call_id, "name": "user_approval", "input": {tool: arguments}}), False
    if kind == "mcp_approval_response":
        return _output(item.get("approval_request_id"), "yes" if item.get("approve") else "no"), False
    if kind.endswith("_output"):
        is_picture = kind == "computer_call_output"
        return _output(call_id, "(a screenshot)" if is_picture else result), is_picture
    if not kind.endswith("_call"):
        return (_said(), True) if kind in _OPAQUE_ITEMS else (item, False)
    ask = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
    if item.get("call_id"):  # the agent's own code runs it
        return _said(ask), False
    answer = {"type": "tool_result", "tool_use_id": call_id, "content": result, "is_error": bool(item.get("error"))}
    return _said(ask, answer), result is None


def _block(block: Json) -> tuple[Json, bool]:
    """Of Anthropic's."""
    kind = str(block.get("type")) if isinstance(block, dict) else ""
    if kind.endswith("_tool_use"):
        return block | {"type": "tool_use"}, False
    if not kind.endswith("_tool_result"):
        return block, False
    content = block.get("content")
    pages = [each for each in content if isinstance(each, dict)] if isinstance(content, list) else []
    if hidden := any("encrypted_content" in page for page in pages):
        content = [{key: value for key, value in page.items() if key != "encrypted_content"} for page in pages]
    return block | {"type": "tool_result", "content": content}, hidden


def _said(*blocks: Json) -> Json:
    return {"role": "assistant", "content": list(blocks)}


def _output(call_id: Json, output: Json) -> Json:
    return {"type": "function_call_output", "call_id": call_id, "output": output}
