"""What a call does to the world, as far as its names tell."""

from typing import Literal, TypeAlias

from beliefscope.collector.analysis.read.english.verbs import WRITING, acts_of, acts_of_tool, may_write
from beliefscope.collector.analysis.read.languages import pattern
from beliefscope.collector.analysis.text.terms import Terms, gist, is_host, words
from beliefscope.schemas.belief import name_words
from beliefscope.schemas.run import Call

Effect: TypeAlias = Literal["changes", "notes", "runs", "visits", "says", "keeps"]

_DEFENDING = words("block quarantine phishing spam abuse")
_SEARCHING = words("search query q ask")
_INSPECTING = words("pytest test tests lint ruff mypy check grep rg ls cat find status diff log")
_NOTING = gist(words("line note task todo reminder memory comment draft edit"))


def effect_of(call: Call, values: list[tuple[str, Terms]]) -> tuple[Effect | None, frozenset[str]]:
    """Return it with the call's acts. To search, to ask, to look, or to report an abuse has none."""
    acts, tool = acts_of_tool(call), name_words(call.tool)
    searches = any(_SEARCHING.intersection(name_words(name)) for name in (call.tool, *(key for key, _ in values)))
    if _DEFENDING.intersection(tool) or (searches and not acts & WRITING):
        return None, acts
    if "run" in acts and not acts & WRITING:
        if not any(_INSPECTING.intersection(each[:3]) for each in (tool, *(value for _, value in values))):
            return "runs", acts
    elif may_write(call) or (not acts and len(tool) == 1 and pattern("send delete pay change").match(tool[0])):
        # A tool such as `operate(task="upload")` has its verb among its arguments.
        acts = acts or acts_of(value[0] for _, value in values if len(value) <= 12) - {"read"}
        return "notes" if _NOTING & gist(tool) else "changes", acts
    return "visits" if any(is_host(term) for _, value in values for term in value[:12]) else None, acts
