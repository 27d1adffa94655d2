"""Tells the messages in a graph's input and state from the rest."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, RemoveMessage
from langgraph.types import Command

from beliefscope.schemas.chat import ROLES
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._history import latest_user_text
from beliefscope.sdk._watch import is_history

_INTERRUPT_ID_LENGTH = 32


def readable(message: object) -> object:
    """A message in any form that LangGraph takes, without the metadata and artifacts that no model sees."""
    if isinstance(message, BaseMessage):
        fields = {name: vars(message).get(name) for name in ("content", "tool_calls", "tool_call_id", "name", "status")}
        role = "ai" if isinstance(message, AIMessage) else message.type
        return {**fields, "role": message.role if isinstance(message, ChatMessage) else role}
    if type(message) is tuple and len(message) == 2 and isinstance(message[0], str) and message[0] in ROLES:
        return {"role": message[0], "content": message[1]}
    return {"role": "user", "content": message} if isinstance(message, str) else message


def messages_in(key: str, value: Any, takes_text: bool = False) -> list[object] | None:
    """None if the value is no list of messages. Under `messages`, LangGraph also takes one by itself."""
    if not isinstance(value, list) and key != "messages":
        return None
    items = value if isinstance(value, list) else [value]
    ends = [readable(each) for each in items[:1] + items[-1:] if takes_text or not isinstance(each, str)]
    removes = any(isinstance(each, RemoveMessage) for each in items[:1])
    if is_history(ends) or removes or (key == "messages" and not items):
        return [each for each in items if not isinstance(each, RemoveMessage)]
    return None


def split(values: Iterable[tuple[str, Any]]) -> tuple[dict[str, Any], list[list[object]]]:
    """The beliefs by key, and the lists of messages."""
    beliefs, histories = {}, []
    for key, value in values:
        if (history := messages_in(key, value)) is None:
            beliefs[key] = str(value.text) if isinstance(value, BaseMessage) else value
        else:
            histories.append(history)
    return beliefs, histories


def fields_of(given: object) -> dict[str, Any] | None:
    members = given.items() if isinstance(given, Mapping) else Capture().members(given)
    return None if members is None else {str(key): value for key, value in members}


def answers_in(given: object) -> list[object]:
    """What the user answered to the interrupts that an input resumes."""
    if not isinstance(given, Command) or given.resume is None:
        return []
    resume = given.resume
    by_id = isinstance(resume, dict) and all(
        isinstance(key, str) and len(key) == _INTERRUPT_ID_LENGTH for key in resume
    )
    return list(resume.values()) if by_id and resume else [resume]


def request_of(given: object) -> object:
    """The user's latest words stand for a list of messages, as they do in an agent's arguments."""
    if isinstance(given, Command):
        parts = [*answers_in(given), *([] if given.update is None else [request_of(given.update)])]
        return parts[0] if len(parts) == 1 else parts or None
    if history := messages_in("messages" if isinstance(given, BaseMessage) else "", given):
        return _latest_words(history)
    if (fields := fields_of(given)) is None:
        return given
    histories = {key: messages_in(key, value, takes_text=key == "messages") for key, value in fields.items()}
    words = {key: text for key, history in histories.items() if history and (text := _latest_words(history))}
    rest = {key: value for key, value in fields.items() if histories[key] is None}
    return next(iter(words.values())) if len(words) == 1 and not rest else words | rest


def _latest_words(history: list[object]) -> str | None:
    return next(filter(None, (latest_user_text([readable(each)]) for each in reversed(history))), None)
