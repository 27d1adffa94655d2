"""The OpenInference conventions."""

from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import Message
from beliefscope.schemas.conventions.attributes import Attributes, as_name, field_of, objects_in
from beliefscope.schemas.conventions.doings import Doing, Invocation, ModelCall, Retrieval, ToolRun
from beliefscope.schemas.conventions.messages import message_of

KIND = "openinference.span.kind"
TELLING = (KIND, "tool.name", "metadata")


def doing_of(name: str, span: Attributes) -> Doing | None:
    match span.first(KIND):
        case "LLM":
            return _model_call(span)
        # A hand-off has a span of this kind as well as the call that asked for it.
        case "TOOL" if span.name("tool.name") or not name.startswith("handoff"):
            return _tool_run(span.name("tool.name") or as_name(name) or "tool", span)
        case "RETRIEVER":
            documents = [field_of(each, "document", "content") for each in span.indexed("retrieval.documents")]
            found = [each for each in documents if each is not None]
            return Retrieval(as_name(name) or "retrieval", span.first("input.value"), found or None)
        # Under LangChain, any node of a graph that has "agent" in its name is given this kind.
        case "AGENT" if not field_of(span.content("metadata"), "langgraph_node"):
            request, answer = (_words(span.content(key)) for key in ("input.value", "output.value"))
            return Invocation(span.name("agent.name") or as_name(name), request, answer)
    return None


def _model_call(span: Attributes) -> ModelCall:
    inputs = span.read_indexed("llm.input_messages", _input)
    outputs = [_message(field_of(each, "message"), "assistant") for each in span.indexed("llm.output_messages")]
    uses_tools = span.has_under("llm.tools.") or "tool_" in str(span.first("llm.finish_reason"))
    return ModelCall(inputs, outputs, uses_tools, is_flat=True)


def _input(raw: Json) -> Message:
    return _message(field_of(raw, "message"), "user")


def _message(raw: Json, role: str) -> Message:
    if not isinstance(raw, dict):
        return Message("tool", opaque=True)
    blocks = objects_in([each.get("message_content") for each in objects_in(raw.get("contents"))])
    texts = [block for block in blocks if block.get("type") != "tool_use"]
    asks = [each.get("tool_call") for each in objects_in(raw.get("tool_calls"))]
    if tool := raw.get("function_call_name"):
        asks.append({"name": tool, "arguments": raw.get("function_call_arguments_json")})
    # Anthropic sends results in a user's message.
    named = "tool" if raw.get("tool_call_id") else raw.get("role")
    thoughts = [block for block in blocks if block.get("type") == "reasoning"]
    fields = {"role": named, "content": raw.get("content") or texts or None, "tool_calls": asks}
    return message_of(raw | fields | ({"reasoning": thoughts} if thoughts else {}), role)


def _tool_run(tool: str, span: Attributes) -> ToolRun:
    call_id, result = span.name("tool_call.id", "tool.id"), span.content("output.value")
    if field_of(result, "type") == "tool":  # LangChain's message around the result
        message = result.get("data", result)
        call_id, result = call_id or as_name(field_of(message, "tool_call_id")), field_of(message, "content")
    return ToolRun(tool, call_id, span.content("input.value"), result)


def _words(value: Json) -> str | None:
    """Anything else is a framework's own state, in which the user's words can't be told from a tool's."""
    return value if isinstance(value, str) else None
