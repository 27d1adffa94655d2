"""JSON values as text, and text from outside as JSON values that every part can hold."""

import json
import math
import re

from beliefscope.schemas.belief import Json
from beliefscope.schemas.wire import MAX_DEPTH, encodable

TOO_DEEP = "[cut: nested too deeply]"

# Half a surrogate pair, or a number that may not be finite.
_WILD = re.compile(r"\\u[dD]|NaN|Infinity|[eE]\+?\d{3}|\d{200}")
# Most results are plain text, and a failed parse is slow.
_OPENS_JSON = re.compile(r'[\s\[]*(?:[]{"\d-]|true|false|null|NaN|Infinity)')


def as_text(value: Json) -> str:
    """A value as it is shown and quoted: a string as it is, anything else as indented JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def preview(value: Json, length: int = 80) -> str:
    """The start of a value, on one line."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else line[: length - 1].rstrip() + "…"


def spelled(value: Json, length: int = 80) -> str:
    """As `preview`, with a string in quotes, so that "14" and 14 differ."""
    return preview(json.dumps(value[: length * 4] if isinstance(value, str) else value, ensure_ascii=False), length)


def spelled_call(tool: str, arguments: Json) -> str:
    if isinstance(arguments, dict):
        return f"{tool}({preview(', '.join(f'{name}={preview(value)}' for name, value in arguments.items()), 160)})"
    return f"{tool}({'' if arguments is None else preview(arguments)})"


def canonical(value: Json) -> str:
    """Equal for equal values."""
    return json.dumps(value, sort_keys=True)


def printable(text: str) -> str:
    """Agents' text must not drive the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def unwrapped(request: Json) -> Json:
    """The request of an agent that takes one argument, without that argument's name."""
    return next(iter(request.values())) if isinstance(request, dict) and len(request) == 1 else request


def request_preview(request: Json) -> str:
    """As a run is listed."""
    return "" if (asked := unwrapped(request)) in (None, {}) else preview(asked, 200)


def parsed(text: str) -> Json:
    """The value that a JSON text holds, or the text itself where it is no JSON."""
    try:
        return loaded(text) if _OPENS_JSON.match(text) else encodable(text)
    except (ValueError, RecursionError):
        return encodable(text)


def loaded(text: str, depth: int = MAX_DEPTH) -> Json:
    """JSON, parsed and tamed. Most texts show at a glance that they need no taming."""
    value = json.loads(text)
    is_tame = text.isascii() and text.count("[") + text.count("{") < depth and not _WILD.search(text)
    return value if is_tame else tamed(value, depth)


def tamed(value: Json, depth: int = MAX_DEPTH) -> Json:
    """Parsed JSON without what Python's parser lets through: NaN, lone surrogates and deep nesting."""
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if not isinstance(value, dict | list):
        return value
    if depth == 0:
        return TOO_DEEP
    if isinstance(value, list):
        return [tamed(item, depth - 1) for item in value]
    return {encodable(key): tamed(item, depth - 1) for key, item in value.items()}
