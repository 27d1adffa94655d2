"""What OpenAI's and Anthropic's clients have in common: every request passes through their `request` method."""

import functools
import inspect
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from beliefscope.sdk._guard import guarded, warn_once
from beliefscope.sdk._integrations import Labels, relabel
from beliefscope.sdk._integrations.exchanges import Exchange, Request, Turn
from beliefscope.sdk._integrations.runs import is_recording
from beliefscope.sdk._integrations.streams import Collector, follow
from beliefscope.sdk._scope import in_force, live_run


@dataclass(frozen=True, slots=True)
class Api:
    """`messages` is the parameter that holds the history."""

    messages: str
    request: Callable[[dict[str, Any], list[object]], Request]
    turn: Callable[[Any], Turn | None]
    collector: Callable[[], Collector]


def instrument_client(client: Any, labels: Labels, apis: Mapping[str, Api]) -> Any:
    """`apis` is by the end of each one's path."""
    if not (hasattr(client, "request") and hasattr(client, "with_options")):
        raise TypeError(f"instrument() takes the client itself, not its {type(client).__qualname__}")
    if not relabel(client, labels):
        return client
    send, copy = client.request, client.copy

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Exchange, Api] | None:
        return _begin(args[1] if len(args) > 1 else kwargs.get("options"), client._beliefscope, apis)

    @functools.wraps(copy)
    def instrumented_copy(*args: Any, **kwargs: Any) -> Any:
        return instrument_client(copy(*args, **kwargs), client._beliefscope, apis)

    def request(*args: Any, **kwargs: Any) -> Any:
        if (begun := begin(args, kwargs)) is None:
            return send(*args, **kwargs)
        try:
            result = send(*args, **kwargs)
        except BaseException as error:
            begun[0].failed(error)
            raise
        _read(*begun, result)
        return result

    async def awaited_request(*args: Any, **kwargs: Any) -> Any:
        if (begun := begin(args, kwargs)) is None:
            return await send(*args, **kwargs)
        try:
            result = await send(*args, **kwargs)
        except BaseException as error:
            begun[0].failed(error)
            raise
        _read(*begun, result)
        return result

    client.request = functools.wraps(send)(awaited_request if inspect.iscoroutinefunction(client.post) else request)
    client.copy = client.with_options = instrumented_copy
    return client


def field(obj: object, name: str) -> Any:
    """Of a dict or of one of the library's models, which stand for each other in many places."""
    return obj.get(name) if isinstance(obj, dict) else getattr(obj, name, None)


@guarded
def _begin(options: Any, labels: Labels, apis: Mapping[str, Api]) -> tuple[Exchange, Api] | None:
    path, scope = str(options.url).partition("?")[0], in_force()
    api = next((apis[end] for end in apis if path.endswith(end)), None)
    if api is None or not isinstance(options.json_data, dict) or not is_recording(scope):
        return None
    if scope and scope.call_id is None and (run := live_run(scope)) and run.has_framework:
        return None
    given = {**options.json_data, **(options.extra_json or {})}
    body = {name: value for name, value in given.items() if type(value).__name__ not in ("Omit", "NotGiven")}
    history = body.get(api.messages, [])
    if isinstance(history, str):
        history = [{"role": "user", "content": history}]
    if not isinstance(history, list | tuple | deque):  # reading it could use it up
        warn_once("history", f"a request was skipped, since its {api.messages} is a {type(history).__name__}, no list.")
        return None
    return Exchange(api.request(body, list(history)), labels, scope), api


@guarded
def _read(exchange: Exchange, api: Api, result: Any) -> None:
    if hasattr(type(result), "__stream__"):
        follow(result, api.collector(), exchange)
    elif hasattr(result, "http_response"):
        _read_when_parsed(exchange, api, result)
    elif turn := api.turn(result):
        exchange.replied(turn)


def _read_when_parsed(exchange: Exchange, api: Api, response: Any) -> None:
    """For `with_raw_response` and `with_streaming_response`, whose bodies are the caller's to read."""
    parse = response.parse

    def read(result: Any, options: dict[str, Any]) -> Any:
        if not options and vars(response).pop("parse", None):
            _read(exchange, api, result)
        return result

    async def awaited(**options: Any) -> Any:
        return read(await parse(**options), options)

    response.parse = awaited if inspect.iscoroutinefunction(parse) else lambda **given: read(parse(**given), given)
