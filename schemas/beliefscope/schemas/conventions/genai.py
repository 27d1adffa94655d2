"""OpenTelemetry's GenAI conventions: messages as one attribute, as indexed attributes, or as events."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from beliefscope.schemas import attributes as attr
from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import Message
from beliefscope.schemas.conventions.attributes import BODY, EVENT_NAME, Attributes, as_name, field_of, objects_in
from beliefscope.schemas.conventions.doings import Doing, Invocation, MemoryUse, ModelCall, Retrieval, ToolRun
from beliefscope.schemas.conventions.messages import message_of
from beliefscope.schemas.text import as_text

_OPERATION = (attr.OPERATION, "llm.request.type", "traceloop.span.kind")
TELLING = (*_OPERATION, "gen_ai.request.model", attr.TOOL_NAME, "traceloop.entity.name")
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "completion")
_MEMORY_OPERATIONS: dict[str, Literal["read", "write", "delete"]] = {
    "search_memory": "read",
    "create_memory": "write",
    "update_memory": "write",
    "upsert_memory": "write",
    "delete_memory": "delete",
}
_ROLE_OF_EVENT = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_READERS = {role: partial(message_of, role=role) for role in ("user", "assistant")}


def doing_of(name: str, span: Attributes, events: Sequence[Attributes]) -> Doing | None:
    operation = span.name(*_OPERATION)
    named = span.name("traceloop.entity.name") or as_name(name.partition(" ")[2])
    if operation in ("execute_tool", "tool"):
        arguments = span.content(attr.CALL_ARGUMENTS, "tool_arguments", "traceloop.entity.input")
        result = span.content(attr.CALL_RESULT, "tool_response", "traceloop.entity.output")
        return ToolRun(span.name(attr.TOOL_NAME) or named or "tool", span.name(attr.CALL_ID), arguments, result)
    if operation in ("invoke_agent", "invoke_workflow", "agent"):
        call = _model_call(span, events)
        request = next((each.text for each in reversed(call.inputs) if each.role == "user" and each.text), None)
        answer = next((each.text for each in reversed(call.outputs) if each.text), span.content("final_result"))
        return Invocation(span.name(attr.AGENT_NAME, "gen_ai.workflow.name") or named, request, answer)
    if operation == "retrieval":
        source, query = span.name("gen_ai.data_source.id") or "retrieval", span.first("gen_ai.retrieval.query.text")
        return Retrieval(source, query, span.items("gen_ai.retrieval.documents") or None)
    if operation in _MEMORY_OPERATIONS:
        return MemoryUse(_MEMORY_OPERATIONS[operation], span.name("gen_ai.memory.store.id") or "", _records(span))
    if operation in _MODEL_OPERATIONS or (operation is None and span.first("gen_ai.request.model")):
        return _model_call(span, events)
    return None


def _model_call(span: Attributes, events: Sequence[Attributes]) -> ModelCall:
    # The same messages may come in several forms, so the first form found is the only one read.
    holders = [span, *(event for event in events if event.read_whole(_may_hold_messages))]
    inputs = _in_attributes(holders, "gen_ai.input.messages", "gen_ai.prompt", "user") or _inputs_in(events)
    outputs = _in_attributes(holders, "gen_ai.output.messages", "gen_ai.completion", "assistant") or _choices_in(events)
    instructions = next(filter(None, (each.content("gen_ai.system_instructions") for each in holders)), None)
    if instructions:
        parts = objects_in(instructions)
        inputs.insert(0, message_of({"parts": parts} if parts else as_text(instructions), "system"))
    span.is_cut |= any(event.is_cut for event in events)
    offered = span.first("gen_ai.tool.definitions") not in (None, "[]", []) or span.has_under("llm.request.functions.")
    uses_tools = offered or "tool_" in str(span.first("gen_ai.response.finish_reasons"))
    return ModelCall(inputs, outputs, uses_tools, span.has_under("gen_ai.prompt.", "gen_ai.completion."))


def _may_hold_messages(event: Attributes) -> bool:
    return event.has_under("gen_ai.input.", "gen_ai.output.", "gen_ai.prompt", "gen_ai.completion", "gen_ai.system_")


def _in_attributes(holders: Sequence[Attributes], current: str, older: str, role: str) -> list[Message]:
    read = _READERS[role]
    for holder in holders:
        if messages := holder.read_items(current, read) or holder.read_indexed(older, read):
            return messages
        whole = holder.content(older)
        if messages := [read(raw) for raw in (whole if isinstance(whole, list) else [whole]) if raw is not None]:
            return messages
    return []


def _inputs_in(events: Sequence[Attributes]) -> list[Message]:
    return [message for event in events if (message := event.read_whole(_input_in))]


def _input_in(event: Attributes) -> Message | None:
    if not (role := _ROLE_OF_EVENT.get(event.name(EVENT_NAME) or "")):
        return None
    body = _body_of(event)
    return message_of(body | {"tool_call_id": body.get("id", body.get("tool_call_id"))}, role)


def _choices_in(events: Sequence[Attributes]) -> list[Message]:
    for event in events:
        if event.name(EVENT_NAME) == "gen_ai.choice":
            body = _body_of(event)
            message = body.get("message")
            message = message if isinstance(message, dict) else {"content": message}
            # Some put the calls beside the message. Further choices are alternatives, not further turns.
            return [message_of({"tool_calls": body.get("tool_calls")} | message, "assistant")]
    return []


def _body_of(event: Attributes) -> dict[str, Json]:
    body = event.content(BODY, "gen_ai.event.content")
    if isinstance(body, dict):
        return body
    fields = {key: event.content(key) for key in ("tool_calls", "message", "id")}
    return fields | {"content": event.first("content", BODY)}


def _records(span: Attributes) -> dict[str, Json]:
    only = span.name("gen_ai.memory.record.id")
    records = objects_in(span.items("gen_ai.memory.records"))
    found = {as_name(each.get("id")) or only or f"{at}": field_of(each, "content") for at, each in enumerate(records)}
    return found or ({only: None} if only else {})
