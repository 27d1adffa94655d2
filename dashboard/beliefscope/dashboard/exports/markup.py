"""Dash's plain HTML components as HTML, in which every text is escaped."""

from collections.abc import Callable, Iterator
from html import escape
from typing import Any

from dash.development.base_component import Component

_ATTRIBUTES = {"id": "id", "className": "class", "title": "title", "data-figure": "data-figure"}


def markup(node: Any, target: Callable[[str], str | None]) -> str:
    """`target` says where a link leads in the file. A link that leads nowhere there becomes plain text."""
    return "".join(_pieces(node, target))


def _pieces(node: Any, target: Callable[[str], str | None]) -> Iterator[str]:
    if isinstance(node, list | tuple):
        for each in node:
            yield from _pieces(each, target)
    elif isinstance(node, Component):
        tag = type(node).__name__.lower()
        given = {name: value for prop, name in _ATTRIBUTES.items() if (value := getattr(node, prop, None))}
        given |= {"open": ""} if getattr(node, "open", False) else {}
        if href := getattr(node, "href", None):
            tag, given = ("a", given | {"href": inside}) if (inside := target(href)) else ("span", given)
        yield f"<{tag}" + "".join(f' {name}="{escape(value)}"' for name, value in given.items()) + ">"
        yield from _pieces(getattr(node, "children", None), target)
        yield f"</{tag}>"
    elif node is not None:
        yield escape(str(node))
