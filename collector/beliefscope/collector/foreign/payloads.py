"""OpenInference also keeps a model call's request and response as they were sent."""

from itertools import chain

from beliefscope.collector.foreign.shared import StoredAttributes
from beliefscope.collector.formats.messages import messages_of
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
    ending = span.with_last_message("input.value") if isinstance(span, StoredAttributes) else None
    request, response = ending or span.content("input.value"), span.content("output.value")
    if not isinstance(request, dict) or not isinstance(response, dict):
        return None
    try:
        asked = transcript_of(request)
        whole = transcript_of({"request": request, "response": response})
        earlier = list(chain.from_iterable(span.read_items("input.value", messages_of)[:-1])) if ending else []
    except ValueError:
        return None
    outputs = whole.messages[len(asked.messages) :]
    # A request that goes on from a conversation on the server begins with a message that stands for it.
    unseen = 1 if request.get("conversation") else 0
    inputs = asked.system + asked.messages[:unseen] + earlier + asked.messages[unseen:]
    return ModelCall(inputs, outputs, bool(request.get("tools"))) if outputs and not span.is_cut else None
