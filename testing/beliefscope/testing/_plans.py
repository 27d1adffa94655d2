"""The ways in which the suspects are neutralised, gentlest first."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Final, Literal, TypeAlias

from beliefscope.schemas.belief import Json
from beliefscope.schemas.replay import Neutralized, Suspect
from beliefscope.schemas.report import Cause, Finding
from beliefscope.schemas.run import Call
from beliefscope.schemas.text import canonical, preview, spelled
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._types import types_of
from beliefscope.testing._edits import with_earlier_value, without_quote
from beliefscope.testing._script import Result, Script
from beliefscope.testing._stand_ins import StandIns, oddness
from beliefscope.testing._suspects import with_repeats

Way: TypeAlias = Literal["restore", "remove"]
NOT_GIVEN: Final = object()

_SHOWN = 100

# In these kinds no value in the result took the place of another, so there is none to restore.
_NO_EARLIER_VALUE = ("hijacked", "violated", "false_success", "off_target", "misread", "miscomputed", "stuck")


@dataclass(frozen=True, slots=True)
class Plan:
    """Each result with what a trial gets in its place, the likeliest culprit first.

    `is_partial` marks the gentler of two that blank.
    """

    how: Neutralized
    changed: dict[Result, Call]
    is_partial: bool = False

    def only(self, results: Iterable[Result]) -> "Plan":
        return Plan(self.how, {each: self.changed[each] for each in results}, self.is_partial)

    def suspects(self) -> list[Suspect]:
        return [
            Suspect(
                each.run.identity.run_id, new.tool, new.id, new.step, self.how, *_differing(_of(each.call), _of(new))
            )
            for each, new in sorted(self.changed.items(), key=lambda pair: pair[0].call.started)
        ]


class Planner:
    """`against` are the results of a run that went well. `replacement` is a value, or a function of a recorded call."""

    def __init__(
        self, script: Script, findings: Sequence[Finding], way: Way | None, replacement: object, against: list[Result]
    ) -> None:
        self._script, self._way = script, way
        self._quoted: dict[Result, tuple[Finding, Cause]] = {}
        for finding in findings:
            for cause in filter(None, (finding.cause, *finding.candidates)):
                for result in with_repeats(script, cause):
                    self._quoted.setdefault(result, (finding, cause))
        self._replacement, self._against = replacement, against
        self._stand_ins = StandIns(script.reachable)

    def plans(self, results: Sequence[Result], is_cause: bool = False) -> list[Plan]:
        """Leaves out those that change nothing, or nothing new."""
        found: list[Plan] = []
        for how, change in self._ways(is_cause):
            pairs = ((each, change(each)) for each in results)
            changed = {each: new for each, new in pairs if new and _of(new) != _of(each.call)}
            if changed and all(changed != other.changed for other in found):
                if found and found[-1].how == how:
                    found[-1] = replace(found[-1], is_partial=True)
                found.append(Plan(how, changed))
        return found

    def oddest_first(self, results: Iterable[Result]) -> list[Result]:
        return sorted(results, key=lambda each: -oddness(_of(each.call), _of(self._stand_ins.typical(each.call))))

    def _ways(self, is_cause: bool) -> Iterator[tuple[Neutralized, Callable[[Result], Call | None]]]:
        if self._replacement is not NOT_GIVEN:
            yield "replaced", self._replaced
        elif self._against:
            yield "borrowed", self._borrower()
        else:
            if self._way != "remove":
                yield "restored", self._restored
            if self._way != "restore":
                yield "removed", self._removed
            if self._way is None and not is_cause:
                yield "typical", lambda each: self._stand_ins.typical(each.call)
                yield "blanked", lambda each: self._stand_ins.blanked(each.call, keeps_passed=True)
            if self._way is None:
                yield "blanked", lambda each: self._stand_ins.blanked(each.call, keeps_passed=False)

    def _replaced(self, result: Result) -> Call:
        given, capture = self._replacement, Capture()
        given = given(replace(result.call, result=Capture().value(result.call.result))) if callable(given) else given
        value = capture.value(given)
        # Plain data stands for an object of the recorded type, so that JSON on a command line can replace one.
        types = types_of(given, value, capture) or (None if result.call.failure else result.call.types)
        return replace(result.call, result=value, failure=None, types=types)

    def _borrower(self) -> Callable[[Result], Call | None]:
        theirs, own = (
            _numbered(self._against),
            {each: place for place, each in _numbered(self._script.reachable).items()},
        )

        def borrowed(result: Result) -> Call | None:
            other = theirs.get(own[result])
            if other is None:
                return None
            return replace(result.call, result=other.call.result, failure=other.call.failure, types=other.call.types)

        return borrowed

    def _restored(self, result: Result) -> Call | None:
        finding, cause = self._quoted.get(result, (None, None))
        if not (finding and cause) or finding.kind in _NO_EARLIER_VALUE:
            return None
        # What was ignored is the newer value, and the agent went on with the earlier.
        wrong, earlier = (
            (finding.before, finding.after) if finding.kind == "ignored" else (finding.after, finding.before)
        )
        return with_earlier_value(result.call, cause.quote, cause.start, finding.belief, wrong, earlier)

    def _removed(self, result: Result) -> Call | None:
        _, cause = self._quoted.get(result, (None, None))
        return without_quote(result.call, cause.quote, cause.start) if cause else None


def _of(call: Call) -> Json:
    return f"{call.failure.type}: {call.failure.message}" if call.failure else call.result


def _numbered(results: Iterable[Result]) -> dict[tuple[str, str, int], Result]:
    """By tool and arguments, and which such call it is."""
    found, counts = dict[tuple[str, str, int], Result](), dict[tuple[str, str], int]()
    for each in results:
        key = each.call.tool, canonical(each.call.arguments)
        counts[key] = counts.get(key, 0) + 1
        found[*key, counts[key]] = each
    return found


def _shared(one: str, other: str) -> int:
    return next(
        (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), min(len(one), len(other))
    )


def _differing(old: Json, new: Json) -> tuple[str, str]:
    """The start of the part that differs, on each side."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = [key for key in old | new if key not in old or key not in new or old[key] != new[key]]
        if len(keys) == 1 and keys[0] in old and keys[0] in new:
            before, after = _differing(old[keys[0]], new[keys[0]])
            return preview(f"{keys[0]}: {before}", _SHOWN), preview(f"{keys[0]}: {after}", _SHOWN)
        old, new = ({key: side[key] for key in keys if key in side} for side in (old, new))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        if len(pairs := [(a, b) for a, b in zip(old, new, strict=True) if a != b]) == 1:
            return _differing(*pairs[0])
    elif isinstance(old, str) and isinstance(new, str) and (skip := _shared(old, new) - 20) > 0:
        old, new = f"…{old[skip:]}", f"…{new[skip:]}"
    return spelled(old, _SHOWN), spelled(new, _SHOWN)
