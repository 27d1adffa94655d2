"""LangChain's messages, as `messages_to_dict`, `dumpd` and `model_dump` write them."""

from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import ROLES

_KINDS = {*ROLES, "chat", "remove"}


def message_in(raw: dict[str, Json]) -> dict[str, Json] | None:
    """In the form of OpenAI's chat API."""
    kind, fields = raw.get("type"), raw.get("data", raw)
    if kind == "constructor" and isinstance(path := raw.get("id"), list) and path:
        kind, fields = path[-1], raw.get("kwargs")
        kind = fields.get("type", kind) if isinstance(fields, dict) else None
    if not isinstance(kind, str) or not isinstance(fields, dict) or fields.keys().isdisjoint(("content", "tool_calls")):
        return None
    if (kind := kind.removesuffix("Chunk").removesuffix("Message").lower()) not in _KINDS:
        return None
    if kind == "remove":
        return {"role": "assistant"}
    extra = fields["additional_kwargs"] if isinstance(fields.get("additional_kwargs"), dict) else {}
    valid, invalid = fields.get("tool_calls") or [], fields.get("invalid_tool_calls") or []
    asks = valid + invalid if isinstance(valid, list) and isinstance(invalid, list) else valid
    return fields | {
        "role": fields.get("role") if kind == "chat" else kind,
        "tool_calls": asks or extra.get("tool_calls"),
        "function_call": fields.get("function_call") or extra.get("function_call"),
    }
