"""`instrument`, and which module serves which library. A library is imported only when it is handed over."""

from dataclasses import dataclass, fields, replace
from importlib import import_module
from typing import TypeVar, cast

from beliefscope.sdk._decorators import Label
from beliefscope.sdk._other_spans import follow_spans

T = TypeVar("T")

# By the package that one of the object's classes comes from. Each module has `instrument(target, labels)`.
_MODULES = {
    "agents": "openai_agents",
    "anthropic": "anthropic_client",
    "langgraph.pregel": "langgraph_graph",
    "langgraph.store": "langgraph_store",
    "mem0": "mem0_memory",
    "openai": "openai_client",
    "pydantic_ai": "pydantic_agents",
}


@dataclass(frozen=True, slots=True)
class Labels:
    """For the runs that an instrumented object starts."""

    name: str | None = None
    version: str | None = None
    subject: Label = None
    conversation: Label = None


def relabel(target: object, labels: Labels) -> bool:
    """Mark an object as instrumented, and return whether that is new. Labels that aren't given again stay."""
    before = vars(target).get("_beliefscope")
    given = {each.name: value for each in fields(labels) if (value := getattr(labels, each.name)) is not None}
    vars(target)["_beliefscope"] = replace(before or labels, **given)
    return before is None


def instrument(
    target: T,
    /,
    *,
    name: str | None = None,
    version: str | None = None,
    subject: Label = None,
    conversation: Label = None,
) -> T:
    """Record what a framework's agent, a model client or a memory does, and return it.

    The keywords are those of `agent`. docs/recipes has a page for each library.
    """
    homes = [f"{each.__module__}." for each in type(target).__mro__]
    module = next((_MODULES[key] for home in homes for key in _MODULES if home.startswith(f"{key}.")), None)
    if module is None:
        raise TypeError(
            "instrument() takes a compiled LangGraph graph or its store, an agent of the OpenAI Agents SDK or of "
            f"Pydantic AI, an OpenAI or Anthropic client, or a mem0 memory; got {type(target).__qualname__}"
        )
    import_module("opentelemetry.sdk.trace")  # now, since a span may begin before the first request is seen
    follow_spans()
    labels = Labels(name, version, subject, conversation)
    return cast(T, import_module(f"{__name__}.{module}").instrument(target, labels))
