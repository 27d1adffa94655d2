"""A recorded request as the arguments of the agent's function."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from inspect import Parameter, Signature
from itertools import zip_longest
from typing import Any

from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import as_text
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._decorators import AgentOptions
from beliefscope.testing._agent import Function, parameters_of
from beliefscope.testing._errors import ReplayError
from beliefscope.testing._objects import Objects

_MARKER = re.compile("\ue000(\\w+)\ue001")
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def history_argument(turn: Run) -> str | None:
    """The argument that held a list of chat messages."""
    types = turn.start.types if turn.start else None
    return str(types["history"]) if isinstance(types, dict) and "history" in types else None


def arguments_of(
    turn: Run,
    earlier: list[Run],
    function: Function,
    options: AgentOptions | None,
    objects: Objects,
    given: Mapping[str, object],
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """`given` are the user's own, and win."""
    recorded, types = (turn.start.request, turn.start.types) if turn.start else (None, None)
    request, parameters = objects.rebuilt(recorded, types, recorded), parameters_of(function)
    named = {name: each for name, each in parameters.items() if each.kind not in _VARIADIC}
    takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in parameters.values())
    required = [name for name, each in named.items() if each.default is Parameter.empty]
    found: dict[str, Any] = {}
    if options and options.request is not None:
        found = _worked_back(turn, request, function, options, named)
    elif isinstance(request, dict) and (takes_any or request.keys() <= parameters.keys()):
        found = request
    if (held := history_argument(turn)) in found:
        found[held] = [message for run in (*earlier, turn) for message in _messages(run, run is turn, found[held])]
    lacking = [name for name in required or list(named)[:1] if name not in found and name not in given]
    if not found and len(lacking) == 1 and request not in (None, {}) and not (options and options.request):
        found = {lacking[0]: request}  # it was recorded from a framework or a transcript
    found |= given
    if unknown := [name for name in given if name not in parameters and not takes_any]:
        raise ReplayError(f"--arguments names {unknown[0]}, which the agent doesn't take.")
    if lacking := [name for name in required if name not in found]:
        example = ", ".join(f'"{name}": …' for name in lacking)
        raise ReplayError(
            f"The recorded request doesn't tell the agent's {lacking[0]}; pass --arguments '{{{example}}}'."
        )
    bound = Signature(list(parameters.values())).bind_partial(**{k: v for k, v in found.items() if k not in parameters})
    bound.arguments.update({name: value for name, value in found.items() if name in parameters})
    return bound.args, bound.kwargs


def _worked_back(
    turn: Run, request: Any, function: Function, options: AgentOptions, named: dict[str, Parameter]
) -> dict[str, Any]:
    """The decorator's functions are called with markers, and where these land shows where each argument went."""
    receiver = getattr(function, "__self__", None if hasattr(function, "__code__") else function)
    markers = {name: f"\ue000{name}\ue001" for name in named}
    keywords = {name: markers.pop(name) for name in named if named[name].kind is Parameter.KEYWORD_ONLY}
    identity, found = turn.identity, dict[str, Any]()
    for choice, value in (
        (options.conversation, identity.conversation),
        (options.subject, identity.subject),
        (options.request, request),
    ):
        with suppress(Exception):
            template = choice(*[receiver] * (receiver is not None), *markers.values(), **keywords)  # type: ignore[operator]
            found |= _matched(Capture().value(template), value, found)
    for name, value in found.items():
        with suppress(ValueError):
            numeric = {"int": int, "float": float}.get(getattr(wanted := named[name].annotation, "__name__", wanted))
            found[name] = numeric(value) if numeric and isinstance(value, str) else value
    return found


def _matched(template: Json, value: Any, known: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(template, dict) and isinstance(value, dict):
        for key in template.keys() & value.keys():
            yield from _matched(template[key], value[key], known)
    elif isinstance(template, list) and isinstance(value, list | tuple):
        for part, item in zip(template, value, strict=False):
            yield from _matched(part, item, known)
    elif isinstance(template, str) and value is not None and (whole := _MARKER.fullmatch(template)):
        yield whole[1], value
    elif isinstance(template, str) and isinstance(value, str):
        parts = _MARKER.split(template)
        groups = [f"({re.escape(str(known[name])) if name in known else '.*?'})" for name in parts[1::2]]
        pattern = "".join(re.escape(text) + group for text, group in zip_longest(parts[::2], groups, fillvalue=""))
        if match := re.fullmatch(pattern, value, re.S):
            yield from zip(parts[1::2], match.groups(), strict=True)


def _messages(run: Run, is_last: bool, request: Json) -> list[dict[str, Json]]:
    """What a turn added to a chat, in OpenAI's form. Of tools' results only the model's replies to them are left."""
    first = run.steps[0] if run.steps else None
    heard = first.observations if first else []
    users = [each.content for each in heard if each.source == "user"] or [request] * is_last
    replies = first.replies[: len(users) - 1] if first and users else []
    said = [("system", each.content) for each in heard if each.source == "system"]
    for user, reply in zip_longest(users, replies):
        said += [("user", user), ("assistant", reply)]
    said += [("assistant", run.end.answer)] if run.end and not is_last else []
    return [{"role": role, "content": as_text(content)} for role, content in said if content is not None]
