"""What a request and its answer look like in OpenAI's API and in Anthropic's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from beliefscope.collector.models.endpoint import Api, Endpoint
from beliefscope.schemas.belief import Json
from beliefscope.schemas.text import parsed

Messages = Sequence[Mapping[str, str]]
Ending = Literal["done", "length", "context", "declined"]

_ENDINGS: dict[str, Ending] = {
    "length": "length",
    "max_tokens": "length",
    "model_context_window_exceeded": "context",
    "content_filter": "declined",
    "refusal": "declined",
}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


@dataclass(frozen=True, slots=True)
class Form:
    """The ways of asking that servers differ in. The first request tries the defaults."""

    address: int = 0
    output: Literal["json_schema", "json_object", "text"] = "json_schema"
    limit_name: str = "max_tokens"
    has_temperature: bool = True


class Answer(NamedTuple):
    """A count is 0 where the endpoint gives none."""

    text: str
    ending: Ending
    input_tokens: int
    output_tokens: int


def request_body(endpoint: Endpoint, messages: Messages, schema: Json, form: Form, max_output: int) -> Json:
    body: Json = {"model": endpoint.model, "messages": list(messages), form.limit_name: max_output}
    has_schema = schema is not None and form.output == "json_schema"
    if endpoint.api == "anthropic":
        from anthropic import transform_schema

        body["messages"] = [each for each in messages if each["role"] != "system"]
        if system := "\n\n".join(each["content"] for each in messages if each["role"] == "system"):
            body["system"] = system
        if has_schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": transform_schema(schema)}}
        return body
    if has_schema:
        described = {"name": "answer", "strict": True, "schema": schema}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    elif form.output != "text":
        body["response_format"] = {"type": "json_object"}
    return body | ({"temperature": 0} if form.has_temperature else {})


def read_answer(api: Api, body: str) -> Answer | None:
    """Return None for a body that is no answer in that API."""
    reply = parsed(body)
    try:
        if api == "anthropic":
            content, reason = reply["content"], reply.get("stop_reason")
        else:
            choice = reply["choices"][0]
            # Gemini leaves the message out when it has nothing to say.
            message = choice.get("message") or {}
            content = message.get("content")
            reason = "refusal" if message.get("refusal") else choice.get("finish_reason")
    except (TypeError, LookupError, AttributeError):
        return None
    if reason == "error":
        return None
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    # Gemini adds the filter's name after a colon.
    ending = _ENDINGS.get(str(reason).partition(":")[0].lower(), "done")
    return Answer(content if isinstance(content, str) else "", ending, *_tokens(reply.get("usage")))


def _tokens(usage: Json) -> tuple[int, int]:
    given = usage.items() if isinstance(usage, dict) else ()
    counts = {name: count for name, count in given if type(count) is int and 0 <= count < 2**40}
    read = counts.get("prompt_tokens") or sum(counts.get(name, 0) for name in _INPUT_COUNTS)
    written = counts.get("completion_tokens") or counts.get("output_tokens", 0)
    # Gemini counts its thinking only in the total.
    return read, max(written, counts.get("total_tokens", 0) - read)
