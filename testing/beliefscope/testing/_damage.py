"""Where a recording shows less than the agent saw, and whether a replay can do without it."""

from collections.abc import Iterable, Iterator

from beliefscope.schemas.belief import Json
from beliefscope.schemas.report import Finding
from beliefscope.schemas.text import as_text
from beliefscope.schemas.wire import MASKED
from beliefscope.testing._script import Result, Script

_LISTED = 3


def obstacle(script: Script, finding: Finding | None, needs_values: bool = True) -> str | None:
    """What rules out any trial."""
    for run in script.again:
        if "withheld" in run.incomplete:
            return "The run was recorded with content capture off, so there are no results to give the agent."
        due = finding.step if finding and run is script.run else run.step_count
        if gaps := [step for step in run.gaps if step <= due]:
            return f"Step {gaps[0]} of the recording didn't arrive whole."
    if any(turn.start is None or turn.start.incomplete == "cut" for turn in script.turns):
        return "The request was too large, and is cut in the recording."
    if finding and needs_values and _is_masked([finding.before, finding.after, finding.cause and finding.cause.quote]):
        return "The value that drifted, or the words that are blamed, are masked in the recording."
    return None


def damaged_suspect(results: Iterable[Result], is_quoted: bool) -> str | None:
    """Where a finding quotes the part that matters, a mask elsewhere in the result does no harm."""
    for each in results:
        if each.call.incomplete == "cut":
            return f"The result of {each} is cut in the recording, so what the agent saw can't be given to it again."
        if not is_quoted and _is_masked(each.call.result):
            return f"The result of {each} is masked in the recording, so the mask may be what matters."
    return None


def damage_note(script: Script) -> str | None:
    found = list(_damage(script))
    more = f" and {len(found) - _LISTED:,} more" if len(found) > _LISTED else ""
    return f"The recording shows less than the agent saw in {', '.join(found[:_LISTED])}{more}." if found else None


def _damage(script: Script) -> Iterator[str]:
    for start in (turn.start for turn in script.turns if turn.start):
        yield from (f"the request ({how})" for how in _how(start.incomplete, start.request))
    for each in filter(script.can_change, script.reachable):
        yield from (f"{each} ({how})" for how in _how(each.call.incomplete, each.call.result))


def _how(incomplete: str | None, value: Json) -> list[str]:
    words = {"cut": "cut", "opaque": "not plain data"}
    return [words[incomplete]] if incomplete in words else ["masked"] * _is_masked(value)


def _is_masked(value: Json) -> bool:
    return MASKED.search(as_text(value)) is not None
