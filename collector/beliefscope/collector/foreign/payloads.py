"""OpenInference also keeps a model call's request and response as they were sent."""

from beliefscope.collector.formats.shapes import response_in
from beliefscope.collector.formats.transcript import transcript_of
from beliefscope.schemas.conventions.attributes import Attributes
from beliefscope.schemas.conventions.doings import ModelCall
from beliefscope.schemas.conventions.messages import message_of


def reasoning_in(span: Attributes) -> str:
    """A completion's `reasoning_content` is in no attribute of its own."""
    if not any(key in str(span.first("output.value")) for key in ('"reasoning_content"', '"reasoning"')):
        return ""
    _, said = response_in(span.content("output.value")) or ({}, [])
    return "\n".join(filter(None, (message_of(each, "assistant").reasoning for each in said)))


def whole_call(span: Attributes) -> ModelCall | None:
    """Read a model call from its request and response as they were sent, which outlast the limit on attributes."""
    request, response = span.content("input.value"), span.content("output.value")
    if not isinstance(request, dict) or not isinstance(response, dict):
        return None
    try:
        asked = transcript_of(request)
        whole = transcript_of({"request": request, "response": response})
    except ValueError:
        return None
    outputs = whole.messages[len(asked.messages) :]
    return ModelCall(asked.system + asked.messages, outputs, bool(request.get("tools"))) if outputs else None
