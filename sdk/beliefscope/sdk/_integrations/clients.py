"""What OpenAI's and Anthropic's clients have in common: every request passes through their `request` method."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from beliefscope.sdk._guard import guarded
from beliefscope.sdk._integrations import Labels, relabel
from beliefscope.sdk._integrations.bodies import EventBody, JsonBody
from beliefscope.sdk._integrations.exchanges import Exchange, Request, Turn
from beliefscope.sdk._integrations.runs import is_recording
from beliefscope.sdk._integrations.streams import Collector, follow, follow_body
from beliefscope.sdk._other_spans import sending
from beliefscope.sdk._scope import in_force, live_run

# These start a turn of an agent that runs on the provider's servers, whose calls aren't seen here.
_HOSTED_AGENT = re.compile(r"/threads/(?:[^/]+/)?runs$|/(?:agents|v1)/sessions/[^/]+/events$|/agents/sessions$")


@dataclass(frozen=True, slots=True)
class Api:
    """`messages` is the parameter that holds the history."""

    messages: str
    request: Callable[[dict[str, Any], list[object]], Request]
    turn: Callable[[Any], Turn]
    collector: Callable[[], Collector]


# The responses that are still being written in the background, by id. A later request fetches each.
_in_background: WeakValueDictionary[str, Exchange] = WeakValueDictionary()


def instrument_client(client: Any, labels: Labels, apis: Mapping[str, Api]) -> Any:
    """`apis` is by the end of each one's path."""
    if not (hasattr(client, "request") and hasattr(client, "with_options")):
        raise TypeError(f"instrument() takes the client itself, not its {type(client).__qualname__}")
    if not relabel(client, labels):
        return client
    own, copy = vars(client).get("request"), client.copy

    def send(*args: Any, **kwargs: Any) -> Any:
        """Another instrumentation may wrap the class's method later."""
        return own(*args, **kwargs) if own else type(client).request(client, *args, **kwargs)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Exchange, Api] | None:
        return _begin(args[1] if len(args) > 1 else kwargs.get("options"), client._beliefscope, apis)

    @functools.wraps(copy)
    def instrumented_copy(*args: Any, **kwargs: Any) -> Any:
        return instrument_client(copy(*args, **kwargs), client._beliefscope, apis)

    def request(*args: Any, **kwargs: Any) -> Any:
        if (begun := begin(args, kwargs)) is None:
            return send(*args, **kwargs)
        with _under_way(begun[0]):
            result = send(*args, **kwargs)
        _read(*begun, result)
        return result

    async def awaited_request(*args: Any, **kwargs: Any) -> Any:
        if (begun := begin(args, kwargs)) is None:
            return await send(*args, **kwargs)
        with _under_way(begun[0]):
            result = await send(*args, **kwargs)
        _read(*begun, result)
        return result

    recorded = awaited_request if inspect.iscoroutinefunction(client.post) else request
    client.request = functools.wraps(client.request)(recorded)
    client.copy = client.with_options = instrumented_copy
    return client


def field(obj: object, name: str) -> Any:
    """Of a dict or of one of the library's models, which stand for each other in many places."""
    return obj.get(name) if isinstance(obj, dict) else getattr(obj, name, None)


@contextmanager
def _under_way(exchange: Exchange) -> Iterator[None]:
    try:
        with sending(exchange.run_id):
            yield
    except BaseException as error:
        exchange.failed(error)
        raise


@guarded
def _begin(options: Any, labels: Labels, apis: Mapping[str, Api]) -> tuple[Exchange, Api] | None:
    path, scope = str(options.url).partition("?")[0], in_force()
    host = live_run(scope) if scope and scope.call_id is None else None
    if not is_recording(scope) or (host and host.has_framework):
        return None
    if not isinstance(options.json_data, dict):
        waiting = _in_background.get(path.rpartition("/responses/")[2].removesuffix("/cancel"))
        return (waiting, apis["/responses"]) if waiting else None
    if (api := next((apis[end] for end in apis if path.endswith(end)), None)) is None:
        if host and _HOSTED_AGENT.search(path):
            host.step.history_cut = True
        return None
    if isinstance(lazy := options.json_data.get(api.messages), Iterator):  # reading it uses it up
        options.json_data[api.messages] = list(lazy)
    given = {**options.json_data, **(options.extra_json or {})}
    body = {name: value for name, value in given.items() if type(value).__name__ not in ("Omit", "NotGiven")}
    history = body.get(api.messages) or []
    if isinstance(history, str):
        history = [{"role": "user", "content": history}]
    return Exchange(api.request(body, list(history)), labels, scope), api


@guarded
def _read(exchange: Exchange, api: Api, result: Any) -> None:
    result = getattr(result, "__wrapped__", result)  # another instrumentation's proxy
    if hasattr(type(result), "__stream__"):
        follow(result, api.collector(), exchange)
    elif (response := getattr(result, "http_response", None)) is None:
        _read_turn(exchange, api.turn(result))
    elif "event-stream" in response.headers.get("content-type", ""):
        follow_body(response, EventBody(api.collector()), exchange)
    elif response.is_closed:
        _read_turn(exchange, api.turn(response.json()))
    else:
        follow_body(response, JsonBody(api.turn), exchange)


def _read_turn(exchange: Exchange, turn: Turn) -> None:
    if turn.is_pending and turn.id:
        _in_background[turn.id] = exchange
        exchange.opened(functools.partial(exchange.abandoned, turn))
    else:
        exchange.replied(turn)
