"""The items of OpenAI's Responses API that aren't messages: calls of functions and of built-in tools."""

from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import Ask, Message, Reply, read_message

# The model saw something that the file doesn't show.
_HIDDEN = {"compaction", "item_reference"}
_SILENT = {
    "additional_tools",
    "compaction_trigger",
    "configuration_update",
    "mcp_approval_request",
    "mcp_approval_response",
    "mcp_list_tools",
    "reasoning_deadline",
}
_OTHERS = {"current_time_reminder", "program", "program_output", "reasoning", "tool_search_output"}
_NAMED = {"function_call", "custom_tool_call", "mcp_call"}
# OpenAI runs these itself, so no item with their output follows.
_HOSTED = {"code_interpreter_call", "file_search_call", "image_generation_call", "mcp_call", "web_search_call"}
_ARGUMENTS = ("arguments", "input", "action", "actions", "operation")
_RESULTS = ("output", "outputs", "results", "result", "tools")


def is_item(raw: dict[str, Json]) -> bool:
    kind = raw.get("type")
    if not isinstance(kind, str):
        return False
    return kind in _HIDDEN or kind in _SILENT or kind in _OTHERS or kind.endswith(("_call", "_call_output"))


def read_item(raw: dict[str, Json]) -> list[Message]:
    """Raises ValueError with the reason."""
    kind = raw["type"]
    if kind in _HIDDEN or kind in _SILENT:
        return [Message("assistant", opaque=kind in _HIDDEN)]
    if kind == "reasoning":
        return [read_message(raw)]
    if kind == "current_time_reminder":
        return [read_message({"role": "system", "content": raw.get("current_time")})]
    if kind.endswith("_output"):
        # The id of an output item is its own, except from the local shell.
        return [_result(raw, raw.get("id" if kind == "local_shell_call_output" else "call_id"))]
    ask = _ask(raw)
    is_answered = kind in _HOSTED and raw.get("status") not in ("in_progress", "calling")
    return [Message("assistant", asks=[ask]), *([_result(raw, ask.id)] if is_answered else [])]


def _ask(raw: dict[str, Json]) -> Ask:
    named = raw["type"] in _NAMED
    given = next((raw[key] for key in _ARGUMENTS if raw.get(key) is not None), None)
    if raw["type"] == "image_generation_call":
        given = {"prompt": raw.get("revised_prompt")}
    call = {
        "type": "function_call",
        "call_id": raw.get("call_id") or raw.get("id"),
        "name": raw.get("name") if named else raw.get("name") or raw["type"].removesuffix("_call"),
        "arguments": {key: raw[key] for key in ("queries", "code") if key in raw} if given is None else given,
    }
    return read_message(call).asks[0]


def _result(raw: dict[str, Json], call_id: Json) -> Message:
    content = next((raw[key] for key in _RESULTS if raw.get(key) is not None), None)
    message = read_message({"role": "tool", "tool_call_id": call_id, "name": raw.get("name"), "content": content})
    [reply] = message.replies
    if raw.get("error") or raw.get("status") == "failed":
        message.replies = [Reply(reply.id, reply.tool, raw.get("error") or reply.content, failed=True)]
    elif raw["type"] in ("computer_call_output", "image_generation_call") or (
        content is None and raw["type"] in _HOSTED
    ):
        # A picture, or results that the request didn't ask to have included.
        message.replies, message.opaque = [Reply(reply.id, reply.tool, None)], True
    return message
