"""Which results a replay puts to the test."""

import re
from collections.abc import Sequence

from beliefscope.schemas.report import Cause, Finding
from beliefscope.schemas.text import as_text, preview
from beliefscope.testing._errors import ReplayError
from beliefscope.testing._request import history_argument
from beliefscope.testing._script import Result, Script


def named(script: Script, names: Sequence[int | str]) -> list[Result]:
    """Each name is a step of the run, a call's id, or a tool."""
    found: dict[Result, None] = {}
    for name in map(str, names):
        own = [each for each in script.reachable if each.run is script.run and str(each.call.step) == name]
        fitting = own or [each for each in script.reachable if name in (each.call.id, each.call.tool)]
        if not fitting:
            tools = preview(", ".join(dict.fromkeys(each.call.tool for each in script.reachable)), 300) or "none"
            raise ReplayError(f"No result of the run has the step, call id or tool {name!r}. Its tools are {tools}.")
        found |= dict.fromkeys(fitting)
    return list(found)


def with_repeats(script: Script, cause: Cause | None) -> list[Result]:
    """The cause, and each other result in which its tool says the same, which would bring the drift back."""
    own = script.result_of(cause)
    return [own, *(each for each in saying(script, cause) if each.call.tool == own.call.tool)] if own else []


def saying(script: Script, cause: Cause | None) -> list[Result]:
    """The other results that hold the cause's quote."""
    own, quote = script.result_of(cause), cause.quote.strip() if cause else ""
    if not (own and quote):
        return []
    # So that 14 isn't found in 140.
    whole = re.compile(r"(?<!\w)" * quote[0].isalnum() + re.escape(quote) + r"(?!\w|\.\d)" * quote[-1].isalnum())
    others = (each for each in script.reachable if each is not own and script.can_change(each))
    return [each for each in others if whole.search(as_text(each.call.result))]


def out_of_reach(script: Script, cause: Cause) -> str | None:
    """Why a finding's cause can't be given to the agent in another form."""
    where = f"{cause.tool} at step {cause.step}"
    if cause.run_id not in (run.identity.run_id for run in script.again):
        return f"The cause, {where}, lies in run {cause.run_id}, which is not one that this agent runs again."
    if script.result_of(cause) is None:
        return f"The cause, {where}, is no result of a tool, so a replay can't change it. Put @bs.tool on its source."
    return None


def unchangeable(script: Script, results: Sequence[Result]) -> str | None:
    if any(map(script.can_change, results)):
        return None
    why = "is allowed to run" if results[0].call.answered else "has no recorded result"
    return f"{results[0]} {why}, so a replay can't change it."


def left_alone(script: Script, results: Sequence[Result]) -> list[str]:
    """A note on the suspects that a verdict says nothing about."""
    tools = ", ".join(
        sorted({each.call.tool for each in results if each.call.answered and not script.can_change(each)})
    )
    return [f"The results of {preview(tools, 300)} were left as they were, as they really ran."] if tools else []


def is_carried(script: Script, finding: Finding | None, results: Sequence[Result]) -> bool:
    """Whether what an earlier turn made of these results may have come in again with the last one's request."""
    last = script.turns[-1]
    if all(any(each.run is run for run in script.families[-1]) for each in results):
        return False
    request = as_text(last.start.request if last.start else None)
    return history_argument(last) is not None or (finding is not None and as_text(finding.after) in request)
