"""Tells by its content what a JSON value is."""

import re

from beliefscope.collector.formats import langchain, responses
from beliefscope.schemas.belief import Json
from beliefscope.schemas.chat import ROLES
from beliefscope.schemas.text import parsed

SPANS = ("resourceSpans", "resource_spans")
LOGS = ("resourceLogs", "resource_logs")
METRICS = ("resourceMetrics", "resource_metrics")
# Where an object may keep a list of records.
LISTS = ("runs", "conversations", "data", "items")

_SESSIONS = ("run_id", "conversation_id", "session_id", "sessionId", "thread_id")
_MESSAGE_LISTS = ("messages", "input", "items", "data")
# Batch files, LangGraph's checkpoints and LangChain's prompts keep the messages one level down.
_HOLDERS = ("request", "body", "params", "values", "channel_values", "checkpoint", "kwargs")


def opened(value: Json) -> Json:
    """Loggers often store JSON as a string inside JSON."""
    return parsed(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value


def is_otlp(value: Json) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(SPANS + LOGS + METRICS)


def is_judges(value: Json) -> bool:
    """Whether it is a line of the judge's own batch files."""
    return isinstance(value, dict) and bool(re.fullmatch(r"[\w-]{1,40}-[0-9a-f]{20}", str(value.get("custom_id"))))


def message_in(value: Json) -> dict[str, Json] | None:
    """The message or Responses item that a value is, or that a line of a log wraps."""
    if isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and value[0] in ROLES:
        return {"role": value[0], "content": value[1]}
    if not isinstance(value, dict) or "messages" in value:
        return None
    if "role" in value or responses.is_item(value):
        return value
    inner = value.get("message", value.get("item"))
    return (message_in(inner) if isinstance(inner, dict) else None) or langchain.message_in(value)


def session_of(value: Json) -> str | None:
    """The run that a message says it belongs to."""
    names = map(value.get, _SESSIONS) if isinstance(value, dict) else ()
    return next((str(name) for name in names if type(name) in (str, int) and name != ""), None)


def opens_run(value: Json) -> bool:
    """Whether a list that starts with the value is one run."""
    return message_in(value) is not None and session_of(value) is None


def request_in(value: Json) -> tuple[dict[str, Json], list[Json]] | None:
    """The messages of a transcript, a request or a state, with the object that holds them."""
    if isinstance(value, list):
        return ({}, value) if any(map(message_in, value[:2])) else None
    if not isinstance(value, dict):
        return None
    for key in _MESSAGE_LISTS:
        held = value.get(key) if key == "input" else opened(value.get(key))
        if isinstance(held, list) and (key == "messages" or (held and message_in(held[0]))):
            return value, held
    if isinstance(value.get("input"), str) and ("model" in value or "instructions" in value or response_in(value)):
        return value, [{"role": "user", "content": value["input"]}]
    return next(filter(None, (request_in(opened(value[key])) for key in _HOLDERS if key in value)), None)


def response_in(value: Json) -> tuple[dict[str, Json], list[Json]] | None:
    """What a model said in a completion or a Response, with the object that holds it."""
    if not isinstance(value, dict):
        return None
    choices, output = value.get("choices"), value.get("output")
    if isinstance(choices, list) and choices and isinstance(choices[0], dict) and choices[0].get("message"):
        return value, [choices[0]["message"]]
    if isinstance(output, list) and (value.get("object") == "response" or (output and message_in(output[0]))):
        return value, output
    for key in ("response", "body"):
        held = opened(value.get(key))
        if isinstance(held, dict) and (found := (held, [held]) if message_in(held) else response_in(held)):
            return found
    return None


def records_in(value: Json) -> list[Json] | None:
    """The records of a list, or of an object that is there to hold one."""
    if isinstance(value, dict) and not is_record(value):
        value = next((value[key] for key in LISTS if isinstance(value.get(key), list)), None)
    return value if isinstance(value, list) and value and not is_record(value) else None


def is_record(value: Json) -> bool:
    return is_otlp(value) or any(find(value) is not None for find in (message_in, request_in, response_in))


def is_listed(value: Json) -> bool:
    """Whether a value can be an item of a file's list, and is no mere part of one."""
    if message_in(value) is not None:
        return session_of(value) is not None
    is_span = isinstance(value, dict) and "name" in value and not value.keys().isdisjoint(("spanId", "span_id"))
    return (
        is_span or is_record(value) or (isinstance(value, dict) and not value.keys().isdisjoint(("resource", "spans")))
    )
