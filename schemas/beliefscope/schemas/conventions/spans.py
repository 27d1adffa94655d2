"""What a span says, whichever convention it follows."""

import re
from collections.abc import Sequence

from beliefscope.schemas import attributes as attr
from beliefscope.schemas.conventions import genai, openinference
from beliefscope.schemas.conventions.attributes import EVENT_NAME, Attributes, as_name, field_of
from beliefscope.schemas.conventions.doings import Doing
from beliefscope.schemas.signals import Signal, signal_named

# The attributes that tell what kind of thing a span does, and name its tool.
TELLING = (*genai.TELLING, *openinference.TELLING)

CONVERSATION_KEYS = (attr.CONVERSATION, "session.id", "metadata")


def doing_of(name: str, span: Attributes, events: Sequence[Attributes]) -> Doing | None:
    return openinference.doing_of(name, span) if span.first(openinference.KIND) else genai.doing_of(name, span, events)


def conversation_of(span: Attributes) -> str | None:
    if span.lacks(CONVERSATION_KEYS):
        return None
    return span.name(attr.CONVERSATION, "session.id") or as_name(field_of(span.content("metadata"), "thread_id"))


def raised_in(span: Attributes, events: Sequence[Attributes]) -> Attributes:
    """Return the attributes of the exception that ended the span."""
    raised = (event for event in reversed(events) if event.name(EVENT_NAME) == "exception")
    return next(raised, span) if events else span


def signal_in(span: Attributes, events: Sequence[Attributes], status_message: str) -> tuple[Signal, str] | None:
    """With its message. Instrumentations differ in where they name it, and in whether they call the span an error."""
    raised = raised_in(span, events)
    named = raised.name("exception.type") or span.name(attr.ERROR_TYPE, "pydantic_ai.tool.deferral.name")
    if not (named or status_message):
        return None
    opening, *rest = re.split(r": |\(", status_message, maxsplit=1)
    if signal := signal_named(named or "") or signal_named(opening):
        return signal, str(raised.first("exception.message") or "".join(rest) or status_message)
    return None
